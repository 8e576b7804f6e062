"""The sentences on how the chosen pipeline decides, and on why it scores as it does."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TypeVar

from bench._analysis.stored import StoredRun
from bench._report.formatting import first_line, verdict_text
from bench._report.parts import grouped
from bench._store.result_rows import (
    DecisionRule,
    EnsembleWeight,
    Importance,
    LearnerMessage,
    LearningPoint,
    OverallTest,
    Residuals,
    SubgroupScore,
)
from bench._wording import counted, listed, percent, score_text

_Row = TypeVar("_Row", DecisionRule, EnsembleWeight, Importance, LearningPoint, Residuals, SubgroupScore)
_MAX_DATASETS = 3
_MAX_NAMED = 4
# Guessing scores the same by these, whatever the class shares of a subgroup.
_FREE_OF_THE_MIX = ("auc", "balanced_accuracy")


def of_the_choice(stored: StoredRun, kind: type[_Row]) -> dict[str, list[_Row]]:
    """By data set, the rows of the chosen pipeline; without one, those of the first that has any."""
    choice = stored.choice.pipeline if stored.choice else None
    found = {}
    for name, rows in grouped(stored.rows(kind), lambda row: row.dataset).items():
        own = grouped(rows, lambda row: row.pipeline)
        found[name] = next((own[each] for each in (choice, *stored.ranked) if each and each in own), rows[:0])
    return {name: rows for name, rows in found.items() if rows}


def _spelled(stored: StoredRun, kind: type[_Row]) -> Iterator[tuple[str, str, list[_Row]]]:
    """For the first data sets: who and where, the metric, and the rows."""
    for name, rows in list(of_the_choice(stored, kind).items())[:_MAX_DATASETS]:
        who = rows[0].label + (f" on {name}" if len(stored.datasets) > 1 else "")
        yield who, stored.baselines[name].metric_label, rows


def decision(stored: StoredRun) -> Iterator[str]:
    for who, metric, [row] in _spelled(stored, DecisionRule):
        if stored.choice and stored.choice.pipeline not in (None, row.pipeline):
            continue
        if row.threshold is None:
            yield f"{who} does not simply take the likeliest class, but weighs the classes' probabilities."
        else:
            spread = f"{row.threshold_low:.2g} to {row.threshold_high:.2g}"
            varies = f" (from split to split, {spread})" if len(set(spread.split(" to "))) > 1 else ""
            yield f"{who} predicts {row.positive!r} from a probability of {row.threshold:.2g}{varies}."
        if row.likeliest_score is not None and score_text(row.likeliest_score) != score_text(row.score):
            yield (
                f"Its {metric} is {score_text(row.score)} with this rule, and would be "
                f"{score_text(row.likeliest_score)} with the likeliest class."
            )


def ensemble(stored: StoredRun) -> Iterator[str]:
    weights = grouped(stored.rows(EnsembleWeight), lambda row: row.pipeline)
    mixed = next((row for row in stored.ranked.values() if row.pipeline in weights), None)
    single = next((row for row in stored.ranked.values() if row.pipeline not in weights), None)
    if mixed is None:
        return
    for pair in stored.rows(OverallTest) if single else ():
        if single and pair.family == "all" and {pair.a, pair.b} == {mixed.pipeline, single.pipeline}:
            gain = stored.coverage.loss(single.score) - stored.coverage.loss(mixed.score)
            verdict = (
                pair.verdict if pair.verdict not in ("better", "worse") else "better" if gain > 0 else "worse"
            )
            slower = single.speed_ups(mixed)[1]
            yield (
                f"The {stored.coverage.metric_label} of {mixed.label} is {score_text(abs(gain))} "
                f"{'better' if gain >= 0 else 'worse'} than that of {single.label}, the best single learner "
                f"({verdict_text(verdict)}). It takes {slower:,.{1 if slower < 10 else 0}f} times as "
                "long to predict."
            )
    members = grouped(weights[mixed.pipeline], lambda row: row.member)
    datasets = len({row.dataset for row in weights[mixed.pipeline]})
    shares = sorted(
        ((sum(row.weight for row in own) / datasets, name) for name, own in members.items()), reverse=True
    )
    yield f"Its mean weights: {listed([f'{name} {percent(share)}' for share, name in shares if share], 8)}."
    for cause in [row for row in stored.rows(LearnerMessage) if row.learner == mixed.learner][:_MAX_NAMED]:
        yield f"In {counted(cause.jobs, 'job')}: {first_line(cause.message)}."


def why(stored: StoredRun) -> Iterator[str]:
    for who, metric, importances in _spelled(stored, Importance):
        yield from _columns(who, metric, importances)
    for who, metric, subgroups in _spelled(stored, SubgroupScore):
        yield from _subgroups(who, metric, subgroups)
    asked = json.loads(stored.run.explain or "{}").get("by") or []
    if lacking := [
        repr(name) for name in asked if all(row.feature != name for row in stored.rows(SubgroupScore))
    ]:
        yield (
            f"There are no scores by {listed(lacking)}: those need a feature of that name, and stored "
            "predictions."
        )
    for who, metric, points in _spelled(stored, LearningPoint):
        if len(points) > 1:
            *_, fewer, full = points
            went = (
                f"from {fewer.train_rows:,} to {full.train_rows:,} training rows, its {metric} went from "
                f"{score_text(fewer.score)} to {score_text(full.score)}"
            )
            yield (
                f"More rows would probably help {who}: {went}."
                if fewer.is_behind
                else f"More rows are not shown to help {who}: {went}, which could be chance."
            )


def _columns(who: str, metric: str, rows: list[Importance]) -> Iterator[str]:
    sure = [row for row in rows if (row.importance_low or 0) > 0]
    if sure:
        names = listed([f"{row.feature!r} ({score_text(row.importance)})" for row in sure[:_MAX_NAMED]])
        yield (
            f"{who} relies most on {names}. Its {metric} gets that much worse when the column is shuffled, "
            "which shows use, not cause."
        )
    else:
        yield (
            f"No single column is shown to matter to {who}: shuffling any one changes its {metric} by no "
            "more than chance."
        )
    sets = {frozenset([row.feature, *row.related]): row for row in reversed(rows) if (row.joint_low or 0) > 0}
    for row in sorted(sets.values(), key=lambda row: -(row.joint_importance or 0))[:2]:
        yield (
            f"{listed([repr(name) for name in (row.feature, *row.related)])} are closely related, and hide "
            f"each other's importance. Shuffled together, they make its {metric} "
            f"{score_text(row.joint_importance)} worse."
        )


def _subgroups(who: str, metric: str, rows: list[SubgroupScore]) -> Iterator[str]:
    overall = rows[0].overall_score or 0.0
    if worse := sorted(
        (row for row in rows if row.is_worse), key=lambda row: -abs((row.score or 0) - overall)
    ):
        where = [
            f"where {row.feature} is {row.level} ({score_text(row.score)} on {counted(row.test_rows, 'row')})"
            for row in worse
        ]
        yield (
            f"Against its {metric} of {score_text(overall)} on all rows, {who} does worse "
            f"{listed(where, _MAX_NAMED)}."
        )
        if rows[0].metric not in _FREE_OF_THE_MIX:
            yield (
                f"That need not be the model's fault: {metric} also depends on the target's values in a "
                "subgroup, such as how much they vary or how rare a class is."
            )
    elif not all(row.too_small for row in rows):
        yield (
            f"{who} is not shown to do worse in any subgroup by "
            f"{listed(list(dict.fromkeys(row.feature for row in rows)))}."
        )
    if small := [
        f"{row.feature} {row.level} ({counted(row.test_rows, 'row')})" for row in rows if row.too_small
    ]:
        yield f"Not judged, for too few rows or a target that hardly varies: {listed(small, _MAX_NAMED)}."
