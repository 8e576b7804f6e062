"""The columns that several tables of the analysis share."""

from __future__ import annotations

from bench._store.schema import run_table as run_table
from bench._store.tables import DATASET, PIPELINE

LEARNER = {"learner": PIPELINE["learner"]}
PAIR = {
    "learner_a": ("VARCHAR", "Learner of the pair's first pipeline"),
    "variant_a": ("VARCHAR", "Variant of the pair's first pipeline"),
    "learner_b": ("VARCHAR", "Learner of the pair's second pipeline"),
    "variant_b": ("VARCHAR", "Variant of the pair's second pipeline"),
    "error_difference": ("DOUBLE", "Mean error of a minus that of b"),
}
GROUP = {
    **DATASET,
    "family": ("VARCHAR", "Who is compared: all pipelines, the basic learners, or one learner's variants"),
    "iterations": ("BIGINT", "Splits that all pipelines of the group have; one gives no verdict"),
    "friedman_statistic": ("DOUBLE", "Tie-corrected Friedman statistic of the group over its splits"),
    "friedman_p": ("DOUBLE", "Its p-value; too eager, since splits overlap"),
}
FAMILY = {"family": ("VARCHAR", "Who is compared: all pipelines, or the basic learners (variant none)")}
ERROR = {
    "error": ("DOUBLE", "Mean test error, with failed jobs as the majority guess"),
    "error_low": ("DOUBLE", "Lower limit of its 95% interval, corrected for overlapping splits"),
    "error_high": ("DOUBLE", "Upper limit of that interval"),
}
METRIC = {
    "metric": ("VARCHAR", "The metric that ranks and tests; NULL in runs of format 1, which went by error")
}
SCORE = {
    **METRIC,
    "score": ("DOUBLE", "Its mean, with failed jobs as the majority guess; NULL without a successful job"),
    "score_low": ("DOUBLE", "Lower limit of its 95% interval, corrected for overlapping splits"),
    "score_high": ("DOUBLE", "Upper limit of that interval"),
    "unscored": ("BIGINT", "Successful jobs for which the metric is undefined; they count as guessing"),
    "beaten_by": ("VARCHAR", "The best-placed pipeline that rules this one out"),
}
ONE_VERDICT = {
    "gain": ("DOUBLE", "By how much the first has the better mean score; negative if it has the worse"),
    "adjusted_p": (
        "DOUBLE",
        "The p-value behind verdict: one-sided times k - 1, or Holm's against a control",
    ),
}
PER_ROW = {
    "train_seconds_per_row": ("DOUBLE", "Mean training time for a training row"),
    "predict_seconds_per_row": ("DOUBLE", "Mean prediction time for a test row"),
}
FAILURES = {"failures": ("BIGINT", "Jobs behind this row that failed or timed out")}
SECONDS = {
    "train_seconds": ("DOUBLE", "Mean training time of the jobs that did not fail"),
    "predict_seconds": ("DOUBLE", "Mean prediction time of the jobs that did not fail"),
}
VERDICTS = {
    "paper_p": ("DOUBLE", "p-value of Hollander and Wolfe's all-pairs procedure, as in Bischl et al."),
    "paper_verdict": ("VARCHAR", "better, worse or tie by that procedure, after a significant Friedman test"),
    "corrected_p": ("DOUBLE", "p-value of Nadeau and Bengio's corrected t-test"),
    "corrected_holm_p": ("DOUBLE", "corrected_p with Holm's adjustment over the pairs of the group"),
}
HOLM_VERDICT = {
    "holm_verdict": ("VARCHAR", "better, worse or tie by corrected_holm_p, for the papers' tables")
}
TIME_SCORES = {**PIPELINE, "accuracy": ("DOUBLE", "Mean raw accuracy"), **SECONDS, **FAILURES} | {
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
POOLED = {**DATASET, **PIPELINE, "iterations": ("BIGINT", "Splits whose test rows are taken together")}
