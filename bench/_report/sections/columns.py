"""The columns and galleries that several sections share."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, Protocol, TypeVar

from bench._analysis.stored import StoredRun
from bench._report.formatting import gain_text, heading, verdict_text
from bench._report.parts import Figure, Gallery, ReportTable
from bench._store.result_rows import Pair, PairwiseResult, PapersVerdicts, ScoreEstimate, ScoreSummary
from bench._wording import p_value, score_text, shortened

MAX_FIGURES_FOR_PRINT = 12


class _OfJobs(Protocol):
    dataset: str

    @property
    def label(self) -> str: ...


_Named = TypeVar("_Named", bound=_OfJobs)
_Scored = TypeVar("_Scored", bound=ScoreSummary | ScoreEstimate)
_Judged = TypeVar("_Judged", bound=PairwiseResult)
_Pair = TypeVar("_Pair", bound=Pair)
_Papers = TypeVar("_Papers", bound=PapersVerdicts)


def why_unranked(row: ScoreSummary | ScoreEstimate) -> str:
    if row.score is not None or isinstance(row, ScoreEstimate):
        return ""
    return "failed" if row.failures and not row.unscored else "no score"


def add_score(table: ReportTable[_Scored], metric: str) -> None:
    table.column(heading(metric), lambda row: row.score, score_text, why_unranked)
    table.column("95% from", lambda row: row.score_low, score_text)
    table.column("95% to", lambda row: row.score_high, score_text)


def add_names(table: ReportTable[_Named]) -> None:
    table.column("Data set", lambda row: row.dataset)
    table.name_by("Pipeline", lambda row: row.label)


def add_pair(table: ReportTable[_Pair]) -> None:
    table.column("First", lambda row: str(row.a))
    table.name_by("Second", lambda row: str(row.b))


def add_verdict(table: ReportTable[_Judged]) -> None:
    table.column("Gain", lambda row: row.gain, gain_text)
    table.column("Verdict", lambda row: verdict_text(row.verdict))
    table.column("Adjusted p", lambda row: row.adjusted_p, p_value)


def add_papers_verdicts(table: ReportTable[_Papers]) -> None:
    table.column("Corrected verdict", lambda row: row.holm_verdict)
    table.column("Corrected p (Holm)", lambda row: row.corrected_holm_p, p_value)
    table.column("Paper's verdict", lambda row: row.paper_verdict)
    table.column("Paper's p", lambda row: row.paper_p, p_value)


def file_name(stored: StoredRun, kind: str, dataset: str) -> str:
    """The number keeps names apart that differ only in what a file name cannot hold."""
    number = list(stored.datasets).index(dataset) + 1
    return f"{kind}-{number}-{re.sub('[^A-Za-z0-9]+', '-', dataset)[:40]}".rstrip("-")


def gallery(
    stored: StoredRun,
    kind: str,
    title: str,
    caption: str,
    painters: Mapping[str, partial[Any]],
    most_open: int = 4,
) -> Iterator[Gallery]:
    """A figure for each data set, if there is any. Its painter gets the data set's name as `title`."""
    are_many = len(painters) > MAX_FIGURES_FOR_PRINT
    figures = [
        Figure(
            file_name(stored, kind, name),
            f"{title}: {name}",
            partial(paint, title=short),
            is_one_of_many=are_many,
            has_pdf=kind == "errors" or not are_many,
        )
        for (name, paint), short in zip(painters.items(), shortened(list(painters), 36), strict=True)
    ]
    if figures:
        yield Gallery(title, caption, figures, most_open)
