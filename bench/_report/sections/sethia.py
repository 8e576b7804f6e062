"""Sethia's Tables 2 to 4: scores that are standardised by time."""

from __future__ import annotations

from collections.abc import Iterator

from bench._analysis.names import Row, label
from bench._analysis.stored import StoredRun
from bench._report.parts import (
    PIPELINE,
    Part,
    ReportTable,
    TableColumn,
    crosstab,
    decimals,
    distinct,
    significant,
    whole,
    yes_no,
)
from bench._wording import duration

_PHASES = {"predict": ("prediction", 2), "train": ("training", 3)}
_MOST_IN_TABLE_4 = 12


def sethia_tables(stored: StoredRun) -> Iterator[Part]:
    scores, cells = stored.rows("run_time_scores"), stored.rows("run_dataset_times")
    if not any(row["predict_seconds"] and row["train_seconds"] for row in scores):
        return
    yield from (_standardised(scores, phase) for phase in _PHASES)
    yield _table_4(cells, [label(row) for row in _ranked(scores, "predict")])


def score(value: float) -> str:
    """Standardised scores span many orders of magnitude, and their order should stay visible."""
    return f"{value:.0e}" if 0 < value < 0.0005 else decimals(value)


def _ranked(scores: list[Row], phase: str) -> list[Row]:
    return sorted(scores, key=lambda row: -(row[f"score_by_{phase}"] or 0.0))


def _standardised(scores: list[Row], phase: str) -> ReportTable:
    noun, number = _PHASES[phase]
    columns = [
        PIPELINE,
        TableColumn("Score", f"score_by_{phase}", score),
        TableColumn("Std. accuracy", f"accuracy_by_{phase}", score),
        TableColumn("Std. AUC", f"auc_by_{phase}", score),
        TableColumn("Std. F1", f"f1_by_{phase}", score),
        TableColumn("Std. entropy score", f"entropy_score_by_{phase}", score),
        TableColumn("Std. cross entropy (paper)", f"cross_entropy_by_{phase}", score),
        TableColumn("t", f"t_{phase}", significant),
        TableColumn("Raw accuracy", "accuracy", decimals),
        TableColumn("Raw time", f"{phase}_seconds", duration, "s"),
        TableColumn("On front", f"pareto_{phase}", yes_no),
        TableColumn("Failed", "failures", whole),
    ]
    caption = (
        f"Each metric divided by exp(t), where t is the {noun} time in "
        "seconds per attribute and million rows. The score averages accuracy, AUC, F1 and entropy score. "
        "Shaded rows are on the front of accuracy against time. Do not rank by the paper's cross-entropy "
        "column: dividing a loss by exp(t) rewards slowness. On a data set that is too small to time, a "
        "millisecond of overhead takes a tenth or more off a score."
    )
    title = f"Sethia's Table {number}: standardised by {noun} time"
    return ReportTable(
        f"sethia-table-{number}",
        title,
        caption,
        columns,
        _ranked(scores, phase),
        f"pareto_{phase}",
        folded=True,
    )


def _table_4(cells: list[Row], order: list[str]) -> ReportTable:
    names = list(dict.fromkeys([*order, *map(label, cells)]))
    found = {(row["dataset"], label(row)): row["score_by_predict"] for row in cells}
    entries = [(data, name, found.get((data, name))) for data in distinct(cells, "dataset") for name in names]
    is_large = len(names) > _MOST_IN_TABLE_4
    if is_large:
        table = crosstab("Pipeline", ((name, data, value) for data, name, value in entries), spell=score)
    else:
        table = crosstab("Data set", entries, spell=score)
    caption = "The score by prediction time on each data set."
    return ReportTable(
        "sethia-table-4", "Sethia's Table 4: scores per data set", caption, *table, folded=True
    )
