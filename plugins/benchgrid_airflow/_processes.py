"""Child processes that never outlive the command."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_GRACE_SECONDS = 10
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else lambda *arguments: 0


class Children:
    """Starts child processes that, on Linux, are signalled when this process dies."""

    def __init__(self, stop_with: signal.Signals) -> None:
        self._stop_with = stop_with
        self._started: list[subprocess.Popen[bytes]] = []

    def start(
        self, command: Sequence[str], environment: Mapping[str, str], log: Path
    ) -> subprocess.Popen[bytes]:
        """Start a command in a session of its own, with its output in `log`."""
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("w") as output:
            child = subprocess.Popen(
                command,
                env=os.environ | dict(environment),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                # Ctrl-C reaches the command alone, which then stops things in order.
                start_new_session=True,
                preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, self._stop_with),
            )
        self._started.append(child)
        return child

    def reap_adopted(self) -> None:
        """Reap the orphans that this process has adopted, so that they do not stay as zombies."""
        started = {child.pid for child in self._started}
        for child in psutil.Process().children():
            if child.pid not in started:
                with suppress(ChildProcessError):
                    os.waitpid(child.pid, os.WNOHANG)


@contextmanager
def children(stop_with: signal.Signals) -> Iterator[Children]:
    """Yield a starter of child processes. On leaving, every descendant has ended, orphans too."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    try:
        yield Children(stop_with)
    finally:
        handlers = {stop: signal.signal(stop, signal.SIG_IGN) for stop in (signal.SIGINT, signal.SIGTERM)}
        how = stop_with
        while descendants := psutil.Process().children(recursive=True):
            for process in descendants:
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(how)
            psutil.wait_procs(descendants, _GRACE_SECONDS)
            how = signal.SIGKILL
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
