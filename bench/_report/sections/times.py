"""Time: the fronts of score against time, and the times on each data set."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import partial

from bench._analysis.names import label
from bench._analysis.stored import StoredRun
from bench._report.figures.pareto import front
from bench._report.parts import (
    DATASET,
    FAILED,
    PIPELINE,
    Figure,
    Gallery,
    Note,
    Part,
    ReportTable,
    TableColumn,
    distinct,
    whole,
)
from bench._report.spelling import heading, metric_label, per_row
from bench._wording import counted, duration, listed

_PHASES = {"predict": "prediction", "train": "training"}


def times(stored: StoredRun) -> Iterator[Part]:
    cells = stored.rows("run_dataset_times")
    if not any(row["predict_seconds"] and row["train_seconds"] for row in cells):
        return
    if small := distinct((row for row in cells if row["too_small"]), "dataset"):
        yield Note(
            f"Too small to time well: {listed(small, 10)}. There, a short time is mostly the overhead of a "
            "call.",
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
    board = [row for row in stored.rows("run_rankings", family="all") if row["rank"]]
    if parallel := [f"{label(row)} ({row['cores']})" for row in board if row["cores"] > 1]:
        yield Note(f"These had several cores, so their times flatter them: {listed(parallel)}.", True)
    timed = [row for row in board if row["train_seconds_per_row"] and row["predict_seconds_per_row"]]
    if len(timed) > 1:
        metric = metric_label(stored)
        figures = [
            Figure(
                f"pareto-{phase}",
                f"{heading(metric)} against {noun} time",
                "",
                partial(front, timed, phase, f"{noun} time per row", metric),
            )
            for phase, noun in _PHASES.items()
        ]
        caption = (
            "Means over the leaderboard's data sets. Nobody is both faster and better than one on the blue "
            "front. A cross marks one with failed jobs, which stays off it."
        )
        yield Gallery(f"{heading(metric)} against time", caption, figures)
    columns = [
        DATASET,
        PIPELINE,
        TableColumn("Training rows", "train_rows", whole),
        TableColumn("Train", "train_seconds", duration, "s"),
        TableColumn("Train per row", "train_seconds_per_row", per_row, "s"),
        TableColumn("Test rows", "test_rows", whole),
        TableColumn("Predict", "predict_seconds", duration, "s"),
        TableColumn("Predict per row", "predict_seconds_per_row", per_row, "s"),
    ]
    if any(json.loads(row["space"] or "{}") for row in stored.rows("run_pipelines")):
        columns.append(TableColumn("Tuning", "tuning_seconds", duration, "s"))
    if any(row["failures"] for row in cells):
        columns.append(FAILED)
    caption = (
        "Means over the successful jobs. Training is one fit of the steps and the learner, without the "
        "search. All test rows are predicted in one call, so a single row on its own takes longer."
    )
    yield ReportTable(
        "times", "Times on each data set", caption, columns, cells, folded=len(cells) > 16, naming_columns=2
    )
