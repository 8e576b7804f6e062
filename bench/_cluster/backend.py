"""The verbs that a place to run jobs must offer. Nothing outside this package knows of Slurm."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Protocol

from bench._errors import BenchgridError

SUBMISSION_PREFIX = "benchgrid-"


class ClusterError(BenchgridError):
    """A fault that waiting will not mend."""


class UnreachableError(ClusterError):
    """No answer. Whether the command took effect is unknown."""


class RefusedError(ClusterError):
    """A submission that can never start."""


class TooManyTasksError(ClusterError):
    """A submission that a smaller or later one may replace."""


class Resources(NamedTuple):
    seconds: float
    megabytes: float


UNLIMITED = Resources(math.inf, math.inf)


class Task(NamedTuple):
    submission: str
    chunk: int


class Ending(StrEnum):
    OUT_OF_TIME = "ran out of time"
    OUT_OF_MEMORY = "ran out of memory"
    OTHER = "ended early"


@dataclass(frozen=True)
class Queue:
    # Tasks that wait or run, with the scheduler's word for their state.
    live: dict[Task, str]
    # Live tasks that will never start, with the reason.
    blocked: dict[Task, str]
    # Tasks whose end the scheduler still remembers.
    ended: dict[Task, str]


@dataclass(frozen=True)
class Autopsy:
    ending: Ending
    journal: str
    log: str


@dataclass(frozen=True)
class Limits:
    usual: Resources
    caps: Resources
    array_size: int
    queued: int
    jobs_per_chunk: int
    result_delay: float
    patience: float
    # How many chunks keep the place busy, and the shortest one that is worth starting.
    wanted_chunks: int
    shortest_chunk_seconds: float


class Backend(Protocol):
    limits: Limits

    def versions(self, libraries: Collection[str]) -> dict[str, str]:
        """The installed versions where jobs run."""

    def stage(self, tables: Collection[str]) -> None:
        """Bring code, plan and the tables with these hashes to where jobs run."""

    def submit(self, submission: str, chunks: int, resources: Resources) -> None:
        """Start the chunks that the workspace holds under this name."""

    def poll(self) -> Queue: ...

    def collect(self) -> list[Path]:
        """Local copies of the results that have appeared. They come again until they are acknowledged."""

    def acknowledge(self) -> None: ...

    def examine(self, tasks: Sequence[Task], queue: Queue) -> list[Autopsy]: ...

    def cancel(self, submissions: Collection[str]) -> None: ...

    def clean(self) -> None:
        """Remove the run's files from where jobs ran."""

    def pause(self, seconds: float) -> None:
        """Wait between polls; less, if the back end can tell that there is news."""

    def close(self) -> None: ...
