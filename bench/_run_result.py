"""What `bench.run` and `bench.plan` return."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from functools import cached_property, partial
from html import escape
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

from bench._home import Home
from bench._wording import number_text

if TYPE_CHECKING:
    import pandas as pd

    from bench._report.answer import Finding

_MAX_ROWS = 20
_WARNING_STYLE = "border-left: 3px solid #d97706; padding-left: 0.5em"
_COLUMNS = "rank learner variant score score_low score_high among_best train_seconds failures"
_number = partial(number_text, digits=4)


@dataclass(frozen=True)
class RunResult:
    """A finished run. A notebook displays its answer and leaderboard, and so does `print`."""

    #: The run's id, as in SQL.
    run_id: str
    #: The number of jobs in the run.
    jobs: int
    #: The jobs that this run computed; stored results stood for the others.
    computed: int
    #: The study's rows of the SQL view `leaderboard`, best first.
    leaderboard: pd.DataFrame
    #: The path of the HTML report.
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

        query = """SELECT study, run_id, job_key, dataset, learner, variant, iteration, metric, value, seed
            FROM scores_history WHERE run_id = ?
            ORDER BY dataset, learner, variant, iteration, seed, metric"""
        with querying(self._home or Home.open(), query, [self.run_id]) as result:
            return result.df()

    def __str__(self) -> str:
        from bench._report.text import answer_lines

        table = self._shown().to_string(index=False, na_rep="", float_format=_number)
        answer = answer_lines(list(self._findings), sys.stdout) if self._findings else ()
        return "\n".join([*answer, "", table, "", f"{self._more()}Report: {self.report}"])

    def _repr_html_(self) -> str:
        """Render the answer and the leaderboard for a notebook."""
        paragraphs = [
            f'<p style="{_WARNING_STYLE if is_warning else ""}"><b>{escape(topic)}.</b> '
            f"{escape(' '.join(finding.text for finding in group))}</p>"
            for (topic, is_warning), group in groupby(self._findings, attrgetter("topic", "is_warning"))
        ]
        table = self._shown().to_html(index=False, border=0, na_rep="", float_format=_number)
        # The classes keep MathJax from typesetting what lies between two dollar signs in a user's names.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{"".join(paragraphs)}{table}'
            f"<p>{self._more()}Report: <code>{escape(str(self.report))}</code></p></div>"
        )

    def _shown(self) -> pd.DataFrame:
        metric = next(iter(self.leaderboard.get("metric", ())), "score")
        shown = self.leaderboard.reindex(columns=[*_COLUMNS.split(), "is_external"])
        is_external = shown["is_external"].eq(True)
        if is_external.any():
            # The study's own pipelines must not drop out of view behind the published methods.
            shown = shown[~is_external | (is_external.cumsum() <= _MAX_ROWS - (~is_external).sum())]
        shown = shown.head(_MAX_ROWS).drop(columns=[] if is_external.any() else "is_external")
        return shown.rename(columns={"score": metric, "score_low": "low", "score_high": "high"})

    def _more(self) -> str:
        hidden = len(self.leaderboard) - _MAX_ROWS
        return f"{hidden:,} more rows are in `leaderboard`. " if hidden > 0 else ""


@dataclass(frozen=True)
class Forecast:
    """What running a study would take."""

    #: The study's name.
    study: str
    #: Jobs in the grid, or in the part of it that was asked for.
    jobs: int
    #: Those of them that a stored result stands for.
    finished: int
    #: Chunks that the others would be packed into.
    chunks: int
    #: Their forecast CPU time.
    cpu_hours: float
    #: What may make the result wrong.
    warnings: list[str]
    #: What the study's `budget` should pay for, as a sentence. The numbers above are for that part.
    budget: str | None = None
    #: What the defaults will do, such as leaving out an id.
    notes: list[str] = field(default_factory=list)
