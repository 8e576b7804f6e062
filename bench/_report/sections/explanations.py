"""Permutation importances, scores by subgroup and learning curves."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from bench._analysis.stored import StoredRun
from bench._report.figures.boxes import Interval, interval_plot
from bench._report.figures.series import learning_curves
from bench._report.formatting import dataset_metric_label, integer
from bench._report.parts import Part, ReportTable
from bench._report.rows import grouped, in_leaderboard_order, of_the_choice
from bench._report.sections.shared import add_dataset_and_pipeline, add_score, gallery
from bench._store.prediction_rows import Importance, LearningPoint, SubgroupScore
from bench._wording import listed, score_text

_MAX_FEATURES = 15
_MAX_SUBGROUPS = 40
_MAX_CURVES = 6


def why(stored: StoredRun) -> Iterator[Part]:
    yield from _importances(stored)
    yield from _subgroups(stored)
    yield from _learning_curves(stored)


def _importances(stored: StoredRun) -> Iterator[Part]:
    plots = {}
    for dataset, rows in of_the_choice(stored, Importance).items():
        intervals = []
        for row in rows[:_MAX_FEATURES]:
            label = f"{row.feature} ‡" if row.related else row.feature
            intervals.append(Interval(label, row.importance_low, row.importance, row.importance_high))
        axis_label = f"change for the worse in {stored.baselines[dataset].metric_label}"
        plots[dataset] = partial(interval_plot, intervals, axis_label, 0.0, rows[0].label)
    if not plots:
        return
    rows = stored.rows(Importance)
    caption = (
        "Permutation importance: how much the score suffers when one column is shuffled among the test rows, "
        "with 95% confidence intervals. It shows what the model uses, not what causes the target."
    )
    if any(row.related for row in rows):
        caption += (
            " ‡ A highly correlated column can stand in for this one, so it may matter more than it seems."
        )
    yield from gallery(stored, "importance", "Which columns matter", caption, plots)

    table = ReportTable("importances", "Each column's importance", "For every pipeline.", rows, folded=True)
    add_dataset_and_pipeline(table)
    table.key_column("Column", lambda row: row.feature)
    table.column("Importance", lambda row: row.importance, score_text)
    table.column("95% from", lambda row: row.importance_low, score_text)
    table.column("95% to", lambda row: row.importance_high, score_text)
    table.column_if_any("Correlated with", lambda row: listed(row.related))
    table.column_if_any("Together", lambda row: row.joint_importance, score_text)
    yield table


def _subgroups(stored: StoredRun) -> Iterator[Part]:
    plots = {}
    for dataset, rows in of_the_choice(stored, SubgroupScore).items():
        intervals = []
        for row in rows[:_MAX_SUBGROUPS]:
            label = f"{row.feature}: {row.level} ({row.test_rows:,})"
            intervals.append(Interval(label, row.score_low, row.score, row.score_high, row.is_worse))
        metric = stored.baselines[dataset].metric_label
        plots[dataset] = partial(interval_plot, intervals, metric, rows[0].overall_score, rows[0].label)
    if not plots:
        return
    caption = (
        "The score on each subgroup's test rows, whose number is in brackets, with 95% confidence intervals. "
        "The dashed line is the score on all rows. Orange is significantly worse than that, allowing for the "
        "number of subgroups."
    )
    yield from gallery(stored, "subgroups", "For whom it fails", caption, plots)

    caption = (
        "The test rows of all splits are scored together. A row that several splits test is counted once."
    )
    rows = stored.rows(SubgroupScore)
    table = ReportTable("subgroups", "Each subgroup's score", caption, rows, folded=True)
    add_dataset_and_pipeline(table)
    table.key_column("Column", lambda row: row.feature)
    table.key_column("Subgroup", lambda row: row.level)
    table.column("Rows", lambda row: row.test_rows, integer)
    add_score(table, dataset_metric_label(stored))
    table.column("Verdict", _subgroup_verdict)
    yield table


def _subgroup_verdict(row: SubgroupScore) -> str:
    if row.too_small:
        return "too small to judge"
    return "worse" if row.is_worse else ""


def _learning_curves(stored: StoredRun) -> Iterator[Part]:
    rows = stored.rows(LearningPoint)
    if not rows:
        return
    plots = {}
    for dataset, of_dataset in grouped(in_leaderboard_order(stored, rows), lambda row: row.dataset).items():
        series = dict(list(grouped(of_dataset, lambda row: row.label).items())[:_MAX_CURVES])
        plots[dataset] = partial(learning_curves, series, stored.baselines[dataset].metric_label)
    caption = (
        "Learning curves: the score with part of the training rows, with 95% confidence intervals. A curve "
        "that still improves at its end asks for more rows."
    )
    yield from gallery(stored, "learning", "Would more rows help", caption, plots)

    title = "The learning curves in numbers"
    table = ReportTable("learning-curves", title, "Means over the splits.", rows, folded=True)
    add_dataset_and_pipeline(table)
    table.column("Training rows", lambda row: row.train_rows, integer)
    add_score(table, dataset_metric_label(stored))
    yield table
