"""The table columns and the galleries that several sections share."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, Protocol, TypeVar

from bench._analysis.stored import StoredRun
from bench._report.formatting import capitalised, gain_text, pairwise_text
from bench._report.parts import Figure, Gallery, ReportTable
from bench._store.prediction_rows import ScoreEstimate
from bench._store.result_rows import Pair, PairwiseResult, ScoreSummary
from bench._store.row_parts import Phase
from bench._wording import p_value, score_text, shortened

# A series of more figures is drawn in the quickest way, and not for print.
MAX_FIGURES_FOR_PRINT = 12
# A table with more rows is shown only on a click.
MAX_UNFOLDED_ROWS = 16
PHASE_NOUNS: dict[Phase, str] = {"predict": "prediction", "train": "training"}


class _OfPipelineOnDataset(Protocol):
    dataset: str

    @property
    def label(self) -> str: ...


_Named = TypeVar("_Named", bound=_OfPipelineOnDataset)
_Scored = TypeVar("_Scored", bound=ScoreSummary | ScoreEstimate)
_Tested = TypeVar("_Tested", bound=PairwiseResult)
_Pair = TypeVar("_Pair", bound=Pair)


def why_unranked(row: ScoreSummary | ScoreEstimate) -> str:
    """Return what to show in place of a pipeline's missing score. Empty if it has one."""
    if row.score is not None or isinstance(row, ScoreEstimate):
        return ""
    return "failed" if row.failures and not row.unscored else "no score"


def add_score(table: ReportTable[_Scored], metric: str) -> None:
    """Add the score and the limits of its confidence interval."""
    table.column(capitalised(metric), lambda row: row.score, score_text, why_unranked)
    table.column("95% from", lambda row: row.score_low, score_text)
    table.column("95% to", lambda row: row.score_high, score_text)


def add_dataset_and_pipeline(table: ReportTable[_Named]) -> None:
    table.column("Data set", lambda row: row.dataset)
    table.key_column("Pipeline", lambda row: row.label)


def add_pair(table: ReportTable[_Pair]) -> None:
    table.column("First", lambda row: str(row.a))
    table.key_column("Second", lambda row: str(row.b))


def add_verdict(table: ReportTable[_Tested]) -> None:
    table.column("Gain", lambda row: row.gain, gain_text)
    table.column("Verdict", pairwise_text)
    table.column("Adjusted p", lambda row: row.adjusted_p, p_value)


def file_name(stored: StoredRun, kind: str, dataset: str) -> str:
    """Return the stem of a file about one data set.

    The number keeps names apart that differ only in what a file name cannot hold.
    """
    number = list(stored.datasets).index(dataset) + 1
    return f"{kind}-{number}-{re.sub('[^A-Za-z0-9]+', '-', dataset)[:40]}".rstrip("-")


def gallery(
    stored: StoredRun,
    kind: str,
    title: str,
    caption: str,
    plots: Mapping[str, partial[Any]],
    max_unfolded: int = 4,
    *,
    always_pdf: bool = False,
) -> Iterator[Gallery]:
    """Yield a gallery with a figure for each data set, if there is any. Each plot gets a `title`."""
    are_many = len(plots) > MAX_FIGURES_FOR_PRINT
    figures = [
        Figure(
            file_name(stored, kind, dataset),
            f"{title}: {dataset}",
            partial(plots[dataset], title=short_name),
            is_one_of_many=are_many,
            has_pdf=always_pdf or not are_many,
        )
        for dataset, short_name in zip(plots, shortened(list(plots), 36), strict=True)
    ]
    if figures:
        yield Gallery(title, caption, figures, max_unfolded)
