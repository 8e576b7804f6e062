"""A TCP relay on loopback that cuts a connection in the middle of a transfer."""

import select
import socket
import threading
from contextlib import contextmanager, suppress


class Relay:
    def __init__(self, target_port):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port, self.target_port = self.listener.getsockname()[1], target_port
        # The next connection that carries this many bytes up, or down, is cut.
        self.cut_after = {}
        self.cuts = 0

    def serve(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._carry, args=(self.listener.accept()[0],), daemon=True).start()

    def _carry(self, client):
        carried = {"up": 0, "down": 0}
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self.target_port)) as server:
            while True:
                for source in select.select([client, server], [], [])[0]:
                    direction, sink = ("up", server) if source is client else ("down", client)
                    block = source.recv(1024)
                    carried[direction] += len(block)
                    if carried[direction] > self.cut_after.get(direction, float("inf")):
                        del self.cut_after[direction]
                        self.cuts += 1
                        return
                    if not block:
                        return
                    sink.sendall(block)


@contextmanager
def relay_to(port):
    relay = Relay(port)
    threading.Thread(target=relay.serve, daemon=True).start()
    with relay.listener:
        yield relay
        relay.listener.shutdown(socket.SHUT_RDWR)
