"""The rows of the tables that come from single predictions: curves, periods, explanations and decisions."""

from datetime import datetime
from typing import Annotated

from bench._store.row_parts import (
    HighColumn,
    LowColumn,
    MetricColumn,
)
from bench._store.tables import OfDataset, OfPipeline


class PooledSplits(OfPipeline, OfDataset):
    """A pipeline's test rows from several splits of a data set, taken together."""

    iterations: Annotated[int, "Splits whose test rows are taken together"]


class Curve(PooledSplits, table="run_curves"):
    """ROC, precision-recall and calibration curves of each data set's leaders."""

    curve: Annotated[str, "roc, precision_recall or calibration"]
    positive: Annotated[str | None, "The class that it is about; NULL if each stands against the rest"]
    positive_share: Annotated[float, "The share of positive cases, which is the baseline's precision"]
    x: Annotated[list[float], "False positive rate, recall, or predicted probability"]
    y: Annotated[list[float], "True positive rate, precision, or observed frequency"]


class Confusion(PooledSplits, table="run_confusions"):
    """The entries of the confusion matrices of each data set's leaders, but for those that are 0."""

    truth: Annotated[str, "The true class"]
    predicted: Annotated[str, "The predicted class"]
    rows: Annotated[int, "Test rows; a row counts once for each split that tests it"]


class Residuals(PooledSplits, table="run_residuals"):
    """The errors of each data set's leaders on a continuous target, in its own unit."""

    mean_miss: Annotated[float, "Mean absolute error"]
    guessing_miss: Annotated[float, "The same for always predicting the training rows' median"]
    usual_miss: Annotated[float, "The absolute error that 90% of the rows stay within"]
    bias: Annotated[float, "Mean of the predicted minus the true value"]
    quantile: Annotated[float | None, "The quantile that is predicted, under the pinball loss"] = None
    coverage: Annotated[float | None, "The share of true values that are at most their prediction"] = None
    truth: Annotated[list[float], "The true values of a sample of test rows"]
    predicted: Annotated[list[float], "What was predicted for them"]


class ScoreEstimate(OfPipeline, OfDataset):
    """A pipeline's score on some rows of a data set, with its confidence interval."""

    metric: MetricColumn
    score: Annotated[float | None, "Its value; NULL where these rows leave it undefined"]
    score_low: LowColumn = None
    score_high: HighColumn = None


class PeriodScore(ScoreEstimate, table="run_period_scores"):
    """Each successful job of a split in time, with a confidence interval from its test rows."""

    iteration: Annotated[int, "Number of the split, oldest first"]
    period_start: Annotated[datetime | None, "Start of the tested period; NULL if the study has no `period`"]
    period_end: Annotated[datetime | None, "Start of the period after it"]
    period_unfinished: Annotated[bool | None, "Whether the table ends before the period does"]
    test_rows: Annotated[int, "The rows behind the score"]


class SubgroupScore(ScoreEstimate, table="run_subgroup_scores"):
    """Each pipeline's score on the test rows of each subgroup, with all splits taken together."""

    feature: Annotated[str, "The column that makes the subgroups"]
    level: Annotated[str, "Its value, a range of values, (other) or (missing)"]
    test_rows: Annotated[int, "The subgroup's rows that some split tests"]
    overall_score: Annotated[float | None, "The same score on all test rows"]
    too_small: Annotated[bool, "It has too few rows, or too few of a second class, for a confidence interval"]
    is_worse: Annotated[bool, "It is significantly worse than overall_score, allowing for all the subgroups"]


class LearningPoint(ScoreEstimate, table="run_learning_curves"):
    """Each pipeline's mean score with a share of the training rows, and last with all of them."""

    train_rows: Annotated[int, "Mean training rows"]
    is_behind: Annotated[bool, "It is significantly worse than with all training rows"]


class Importance(OfPipeline, OfDataset, table="run_importances"):
    """Each column's permutation importance on the test rows, for each pipeline, the largest first."""

    feature: Annotated[str, "The column"]
    metric: MetricColumn
    importance: Annotated[float, "By how much the score gets worse when the column is shuffled"]
    importance_low: LowColumn
    importance_high: HighColumn
    related: Annotated[list[str], "Highly correlated columns, which hide its importance"]
    joint_importance: Annotated[float | None, "The importance of it and those, shuffled together"]
    joint_low: LowColumn


class DecisionRule(PooledSplits, table="run_decisions"):
    """How each data set's leaders get from probabilities to a class, where that is not the likeliest."""

    rule: Annotated[str | None, "One split's rule as a JSON object"]
    calibrated: Annotated[bool, "Most splits calibrated the probabilities"]
    score: Annotated[float | None, "The score with the rule"]
    likeliest_score: Annotated[float | None, "The score with the likeliest class instead"]
    positive: Annotated[str | None, "The class that the threshold is about"] = None
    precision: Annotated[float | None, "The share of that class among the test rows that the rule flags"] = (
        None
    )
    recall: Annotated[float | None, "The share of that class's test rows that the rule flags"] = None
    threshold: Annotated[float | None, "The median of the splits' thresholds"] = None
    threshold_low: Annotated[float | None, "The lowest"] = None
    threshold_high: Annotated[float | None, "The highest"] = None
    thresholds: Annotated[list[float] | None, "The thresholds of a curve"] = None
    scores: Annotated[list[float] | None, "What the test rows would score at each"] = None


class EnsembleWeight(OfPipeline, OfDataset, table="run_ensemble_weights"):
    """Each member's weight in an ensemble, the largest first."""

    member: Annotated[str, "The member's name"]
    weight: Annotated[float, "Its mean weight over the splits"]
    splits_used: Annotated[int, "Splits on which it has any weight"]
