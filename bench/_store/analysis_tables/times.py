"""The tables of the time analysis: times, costs and tuning."""

from __future__ import annotations

from bench._store.analysis_tables.columns import (
    LEARNER,
    PER_ROW,
    TIME_SCORES,
    run_table,
)
from bench._store.tables import DATASET, PIPELINE

COSTS = run_table(
    "run_costs",
    "One row per run with a time analysis: what its results cost, and where they were computed.",
    {
        "cpu_seconds": ("DOUBLE", "CPU time of all its results, reused ones included"),
        "processors": ("VARCHAR[]", "The processor models behind its times"),
        "environments": ("VARCHAR[]", "The sets of library versions behind its results, as JSON objects"),
    },
)
MEAN_TIME_SCORES = run_table(
    "run_time_scores",
    "Sethia's Tables 2 and 3: time-standardised scores, averaged over the leaderboard's data sets.",
    TIME_SCORES,
)
DATASET_TIMES = run_table(
    "run_dataset_times",
    "Time-standardised scores on each data set; score_by_predict is Sethia's Table 4.",
    {
        **DATASET,
        **TIME_SCORES,
        "too_small": ("BOOLEAN", "Test rows times attributes are under 10,000, so call overhead decides"),
        "processors": ("VARCHAR[]", "The processor models behind the data set's times"),
        "train_rows": ("BIGINT", "Mean training rows of a split"),
        "test_rows": ("BIGINT", "Mean test rows of a split"),
        **PER_ROW,
        "tuning_seconds": ("DOUBLE", "Mean tuning time of the jobs that did not fail"),
    },
)
CONVERGENCE = run_table(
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
BOUNDS = run_table(
    "run_bounds",
    "Where half of a learner's searches on a data set, or more, ended at one edge of a parameter's range.",
    {
        **DATASET,
        **LEARNER,
        "parameter": ("VARCHAR", "The tuned parameter"),
        "side": ("VARCHAR", "low or high"),
        "bound": ("DOUBLE", "The range's limit on that side"),
        "jobs": ("BIGINT", "Searches, over all variants"),
        "at_bound": ("BIGINT", "Those that ended within 2% of the range from the limit"),
    },
)

TABLES = (COSTS, MEAN_TIME_SCORES, DATASET_TIMES, CONVERGENCE, BOUNDS)
