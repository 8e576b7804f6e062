"""A local pool stops itself, since whoever cancels its run may be on another host."""

from __future__ import annotations

import atexit
import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import psutil

_CHECK_SECONDS = 0.1


def stop_when_unwanted(wanted_file: Path, owner_pid: int | None) -> None:
    """End this process and its descendants once the file is removed, or the owner has ended.

    A timer signal does the checking. It also interrupts the wait for a lock and the compiling of kernels,
    and unlike a thread it leaves the process safe to fork.
    """
    try:
        owner = None if owner_pid is None else psutil.Process(owner_pid)
    except psutil.NoSuchProcess:
        _exit_with_descendants()

    def check(*_: object) -> None:
        if _is_removed(wanted_file) or (owner is not None and _has_ended(owner)):
            _exit_with_descendants()
        # Set anew each time, so that checks cannot pile up behind a slow file system.
        signal.setitimer(signal.ITIMER_REAL, _CHECK_SECONDS)

    signal.signal(signal.SIGALRM, check)
    # Python drops its handlers as it exits, and the signal would then be fatal.
    atexit.register(signal.setitimer, signal.ITIMER_REAL, 0)
    check()


def _is_removed(path: Path) -> bool:
    """Whether the file is gone.

    It is opened, as NFS would answer `stat` from its cache for up to a minute.
    """
    try:
        path.open().close()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def _has_ended(process: psutil.Process) -> bool:
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _exit_with_descendants() -> NoReturn:
    """Kill every descendant and its process group, and exit.

    A learner's child may have left its process group, or have lost its parent, so both are killed.
    """
    for process in psutil.Process().children(recursive=True):
        with suppress(OSError, psutil.Error):
            group = os.getpgid(process.pid)
            if group == os.getpgrp():
                process.kill()
            else:
                os.killpg(group, signal.SIGKILL)
    os._exit(128 + signal.SIGTERM)
