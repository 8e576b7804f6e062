"""Cancelling work in another process, such as a database's query, when this one is told to stop."""

from __future__ import annotations

import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_CANCEL_SECONDS = 4


class _Stopped(BaseException):
    """Leaves the block, past any handler of ordinary errors."""


@contextmanager
def cancelled_on_stop(cancel: Callable[[], object]) -> Iterator[None]:
    """On SIGINT or SIGTERM, call `cancel` from another thread, leave the block, and pass the signal on.

    Python runs no signal handler while a driver waits in C. It does write the signal to its wake-up socket.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    stops = [
        stop
        for stop in (signal.SIGINT, signal.SIGTERM)
        if signal.getsignal(stop) not in (None, signal.SIG_IGN)
    ]
    received: list[int] = []
    is_in_block = False

    def leave(number: int, frame: object) -> None:
        received.append(number)
        if is_in_block and len(received) == 1:
            raise _Stopped

    reader, writer = socket.socketpair()
    writer.setblocking(False)
    watcher = threading.Thread(target=_watch, args=(reader, stops, cancel), daemon=True)
    watcher.start()
    earlier_socket = signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
    earlier_handlers = {stop: signal.signal(stop, leave) for stop in stops}
    try:
        is_in_block = True
        if received:
            raise _Stopped
        yield
    finally:
        is_in_block = False
        signal.set_wakeup_fd(earlier_socket)
        writer.close()
        watcher.join(_CANCEL_SECONDS)
        for stop, handler in earlier_handlers.items():
            signal.signal(stop, handler)
        if received:
            signal.raise_signal(received[0])
            # Airflow's handler returns, and a task that went on would run the query again.
            raise (
                KeyboardInterrupt if received[0] == signal.SIGINT else SystemExit(128 + received[0])
            ) from None


def _watch(reader: socket.socket, stops: list[signal.Signals], cancel: Callable[[], object]) -> None:
    # The process is about to end, whether or not the other side can be reached.
    with reader, suppress(Exception):
        while number := reader.recv(1):
            if number[0] in stops:
                cancel()
                return
