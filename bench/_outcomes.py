"""What the public functions return."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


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


@dataclass(frozen=True)
class RunResult:
    """A finished run."""

    run_id: str
    jobs: int
    #: The jobs that this run computed; stored results stood for the others.
    computed: int
    #: The study's rows of the SQL view `leaderboard`, best first.
    leaderboard: pd.DataFrame
    report: Path
