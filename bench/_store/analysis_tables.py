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
_FAILURES = {"failures": ("BIGINT", "Jobs behind this row that failed or timed out")}
_SECONDS = {
    "train_seconds": ("DOUBLE", "Mean training time of the jobs that did not fail"),
    "predict_seconds": ("DOUBLE", "Mean prediction time of the jobs that did not fail"),
}
_VERDICTS = {
    "paper_p": ("DOUBLE", "p-value of Hollander and Wolfe's all-pairs procedure, as in Bischl et al."),
    "paper_verdict": ("VARCHAR", "As verdict, by that procedure after a significant Friedman test"),
    "corrected_p": ("DOUBLE", "p-value of Nadeau and Bengio's corrected t-test"),
    "corrected_holm_p": ("DOUBLE", "corrected_p with Holm's adjustment over the pairs of the group"),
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
        "previous_run_id": ("VARCHAR", "The finished run that this one is compared with"),
    },
)
_DATASET_SCORES = _table(
    "run_dataset_scores",
    "Each pipeline's error on each data set, once for each family that it is compared in.",
    {
        **_GROUP,
        **PIPELINE,
        "rank": ("BIGINT", "Place in the group by mean error, from 1; ties share one"),
        "mean_rank": ("DOUBLE", "Mean rank in the group over the splits"),
        **_ERROR,
        "error_min": ("DOUBLE", "Lowest error of a split"),
        "error_q1": ("DOUBLE", "Lower quartile of the splits' errors"),
        "error_median": ("DOUBLE", "Median of the splits' errors"),
        "error_q3": ("DOUBLE", "Upper quartile of the splits' errors"),
        "error_max": ("DOUBLE", "Highest error of a split"),
        **_FAILURES,
        "among_best": ("BOOLEAN", "Nobody in the group is better by the corrected test; NULL without a test"),
        "paper_among_best": ("BOOLEAN", "The same by the procedure of Bischl et al."),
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
        "verdict": ("VARCHAR", "a is better, worse or a tie by corrected_holm_p at 0.05; NULL for one split"),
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
            "This variant has the learner's lowest error on the data set, none aside",
        ),
        **_VERDICTS,
        "verdict": ("VARCHAR", "The variant is better, worse or a tie by corrected_holm_p at 0.05"),
    },
)
_EFFECT_COUNTS = _table(
    "run_effect_counts",
    "Bischl et al.'s Table 4: counts of data sets, by the corrected test and by the paper's.",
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
        "friedman_statistic": ("DOUBLE", "Friedman statistic over the data sets' mean errors"),
        "friedman_p": ("DOUBLE", "Its p-value"),
        "iman_davenport_statistic": ("DOUBLE", "Its F form; infinite if all data sets rank alike"),
        "iman_davenport_p": ("DOUBLE", "The p-value of the F form"),
        "critical_difference": ("DOUBLE", "Nemenyi's smallest significant gap between mean ranks"),
        "wilcoxon_floor": ("DOUBLE", "The smallest wilcoxon_holm_p that so many data sets can give"),
        "datasets_needed": ("BIGINT", "Data sets with which that floor is below 0.05"),
        "bars_by": ("VARCHAR", "The test behind run_bars: wilcoxon, or nemenyi with too few data sets"),
        "among_best_by": ("VARCHAR", "The test behind among_best: wilcoxon, corrected_t or nemenyi"),
    },
)
_RANKINGS = _table(
    "run_rankings",
    "The pipelines in order, with means over the data sets of a complete block.",
    {
        **_FAMILY,
        "rank": ("BIGINT", "Place by mean_rank and then by error, from 1; ties share one"),
        **PIPELINE,
        "mean_rank": ("DOUBLE", "Mean over the data sets of the rank by mean error"),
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
        "among_best": ("BOOLEAN", "Not found worse than the first, see run_comparisons; NULL without a test"),
    },
)
_OVERALL_TESTS = _table(
    "run_overall_tests",
    "The tests of each pair of pipelines across data sets; a is the one that ranks higher.",
    {
        **_FAMILY,
        **_PAIR,
        "wins": ("BIGINT", "Data sets on which a has the lower mean error"),
        "ties": ("BIGINT", "Data sets on which both have the same"),
        "losses": ("BIGINT", "Data sets on which a has the higher"),
        "significant_wins": ("BIGINT", "Data sets on which a is better by the corrected test"),
        "significant_losses": ("BIGINT", "Data sets on which a is worse by the corrected test"),
        "nemenyi_p": ("DOUBLE", "p-value of Nemenyi's test on the mean ranks"),
        "wilcoxon_p": ("DOUBLE", "p-value of Wilcoxon's signed-rank test on the mean errors"),
        "wilcoxon_holm_p": ("DOUBLE", "wilcoxon_p with Holm's adjustment over the family's pairs"),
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
    "Errors and times that were computed anew and differ from the previous finished run.",
    {
        **DATASET,
        **PIPELINE,
        "measure": ("VARCHAR", "error, train_seconds or predict_seconds"),
        "iterations": ("BIGINT", "Splits compared"),
        "before": ("DOUBLE", "Mean in the previous run"),
        "after": ("DOUBLE", "Mean in this run"),
        "failures_before": ("BIGINT", "Failed jobs in the previous run"),
        "failures_after": ("BIGINT", "Failed jobs in this run"),
        "cause": ("VARCHAR", "The edits that can explain it; NULL if the same jobs only ran again"),
        "p": ("DOUBLE", "p-value of the change; NULL without a cause, and for times of other processors"),
        "holm_p": ("DOUBLE", "p with Holm's adjustment over the run's errors, or over its times"),
        "verdict": ("VARCHAR", "worse (a regression), better or tie by holm_p at 0.05; NULL without a test"),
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
    },
)
_CONVERGENCE = _table(
    "run_convergence",
    "The best inner error so far after each evaluation, averaged over a pipeline's searches.",
    {
        **PIPELINE,
        "evaluation": ("BIGINT", "Points tried, from 1"),
        "jobs": ("BIGINT", "Searches with a stored trace"),
        "inner_error": ("DOUBLE", "Mean of the best cross-validated error so far"),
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
)


def _newest(name: str, table: TableSchema, marker: TableSchema, *, family: str | None = None) -> View:
    """`marker` has a row for every analysed run, so an empty table never lets an older run show through."""
    columns, condition = ("* EXCLUDE (family)", f" AND family = '{family}'") if family else ("*", "")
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
    _newest("time_scores", _MEAN_TIME_SCORES, _COSTS),
    _newest("dataset_time_scores", _DATASET_TIMES, _COSTS),
)
