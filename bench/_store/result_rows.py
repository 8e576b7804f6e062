"""The rows of every table that the analysis writes. Each table also has the columns `study` and `run_id`.

A field's name is its SQL column's, and its annotation the column's comment. The *baseline* is the constant
prediction that fits the training rows best, which columns call `no_skill`.
"""

import math
from datetime import datetime
from typing import Annotated, Literal, get_args

from bench._store.research_rows import (
    Effort,
    ExternalDatasetScore,
    HyperparameterImportance,
    Reproduction,
    SeedSpread,
    TuningPoint,
)
from bench._store.schema import Row
from bench._store.tables import LearnerName, OfDataset, OfPipeline, PipelineName

Verdict = Literal["better", "worse", "equivalent", "tie"]
Reason = Literal["clear_winner", "no_clear_winner", "control_stays", "no_skill"]
PublicationOutcome = Literal[
    "published",
    "in_place",
    "pending",
    "error",
    "partial_run",
    "newer_run",
    "study_changed",
    "no_new_rows",
    "alarm",
    "warning",
    "champion_failed",
    "no_choice",
    "control_stays",
    "worse_than_current",
    "rolled_back",
    "failed_trial",
]
Phase = Literal["train", "predict"]
# Two times that differ by less than this factor count as the same.
SAME_SPEED_RATIO = 1.25
TIME_NAMES = {"train_seconds": "training time", "predict_seconds": "prediction time"}

_Metric = Annotated[str, "The metric that ranks and tests"]
_Score = Annotated[float | None, "Its mean, with failed jobs at the baseline; NULL if no job succeeded"]
_Low = Annotated[float | None, "Lower limit of its 95% confidence interval"]
_High = Annotated[float | None, "Upper limit of that interval"]
_Failures = Annotated[int, "Jobs behind this row that failed or timed out"]
_Family = Annotated[
    str,
    "Who is compared: all pipelines, the basic learners, one learner's variants, or all with the external "
    "methods",
]
_Iterations = Annotated[int | None, "Splits that all pipelines of the family have"]
_Test = Annotated[
    str | None, "The test behind the verdicts: paired_rows, paired_blocks, corrected_t, pooled_t or wilcoxon"
]
_Processors = Annotated[list[str], "The processor models behind the times"]
_TuningSeconds = Annotated[float | None, "Mean tuning time of the jobs that did not fail"]


class Timed(Row):
    """A pipeline's mean times."""

    train_seconds: Annotated[float | None, "Mean training time of the jobs that did not fail"] = None
    predict_seconds: Annotated[float | None, "Mean prediction time of the jobs that did not fail"] = None


class TimedPerRow(Timed):
    """A pipeline's mean times, also for a single row."""

    train_seconds_per_row: Annotated[float | None, "Mean training time for a training row"] = None
    predict_seconds_per_row: Annotated[float | None, "Mean prediction time for a test row"] = None
    tuning_seconds: _TuningSeconds = None

    def per_row(self, phase: Phase) -> float | None:
        return self.train_seconds_per_row if phase == "train" else self.predict_seconds_per_row

    def speed_ups(self, other: "TimedPerRow") -> list[float]:
        """Return how many times as fast as the other it trains, and predicts; 1 where that is unknown."""
        factors = []
        for phase in get_args(Phase):
            seconds = self.per_row(phase)
            other_seconds = other.per_row(phase)
            factors.append(other_seconds / seconds if seconds and other_seconds else 1.0)
        return factors


class ByMetric(Row):
    """The metric that a row's scores are in."""

    metric: _Metric
    metric_label: Annotated[str, "What sentences call the metric"]
    higher_is_better: Annotated[bool, "The metric's direction"]

    def loss(self, score: float | None) -> float:
        """Turn a score into a loss, for which lower is better. No score is the worst."""
        if score is None:
            return math.inf
        return -score if self.higher_is_better else score


class ScoreSummary(OfPipeline):
    """A pipeline's mean score, with its rank and its verdicts within a family."""

    family: _Family
    rank: Annotated[int | None, "Rank, from 1; ties share one; NULL without a successful job"] = None
    mean_rank: Annotated[float | None, "Mean rank over the data sets, or within one over its splits"] = None
    metric: _Metric
    score: _Score = None
    score_low: _Low = None
    score_high: _High = None
    error: Annotated[float | None, "Mean share of misclassified test rows, whatever the metric"] = None
    failures: _Failures
    unscored: Annotated[int, "Successful jobs whose score is undefined, and imputed by the baseline's"]
    among_best: Annotated[bool | None, "No other of the family beats it; NULL without a test"] = None
    beaten_by: Annotated[str | None, "The best-ranked pipeline that rules this one out"] = None
    beats_no_skill: Annotated[bool | None, "It beats the baseline; NULL without a test"] = None

    @property
    def has_imputed_scores(self) -> bool:
        """Whether some of its jobs gave no score, and count with the baseline's."""
        return bool(self.failures or self.unscored)


class PairwiseResult(Row):
    """How the first of two pipelines does against the second."""

    gain: Annotated[float | None, "By how much the first has the better mean score; below 0 if the worse"] = (
        None
    )
    adjusted_p: Annotated[float | None, "The p-value that the two differ, adjusted for the rivals"] = None
    verdict: Annotated[
        Verdict | None, "The first is better, worse, equivalent or a tie; NULL without a test"
    ] = None


class Pair(PairwiseResult):
    """Two pipelines of a family, with their result."""

    family: _Family
    learner_a: Annotated[str, "Learner of the pair's first pipeline"]
    variant_a: Annotated[str, "Variant of the pair's first pipeline"]
    learner_b: Annotated[str, "Learner of the pair's second pipeline"]
    variant_b: Annotated[str, "Variant of the pair's second pipeline"]

    @property
    def a(self) -> PipelineName:
        return PipelineName(self.learner_a, self.variant_a)

    @property
    def b(self) -> PipelineName:
        return PipelineName(self.learner_b, self.variant_b)


class PapersVerdicts(Row):
    """A pair's results in the tests of all pairs that papers print."""

    paper_p: Annotated[float | None, "p-value of Hollander and Wolfe's procedure, as in Bischl et al."] = None
    paper_verdict: Annotated[Verdict | None, "By that procedure, after a significant Friedman test"] = None
    corrected_p: Annotated[float | None, "p-value of Nadeau and Bengio's corrected t-test"] = None
    corrected_holm_p: Annotated[float | None, "corrected_p with Holm's adjustment over the pairs"] = None
    holm_verdict: Annotated[Verdict | None, "By corrected_holm_p, for the papers' tables"] = None


class FriedmanResult(OfDataset):
    """Friedman's test of one family within a data set."""

    iterations: _Iterations = None
    friedman_statistic: Annotated[float | None, "Tie-corrected Friedman statistic over the splits"] = None
    friedman_p: Annotated[float | None, "Its p-value; too small, since splits overlap"] = None


# Within a data set.


class DatasetScore(ScoreSummary, FriedmanResult, table="run_dataset_scores"):
    """Each pipeline's score on each data set, once for each family that it is compared in."""

    paper_among_best: Annotated[bool | None, "among_best by the procedure of Bischl et al."] = None
    score_sd: Annotated[float | None, "Standard deviation of the splits' scores"] = None
    score_min: Annotated[float | None, "Lowest score of a split"] = None
    score_q1: Annotated[float | None, "Lower quartile of the splits' scores"] = None
    score_median: Annotated[float | None, "Median of the splits' scores"] = None
    score_q3: Annotated[float | None, "Upper quartile of the splits' scores"] = None
    score_max: Annotated[float | None, "Highest score of a split"] = None


class DatasetTest(PapersVerdicts, Pair, FriedmanResult, table="run_dataset_tests"):
    """The tests of each pair of pipelines within a data set, once for each family that holds both."""

    rank_sum_gap: Annotated[float | None, "Rank sum of a over the splits minus that of b"] = None


class Effect(PapersVerdicts, PairwiseResult, OfPipeline, OfDataset, table="run_effects"):
    """Each variant against the same learner without pre-processing; the source of Bischl et al.'s Table 5."""

    iterations: _Iterations
    metric: _Metric
    basic_score: Annotated[float | None, "Mean score without pre-processing; NULL if no job succeeded"]
    score: Annotated[float | None, "Mean score with the variant; NULL if no job succeeded"]
    basic_error: Annotated[float | None, "Mean error without pre-processing"]
    error: Annotated[float | None, "Mean error with the variant"]
    reduction: Annotated[float | None, "basic_error - error"]
    basic_failures: Annotated[int, "Failed jobs without pre-processing"]
    failures: Annotated[int, "Failed jobs with the variant"]
    best_variant: Annotated[bool, "It is the learner's best variant on the data set, none aside"] = False

    @property
    def has_failures(self) -> bool:
        return bool(self.failures or self.basic_failures)


class StepEffect(PairwiseResult, OfPipeline, OfDataset, table="run_step_effects"):
    """Each variant against the same learner's variant that lacks one of its steps."""

    step: Annotated[str, "The step that the two differ in"]
    without: Annotated[str, "The variant that lacks it"]
    failures: Annotated[int, "Failed jobs of the two together"]

    @property
    def has_failures(self) -> bool:
        return bool(self.failures)


class EffectCount(Row, table="run_effect_counts"):
    """Bischl et al.'s Table 4: counts of data sets, by holm_verdict and by the paper's test."""

    learner: LearnerName
    variant: Annotated[str, "A variant, or any for the best variant on each data set"]
    datasets: Annotated[int, "Data sets with a verdict"]
    among_best: Annotated[int | None, "For variant none: data sets where no basic learner is better"] = None
    improved: Annotated[int | None, "Data sets where the variant is significantly better than none"] = None
    worsened: Annotated[int | None, "Data sets where it is significantly worse"] = None
    paper_among_best: Annotated[int | None, "among_best by the paper's procedure"] = None
    paper_improved: Annotated[int | None, "improved by the paper's procedure"] = None
    paper_worsened: Annotated[int | None, "worsened by the paper's procedure"] = None
    mean_reduction: Annotated[float | None, "Mean error reduction over those data sets"] = None


class ExpectedScore(Row):
    """The score of the chosen pipeline, corrected for selection bias."""

    promised: Annotated[
        float | None, "The choice's expected score on new rows, corrected for selection bias"
    ] = None
    promised_low: _Low = None
    promised_high: _High = None


class Baseline(ExpectedScore, ByMetric, OfDataset, table="run_baselines"):
    """Each data set's metric and class shares, and the score of its baseline, a constant prediction."""

    unit: Annotated[float, "What a difference in its scores is divided by when data sets are pooled"]
    no_skill: Annotated[float | None, "The baseline's mean score on the splits that are compared"]
    beaten: Annotated[bool | None, "Some pipeline beats the baseline; NULL without a test"]
    verdict_by: _Test
    splits_won: Annotated[int, "Splits on which the data set's leader is ahead of the baseline"]
    positive: Annotated[str | None, "The positive class, if the metric depends on one"]
    class_labels: Annotated[list[str], "The classes, sorted"]
    class_shares: Annotated[list[float], "Their shares of the rows, or of the row weights"]
    hides_rare_class: Annotated[bool, "The classes are imbalanced, and the metric counts all rows alike"]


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

    metric: _Metric
    score: Annotated[float | None, "Its value; NULL where these rows leave it undefined"]
    score_low: _Low = None
    score_high: _High = None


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
    metric: _Metric
    importance: Annotated[float, "By how much the score gets worse when the column is shuffled"]
    importance_low: _Low
    importance_high: _High
    related: Annotated[list[str], "Highly correlated columns, which hide its importance"]
    joint_importance: Annotated[float | None, "The importance of it and those, shuffled together"]
    joint_low: _Low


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


# Across data sets.


class Comparison(Row, table="run_comparisons"):
    """The complete block of data sets by pipelines that each ranking rests on, with its overall tests."""

    family: _Family
    datasets: Annotated[list[str], "The block's data sets"]
    pipelines: Annotated[int, "Pipelines in the block"]
    fewest_iterations: Annotated[int, "Fewest splits used on a data set"]
    most_iterations: Annotated[int, "Most splits used on a data set"]
    left_out_datasets: Annotated[list[str], "Data sets with results that are outside the block"]
    left_out_pipelines: Annotated[list[str], "Pipelines with results that are outside the block"]
    left_out_jobs: Annotated[int, "Results within the block on splits that some pipeline lacks"]
    ordered_by: Annotated[Literal["score", "mean_rank"], "What rank goes by: score or mean_rank"]
    among_best_by: _Test
    datasets_to_generalise: Annotated[int, "Data sets from which wilcoxon takes over"]
    no_skill: Annotated[float | None, "The baseline's mean score on the block"]
    friedman_statistic: Annotated[float | None, "Friedman statistic over the data sets' mean scores"] = None
    friedman_p: Annotated[float | None, "Its p-value"] = None
    iman_davenport_statistic: Annotated[float | None, "Its F form; infinite if all sets rank alike"] = None
    iman_davenport_p: Annotated[float | None, "The p-value of the F form"] = None
    critical_difference: Annotated[float | None, "Nemenyi's critical difference of mean ranks"] = None
    wilcoxon_floor: Annotated[float | None, "The smallest wilcoxon_holm_p that so many sets can give"] = None
    datasets_needed: Annotated[int | None, "Data sets with which that floor is below 0.05"] = None
    bars_by: Annotated[str | None, "The test behind run_bars: wilcoxon, or nemenyi with too few sets"] = None


class LeaderboardRow(TimedPerRow, ScoreSummary, table="run_rankings"):
    """The pipelines in order, with means over the data sets of a complete block."""

    accuracy: Annotated[float | None, "1 - error"] = None
    f1: Annotated[float | None, "Mean macro F1, where defined"] = None
    auc: Annotated[float | None, "Mean AUC, where defined"] = None
    cross_entropy: Annotated[float | None, "Mean cross entropy, where defined"] = None
    r2: Annotated[float | None, "Mean R squared, where the target is a number"] = None
    accuracy_by_train: Annotated[float | None, "Mean of accuracy / exp(t_train)"] = None
    accuracy_by_predict: Annotated[float | None, "Mean of accuracy / exp(t_predict)"] = None
    datasets: Annotated[int | None, "Data sets in the means"] = None
    timed_datasets: Annotated[int | None, "Data sets in the mean times: those with a successful job"] = None
    cores: Annotated[int, "The most cores that one of its jobs had"] = 1
    elo: Annotated[float | None, "Bradley-Terry rating with mean 1000; NULL with under eight data sets"] = (
        None
    )
    elo_low: _Low = None
    elo_high: _High = None
    on_train_front: Annotated[
        bool, "None is both better and faster to tune and train; never with a failure"
    ] = False
    on_predict_front: Annotated[bool, "The same for prediction"] = False
    tuning_seconds_per_row: Annotated[float | None, "Mean tuning time for a training row"] = None
    is_external: Annotated[bool, "Its scores are published ones, from the study's `external_scores`"] = False

    def cost_per_row(self, phase: Phase) -> float:
        """Return the time that the Pareto front goes by. For training, that includes tuning."""
        return (self.per_row(phase) or 0.0) + (self.tuning_seconds_per_row or 0.0) * (phase == "train")


class OverallTest(Pair, table="run_overall_tests"):
    """The tests of each pair of pipelines across data sets; a is the one that ranks higher."""

    wins: Annotated[int, "Data sets on which a has the better mean score"]
    ties: Annotated[int, "Data sets on which both have the same"]
    losses: Annotated[int, "Data sets on which a has the worse"]
    significant_wins: Annotated[int | None, "Data sets on which a is better by verdict"] = None
    significant_losses: Annotated[int | None, "Data sets on which a is worse by verdict"] = None
    nemenyi_p: Annotated[float | None, "p-value of Nemenyi's test on the mean ranks"] = None
    wilcoxon_p: Annotated[float | None, "p-value of Wilcoxon's signed-rank test on the mean scores"] = None
    wilcoxon_holm_p: Annotated[float | None, "wilcoxon_p with Holm's adjustment over the pairs"] = None


class DiagramBar(OfPipeline, table="run_bars"):
    """The bars of the critical-difference diagram. Two pipelines share one exactly if they do not differ."""

    family: _Family
    bar: Annotated[int, "Number of the bar, from 0"]


class ControlTest(PairwiseResult, OfPipeline, table="run_control_tests"):
    """Each pipeline, as the first, against the study's control: on each data set, and over all."""

    dataset: Annotated[str | None, "The data set; NULL for the leaderboard's data sets together"]
    control: Annotated[str, "The control; the leader if the study gives only a rope"]
    rope: Annotated[float, "Region of practical equivalence: smaller differences do not matter"]
    gain_low: Annotated[float | None, "The least gain that the test allows"] = None
    gain_high: Annotated[float | None, "The largest gain that the test allows"] = None
    verdict_by: _Test
    chance_better: Annotated[float | None, "Posterior probability of a gain beyond the rope"] = None
    chance_equal: Annotated[float | None, "Posterior probability of a difference within the rope"] = None
    chance_worse: Annotated[float | None, "Posterior probability of a loss beyond the rope"] = None
    chances_by: Annotated[str | None, "correlated_t on one data set, signed_rank on several"] = None


class Choice(ExpectedScore, table="run_choices"):
    """The pipeline to take, and why. `fit` and `publish` take this one."""

    learner: Annotated[
        str | None, "Its learner; NULL if the run was narrowed, incomplete or without a score"
    ] = None
    variant: Annotated[str | None, "Its pre-processing"] = None
    reason: Annotated[Reason, "clear_winner, no_clear_winner, control_stays or no_skill"]
    metric: _Metric
    score: _Score = None

    @property
    def pipeline(self) -> PipelineName | None:
        return PipelineName(self.learner, self.variant) if self.learner and self.variant else None


class Sentence(Row, table="run_answers"):
    """The sentences that a run's report opens with."""

    position: Annotated[int, "Position in the answer, from 0"]
    topic: Annotated[str, "The heading that it stands under"]
    text: Annotated[str, "The sentence"]
    is_warning: Annotated[bool, "Whether it says that the answer may be wrong, or raises an alarm"]


# The run itself, and earlier runs.


class Coverage(ByMetric, table="run_coverage"):
    """One row per run with statistics: how much of the study has results."""

    format_version: Annotated[int | None, "The stored format of its verdicts; NULL before 3"]
    jobs: Annotated[int, "Jobs in the study's whole grid"]
    selected: Annotated[int, "Jobs that the run was asked for"]
    results: Annotated[int, "Jobs of the whole grid that have a result"]
    missing: Annotated[int, "Selected jobs without a result; above 0, the study is incomplete"]
    reused: Annotated[int, "Results that another run computed"]
    failures: _Failures
    undefined_splits: Annotated[int, "Splits on which the metric is undefined for every successful job"]
    undefined_datasets: Annotated[list[str], "The data sets that have such splits"]
    unasked: Annotated[int, "Jobs without a result because the run was narrowed"]
    unasked_datasets: Annotated[list[str], "Data sets that have only such jobs"]
    unasked_pipelines: Annotated[list[str], "Pipelines that have only such jobs"]
    partly_asked_datasets: Annotated[list[str], "Data sets on which the other pipelines have some"]
    previous_run_id: Annotated[str | None, "The study's last finished run before this one"] = None
    reference_run_id: Annotated[str | None, "The run that alarms go by: the first, or the last accepted"] = (
        None
    )


class Cause(Row):
    """The jobs of one learner whose messages differ only in numbers or quoted names."""

    learner: LearnerName
    message: Annotated[str, "The message of one such job"]
    job_key: Annotated[str, "That job, for benchgrid replay"]
    jobs: Annotated[int, "Jobs with this cause"]
    datasets: Annotated[list[str], "Their data sets"]
    variants: Annotated[list[str], "Their variants"]


class FailureCause(Cause, table="run_failures"):
    """Failed jobs by learner and cause. Messages that differ only in numbers or quoted names count as one."""

    status: Annotated[str, "failed or timeout"]


class LearnerMessage(Cause, table="run_warnings"):
    """Learners' messages in successful jobs, by cause, and the searches that a time limit ended."""

    kind: Annotated[str, "warning or cut_short"]


class Edit(Row, table="run_edits"):
    """How the study differs from the previous finished run."""

    kind: Annotated[str, "data, code, settings, protocol, library, added, renamed or removed"]
    detail: Annotated[str, "What changed, from what to what"]
    dataset: Annotated[str | None, "The data set concerned; NULL for all"] = None
    pipelines: Annotated[list[str], "The pipelines concerned; empty for all"]


class Change(OfPipeline, OfDataset, table="run_changes"):
    """Scores, times and failures that were computed anew and differ from the last run that has them."""

    measure: Annotated[str, "The metric's name, train_seconds, predict_seconds or failures"]
    iterations: Annotated[int, "Splits compared"]
    before: Annotated[float, "Mean in the previous run"]
    after: Annotated[float, "Mean in this run"]
    failures_before: Annotated[int, "Failed jobs in the previous run"]
    failures_after: Annotated[int, "Failed jobs in this run"]
    cause: Annotated[str | None, "The edits that can explain it; NULL if the same jobs only ran again"]
    p: Annotated[float | None, "p-value; NULL without a cause, and for times of other processors"] = None
    holm_p: Annotated[float | None, "p with Holm's adjustment over the run's scores, or its times"] = None
    verdict: Annotated[Verdict | None, "worse, better or tie; by holm_p, but failures need no test"] = None
    previous_run_id: Annotated[str, "The run that before describes"]


class Alarm(Row, table="run_alarms"):
    """What is worse than in the reference run, until its cause is gone or someone accepts it."""

    kind: Annotated[str, "score, failures, train_seconds, predict_seconds, or what happened to the data"]
    dataset: Annotated[str, "The data set"]
    learner: Annotated[str | None, "The learner; NULL for an alarm about the data"] = None
    variant: Annotated[str | None, "Its pre-processing"] = None
    feature: Annotated[str | None, "The column, if the alarm is about one"] = None
    began_at: Annotated[datetime | None, "Start of the first period concerned; NULL without dates"] = None
    since_run_id: Annotated[str, "The run that raised it"]
    reference_run_id: Annotated[str, "The run that it is held against"]
    gap: Annotated[float | None, "By how much the score or time was worse when the alarm was raised"] = None
    message: Annotated[str, "What happened, in a sentence"]

    @property
    def is_about_data(self) -> bool:
        return self.learner is None

    @property
    def key(self) -> tuple[str | None, ...]:
        """What identifies it from run to run."""
        return self.kind, self.dataset, self.learner, self.variant, self.feature


class Acceptance(Row, table="run_acceptances"):
    """The runs whose alarms someone has accepted, and that became the reference."""

    accepted_at: Annotated[datetime, "When, in UTC"]
    accepted_by: Annotated[str | None, "The user of Airflow or of the system; NULL before format 4"] = None
    comment: Annotated[str | None, "What they said of it"] = None


class Rollback(Row, table="run_rollbacks"):
    """Each time that a command or a page put an earlier model back, under the run whose model went."""

    rolled_back_at: Annotated[datetime, "When, in UTC"]
    rolled_back_by: Annotated[str, "The user of Airflow or of the system"]
    comment: Annotated[str | None, "What they said of it"]
    removed_sha256: Annotated[str | None, "Hash of the model that was taken out"]
    restored_sha256: Annotated[str, "Hash of the model that was put back"]
    restored_run_id: Annotated[str, "The run that published that one, or found it in place"]


class Publication(Row, table="run_publications"):
    """For each run of a study with `publish`: whether it published a model, and why."""

    published: Annotated[bool, "Whether this run put a new model in place"]
    outcome: Annotated[PublicationOutcome, "published, or the check of the gate that withheld the model"]
    reason: Annotated[str, "The same in a sentence"]
    learner: Annotated[str | None, "The learner of the run's choice"] = None
    variant: Annotated[str | None, "Its pre-processing"] = None
    sha256: Annotated[str | None, "Hash of the model's file; NULL if the gate withheld it"] = None
    model: Annotated[str | None, "The file, or the address in MLflow, that has the model"] = None
    destinations: Annotated[list[str], "Where it was published, as the study writes that"]
    identity: Annotated[str | None, "Equal for two runs that would fit the same model"] = None
    method: Annotated[str | None, "Hash of the pipeline's settings and code, whatever its data"] = None
    replaced: Annotated[list[str], "The identities of the models whose place it took"]
    card: Annotated[str | None, "The facts that are kept beside the model, as a JSON object"] = None

    @classmethod
    def pending(cls) -> "Publication":
        reason = "Nothing was published, as the run has not got that far."
        return cls(published=False, outcome="pending", reason=reason, destinations=[], replaced=[])


class Trend(Timed, OfPipeline, table="run_trends"):
    """Each pipeline in the study's recent runs, averaged over the same data sets."""

    past_run_id: Annotated[str, "The run that the point describes: this one or an earlier one"]
    started_at: Annotated[datetime, "When that run was planned, in UTC"]
    datasets: Annotated[int, "Data sets in the means"]
    metric: _Metric
    score: _Score
    failures: _Failures


# Times and tuning.


class Costs(Row, table="run_costs"):
    """One row per run with a time analysis: what its results cost, and where they were computed."""

    cpu_seconds: Annotated[float, "CPU time of all its results, reused ones included"]
    processors: _Processors
    environments: Annotated[list[str], "The sets of library versions behind its results, as JSON objects"]


class TimeStandardised(Timed, OfPipeline):
    """A pipeline's scores divided by exp(time), as Sethia defines them."""

    accuracy: Annotated[float | None, "Mean raw accuracy"]
    failures: _Failures
    t_predict: Annotated[float | None, "Mean predict_seconds per attribute and million rows"]
    score_by_predict: Annotated[float | None, "Mean of accuracy, F1, AUC and entropy score, / exp(t_predict)"]
    accuracy_by_predict: Annotated[float | None, "Mean of accuracy / exp(t_predict); a failed job counts 0"]
    f1_by_predict: Annotated[float | None, "Mean of F1 / exp(t_predict)"]
    auc_by_predict: Annotated[float | None, "Mean of AUC / exp(t_predict)"]
    entropy_score_by_predict: Annotated[float | None, "Sethia's 1 - min-max cross entropy, / exp(t_predict)"]
    cross_entropy_by_predict: Annotated[float | None, "It rewards slowness: do not rank by it"]
    pareto_predict: Annotated[bool, "On the front of accuracy against predict_seconds; never with a failure"]
    t_train: Annotated[float | None, "As t_predict, for training"]
    score_by_train: Annotated[float | None, "As score_by_predict, for training"]
    accuracy_by_train: Annotated[float | None, "As accuracy_by_predict, for training"]
    f1_by_train: Annotated[float | None, "As f1_by_predict, for training"]
    auc_by_train: Annotated[float | None, "As auc_by_predict, for training"]
    entropy_score_by_train: Annotated[float | None, "As entropy_score_by_predict, for training"]
    cross_entropy_by_train: Annotated[float | None, "It rewards slowness: do not rank by it"]
    pareto_train: Annotated[bool, "As pareto_predict, for training"]


class TimeScore(TimeStandardised, table="run_time_scores"):
    """Sethia's Tables 2 and 3: time-standardised scores, averaged over the leaderboard's data sets."""


class DatasetTime(TimedPerRow, TimeStandardised, OfDataset, table="run_dataset_times"):
    """Time-standardised scores on each data set; score_by_predict is Sethia's Table 4."""

    too_small: Annotated[bool, "Test rows times attributes are under 10,000, so call overhead decides"]
    processors: _Processors
    train_rows: Annotated[int, "Mean training rows of a split"]
    test_rows: Annotated[int, "Mean test rows of a split"]


class Convergence(OfPipeline, table="run_convergence"):
    """The best inner score so far after each trial, averaged over a pipeline's searches."""

    evaluation: Annotated[int, "Number of the trial, from 1"]
    jobs: Annotated[int, "Searches with a stored trace"]
    tuned_by: Annotated[str, "The metric that the searches went by"]
    inner_score: Annotated[float, "Mean of its best cross-validated value so far"]


class BoundaryHit(OfDataset, table="run_bounds"):
    """Where half of a learner's searches on a data set, or more, ended on a bound of the search space."""

    learner: LearnerName
    parameter: Annotated[str, "The hyperparameter"]
    side: Annotated[str, "low or high"]
    bound: Annotated[float, "The range's limit on that side"]
    jobs: Annotated[int, "Searches, over all variants"]
    at_bound: Annotated[int, "Those that ended within 2% of the range from the limit"]


# What each stage writes. The last table has a row for every run, and tells views that the rest is there.
STATISTICS: tuple[type[Row], ...] = (
    DatasetScore,
    DatasetTest,
    Effect,
    StepEffect,
    EffectCount,
    Baseline,
    Curve,
    Confusion,
    Residuals,
    DecisionRule,
    EnsembleWeight,
    PeriodScore,
    SubgroupScore,
    LearningPoint,
    Importance,
    Comparison,
    LeaderboardRow,
    OverallTest,
    DiagramBar,
    ControlTest,
    ExternalDatasetScore,
    SeedSpread,
    Effort,
    Reproduction,
    Choice,
    Sentence,
    FailureCause,
    LearnerMessage,
    Edit,
    Change,
    Alarm,
    Trend,
    Coverage,
)
TIME_ANALYSIS: tuple[type[Row], ...] = (
    TimeScore,
    DatasetTime,
    Convergence,
    TuningPoint,
    HyperparameterImportance,
    BoundaryHit,
    Costs,
)
