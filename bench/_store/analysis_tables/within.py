"""The tables of verdicts within each data set."""

from __future__ import annotations

from bench._store.analysis_tables.columns import (
    ERROR,
    FAILURES,
    GROUP,
    HOLM_VERDICT,
    LEARNER,
    METRIC,
    ONE_VERDICT,
    PAIR,
    POOLED,
    SCORE,
    VERDICTS,
    run_table,
)
from bench._store.tables import DATASET, PIPELINE

DATASET_SCORES = run_table(
    "run_dataset_scores",
    "Each pipeline's score on each data set, once for each family that it is compared in.",
    {
        **GROUP,
        **PIPELINE,
        "rank": ("BIGINT", "Place by mean score, from 1; ties share one; NULL without a successful job"),
        "mean_rank": ("DOUBLE", "Mean rank in the group over the splits"),
        **ERROR,
        "error_min": ("DOUBLE", "Lowest error of a split"),
        "error_q1": ("DOUBLE", "Lower quartile of the splits' errors"),
        "error_median": ("DOUBLE", "Median of the splits' errors"),
        "error_q3": ("DOUBLE", "Upper quartile of the splits' errors"),
        "error_max": ("DOUBLE", "Highest error of a split"),
        **FAILURES,
        "among_best": ("BOOLEAN", "Nobody is better: by verdict in family all, else by holm_verdict"),
        "paper_among_best": ("BOOLEAN", "The same by the procedure of Bischl et al."),
        **SCORE,
        "score_sd": ("DOUBLE", "Standard deviation of the splits' scores"),
        "score_min": ("DOUBLE", "Lowest score of a split"),
        "score_q1": ("DOUBLE", "Lower quartile of the splits' scores"),
        "score_median": ("DOUBLE", "Median of the splits' scores"),
        "score_q3": ("DOUBLE", "Upper quartile of the splits' scores"),
        "score_max": ("DOUBLE", "Highest score of a split"),
        "beats_no_skill": ("BOOLEAN", "Significantly better than guessing; for family all"),
    },
)
DATASET_TESTS = run_table(
    "run_dataset_tests",
    "The tests of each pair of pipelines within a data set, once for each family that holds both.",
    {
        **GROUP,
        **PAIR,
        "rank_sum_gap": ("DOUBLE", "Rank sum of a over the splits minus that of b"),
        **VERDICTS,
        "verdict": ("VARCHAR", "a is better, worse or a tie, the same in every family; NULL for one split"),
        **ONE_VERDICT,
        **HOLM_VERDICT,
    },
)
EFFECTS = run_table(
    "run_effects",
    "Each variant against the same learner without pre-processing; the source of Bischl et al.'s Table 5.",
    {
        **DATASET,
        **PIPELINE,
        "iterations": GROUP["iterations"],
        "basic_error": ("DOUBLE", "Mean error without pre-processing"),
        "error": ("DOUBLE", "Mean error with the variant"),
        "reduction": ("DOUBLE", "basic_error - error"),
        "best_variant": (
            "BOOLEAN",
            "This variant has the learner's best score on the data set, none aside",
        ),
        **VERDICTS,
        "verdict": ("VARCHAR", "The variant is better, worse or a tie, as in run_dataset_tests"),
        **ONE_VERDICT,
        **HOLM_VERDICT,
        **METRIC,
        "basic_score": ("DOUBLE", "Mean score without pre-processing; NULL without a successful job"),
        "score": ("DOUBLE", "Mean score with the variant; NULL without a successful job"),
        "basic_failures": ("BIGINT", "Failed jobs without pre-processing"),
        "failures": ("BIGINT", "Failed jobs with the variant"),
    },
)
STEP_EFFECTS = run_table(
    "run_step_effects",
    "Each variant against the same learner's variant that lacks one of its steps.",
    {
        **DATASET,
        **PIPELINE,
        "step": ("VARCHAR", "The step that the two differ in"),
        "without": ("VARCHAR", "The variant that lacks it"),
        "verdict": EFFECTS.columns["verdict"],
        **ONE_VERDICT,
        "failures": ("BIGINT", "Failed jobs of the two together"),
    },
)
EFFECT_COUNTS = run_table(
    "run_effect_counts",
    "Bischl et al.'s Table 4: counts of data sets, by holm_verdict and by the paper's test.",
    {
        **LEARNER,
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
BASELINES = run_table(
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
CURVES = run_table(
    "run_curves",
    "ROC, precision-recall and calibration curves of each data set's leaders.",
    {
        **POOLED,
        "curve": ("VARCHAR", "roc, precision_recall or calibration"),
        "positive": ("VARCHAR", "The class that it is about; NULL if all are pooled, each against the rest"),
        "positive_share": ("DOUBLE", "The share of positive cases, which is the precision of guessing"),
        "x": ("DOUBLE[]", "False positive rate, recall, or stated probability"),
        "y": ("DOUBLE[]", "True positive rate, precision, or observed share"),
    },
)
CONFUSIONS = run_table(
    "run_confusions",
    "The cells of the confusion matrices of each data set's leaders, but for those that are 0.",
    {
        **POOLED,
        "truth": ("VARCHAR", "The true class"),
        "predicted": ("VARCHAR", "The predicted class"),
        "rows": ("BIGINT", "Test rows; a row counts once for each split that tests it"),
    },
)

TABLES = (DATASET_SCORES, DATASET_TESTS, EFFECTS, STEP_EFFECTS, EFFECT_COUNTS, BASELINES, CURVES, CONFUSIONS)
