"""Time: the Pareto fronts, and Sethia's Tables 2 to 4."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bench._analysis.names import Row, label
from bench._analysis.stored import StoredRun
from bench._report.figures.canvas import draw
from bench._report.figures.pareto import front
from bench._report.parts import (
    PIPELINE,
    Gallery,
    Note,
    Part,
    ReportTable,
    TableColumn,
    crosstab,
    decimals,
    distinct,
    score,
    significant,
    whole,
    yes_no,
)
from bench._wording import counted, duration, listed

_PHASES = {"predict": ("prediction", 2), "train": ("training", 3)}
_MOST_IN_TABLE_4 = 12


def times(stored: StoredRun) -> Iterator[Part]:
    scores, cells = stored.rows("run_time_scores"), stored.rows("run_dataset_times")
    if not any(row["predict_seconds"] and row["train_seconds"] for row in scores):
        return
    if small := distinct((row for row in cells if row["too_small"]), "dataset"):
        yield Note(
            f"Too small to time: {listed(small, 10)}. There, a millisecond of call overhead takes a tenth or "
            "more off a standardised score, so go by the raw times and the fronts.",
            True,
        )
    for costs in stored.rows("run_costs"):
        if len(costs["processors"]) > 1:
            mixed = distinct((row for row in cells if len(row["processors"]) > 1), "dataset")
            yield Note(
                f"The times come from different processors: {listed(costs['processors'])}. "
                f"They are mixed within {counted(len(mixed), 'data set')}.",
                True,
            )
    if len(scores) > 1:
        figures = [
            draw(
                f"pareto-{phase}",
                f"Accuracy against {noun} time",
                "",
                partial(front, scores, phase, f"{noun} time"),
            )
            for phase, (noun, _) in _PHASES.items()
        ]
        caption = (
            "Means over the leaderboard's data sets. Nobody is both faster and more accurate than one "
            "on the blue front. A cross marks one with failed jobs, which stays off it."
        )
        yield Gallery("Accuracy against time", caption, figures)
    yield Note(
        "Do not rank by the paper's cross-entropy column below: dividing a loss by exp(t) rewards "
        "slowness. The entropy score, the paper's equation 3, does not have that fault.",
        True,
    )
    yield from (_standardised(scores, phase) for phase in _PHASES)
    yield _table_4(cells, [label(row) for row in _ranked(scores, "predict")])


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
        f"As in Sethia's ReportTable {number}: each metric divided by exp(t), where t is the {noun} time in "
        "seconds per attribute and million rows. The score averages accuracy, AUC, F1 and entropy score. "
        "Shaded rows are on the front."
    )
    title = f"Standardised by {noun} time"
    return ReportTable(
        f"sethia-table-{number}", title, caption, columns, _ranked(scores, phase), f"pareto_{phase}"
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
    caption = "As in Sethia's Table 4: the score by prediction time on each data set."
    return ReportTable("sethia-table-4", "Scores per data set", caption, *table, folded=is_large)
