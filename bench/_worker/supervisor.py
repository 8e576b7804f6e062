"""Keep chunks running in forked processes, so that a hang or a crash costs one job."""

from __future__ import annotations

import ctypes
import math
import mmap
import os
import signal
import subprocess
import sys
import time
import traceback
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from bench._worker import clock, journal
from bench._worker.chunk import BETWEEN_JOBS, CurrentJob, Failure, run_chunk
from bench._worker.plan import Job, Plan
from bench._worker.workspace import Workspace

_WATCH_SECONDS = 0.02
_FIRST_HEARTBEAT_SECONDS = 2.0
_MAX_SECONDS_BETWEEN_HEARTBEATS = 30.0
# The exit code of a process that leaves the rest of its chunk to a fresh one.
_MORE_JOBS_LEFT = 75
_SENT_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
# A process that is killed above this part of its share of the task's memory was killed for its memory.
_NEAR_MEMORY_LIMIT = 0.7


@dataclass(frozen=True)
class _Pool:
    """What the chunks of one supervisor have in common."""

    workspace: Workspace
    plan: Plan
    submission: str
    megabytes_per_worker: float
    # The reading and the writing end of the pipe that tells process groups of the supervisor's death.
    lifeline: tuple[int, int]


class _Worker:
    """One chunk, and the process that works on it now."""

    def __init__(self, pool: _Pool, index: int, jobs: list[Job], slot: Mapping[str, str]) -> None:
        self._pool, self._jobs, self.slot = pool, jobs, slot
        self._journal = pool.workspace.journal(pool.submission, index)
        self._heartbeat = pool.workspace.heartbeat(pool.submission, index)
        self._log = pool.workspace.log(pool.submission, index)
        self._current = CurrentJob.from_buffer(mmap.mmap(-1, ctypes.sizeof(CurrentJob)))
        self._clock = clock.AwakeClock()
        self._failures: dict[int, Failure] = {}
        self._kills: Counter[int] = Counter()
        self.succeeded = False
        self._start()

    def _start(self) -> None:
        """Fork a process for the rest of the chunk."""
        self._current.position = BETWEEN_JOBS
        self._position = BETWEEN_JOBS
        self._job_seconds = 0.0
        self._queued_seconds = 0.0
        self._is_stopped = False
        self._next_heartbeat = _FIRST_HEARTBEAT_SECONDS
        self.group = ProcessGroup(self._pool.lifeline[0])
        self._pid = os.fork()
        if self._pid == 0:
            self._work()
        self.group.add(self._pid)

    def _work(self) -> NoReturn:
        """Run the chunk in the forked process, with its output in the chunk's log, and exit."""
        code, pool = 1, self._pool
        try:
            self.group.add(0)
            for end in pool.lifeline:
                os.close(end)
            for handled in (signal.SIGTERM, signal.SIGALRM):
                signal.signal(handled, signal.SIG_DFL)
            os.environ.update(self.slot)
            clock.follow(self._clock)
            log = os.open(self._log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
            os.dup2(log, 1)
            os.dup2(log, 2)
            is_done = run_chunk(
                pool.workspace, pool.plan, self._jobs, self._journal, self._current, self._failures
            )
            code = 0 if is_done else _MORE_JOBS_LEFT
        except BaseException:
            traceback.print_exc()
        finally:
            with suppress(OSError):
                sys.stdout.flush()
            os._exit(code)

    def is_running(self) -> bool:
        """Check on the process, enforce `job_timeout`, and start another after a learner took it down."""
        self._count_time()
        pid, status, usage = os.wait4(self._pid, os.WNOHANG | os.WUNTRACED | os.WCONTINUED)
        limit = self._pool.plan.job_timeout or math.inf
        if pid and (os.WIFEXITED(status) or os.WIFSIGNALED(status)):
            self.group.kill()
            if not self._can_go_on(os.waitstatus_to_exitcode(status), usage.ru_maxrss / 1024):
                return False
            self._start()
        elif pid:
            self._is_stopped = os.WIFSTOPPED(status)
        elif self._position != BETWEEN_JOBS and self._job_seconds > limit:
            self.group.kill()
            # A learner may have taken the process out of its group.
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
            message = f"stopped after job_timeout, {limit:g} s"
            self._failures[self._position] = Failure("timeout", message, self._job_seconds)
            self._start()
        return True

    def _count_time(self) -> None:
        """Add to the running job's time what it was neither suspended nor queued, and write its heartbeat."""
        awake = self._clock.tick(is_stopped=self._is_stopped)
        position = self._current.position
        queued = max(clock.queued_seconds(self._pid), self._queued_seconds)
        awake -= queued - self._queued_seconds
        self._queued_seconds = queued
        self._job_seconds = self._job_seconds + awake if position == self._position else 0.0
        if position != self._position:
            self._position = position
            self._next_heartbeat = _FIRST_HEARTBEAT_SECONDS
        elif position != BETWEEN_JOBS and self._job_seconds > self._next_heartbeat:
            # Ever less often, as a cluster's file system serves thousands of workers.
            self._next_heartbeat += min(max(self._next_heartbeat / 10, 1), _MAX_SECONDS_BETWEEN_HEARTBEATS)
            journal.write_heartbeat(self._heartbeat, self._jobs[position].key, self._job_seconds)

    def _can_go_on(self, code: int, peak_megabytes: float) -> bool:
        """Record why the process ended, and return whether another should take over the chunk."""
        position = self._current.position
        if position == BETWEEN_JOBS:
            self.succeeded = code == 0
            return code == _MORE_JOBS_LEFT
        message = f"the learner ended its process with exit code {code}"
        if code < 0:
            message = f"the learner's process died of {signal.strsignal(-code)} (signal {-code})"
        if -code in _SENT_FROM_OUTSIDE:
            if peak_megabytes > _NEAR_MEMORY_LIMIT * self._pool.megabytes_per_worker:
                journal.note(self._journal, journal.OUT_OF_MEMORY, self._jobs[position].key)
                return False
            # Once may be someone else's doing, and must not be scored against the learner.
            self._kills[position] += 1
            if self._kills[position] == 1:
                return True
            message += " twice. Did it run out of memory?"
        self._failures[position] = Failure("failed", message, self._job_seconds)
        return True


def _task_megabytes() -> float:
    """Return the memory that Slurm grants this task. Its 0, for all of a node's, becomes infinity."""
    per_node, per_cpu, cpus = (
        float(os.environ.get(name) or 0)
        for name in ("SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_CPUS_ON_NODE")
    )
    return per_node or per_cpu * cpus or math.inf


def supervise(
    workspace: Workspace,
    plan: Plan,
    submission: str,
    chunks: Mapping[int, list[Job]],
    slots: Sequence[Mapping[str, str]],
    share: Callable[[], float],
) -> bool:
    """Run the chunks in order, one in each slot. Returns whether every one came to its end.

    A slot is the environment variables that give a worker its own part of the machine. `share` tells the part
    of the slots that other runs leave to this one.
    """
    pool = _Pool(workspace, plan, submission, _task_megabytes() / min(len(slots), len(chunks)), os.pipe())
    waiting, free = deque(chunks), deque(slots)
    succeeded = True
    running: list[_Worker] = []
    try:
        while waiting or running:
            while waiting and free and len(running) < max(1, round(len(slots) * share())):
                index = waiting.popleft()
                running.append(_Worker(pool, index, chunks[index], free.popleft()))
            time.sleep(_WATCH_SECONDS)
            for worker in [worker for worker in running if not worker.is_running()]:
                running.remove(worker)
                free.append(worker.slot)
                succeeded &= worker.succeeded
        return succeeded
    finally:
        for worker in running:
            worker.group.kill()
        for end in pool.lifeline:
            os.close(end)


class ProcessGroup:
    """The process group of a chunk's process and all that its learners start.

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
        """Move a process into the group.

        Parent and child both call this after a fork, as either may run first. 0 is the caller.
        """
        with suppress(ProcessLookupError, PermissionError):
            os.setpgid(pid, self._leader.pid)

    def kill(self) -> None:
        if self._leader.returncode is None:
            # macOS refuses to signal a group of which only zombies are left.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._leader.pid, signal.SIGKILL)
            self._leader.wait()
