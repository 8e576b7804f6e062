"""The tables that the statistics and the time analysis write, and the views of their newest rows."""

from __future__ import annotations

from bench._store.schema import TableSchema
from bench._store.tables import DATASET, PIPELINE, RUN, STUDY
from bench._store.views import View

_Columns = dict[str, tuple[str, str]]


def _table(name: str, comment: str, columns: _Columns) -> TableSchema:
    return TableSchema(name, comment, STUDY | RUN | columns)


_LEARNER = {"learner": PIPELINE["learner"]}
_PAIR = {
    "learner_a": ("VARCHAR", "Learner of the pair's first pipeline"),
    "variant_a": ("VARCHAR", "Variant of the pair's first pipeline"),
    "learner_b": ("VARCHAR", "Learner of the pair's second pipeline"),
    "variant_b": ("VARCHAR", "Variant of the pair's second pipeline"),
    "error_difference": ("DOUBLE", "Mean error of a minus that of b"),
}
_GROUP = {
    **DATASET,
    "family": ("VARCHAR", "Who is compared: all pipelines, the basic learners, or one learner's variants"),
    "iterations": ("BIGINT", "Splits that all pipelines of the group have; one gives no verdict"),
    "friedman_statistic": ("DOUBLE", "Tie-corrected Friedman statistic of the group over its splits"),
    "friedman_p": ("DOUBLE", "Its p-value; too eager, since splits overlap"),
}
_FAMILY = {"family": ("VARCHAR", "Who is compared: all pipelines, or the basic learners (variant none)")}
_ERROR = {
    "error": ("DOUBLE", "Mean test error, with failed jobs as the majority guess"),
    "error_low": ("DOUBLE", "Lower limit of its 95% interval, corrected for overlapping splits"),
    "error_high": ("DOUBLE", "Upper limit of that interval"),
}
_METRIC = {
    "metric": ("VARCHAR", "The metric that ranks and tests; NULL in runs of format 1, which went by error")
}
_SCORE = {
    **_METRIC,
    "score": ("DOUBLE", "Its mean, with failed jobs as the majority guess; NULL without a successful job"),
    "score_low": ("DOUBLE", "Lower limit of its 95% interval, corrected for overlapping splits"),
    "score_high": ("DOUBLE", "Upper limit of that interval"),
    "unscored": ("BIGINT", "Successful jobs for which the metric is undefined; they count as guessing"),
    "beaten_by": ("VARCHAR", "The pipeline that rules this one out most clearly"),
}
_ONE_VERDICT = {
    "gain": ("DOUBLE", "By how much the first has the better mean score; negative if it has the worse"),
    "adjusted_p": (
        "DOUBLE",
        "The p-value behind verdict: one-sided times k - 1, or Holm's against a control",
    ),
}
_PER_ROW = {
    "train_seconds_per_row": ("DOUBLE", "Mean training time for a training row"),
    "predict_seconds_per_row": ("DOUBLE", "Mean prediction time for a test row"),
}
_FAILURES = {"failures": ("BIGINT", "Jobs behind this row that failed or timed out")}
_SECONDS = {
    "train_seconds": ("DOUBLE", "Mean training time of the jobs that did not fail"),
    "predict_seconds": ("DOUBLE", "Mean prediction time of the jobs that did not fail"),
}
_VERDICTS = {
    "paper_p": ("DOUBLE", "p-value of Hollander and Wolfe's all-pairs procedure, as in Bischl et al."),
    "paper_verdict": ("VARCHAR", "better, worse or tie by that procedure, after a significant Friedman test"),
    "corrected_p": ("DOUBLE", "p-value of Nadeau and Bengio's corrected t-test"),
    "corrected_holm_p": ("DOUBLE", "corrected_p with Holm's adjustment over the pairs of the group"),
}
_HOLM_VERDICT = {
    "holm_verdict": ("VARCHAR", "better, worse or tie by corrected_holm_p, for the papers' tables")
}
_TIME_SCORES = {**PIPELINE, "accuracy": ("DOUBLE", "Mean raw accuracy"), **_SECONDS, **_FAILURES} | {
    name.format(phase): (kind, comment.format(phase))
    for phase in ("predict", "train")
    for name, (kind, comment) in {
        "t_{}": ("DOUBLE", "Mean {}_seconds per attribute and million rows"),
        "score_by_{}": ("DOUBLE", "Mean of accuracy, F1, AUC and entropy score, divided by exp(t_{})"),
        "accuracy_by_{}": ("DOUBLE", "Mean of accuracy / exp(t_{}); a failed job counts 0"),
        "f1_by_{}": ("DOUBLE", "Mean of F1 / exp(t_{})"),
        "auc_by_{}": ("DOUBLE", "Mean of AUC / exp(t_{})"),
        "entropy_score_by_{}": ("DOUBLE", "Sethia's equation 3, 1 - min-max cross entropy, / exp(t_{})"),
        "cross_entropy_by_{}": (
            "DOUBLE",
            "Cross entropy / exp(t_{}). It rewards slowness: do not rank by it.",
        ),
        "pareto_{}": ("BOOLEAN", "On the front of accuracy against {}_seconds; never with a failure"),
    }.items()
}

_COVERAGE = _table(
    "run_coverage",
    "One row per run with statistics: how much of the study has results.",
    {
        "jobs": ("BIGINT", "Jobs in the study's whole grid"),
        "selected": ("BIGINT", "Jobs that the run was asked for"),
        "results": ("BIGINT", "Jobs of the whole grid that have a result"),
        "missing": ("BIGINT", "Selected jobs without a result; above 0, the study is incomplete"),
        "reused": ("BIGINT", "Results that another run computed"),
        **_FAILURES,
        "previous_run_id": ("VARCHAR", "The study's last finished run before this one"),
        **_METRIC,
        "metric_label": ("VARCHAR", "What sentences call the metric"),
        "higher_is_better": ("BOOLEAN", "The metric's direction"),
        "undefined_splits": ("BIGINT", "Splits on which the metric is undefined for every successful job"),
        "undefined_datasets": ("VARCHAR[]", "The data sets that have such splits"),
        "unasked": ("BIGINT", "Jobs without a result because the run was narrowed"),
        "unasked_datasets": ("VARCHAR[]", "Data sets that have only such jobs"),
        "unasked_pipelines": ("VARCHAR[]", "Pipelines that have only such jobs"),
        "partly_asked_datasets": ("VARCHAR[]", "Data sets on which the other pipelines have some"),
    },
)
_DATASET_SCORES = _table(
    "run_dataset_scores",
    "Each pipeline's score on each data set, once for each family that it is compared in.",
    {
        **_GROUP,
        **PIPELINE,
        "rank": ("BIGINT", "Place by mean score, from 1; ties share one; NULL without a successful job"),
        "mean_rank": ("DOUBLE", "Mean rank in the group over the splits"),
        **_ERROR,
        "error_min": ("DOUBLE", "Lowest error of a split"),
        "error_q1": ("DOUBLE", "Lower quartile of the splits' errors"),
        "error_median": ("DOUBLE", "Median of the splits' errors"),
        "error_q3": ("DOUBLE", "Upper quartile of the splits' errors"),
        "error_max": ("DOUBLE", "Highest error of a split"),
        **_FAILURES,
        "among_best": ("BOOLEAN", "Nobody is better: by verdict in family all, else by holm_verdict"),
        "paper_among_best": ("BOOLEAN", "The same by the procedure of Bischl et al."),
        **_SCORE,
        "score_sd": ("DOUBLE", "Standard deviation of the splits' scores"),
        "score_min": ("DOUBLE", "Lowest score of a split"),
        "score_q1": ("DOUBLE", "Lower quartile of the splits' scores"),
        "score_median": ("DOUBLE", "Median of the splits' scores"),
        "score_q3": ("DOUBLE", "Upper quartile of the splits' scores"),
        "score_max": ("DOUBLE", "Highest score of a split"),
        "beats_no_skill": ("BOOLEAN", "Significantly better than guessing; for family all"),
    },
)
_DATASET_TESTS = _table(
    "run_dataset_tests",
    "The tests of each pair of pipelines within a data set, once for each family that holds both.",
    {
        **_GROUP,
        **_PAIR,
        "rank_sum_gap": ("DOUBLE", "Rank sum of a over the splits minus that of b"),
        **_VERDICTS,
        "verdict": ("VARCHAR", "a is better, worse or a tie, the same in every family; NULL for one split"),
        **_ONE_VERDICT,
        **_HOLM_VERDICT,
    },
)
_EFFECTS = _table(
    "run_effects",
    "Each variant against the same learner without pre-processing; the source of Bischl et al.'s Table 5.",
    {
        **DATASET,
        **PIPELINE,
        "iterations": _GROUP["iterations"],
        "basic_error": ("DOUBLE", "Mean error without pre-processing"),
        "error": ("DOUBLE", "Mean error with the variant"),
        "reduction": ("DOUBLE", "basic_error - error"),
        "best_variant": (
            "BOOLEAN",
            "This variant has the learner's best score on the data set, none aside",
        ),
        **_VERDICTS,
        "verdict": ("VARCHAR", "The variant is better, worse or a tie, as in run_dataset_tests"),
        **_ONE_VERDICT,
        **_HOLM_VERDICT,
        **_METRIC,
        "basic_score": ("DOUBLE", "Mean score without pre-processing; NULL without a successful job"),
        "score": ("DOUBLE", "Mean score with the variant; NULL without a successful job"),
        "basic_failures": ("BIGINT", "Failed jobs without pre-processing"),
        "failures": ("BIGINT", "Failed jobs with the variant"),
    },
)
_STEP_EFFECTS = _table(
    "run_step_effects",
    "Each variant against the same learner's variant that lacks one of its steps.",
    {
        **DATASET,
        **PIPELINE,
        "step": ("VARCHAR", "The step that the two differ in"),
        "without": ("VARCHAR", "The variant that lacks it"),
        "verdict": _EFFECTS.columns["verdict"],
        **_ONE_VERDICT,
        "failures": ("BIGINT", "Failed jobs of the two together"),
    },
)
_EFFECT_COUNTS = _table(
    "run_effect_counts",
    "Bischl et al.'s Table 4: counts of data sets, by holm_verdict and by the paper's test.",
    {
        **_LEARNER,
        "variant": ("VARCHAR", "A variant, or any for the best variant on each data set"),
        "datasets": ("BIGINT", "Data sets with a verdict"),
        "among_best": (
            "BIGINT",
            "For variant none: data sets where no basic learner is significantly better",
        ),
        "improved": ("BIGINT", "Data sets where the variant is significantly better than none"),
        "worsened": ("BIGINT", "Data sets where it is significantly worse"),
        "paper_among_best": ("BIGINT", "among_best by the paper's procedure"),
        "paper_improved": ("BIGINT", "improved by the paper's procedure"),
        "paper_worsened": ("BIGINT", "worsened by the paper's procedure"),
        "mean_reduction": ("DOUBLE", "Mean error reduction over those data sets"),
    },
)
_COMPARISONS = _table(
    "run_comparisons",
    "The complete block of data sets by pipelines that each ranking rests on, with its overall tests.",
    {
        **_FAMILY,
        "datasets": ("VARCHAR[]", "The block's data sets"),
        "pipelines": ("BIGINT", "Pipelines in the block"),
        "fewest_iterations": ("BIGINT", "Fewest splits used on a data set"),
        "most_iterations": ("BIGINT", "Most splits used on a data set"),
        "left_out_datasets": ("VARCHAR[]", "Data sets with results that are outside the block"),
        "left_out_pipelines": ("VARCHAR[]", "Pipelines with results that are outside the block"),
        "left_out_jobs": ("BIGINT", "Results within the block on splits that some pipeline lacks"),
        "friedman_statistic": ("DOUBLE", "Friedman statistic over the data sets' mean scores"),
        "friedman_p": ("DOUBLE", "Its p-value"),
        "iman_davenport_statistic": ("DOUBLE", "Its F form; infinite if all data sets rank alike"),
        "iman_davenport_p": ("DOUBLE", "The p-value of the F form"),
        "critical_difference": ("DOUBLE", "Nemenyi's smallest significant gap between mean ranks"),
        "wilcoxon_floor": ("DOUBLE", "The smallest wilcoxon_holm_p that so many data sets can give"),
        "datasets_needed": ("BIGINT", "Data sets with which that floor is below 0.05"),
        "bars_by": ("VARCHAR", "The test behind run_bars: wilcoxon, or nemenyi with too few data sets"),
        "among_best_by": (
            "VARCHAR",
            "The test behind among_best: wilcoxon or corrected_t (nemenyi in format 1)",
        ),
        "datasets_to_generalise": ("BIGINT", "Data sets from which wilcoxon takes over from corrected_t"),
        "no_skill": ("DOUBLE", "The mean score of guessing on the block"),
    },
)
_RANKINGS = _table(
    "run_rankings",
    "The pipelines in order, with means over the data sets of a complete block.",
    {
        **_FAMILY,
        "rank": (
            "BIGINT",
            "Place by mean_rank, then by score; 1 is never ruled out; NULL if all jobs failed",
        ),
        **PIPELINE,
        "mean_rank": ("DOUBLE", "Mean over the data sets of the rank by mean score"),
        **_ERROR,
        "accuracy": ("DOUBLE", "1 - error"),
        "f1": ("DOUBLE", "Mean macro F1, where defined"),
        "auc": ("DOUBLE", "Mean AUC, where defined"),
        "cross_entropy": ("DOUBLE", "Mean cross entropy, where defined"),
        **_SECONDS,
        "tuning_seconds": ("DOUBLE", "Mean tuning time of the jobs that did not fail"),
        "accuracy_by_train": _TIME_SCORES["accuracy_by_train"],
        "accuracy_by_predict": _TIME_SCORES["accuracy_by_predict"],
        "datasets": ("BIGINT", "Data sets in the means"),
        **_FAILURES,
        "among_best": ("BOOLEAN", "No other is found better, see run_comparisons; NULL without a test"),
        **_SCORE,
        "elo": ("DOUBLE", "Bradley-Terry rating with mean 1000; NULL with fewer than eight data sets"),
        "elo_low": ("DOUBLE", "Lower limit of its 95% interval, from resampling the data sets"),
        "elo_high": ("DOUBLE", "Upper limit of that interval"),
        **_PER_ROW,
        "timed_datasets": ("BIGINT", "Data sets in the mean times: those with a successful job"),
        "cores": ("BIGINT", "The most cores that one of its jobs had"),
        "on_train_front": ("BOOLEAN", "None is both better and faster to train; never with a failure"),
        "on_predict_front": ("BOOLEAN", "The same for prediction"),
    },
)
_OVERALL_TESTS = _table(
    "run_overall_tests",
    "The tests of each pair of pipelines across data sets; a is the one that ranks higher.",
    {
        **_FAMILY,
        **_PAIR,
        "wins": ("BIGINT", "Data sets on which a has the better mean score"),
        "ties": ("BIGINT", "Data sets on which both have the same"),
        "losses": ("BIGINT", "Data sets on which a has the worse"),
        "significant_wins": ("BIGINT", "Data sets on which a is better by verdict"),
        "significant_losses": ("BIGINT", "Data sets on which a is worse by verdict"),
        "nemenyi_p": ("DOUBLE", "p-value of Nemenyi's test on the mean ranks"),
        "wilcoxon_p": ("DOUBLE", "p-value of Wilcoxon's signed-rank test on the mean scores"),
        "wilcoxon_holm_p": ("DOUBLE", "wilcoxon_p with Holm's adjustment over the family's pairs"),
        "verdict": ("VARCHAR", "a is better, worse or a tie on the leaderboard; NULL without a test"),
        **_ONE_VERDICT,
    },
)
_BARS = _table(
    "run_bars",
    "The bars of the critical-difference diagram. Two pipelines share one exactly if they do not differ.",
    {**_FAMILY, "bar": ("BIGINT", "Number of the bar, from 0"), **PIPELINE},
)
_FAILURE_CAUSES = _table(
    "run_failures",
    "Failed jobs by learner and cause. Messages that differ only in numbers or quoted names count as one.",
    {
        **_LEARNER,
        "status": ("VARCHAR", "failed or timeout"),
        "message": ("VARCHAR", "The message of one such job"),
        "job_key": ("VARCHAR", "That job, for benchgrid replay"),
        "jobs": ("BIGINT", "Jobs with this cause"),
        "datasets": ("VARCHAR[]", "Their data sets"),
        "variants": ("VARCHAR[]", "Their variants"),
    },
)
_WARNINGS = _table(
    "run_warnings",
    "What successful jobs warned of, by learner and cause, and the searches that a time limit ended.",
    {
        **_LEARNER,
        "kind": ("VARCHAR", "warning or cut_short"),
        **{
            name: _FAILURE_CAUSES.columns[name]
            for name in ("message", "job_key", "jobs", "datasets", "variants")
        },
    },
)
_BASELINES = _table(
    "run_baselines",
    "Each data set's class shares, and the score of the best answer that ignores the features.",
    {
        **DATASET,
        "no_skill": ("DOUBLE", "Mean score of that answer on the splits that the pipelines are compared on"),
        "beaten": ("BOOLEAN", "Some pipeline is significantly better; NULL without a test"),
        "splits_won": ("BIGINT", "Splits on which the data set's leader is ahead of it"),
        "positive": ("VARCHAR", "The positive class, if the metric depends on one"),
        "class_labels": ("VARCHAR[]", "The classes, sorted"),
        "class_shares": ("DOUBLE[]", "Their shares of the rows"),
        "hides_rare_class": ("BOOLEAN", "The classes are imbalanced, and the metric counts all rows alike"),
    },
)
_CONTROL_TESTS = _table(
    "run_control_tests",
    "Each pipeline against the study's control, on each data set and over all.",
    {
        "dataset": ("VARCHAR", "The data set; NULL for the leaderboard's data sets together"),
        **PIPELINE,
        "control": ("VARCHAR", "The control; the leader if the study gives only a rope"),
        "rope": ("DOUBLE", "The largest difference in score that counts as equal"),
        **_ONE_VERDICT,
        "verdict": (
            "VARCHAR",
            "The pipeline is better than the control, worse or a tie; NULL without a test",
        ),
        "verdict_by": ("VARCHAR", "wilcoxon or corrected_t"),
        "chance_better": ("DOUBLE", "Posterior chance that it is better by more than the rope"),
        "chance_equal": ("DOUBLE", "Posterior chance that the difference lies within the rope"),
        "chance_worse": ("DOUBLE", "Posterior chance that it is worse by more than the rope"),
        "chances_by": ("VARCHAR", "The Bayesian test: correlated_t on one data set, signed_rank on several"),
    },
)
_POOLED = {**DATASET, **PIPELINE, "iterations": ("BIGINT", "Splits whose test rows are taken together")}
_CURVES = _table(
    "run_curves",
    "ROC, precision-recall and calibration curves of each data set's leaders.",
    {
        **_POOLED,
        "curve": ("VARCHAR", "roc, precision_recall or calibration"),
        "positive": ("VARCHAR", "The class that it is about; NULL if all are pooled, each against the rest"),
        "positive_share": ("DOUBLE", "The share of positive cases, which is the precision of guessing"),
        "x": ("DOUBLE[]", "False positive rate, recall, or stated probability"),
        "y": ("DOUBLE[]", "True positive rate, precision, or observed share"),
    },
)
_CONFUSIONS = _table(
    "run_confusions",
    "The cells of the confusion matrices of each data set's leaders, but for those that are 0.",
    {
        **_POOLED,
        "truth": ("VARCHAR", "The true class"),
        "predicted": ("VARCHAR", "The predicted class"),
        "rows": ("BIGINT", "Test rows; a row counts once for each split that tests it"),
    },
)
_ANSWERS = _table(
    "run_answers",
    "The sentences that a run's report opens with.",
    {
        "position": ("BIGINT", "Place in the answer, from 0"),
        "topic": ("VARCHAR", "The heading that it stands under"),
        "text": ("VARCHAR", "The sentence"),
        "is_warning": ("BOOLEAN", "Whether it casts doubt on the answer, or raises an alarm"),
    },
)
_EDITS = _table(
    "run_edits",
    "How the study differs from the previous finished run.",
    {
        "kind": ("VARCHAR", "data, code, settings, protocol, library, added or removed"),
        "detail": ("VARCHAR", "What changed, from what to what"),
        "dataset": ("VARCHAR", "The data set concerned; NULL for all"),
        "pipelines": ("VARCHAR[]", "The pipelines concerned; empty for all"),
    },
)
_CHANGES = _table(
    "run_changes",
    "Scores, times and failures that were computed anew and differ from the last run that has them.",
    {
        **DATASET,
        **PIPELINE,
        "measure": ("VARCHAR", "The metric's name, train_seconds, predict_seconds or failures"),
        "iterations": ("BIGINT", "Splits compared"),
        "before": ("DOUBLE", "Mean in the previous run"),
        "after": ("DOUBLE", "Mean in this run"),
        "failures_before": ("BIGINT", "Failed jobs in the previous run"),
        "failures_after": ("BIGINT", "Failed jobs in this run"),
        "cause": ("VARCHAR", "The edits that can explain it; NULL if the same jobs only ran again"),
        "p": ("DOUBLE", "p-value of the change; NULL without a cause, and for times of other processors"),
        "holm_p": ("DOUBLE", "p with Holm's adjustment over the run's scores, or over its times"),
        "verdict": ("VARCHAR", "worse (a regression), better or tie; by holm_p, but failures need no test"),
        "previous_run_id": ("VARCHAR", "The run that before describes"),
    },
)
_TRENDS = _table(
    "run_trends",
    "Each pipeline in the study's recent runs, averaged over the same data sets.",
    {
        "past_run_id": ("VARCHAR", "The run that the point describes: this one or an earlier one"),
        "started_at": ("TIMESTAMP", "When that run was planned, in UTC"),
        **PIPELINE,
        "datasets": ("BIGINT", "Data sets in the means"),
        "error": _ERROR["error"],
        **_SECONDS,
        **_METRIC,
        "score": ("DOUBLE", "Its mean, with failed jobs as the majority guess"),
        **_FAILURES,
    },
)
_COSTS = _table(
    "run_costs",
    "One row per run with a time analysis: what its results cost, and where they were computed.",
    {
        "cpu_seconds": ("DOUBLE", "CPU time of all its results, reused ones included"),
        "processors": ("VARCHAR[]", "The processor models behind its times"),
        "environments": ("VARCHAR[]", "The sets of library versions behind its results, as JSON objects"),
    },
)
_MEAN_TIME_SCORES = _table(
    "run_time_scores",
    "Sethia's Tables 2 and 3: time-standardised scores, averaged over the leaderboard's data sets.",
    _TIME_SCORES,
)
_DATASET_TIMES = _table(
    "run_dataset_times",
    "Time-standardised scores on each data set; score_by_predict is Sethia's Table 4.",
    {
        **DATASET,
        **_TIME_SCORES,
        "too_small": ("BOOLEAN", "Test rows times attributes are under 10,000, so call overhead decides"),
        "processors": ("VARCHAR[]", "The processor models behind the data set's times"),
        "train_rows": ("BIGINT", "Mean training rows of a split"),
        "test_rows": ("BIGINT", "Mean test rows of a split"),
        **_PER_ROW,
        "tuning_seconds": _RANKINGS.columns["tuning_seconds"],
    },
)
_CONVERGENCE = _table(
    "run_convergence",
    "The best inner score so far after each evaluation, averaged over a pipeline's searches.",
    {
        **PIPELINE,
        "evaluation": ("BIGINT", "Points tried, from 1"),
        "jobs": ("BIGINT", "Searches with a stored trace"),
        "inner_error": ("DOUBLE", "Mean of the best cross-validated error so far, if searches went by error"),
        "tuned_by": ("VARCHAR", "The metric that the searches went by"),
        "inner_score": ("DOUBLE", "Mean of its best cross-validated value so far"),
    },
)
_BOUNDS = _table(
    "run_bounds",
    "Where half of a learner's searches on a data set, or more, ended at one edge of a parameter's range.",
    {
        **DATASET,
        **_LEARNER,
        "parameter": ("VARCHAR", "The tuned parameter"),
        "side": ("VARCHAR", "low or high"),
        "bound": ("DOUBLE", "The range's limit on that side"),
        "jobs": ("BIGINT", "Searches, over all variants"),
        "at_bound": ("BIGINT", "Those that ended within 2% of the range from the limit"),
    },
)

# Each has the columns `study` and `run_id`.
ANALYSIS_TABLES: tuple[TableSchema, ...] = (
    *(_COVERAGE, _DATASET_SCORES, _DATASET_TESTS, _EFFECTS, _EFFECT_COUNTS, _COMPARISONS, _RANKINGS),
    *(_OVERALL_TESTS, _BARS, _FAILURE_CAUSES, _EDITS, _CHANGES, _TRENDS),
    *(_COSTS, _MEAN_TIME_SCORES, _DATASET_TIMES, _CONVERGENCE, _BOUNDS),
    *(_STEP_EFFECTS, _WARNINGS, _BASELINES, _CONTROL_TESTS, _CURVES, _CONFUSIONS, _ANSWERS),
)


def _newest(name: str, table: TableSchema, marker: TableSchema, *, family: str | None = None) -> View:
    """`marker` has a row for every analysed run, so an empty table never lets an older run show through."""
    columns, condition = ("* EXCLUDE (family)", f" AND family = '{family}'") if family else ("*", "")
    if "score_low" in table.columns:
        # Format 1 knew no other metric than error.
        scores = (
            f"CASE WHEN metric IS NULL THEN error{end} ELSE score{end} END AS score{end}"
            for end in ("", "_low", "_high")
        )
        columns += f" REPLACE (coalesce(metric, 'error') AS metric, {', '.join(scores)})"
    return View(
        name,
        f"{table.comment} For each study's newest analysed run; {table.name} has every run.",
        f"SELECT {columns} FROM {table.name} "
        f"WHERE run_id IN (SELECT max(run_id) FROM {marker.name} GROUP BY study){condition}"
        + (" ORDER BY study, rank, learner, variant" if table is _RANKINGS else ""),
        table.column_comments,
    )


ANALYSIS_VIEWS: tuple[View, ...] = (
    _newest("leaderboard", _RANKINGS, _COVERAGE, family="all"),
    _newest("overall_tests", _OVERALL_TESTS, _COVERAGE),
    _newest("dataset_scores", _DATASET_SCORES, _COVERAGE, family="all"),
    _newest("dataset_tests", _DATASET_TESTS, _COVERAGE),
    _newest("preprocessing_effects", _EFFECTS, _COVERAGE),
    _newest("changes", _CHANGES, _COVERAGE),
    _newest("baselines", _BASELINES, _COVERAGE),
    _newest("control_tests", _CONTROL_TESTS, _COVERAGE),
    _newest("answers", _ANSWERS, _COVERAGE),
    _newest("time_scores", _MEAN_TIME_SCORES, _COSTS),
    _newest("dataset_time_scores", _DATASET_TIMES, _COSTS),
)
