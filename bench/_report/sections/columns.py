"""The columns and names that several sections share."""

from __future__ import annotations

import re
from typing import TypeVar

from bench._report.parts import ReportTable
from bench._report.spelling import gain_text, heading, verdict_text
from bench._store.result_rows import Estimated, Judged, Pair, PapersVerdicts, Scored
from bench._wording import p_value, score_text

MOST_FIGURES_FOR_PRINT = 12
_Scored = TypeVar("_Scored", bound=Scored)
_Estimated = TypeVar("_Estimated", bound=Estimated)
_Judged = TypeVar("_Judged", bound=Judged)
_Pair = TypeVar("_Pair", bound=Pair)
_Papers = TypeVar("_Papers", bound=PapersVerdicts)


def why_unranked(row: Scored) -> str:
    if row.score is not None:
        return ""
    return "failed" if row.failures and not row.unscored else "no score"


def add_score(table: ReportTable[_Scored], metric: str) -> None:
    table.column(heading(metric), lambda row: row.score, score_text, why_unranked)
    table.column("95% from", lambda row: row.score_low, score_text)
    table.column("95% to", lambda row: row.score_high, score_text)


def add_estimate(table: ReportTable[_Estimated], metric: str) -> None:
    table.column(heading(metric), lambda row: row.score, score_text)
    table.column("95% from", lambda row: row.score_low, score_text)
    table.column("95% to", lambda row: row.score_high, score_text)


def add_pair(table: ReportTable[_Pair]) -> None:
    table.column("First", lambda row: str(row.a))
    table.column("Second", lambda row: str(row.b))


def add_verdict(table: ReportTable[_Judged]) -> None:
    table.column("Gain", lambda row: row.gain, gain_text)
    table.column("Verdict", lambda row: verdict_text(row.verdict))
    table.column("Adjusted p", lambda row: row.adjusted_p, p_value)


def add_papers_verdicts(table: ReportTable[_Papers]) -> None:
    table.column("Corrected verdict", lambda row: row.holm_verdict)
    table.column("Corrected p (Holm)", lambda row: row.corrected_holm_p, p_value)
    table.column("Paper's verdict", lambda row: row.paper_verdict)
    table.column("Paper's p", lambda row: row.paper_p, p_value)


def file_name(kind: str, number: int, dataset: str) -> str:
    """The number keeps names apart that differ only in what a file name cannot hold."""
    return f"{kind}-{number}-{re.sub('[^A-Za-z0-9]+', '-', dataset)[:40]}".rstrip("-")
