"""What `bench.run` and `bench.plan` return."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from bench._home import Home

if TYPE_CHECKING:
    import pandas as pd

    from bench._report.answer import Finding


@dataclass(frozen=True)
class RunResult:
    """A finished run. A notebook displays its answer and leaderboard, and so does `print`."""

    run_id: str
    jobs: int
    #: The jobs that this run computed; stored results stood for the others.
    computed: int
    #: The study's rows of the SQL view `leaderboard`, best first.
    leaderboard: pd.DataFrame
    report: Path
    #: The study's name, which `fit` and `report` take.
    study: str = ""
    #: The sentences that the report opens with.
    answer: tuple[str, ...] = ()
    _findings: tuple[Finding, ...] = field(default=(), repr=False)
    _home: Home | None = field(default=None, repr=False)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """This run's rows as in the SQL view `scores`: one for each job and metric."""
        from bench._store.database import querying

        query = """SELECT study, run_id, job_key, dataset, learner, variant, iteration, metric, value
            FROM scores_history WHERE run_id = ? ORDER BY dataset, learner, variant, iteration, metric"""
        with querying(self._home or Home.open(), query, [self.run_id]) as result:
            return result.df()

    def __str__(self) -> str:
        from bench._notebook.display import as_text

        return as_text(self._findings, self.leaderboard, self.report)

    def _repr_html_(self) -> str:
        from bench._notebook.display import as_html

        return as_html(self._findings, self.leaderboard, self.report)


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
    #: What the study's `budget` should pay for, as a sentence. The numbers above are for that part.
    budget: str | None = None
    #: What the defaults will do, such as leaving out an id.
    notes: list[str] = field(default_factory=list)
