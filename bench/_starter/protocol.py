"""The metric, splits, learners and budget that suit a table, each with its reason."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Any, NamedTuple

from bench._datasets import limits
from bench._datasets.cells import listed
from bench._datasets.summary import DatasetSummary

# Below this share, the rarer of two classes is what a model is wanted for.
_RARE_SHARE = 0.2
# Among more classes, the ratio of the largest to the smallest at which accuracy hides the small ones.
_UNEVEN_RATIO = 2
_FOLDS = 5
# By the most rows that it suits: repeats of the cross-validation, and points that each search tries.
# None leaves those to the presets, which try 12 to 15.
_BUDGETS = ((2_000, 3, None), (10_000, 2, None), (100_000, 1, 8))
_LARGEST_BUDGET = (1, 4)
_MOST_FOREST_ROWS = 100_000


class Choice(NamedTuple):
    value: Any
    reason: str


def choose_metric(summary: DatasetSummary) -> Choice:
    counts = summary.class_counts
    smallest = min(counts, key=counts.__getitem__)
    share = f"{listed([smallest])} is {counts[smallest] / summary.rows:.1%} of the rows"
    if len(counts) == 2 and counts[smallest] < _RARE_SHARE * summary.rows and summary.positive == smallest:
        return Choice(
            "pr_auc",
            f"The class {share}, so accuracy would reward a model that never predicts it. The area under the "
            "precision-recall curve measures how well those rows are found.",
        )
    if len(counts) == 2:
        return Choice(
            "auc",
            f"The class {share}. AUC measures how well the classes are told apart, at any threshold.",
        )
    if max(counts.values()) > _UNEVEN_RATIO * counts[smallest]:
        return Choice(
            "balanced_accuracy",
            f"The {len(counts)} classes are uneven: {share}. Balanced accuracy gives each the same weight.",
        )
    return Choice("accuracy", f"The {len(counts)} classes are of similar size, so accuracy is fair to each.")


def choose_resampling(summary: DatasetSummary, groups: str | None) -> Choice:
    # With two classes, a test fold that lacks one has no AUC.
    folds = max(2, min(_FOLDS, *summary.class_counts.values())) if summary.classes == 2 else _FOLDS
    folds, repeats = min(folds, summary.rows), _budget(summary)[0]
    value: dict[str, Any] = {"kind": "cv", "folds": folds, "repeats": repeats, "stratify": True}
    reason = "Every row is tested, and each fold keeps the class shares."
    if repeats > 1:
        reason += f" With only {summary.rows:,} rows, repeats even out lucky splits."
    if groups is not None:
        value["groups"] = groups
        reason += f" Rows with one {listed([groups])} stay together, so that each test is on new ones."
    return Choice(value, reason)


def choose_tuning(summary: DatasetSummary) -> Choice:
    """The value is None where the presets' own budgets suit."""
    points = _budget(summary)[1]
    if points is None:
        return Choice(
            None, f"Each learner brings a small tuning budget, which suits {summary.rows:,} rows. For more:"
        )
    reason = (
        f"Settings that each learner tries in each split: few, as fits on {summary.rows:,} rows are slow."
    )
    return Choice({"evaluations": points}, reason)


def choose_learners(summary: DatasetSummary) -> list[Choice]:
    learners = [Choice("baseline", "no skill: the score to beat")]
    width = summary.coded_width
    if width <= limits.CODED_WIDTH and width * summary.rows <= limits.CODED_CELLS:
        learners.append(Choice("elastic_net", "logistic regression: simple, and often enough"))
        if summary.rows <= _MOST_FOREST_ROWS:
            learners.append(Choice({"use": "randomForest", "tune": False}, "strong without tuning"))
    if find_spec("lightgbm"):
        return [*learners, Choice("lightgbm", "boosted trees, which win on most tables")]
    return [*learners, Choice("hist_gradient_boosting", "boosted trees, which win on most tables")]


def further_learners() -> list[Choice]:
    """Installed ones that take longer, for the study to mention."""
    reasons = {"xgboost": "other boosted trees", "catboost": "slower, and good with many categories"}
    return [Choice(name, reason) for name, reason in reasons.items() if find_spec(name)]


def _budget(summary: DatasetSummary) -> tuple[int, int | None]:
    fitting = ((repeats, points) for rows, repeats, points in _BUDGETS if summary.rows <= rows)
    return next(fitting, _LARGEST_BUDGET)
