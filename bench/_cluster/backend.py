"""The interface of a back end, on which jobs run. Nothing outside this package knows of Slurm."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Protocol

from bench._errors import BenchgridError

SUBMISSION_PREFIX = "benchgrid-"


class ClusterError(BenchgridError):
    """A fault of a back end. Apart from the subclasses that say otherwise, waiting will not fix it."""


class UnreachableError(ClusterError):
    """No answer. Whether the command took effect is unknown."""


class RefusedError(ClusterError):
    """A submission that can never start."""


class ArrayTooLargeError(ClusterError):
    """The site takes no array of this size."""


class QueueFullError(ClusterError):
    """The site takes no more tasks for now. Fewer may fit, or the same ones later."""


class PurgedError(ClusterError):
    """Files that were brought to where jobs run are gone."""


class Resources(NamedTuple):
    """The time and memory that a task asks for."""

    seconds: float
    megabytes: float


UNLIMITED = Resources(math.inf, math.inf)


class Hardware(NamedTuple):
    """What one job needs."""

    cores: int = 1
    gpus: int = 0


@dataclass(frozen=True)
class SubmitRequest:
    """Asks to start the chunks that the workspace holds under a submission's name."""

    submission: str
    chunks: int
    # The first task runs so many of the first chunks side by side, and so on.
    chunks_per_task: int
    resources: Resources
    hardware: Hardware
    # Other files of the workspace that the chunks read.
    files: tuple[Path, ...] = ()

    @property
    def tasks(self) -> int:
        return math.ceil(self.chunks / self.chunks_per_task)


class ArrayTask(NamedTuple):
    """One task of a submission."""

    submission: str
    number: int


class ExitReason(StrEnum):
    """Why a task ended before its jobs were done. The value continues "its task ..."."""

    OUT_OF_TIME = "ran out of time"
    OUT_OF_MEMORY = "ran out of memory"
    INTERRUPTED = "was preempted or lost its node"
    OTHER = "ended early"


@dataclass(frozen=True)
class Queue:
    """What one poll shows of the tasks."""

    # Tasks that wait or run, with the scheduler's word for their state if there is a scheduler.
    live: dict[ArrayTask, str] = field(default_factory=dict)
    # Live tasks that will never start, with the reason.
    blocked: dict[ArrayTask, str] = field(default_factory=dict)
    # Live tasks that wait for a reason that is permanent at some sites, and transient at others.
    doubtful: dict[ArrayTask, str] = field(default_factory=dict)
    # Those of them whose reason is permanent, unless the scheduler's next pass gives another.
    unsettled: set[ArrayTask] = field(default_factory=set)
    # Live tasks that the scheduler failed to start, and has put on hold.
    held: set[ArrayTask] = field(default_factory=set)
    # Tasks whose end the scheduler still remembers.
    ended: dict[ArrayTask, str] = field(default_factory=dict)
    # What workers are doing before their first job.
    preparing: str = ""
    # The seconds for which each long job has been at work, by its key.
    running: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class ExitInfo:
    """How a lost chunk's task ended, with the ends of its journal and its log."""

    reason: ExitReason
    journal: str
    log: str
    # The likely fix, if the end looks like a fault of the set-up.
    hint: str = ""


@dataclass(frozen=True)
class Limits:
    """What a site allows, and what packing aims at there."""

    # What a task asks for at first, and the most that a retry may ask for.
    usual: Resources
    caps: Resources
    array_size: int
    queued: int
    jobs_per_chunk: int
    # In seconds: how long a result may take to show, and how long a run waits for a site that stalls.
    result_delay: float
    patience: float
    # How many chunks keep the site busy, and the shortest one that is worth starting.
    wanted_chunks: int
    shortest_chunk_seconds: float
    workers_per_task: int = 1

    def chunks_per_task(self, hardware: Hardware) -> int:
        """Return how many chunks a task runs side by side. A task's GPUs serve one job at a time."""
        return 1 if hardware.gpus else max(1, self.workers_per_task // hardware.cores)


class Backend(Protocol):
    """Runs chunks of jobs. tests/cluster/test_backends.py holds every back end to this contract."""

    limits: Limits

    def versions(self, libraries: Collection[str]) -> dict[str, str]:
        """Return the versions that are installed where jobs run."""

    def has_gpus(self) -> bool:
        """Whether a job that asked for a GPU would get one."""

    def stage(self, tables: Collection[str]) -> None:
        """Bring code, plan and the tables with these hashes to where jobs run."""

    def submit(self, request: SubmitRequest) -> None:
        """Start the chunks of a submission, or queue them."""

    def poll(self) -> Queue:
        """List the tasks. A back end that cannot tell raises, and never returns an empty queue."""

    def collect(self) -> list[Path]:
        """Fetch the result files that have appeared. They come again until they are acknowledged."""

    def acknowledge(self) -> None:
        """Drop the files that `collect` returned, now that they are stored."""

    def examine(self, lost: Sequence[tuple[ArrayTask, int]], queue: Queue) -> list[ExitInfo]:
        """Find out what became of these chunks, each given with its task. Raises PurgedError."""

    def cancel(self, submissions: Collection[str]) -> None:
        """Stop the tasks of these submissions."""

    def clean(self) -> None:
        """Remove the run's files from where jobs ran."""

    def pause(self, seconds: float) -> None:
        """Wait between polls; less, if the back end can tell that its tasks have ended."""

    def close(self) -> None: ...
