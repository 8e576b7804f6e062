"""The sentences on the chosen pipeline's permutation importances, subgroups and learning curve."""

from __future__ import annotations

import json
from collections.abc import Iterator

from bench._analysis.stored import StoredRun
from bench._report.rows import Subject, distinct, subjects
from bench._store.prediction_rows import Importance, LearningPoint, SubgroupScore
from bench._store.result_rows import Baseline
from bench._wording import counted, listed, score_text

_MAX_NAMED = 4
_MAX_CLUSTERS = 2
# The baseline scores the same by these, whatever the class shares of a subgroup.
_PREVALENCE_FREE_METRICS = ("auc", "balanced_accuracy")


def why(stored: StoredRun) -> Iterator[str]:
    asked = json.loads(stored.run.explain or "{}").get("by") or []
    for subject, importances in subjects(stored, Importance):
        yield from _importances(subject, importances)
    for subject, subgroups in subjects(stored, SubgroupScore):
        baseline = stored.baselines[subgroups[0].dataset]
        yield from _subgroups(subject, subgroups, baseline, were_asked=bool(asked))
    yield from _missing_subgroups(stored, asked)
    for subject, curve in subjects(stored, LearningPoint):
        if len(curve) > 1:
            yield _learning_curve(subject, curve)


def _importances(subject: Subject, rows: list[Importance]) -> Iterator[str]:
    """Name the columns, and the clusters of correlated ones, whose importance is significant."""
    name, metric = subject
    significant = [row for row in rows if (row.importance_low or 0) > 0]
    if significant:
        # A larger importance is never passed over for being less certain.
        leading = rows[: rows.index(significant[-1]) + 1][:_MAX_NAMED]
        columns = [
            f"{row.feature!r} ({score_text(row.importance)}{'' if row in significant else ', uncertain'})"
            for row in leading
        ]
        yield (
            f"{name} relies most on {listed(columns)}. Its {metric} gets that much worse when the column is "
            "shuffled (permutation importance), which shows use, not cause."
        )
    else:
        text = f"No single column is shown to matter to {name}"
        if rows[0].importance > 0:
            text += (
                f": shuffling {rows[0].feature!r} harms its {metric} most, by "
                f"{score_text(rows[0].importance)}, and that could be chance"
            )
        yield f"{text}."
    # Each column of a cluster has a row. The most important one, which comes first, represents it.
    clusters = {
        frozenset([row.feature, *row.related]): row for row in reversed(rows) if (row.joint_low or 0) > 0
    }
    for row in sorted(clusters.values(), key=lambda row: -(row.joint_importance or 0))[:_MAX_CLUSTERS]:
        columns = [repr(column) for column in (row.feature, *row.related)]
        yield (
            f"{listed(columns)} are highly correlated, and hide each other's importance. Shuffled together, "
            f"they make its {metric} {score_text(row.joint_importance)} worse."
        )


def _subgroups(
    subject: Subject, rows: list[SubgroupScore], baseline: Baseline, *, were_asked: bool
) -> Iterator[str]:
    """Name the subgroups that score significantly worse, or else the worst, and those too small to test."""
    name, metric = subject
    overall = rows[0].overall_score or 0.0
    judged = sorted((row for row in rows if not row.too_small), key=lambda row: -baseline.loss(row.score))
    if where := [_where(row) for row in judged if row.is_worse]:
        yield (
            f"Against its {metric} of {score_text(overall)} on all test rows pooled, {name} does worse "
            f"{listed(where, _MAX_NAMED)}."
        )
        if rows[0].metric not in _PREVALENCE_FREE_METRICS:
            yield (
                f"That need not be the model's fault: {metric} also depends on the target's values in a "
                "subgroup, such as how much they vary or how rare a class is."
            )
    elif judged and baseline.loss(judged[0].score) > baseline.loss(overall):
        yield (
            f"{name} does worst {_where(judged[0])}, against its {metric} of {score_text(overall)} on all "
            "rows. That could be chance."
        )
    elif judged:
        by = listed(distinct(row.feature for row in rows)) if were_asked else "its most important columns"
        yield f"{name} is not shown to do worse in any subgroup by {by}."
    small = [f"{row.feature} {row.level} ({counted(row.test_rows, 'row')})" for row in rows if row.too_small]
    if small and were_asked:
        yield f"Not judged, for too few rows or a target that hardly varies: {listed(small, _MAX_NAMED)}."


def _where(row: SubgroupScore) -> str:
    return f"where {row.feature} is {row.level} ({score_text(row.score)} on {counted(row.test_rows, 'row')})"


def _missing_subgroups(stored: StoredRun, asked: list[str]) -> Iterator[str]:
    scored = {row.feature for row in stored.rows(SubgroupScore)}
    if missing := [repr(feature) for feature in asked if feature not in scored]:
        yield (
            f"There are no scores by {listed(missing)}: those need a feature of that name, and stored "
            "predictions."
        )


def _learning_curve(subject: Subject, curve: list[LearningPoint]) -> str:
    """Say whether the curve's last step is a significant gain."""
    name, metric = subject
    *_, smaller, full = curve
    last_step = (
        f"from {smaller.train_rows:,} to {full.train_rows:,} training rows, its {metric} went from "
        f"{score_text(smaller.score)} to {score_text(full.score)}"
    )
    if smaller.is_behind:
        return f"More rows would probably help {name}: {last_step}."
    return f"More rows are not shown to help {name}: {last_step}, which could be chance."
