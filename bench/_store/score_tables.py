"""The tables and views of scores by any metric."""

from __future__ import annotations

from bench._store.schema import TableSchema
from bench._store.tables import DATASET, METRIC_COLUMNS, RUN, RUN_JOBS, STUDY
from bench._store.views import View

_METRIC = {
    "metric": ("VARCHAR", "Name of the metric"),
    "metric_id": ("VARCHAR", "Tells metrics of one name apart, such as two cost matrices"),
}
_SCORE_ID = {"score_id": ("VARCHAR", "The metric and, where it matters, the positive class")}
_VALUE = {"value": ("DOUBLE", "The score; NULL where it is undefined, or the predictions were not stored")}

_METRICS = TableSchema(
    "run_metrics",
    "The metrics that each run has scores for: built-in, its study's, and any that a report asked for.",
    STUDY | RUN | DATASET | _METRIC | _SCORE_ID,
)
_LATER_SCORES = TableSchema(
    "run_later_scores",
    "Scores that a run's records lack, computed from their stored predictions.",
    STUDY | RUN | {"job_key": RUN_JOBS.columns["job_key"]} | _SCORE_ID | _VALUE,
)
_NO_SKILL = TableSchema(
    "run_no_skill",
    "Each split's score for the one answer that does best on its training rows, whatever the features.",
    STUDY | RUN | DATASET | {"iteration": RUN_JOBS.columns["iteration"]} | _METRIC | _VALUE,
)
SCORE_TABLES = (_METRICS, _LATER_SCORES, _NO_SKILL)

_COMMENTS = RUN_JOBS.column_comments | _LATER_SCORES.column_comments | _METRICS.column_comments
_FROM_A_COLUMN = " ".join(f"WHEN '{name}' THEN r.{name}" for name in METRIC_COLUMNS)

_SCORE = f"""CASE m.score_id {_FROM_A_COLUMN}
    ELSE coalesce(r.score_values[list_position(r.score_ids, m.score_id)], l.value) END AS value"""
_RECORDS_AND_METRICS = """JOIN records r ON r.job_key = j.job_key AND r.run_id = j.computed_by
    JOIN run_metrics m ON m.run_id = j.run_id AND m.dataset = j.dataset"""

SCORE_VIEWS = (
    View(
        "scores_history",
        "A row for each job of every run and each of the run's metrics. A failed job is the majority guess.",
        f"""SELECT j.study, j.run_id, j.job_key, j.dataset, j.learner, j.variant, j.iteration, m.metric,
            {_SCORE}, m.metric_id, m.score_id, j.computed_by
        FROM run_jobs j {_RECORDS_AND_METRICS}
        LEFT JOIN run_later_scores l
            ON l.run_id = j.run_id AND l.job_key = j.job_key AND l.score_id = m.score_id""",
        _COMMENTS,
    ),
    View(
        "scores",
        "A row for each job in results and each metric: the built-in ones and the study's own.",
        f"""SELECT j.study, r.run_id, j.job_key, j.dataset, j.learner, j.variant, j.iteration, m.metric,
            {_SCORE}
        FROM current_jobs j {_RECORDS_AND_METRICS}
        LEFT JOIN run_later_scores l
            ON l.run_id = j.used_by AND l.job_key = j.job_key AND l.score_id = m.score_id""",
        _COMMENTS | {"run_id": "The run that computed the result"},
    ),
)
