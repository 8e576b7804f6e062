"""A loopback mirror of the catalog's files. By hand: python -m tests.support.mirror PORT"""

import sys
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.needs import shared


@contextmanager
def serve(handler, port=0):
    """Yield the URL of a loopback server that answers with `handler`."""
    with ThreadingHTTPServer(("127.0.0.1", port), handler) as server:
        thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()


@contextmanager
def serve_mirror(port=0):
    """Yield a value for BENCHGRID_MIRROR. Skips the test where the files are missing."""
    folders = [shared("data/mirror"), shared("data/repacked")]

    class Handler(SimpleHTTPRequestHandler):
        def translate_path(self, path):
            for folder in folders:
                self.directory = str(folder)
                found = super().translate_path(path)
                if Path(found).is_file():
                    break
            return found

        def log_message(self, *arguments):
            """Requests would clutter the tests' output."""

    with serve(Handler, port) as url:
        yield url


if __name__ == "__main__":
    with serve_mirror(int(sys.argv[1]) if sys.argv[1:] else 0) as address:
        print(f"BENCHGRID_MIRROR={address}", flush=True)
        threading.Event().wait()
