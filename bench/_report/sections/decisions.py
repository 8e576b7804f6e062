"""The leaders' decision rules and thresholds, and the ensembles' weights."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import partial

from bench._analysis.stored import StoredRun
from bench._report.figures.predictions import by_threshold
from bench._report.formatting import capitalised, dataset_metric_label, integer, yes_no
from bench._report.parts import Gallery, Part, ReportTable
from bench._report.rows import of_the_choice
from bench._report.sections.shared import MAX_UNFOLDED_ROWS, add_dataset_and_pipeline, gallery
from bench._store.prediction_rows import DecisionRule, EnsembleWeight
from bench._wording import listed, percent, score_text

_MAX_UNFOLDED_RULES = 8


def decisions(stored: StoredRun) -> Iterator[Part]:
    if rules := stored.rows(DecisionRule):
        yield from _threshold_curves(stored)
        yield _rules_table(rules, dataset_metric_label(stored))
    if weights := stored.rows(EnsembleWeight):
        yield _weights_table(weights)


def _threshold_curves(stored: StoredRun) -> Iterator[Gallery]:
    plots = {
        dataset: partial(by_threshold, row, stored.baselines[dataset].metric_label)
        for dataset, [row] in of_the_choice(stored, DecisionRule).items()
        if row.scores
    }
    caption = (
        "What the test rows would score at each threshold. The line and its band are the thresholds that "
        "the splits used. They never saw the test rows, so they can miss the peak."
    )
    return gallery(stored, "threshold", "The score by threshold", caption, plots)


def _rules_table(rules: list[DecisionRule], metric: str) -> Part:
    caption = (
        "Of each data set's leaders. A saved model has a rule that was found in the same way, on all rows."
    )
    folded = len(rules) > _MAX_UNFOLDED_RULES
    table = ReportTable("decisions", "Decision rules", caption, rules, folded=folded)
    add_dataset_and_pipeline(table)
    table.column("Rule", _rule_text)
    table.column_if_any("Threshold", lambda row: row.threshold, "{:.3g}".format)
    table.column(capitalised(metric), lambda row: row.score, score_text)
    table.column("With the likeliest class", lambda row: row.likeliest_score, score_text)
    table.column("Calibrated", lambda row: row.calibrated, yes_no)
    return table


def _rule_text(row: DecisionRule) -> str:
    if row.threshold is not None:
        return f"{row.positive} from the threshold on"
    if factors := json.loads(row.rule or "{}").get("factors"):
        texts = [f"{label} {factor:.2g}" for label, factor in factors.items()]
        return f"the largest probability times its factor; in one split: {listed(texts, 10)}"
    return "the class with the least expected cost"


def _weights_table(weights: list[EnsembleWeight]) -> Part:
    caption = "Each split chooses the weights on its training rows. These are their means."
    folded = len(weights) > MAX_UNFOLDED_ROWS
    table = ReportTable("ensemble-weights", "The ensemble's weights", caption, weights, folded=folded)
    add_dataset_and_pipeline(table)
    table.key_column("Member", lambda row: row.member)
    table.column("Weight", lambda row: row.weight, percent)
    table.column("Splits that use it", lambda row: row.splits_used, integer)
    return table
