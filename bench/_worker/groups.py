"""Process groups that end with their supervisor, however it dies, on any Unix."""

from __future__ import annotations

import os
import signal
import subprocess
from contextlib import suppress


class ProcessGroup:
    """For a chunk's process and all that its learners start.

    Its leader is a shell that reads from a pipe, whose other end only the supervisor holds. When the
    supervisor dies the pipe closes, and the shell kills the group. Until the shell is reaped, the group's
    id cannot pass to another process.
    """

    def __init__(self, lifeline: int) -> None:
        self._leader = subprocess.Popen(
            ["/bin/sh", "-c", "trap '' HUP INT TERM; read line; kill -s KILL 0"],
            stdin=lifeline,
            process_group=0,
        )

    def add(self, pid: int) -> None:
        """Parent and child both call this after a fork, as either may run first. 0 is the caller."""
        with suppress(ProcessLookupError, PermissionError):
            os.setpgid(pid, self._leader.pid)

    def kill(self) -> None:
        if self._leader.returncode is None:
            # macOS refuses to signal a group of which only zombies are left.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._leader.pid, signal.SIGKILL)
            self._leader.wait()
