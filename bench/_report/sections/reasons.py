"""How the chosen pipeline decides, and why it scores as it does."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import partial

from bench._analysis.stored import StoredRun
from bench._report.figures.boxes import Interval, intervals
from bench._report.figures.lines import by_threshold, learning_curves
from bench._report.formatting import datasets_metric, heading, in_order, whole, yes_no
from bench._report.parts import Part, ReportTable, grouped
from bench._report.sections.columns import add_names, add_score, gallery
from bench._report.sentences.reasons import of_the_choice
from bench._store.result_rows import DecisionRule, EnsembleWeight, Importance, LearningPoint, SubgroupScore
from bench._wording import listed, percent, score_text

_MAX_COLUMNS = 15
_MAX_SUBGROUPS = 40
_MAX_CURVES = 6


def why(stored: StoredRun) -> Iterator[Part]:
    yield from _importances(stored)
    yield from _subgroups(stored)
    yield from _learning_curves(stored)


def _importances(stored: StoredRun) -> Iterator[Part]:
    painters = {}
    for name, rows in of_the_choice(stored, Importance).items():
        bars = [
            Interval(
                row.feature + (" ‡" if row.related else ""),
                row.importance_low,
                row.importance,
                row.importance_high,
            )
            for row in rows[:_MAX_COLUMNS]
        ]
        axis = f"change for the worse in {stored.baselines[name].metric_label}"
        painters[name] = partial(intervals, bars, axis, 0.0, rows[0].label)
    if not painters:
        return
    caption = (
        "How much the score suffers when one column is shuffled among the test rows, with 95% intervals. It "
        "shows what the model uses, not what causes the target."
    )
    if any(row.related for row in stored.rows(Importance)):
        caption += (
            " ‡ A closely related column can stand in for this one, so it may matter more than it seems."
        )
    yield from gallery(stored, "importance", "Which columns matter", caption, painters)
    table = ReportTable(
        "importances", "Each column's importance", "For every pipeline.", stored.rows(Importance), folded=True
    )
    add_names(table)
    table.name_by("Column", lambda row: row.feature)
    table.column("Importance", lambda row: row.importance, score_text)
    table.column("95% from", lambda row: row.importance_low, score_text)
    table.column("95% to", lambda row: row.importance_high, score_text)
    table.column_if_any("Related to", lambda row: listed(row.related))
    table.column_if_any("Together", lambda row: row.joint_importance, score_text)
    yield table


def _subgroups(stored: StoredRun) -> Iterator[Part]:
    painters = {}
    for name, rows in of_the_choice(stored, SubgroupScore).items():
        bars = [
            Interval(
                f"{row.feature}: {row.level} ({row.test_rows:,})",
                row.score_low,
                row.score,
                row.score_high,
                row.is_worse,
            )
            for row in rows[:_MAX_SUBGROUPS]
        ]
        metric = stored.baselines[name].metric_label
        painters[name] = partial(intervals, bars, metric, rows[0].overall_score, rows[0].label)
    if not painters:
        return
    caption = (
        "The score on each subgroup's test rows, whose number is in brackets, with 95% intervals. The "
        "dashed line is the score on all rows. Orange is worse than that by more than chance, allowing for "
        "the number of subgroups."
    )
    yield from gallery(stored, "subgroups", "For whom it fails", caption, painters)
    caption = (
        "The test rows of all splits are scored together. A row that several splits test is counted once."
    )
    table = ReportTable(
        "subgroups", "Each subgroup's score", caption, stored.rows(SubgroupScore), folded=True
    )
    add_names(table)
    table.name_by("Column", lambda row: row.feature)
    table.name_by("Subgroup", lambda row: row.level)
    table.column("Rows", lambda row: row.test_rows, whole)
    add_score(table, datasets_metric(stored))
    table.column(
        "Verdict", lambda row: "too small to judge" if row.too_small else "worse" if row.is_worse else ""
    )
    yield table


def _learning_curves(stored: StoredRun) -> Iterator[Part]:
    painters = {}
    for name, rows in grouped(in_order(stored, stored.rows(LearningPoint)), lambda row: row.dataset).items():
        series = dict(list(grouped(rows, lambda row: row.label).items())[:_MAX_CURVES])
        painters[name] = partial(learning_curves, series, stored.baselines[name].metric_label)
    if not painters:
        return
    caption = (
        "The score with part of the training rows, with 95% intervals. A curve that still improves at its "
        "end asks for more rows."
    )
    yield from gallery(stored, "learning", "Would more rows help", caption, painters)
    table = ReportTable(
        "learning-curves",
        "The learning curves in numbers",
        "Means over the splits.",
        stored.rows(LearningPoint),
        folded=True,
    )
    add_names(table)
    table.column("Training rows", lambda row: row.train_rows, whole)
    add_score(table, datasets_metric(stored))
    yield table


def decisions(stored: StoredRun) -> Iterator[Part]:
    rules = stored.rows(DecisionRule)
    painters = {
        name: partial(by_threshold, row, stored.baselines[name].metric_label)
        for name, [row] in of_the_choice(stored, DecisionRule).items()
        if row.scores
    }
    caption = (
        "What the test rows would score at each threshold. The line and its band are the thresholds that "
        "the splits used. They never saw the test rows, so they can miss the peak."
    )
    yield from gallery(stored, "threshold", "The score by threshold", caption, painters)
    if rules:
        caption = (
            "Of each data set's leaders. A saved model has a rule that was found in the same way, "
            "on all rows."
        )
        table = ReportTable("decisions", "Decision rules", caption, rules, folded=len(rules) > 8)
        add_names(table)
        table.column("Rule", _rule)
        table.column_if_any("Threshold", lambda row: row.threshold, "{:.3g}".format)
        table.column(heading(datasets_metric(stored)), lambda row: row.score, score_text)
        table.column("With the likeliest class", lambda row: row.likeliest_score, score_text)
        table.column("Calibrated", lambda row: row.calibrated, yes_no)
        yield table
    if weights := stored.rows(EnsembleWeight):
        caption = "Each split chooses the weights on its training rows. These are their means."
        mix = ReportTable(
            "ensemble-weights", "The ensemble's weights", caption, weights, folded=len(weights) > 16
        )
        add_names(mix)
        mix.name_by("Member", lambda row: row.member)
        mix.column("Weight", lambda row: row.weight, percent)
        mix.column("Splits that use it", lambda row: row.splits_used, whole)
        yield mix


def _rule(row: DecisionRule) -> str:
    if row.threshold is not None:
        return f"{row.positive} from the threshold on"
    if factors := json.loads(row.rule or "{}").get("factors"):
        return "the largest probability times its factor; in one split: " + listed(
            [f"{name} {each:.2g}" for name, each in factors.items()], 10
        )
    return "the class with the least expected cost"
