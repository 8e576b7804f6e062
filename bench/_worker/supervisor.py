"""Keep chunks running in forked processes, so that a hang or a crash costs one job."""

from __future__ import annotations

import ctypes
import mmap
import os
import resource
import signal
import sys
import time
import traceback
from collections import Counter, deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NoReturn

from bench._worker import journal
from bench._worker.chunk import BETWEEN_JOBS, Failure, Pulse, run_chunk
from bench._worker.orders import Job, Plan, Workspace

_WATCH_SECONDS = 0.02
_PR_SET_PDEATHSIG = 1
_SENT_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
# A process that is killed above this share of its memory limit was killed for its memory.
_NEAR_MEMORY_LIMIT = 0.7


class _Task:
    """One chunk, and the process that works on it now."""

    def __init__(
        self, workspace: Workspace, plan: Plan, submission: str, index: int, jobs: list[Job]
    ) -> None:
        self._workspace, self._plan, self._jobs = workspace, plan, jobs
        self._journal, self._log = workspace.journal(submission, index), workspace.log(submission, index)
        self._pulse = Pulse.from_buffer(mmap.mmap(-1, ctypes.sizeof(Pulse)))
        self._failures: dict[int, Failure] = {}
        self._kills: Counter[int] = Counter()
        self.succeeded = False
        self._start()

    def _start(self) -> None:
        self._pulse.position = BETWEEN_JOBS
        supervisor = os.getpid()
        self._pid = os.fork()
        if self._pid == 0:
            self._work(supervisor)

    def _work(self, supervisor: int) -> NoReturn:
        code = 1
        try:
            # A group of its own, so that what a learner starts can be ended with it.
            os.setpgid(0, 0)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            if sys.platform == "linux":
                ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            log = os.open(self._log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
            os.dup2(log, 1)
            os.dup2(log, 2)
            if os.getppid() == supervisor:
                run_chunk(self._workspace, self._plan, self._jobs, self._journal, self._pulse, self._failures)
                code = 0
        except BaseException:
            traceback.print_exc()
        finally:
            with suppress(OSError):
                sys.stdout.flush()
            os._exit(code)

    def kill(self) -> None:
        for send in (os.killpg, os.kill):
            with suppress(ProcessLookupError, PermissionError):
                send(self._pid, signal.SIGKILL)

    def is_running(self) -> bool:
        """Look at the process, and start another after a learner took it down."""
        position = self._pulse.position
        seconds, limit = time.monotonic() - self._pulse.since, self._plan.job_timeout
        # Looking without reaping keeps the id from being reused before the group is killed.
        has_ended = os.waitid(os.P_PID, self._pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
        is_overdue = not has_ended and position != BETWEEN_JOBS and limit is not None and seconds > limit
        if not (has_ended or is_overdue):
            return True
        self.kill()
        _, status, usage = os.wait4(self._pid, 0)
        if is_overdue:
            self._failures[position] = Failure("timeout", f"stopped after job_timeout, {limit:g} s", seconds)
        elif not self._can_go_on(os.waitstatus_to_exitcode(status), usage, seconds):
            return False
        self._start()
        return True

    def _can_go_on(self, code: int, usage: resource.struct_rusage, seconds: float) -> bool:
        position = self._pulse.position
        if position == BETWEEN_JOBS:
            self.succeeded = code == 0
            return False
        message = f"the learner ended its process with exit code {code}"
        if code < 0:
            message = f"the learner's process died of {signal.strsignal(-code)} (signal {-code})"
        if -code in _SENT_FROM_OUTSIDE:
            limit_megabytes = float(os.environ.get("SLURM_MEM_PER_NODE") or "inf")
            if usage.ru_maxrss / 1024 > _NEAR_MEMORY_LIMIT * limit_megabytes:
                journal.note(self._journal, journal.OUT_OF_MEMORY, self._jobs[position].key)
                return False
            # Once may be someone else's doing, and must not be scored against the learner.
            self._kills[position] += 1
            if self._kills[position] == 1:
                return True
            message += " twice. Did it run out of memory?"
        self._failures[position] = Failure("failed", message, seconds)
        return True


def supervise(
    workspace: Workspace,
    plan: Plan,
    submission: str,
    chunks: Mapping[int, list[Job]],
    workers: int,
    is_wanted: Callable[[], bool],
) -> bool:
    """Run the chunks in order, `workers` at a time. Returns whether every one came to its end."""
    waiting, succeeded = deque(chunks), True
    running: list[_Task] = []
    try:
        while (waiting or running) and is_wanted():
            while waiting and len(running) < workers:
                index = waiting.popleft()
                running.append(_Task(workspace, plan, submission, index, chunks[index]))
            time.sleep(_WATCH_SECONDS)
            for task in [task for task in running if not task.is_running()]:
                running.remove(task)
                succeeded &= task.succeeded
        return succeeded and not (waiting or running)
    finally:
        for task in running:
            task.kill()
