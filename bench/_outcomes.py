"""What `bench.plan` returns."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Forecast:
    """What running a study would take."""

    study: str
    #: Jobs in the grid, or in the part of it that was asked for.
    jobs: int
    #: Those of them that a stored result stands for.
    finished: int
    #: Chunks that the others would be packed into.
    chunks: int
    #: Their forecast CPU time.
    cpu_hours: float
    warnings: list[str]
