"""A run that has begun and has no plan yet, as it is still fetching and checking its data.

It has no id or state so far. A file in its driver's folder shows it to `status` and the pages, and another
one there tells it to stop.
"""

from __future__ import annotations

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import FrameType

from pydantic import BaseModel

from bench._atomic import write_text
from bench._errors import IncompleteRunError
from bench._home import Home
from bench._runs.request import driver_folder, is_on_this_host, is_running_here, process_of
from bench._wording import wait_text

_RECORD = "unplanned.json"
_CANCEL = "cancel"
_POLL_SECONDS = 0.5
# A task may have to wait so long for a slot.
_MAX_SILENCE_SECONDS = 300
CANCELLED = "The run was cancelled before it had a plan."


class _Record(BaseModel):
    study: str
    driver: str
    started_at: float


class _Interrupted(BaseException):
    """Leaves a fetch, past any handler of ordinary errors."""


@dataclass(frozen=True)
class UnplannedRun:
    """A run before its plan, as seen from outside."""

    study: str
    driver: str
    started_at: float
    # Since a stage last worked on it.
    silent_seconds: float
    is_cancelled: bool

    @property
    def is_attended(self) -> bool:
        return is_running_here(self.driver) or self.silent_seconds < _MAX_SILENCE_SECONDS

    @property
    def progress_line(self) -> str:
        if self.is_cancelled:
            return "stopping"
        if self.is_attended:
            return f"fetching and checking its data, for {wait_text(time.time() - self.started_at)} so far"
        return f"no task has worked on it for {wait_text(self.silent_seconds)}; is Airflow's scheduler up?"


def unplanned_runs(home: Home) -> list[UnplannedRun]:
    """List the runs that have no plan yet, oldest first. Those of a command that has died are left out."""
    runs = []
    for path in driver_folder(home, "").parent.glob(f"*/{_RECORD}"):
        # It may have just been planned.
        with suppress(OSError, ValueError):
            run = UnplannedRun(
                **dict(_Record.model_validate_json(path.read_bytes())),
                silent_seconds=time.time() - path.stat().st_mtime,
                is_cancelled=path.with_name(_CANCEL).exists(),
            )
            if is_on_this_host(run.driver):
                is_listed = is_running_here(run.driver)
            else:
                is_listed = run.is_attended or not (run.is_cancelled or process_of(run.driver))
            if is_listed:
                runs.append(run)
    return sorted(runs, key=lambda run: run.started_at)


def announce(home: Home, driver: str, study: str) -> None:
    """Make the driver's run known, unless it is. Raises IncompleteRunError if it has been cancelled."""
    require_not_cancelled(home, driver)
    path = _record_path(home, driver)
    if not path.exists():
        write_text(path, _Record(study=study, driver=driver, started_at=time.time()).model_dump_json())


def withdraw(home: Home, driver: str) -> None:
    """Take the run off the list, as it has a plan now or has failed."""
    _record_path(home, driver).unlink(missing_ok=True)


def ask_to_cancel(home: Home, driver: str) -> None:
    """Tell the driver's stages to stop. Its folder is gone if it has ended meanwhile."""
    with suppress(FileNotFoundError):
        (driver_folder(home, driver) / _CANCEL).touch()


def is_cancelled(home: Home, driver: str) -> bool:
    return (driver_folder(home, driver) / _CANCEL).exists()


def require_not_cancelled(home: Home, driver: str) -> None:
    if is_cancelled(home, driver):
        withdraw(home, driver)
        raise IncompleteRunError(CANCELLED)


@contextmanager
def cancellable(home: Home, driver: str, study: str) -> Iterator[None]:
    """Show the run as being worked on, and leave the block with IncompleteRunError once it is cancelled.

    A thread watches for that, and sends SIGINT, which also ends a download and cancels a database's query.
    Outside the main thread, which alone gets signals, the block runs to its end first.
    """
    announce(home, driver, study)
    is_done, is_signalled = threading.Event(), threading.Event()
    earlier_handler = signal.getsignal(signal.SIGINT)
    can_interrupt = threading.current_thread() is threading.main_thread() and earlier_handler is not None

    def watch() -> None:
        while not is_done.wait(_POLL_SECONDS):
            with suppress(OSError):
                os.utime(_record_path(home, driver))
            if can_interrupt and is_cancelled(home, driver):
                is_signalled.set()
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
                return

    def on_interrupt(number: int, frame: FrameType | None) -> None:
        if is_signalled.is_set():
            if not is_done.is_set():
                raise _Interrupted
        elif callable(earlier_handler):
            earlier_handler(number, frame)
        elif earlier_handler == signal.SIG_DFL:
            raise KeyboardInterrupt

    watcher = threading.Thread(target=watch, daemon=True)
    if can_interrupt:
        signal.signal(signal.SIGINT, on_interrupt)
    try:
        with suppress(_Interrupted):
            try:
                watcher.start()
                yield
            finally:
                is_done.set()
    finally:
        is_done.set()
        watcher.join()
        if can_interrupt:
            signal.signal(signal.SIGINT, earlier_handler)
        # A library may have turned the interruption into an error of its own, which would be retried.
        require_not_cancelled(home, driver)


def _record_path(home: Home, driver: str) -> Path:
    return driver_folder(home, driver) / _RECORD
