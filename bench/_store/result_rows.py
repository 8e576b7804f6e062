"""The rows of the tables of scores and verdicts, and the lists of all tables that the analysis writes.

Each table also has the columns `study` and `run_id`. A field's name is its SQL column's, and its annotation
the column's comment. The *baseline* is the constant prediction that fits the training rows best, which
columns call `no_skill`.
"""

import math
from typing import Annotated, Literal

from bench._store.history_rows import (
    Alarm,
    Change,
    Edit,
    Trend,
)
from bench._store.prediction_rows import (
    Confusion,
    Curve,
    DecisionRule,
    EnsembleWeight,
    Importance,
    LearningPoint,
    PeriodScore,
    Residuals,
    SubgroupScore,
)
from bench._store.research_rows import (
    Effort,
    ExternalDatasetScore,
    HyperparameterImportance,
    Reproduction,
    SeedSpread,
    TuningPoint,
)
from bench._store.row_parts import (
    FailuresColumn,
    FamilyColumn,
    HighColumn,
    IterationsColumn,
    LowColumn,
    MetricColumn,
    Phase,
    ScoreColumn,
    TestColumn,
    TimedPerRow,
    Verdict,
)
from bench._store.schema import Row
from bench._store.tables import LearnerName, OfDataset, OfPipeline, PipelineName
from bench._store.time_rows import BoundaryHit, Convergence, Costs, DatasetTime, TimeScore

Reason = Literal["clear_winner", "no_clear_winner", "control_stays", "no_skill"]


class ByMetric(Row):
    """The metric that a row's scores are in."""

    metric: MetricColumn
    metric_label: Annotated[str, "What sentences call the metric"]
    higher_is_better: Annotated[bool, "The metric's direction"]

    def loss(self, score: float | None) -> float:
        """Turn a score into a loss, for which lower is better. No score is the worst."""
        if score is None:
            return math.inf
        return -score if self.higher_is_better else score


class ScoreSummary(OfPipeline):
    """A pipeline's mean score, with its rank and its verdicts within a family."""

    family: FamilyColumn
    rank: Annotated[int | None, "Rank, from 1; ties share one; NULL without a successful job"] = None
    mean_rank: Annotated[float | None, "Mean rank over the data sets, or within one over its splits"] = None
    metric: MetricColumn
    score: ScoreColumn = None
    score_low: LowColumn = None
    score_high: HighColumn = None
    error: Annotated[float | None, "Mean share of misclassified test rows, whatever the metric"] = None
    failures: FailuresColumn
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

    family: FamilyColumn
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

    iterations: IterationsColumn = None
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

    iterations: IterationsColumn
    metric: MetricColumn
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
    promised_low: LowColumn = None
    promised_high: HighColumn = None


class Baseline(ExpectedScore, ByMetric, OfDataset, table="run_baselines"):
    """Each data set's metric and class shares, and the score of its baseline, a constant prediction."""

    unit: Annotated[float, "What a difference in its scores is divided by when data sets are pooled"]
    no_skill: Annotated[float | None, "The baseline's mean score on the splits that are compared"]
    beaten: Annotated[bool | None, "Some pipeline beats the baseline; NULL without a test"]
    verdict_by: TestColumn
    splits_won: Annotated[int, "Splits on which the data set's leader is ahead of the baseline"]
    positive: Annotated[str | None, "The positive class, if the metric depends on one"]
    class_labels: Annotated[list[str], "The classes, sorted"]
    class_shares: Annotated[list[float], "Their shares of the rows, or of the row weights"]
    hides_rare_class: Annotated[bool, "The classes are imbalanced, and the metric counts all rows alike"]


# Across data sets.


class Comparison(Row, table="run_comparisons"):
    """The complete block of data sets by pipelines that each ranking rests on, with its overall tests."""

    family: FamilyColumn
    datasets: Annotated[list[str], "The block's data sets"]
    pipelines: Annotated[int, "Pipelines in the block"]
    fewest_iterations: Annotated[int, "Fewest splits used on a data set"]
    most_iterations: Annotated[int, "Most splits used on a data set"]
    left_out_datasets: Annotated[list[str], "Data sets with results that are outside the block"]
    left_out_pipelines: Annotated[list[str], "Pipelines with results that are outside the block"]
    left_out_jobs: Annotated[int, "Results within the block on splits that some pipeline lacks"]
    ordered_by: Annotated[Literal["score", "mean_rank"], "What rank goes by: score or mean_rank"]
    among_best_by: TestColumn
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
    elo_low: LowColumn = None
    elo_high: HighColumn = None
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

    family: FamilyColumn
    bar: Annotated[int, "Number of the bar, from 0"]


class ControlTest(PairwiseResult, OfPipeline, table="run_control_tests"):
    """Each pipeline, as the first, against the study's control: on each data set, and over all."""

    dataset: Annotated[str | None, "The data set; NULL for the leaderboard's data sets together"]
    control: Annotated[str, "The control; the leader if the study gives only a rope"]
    rope: Annotated[float, "Region of practical equivalence: smaller differences do not matter"]
    gain_low: Annotated[float | None, "The least gain that the test allows"] = None
    gain_high: Annotated[float | None, "The largest gain that the test allows"] = None
    verdict_by: TestColumn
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
    metric: MetricColumn
    score: ScoreColumn = None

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
    failures: FailuresColumn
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
