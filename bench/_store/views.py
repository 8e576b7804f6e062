"""The views that users query. Their SQL stays within what DuckDB 1.0 understands."""

from __future__ import annotations

from dataclasses import dataclass, field

from bench._store.tables import RECORDS, RUN_DATASETS, RUN_JOBS


@dataclass(frozen=True)
class View:
    name: str
    comment: str
    sql: str
    # Column name to comment. It may name more columns than the view has.
    column_comments: dict[str, str] = field(default_factory=dict)


_RESULT_COMMENTS = RUN_JOBS.column_comments | RECORDS.column_comments
_NAMES = "j.job_key, j.dataset, j.learner, j.variant, j.iteration"
_MEASURES = """r.status, r.message, r.error, r.accuracy, r.f1, r.auc, r.cross_entropy, r.train_seconds,
    r.predict_seconds, r.tuning_seconds, r.train_rows, r.test_rows, r.attributes, r.evaluations, r.params"""
_LOWEST_PROBABILITY = 1e-15
_METRICS = ("accuracy", "f1", "auc", "cross_entropy")
_PHASES = {"train": "train_rows", "predict": "test_rows"}


def _standardised(name: str, comment: str, source: str, comments: dict[str, str]) -> View:
    """Sethia's equations 1 and 2 for each row of `source`."""
    comments = dict(comments)
    times, scores = [], []
    for phase, rows in _PHASES.items():
        times.append(f"{phase}_seconds * 1e6 / nullif(attributes * {rows}, 0) AS t_{phase}")
        comments[f"t_{phase}"] = f"{phase}_seconds per attribute and million rows"
        for metric in _METRICS:
            worst = f"-ln({_LOWEST_PROBABILITY})" if metric == "cross_entropy" else "0.0"
            scores.append(
                f"CASE WHEN status = 'ok' THEN {metric} * exp(-t_{phase}) ELSE {worst} END "
                f"AS {metric}_by_{phase}"
            )
            warning = " It rewards slowness: do not rank by it." if metric == "cross_entropy" else ""
            comments[f"{metric}_by_{phase}"] = (
                f"{metric} / exp(t_{phase}); the worst possible value on failure.{warning}"
            )
    sql = f"SELECT *, {', '.join(scores)} FROM (SELECT *, {', '.join(times)} FROM {source})"
    return View(name, comment, sql, comments)


_HISTORY_COMMENTS = _RESULT_COMMENTS | {"run_id": "The run that asked for the result"}

RESULT_VIEWS = (
    View(
        "latest_runs",
        "The newest run of each study, whose grid is the study's current one.",
        "SELECT study, max(run_id) AS run_id FROM runs GROUP BY study",
        RUN_JOBS.column_comments,
    ),
    View(
        "current_jobs",
        "Each study's current whole grid, with the record that the study last used for each job.",
        f"""SELECT j.study, j.run_id, {_NAMES}, u.computed_by, u.used_by
        FROM run_jobs j JOIN latest_runs l ON l.run_id = j.run_id
        JOIN (
            SELECT h.study, h.job_key, arg_max(h.computed_by, h.run_id) AS computed_by,
                max(h.run_id) AS used_by
            FROM run_jobs h JOIN records r ON r.job_key = h.job_key AND r.run_id = h.computed_by
            GROUP BY h.study, h.job_key
        ) u ON u.study = j.study AND u.job_key = j.job_key""",
        RUN_JOBS.column_comments
        | {
            "run_id": "The study's newest run",
            "computed_by": "The run that computed the record",
            "used_by": "The newest run of the study that has a result for the job",
        },
    ),
    View(
        "results",
        "The study's newest result for each job of its current whole grid. No other study changes it.",
        f"""SELECT j.study, r.run_id, {_NAMES}, {_MEASURES}
        FROM current_jobs j JOIN records r ON r.job_key = j.job_key AND r.run_id = j.computed_by""",
        _RESULT_COMMENTS,
    ),
    View(
        "history",
        "The results of every run, reused ones included, with every stored measure.",
        """SELECT j.*, r.* EXCLUDE (job_key, run_id, score_ids, score_values)
        FROM run_jobs j JOIN records r ON r.job_key = j.job_key AND r.run_id = j.computed_by""",
        _HISTORY_COMMENTS,
    ),
    _standardised(
        "standardised", "results, with Sethia's time-standardised metrics.", "results", _RESULT_COMMENTS
    ),
    _standardised(
        "standardised_history",
        "history, with Sethia's time-standardised metrics.",
        "history",
        _HISTORY_COMMENTS,
    ),
    View(
        "datasets",
        "The data sets of each study, as of its newest run.",
        "SELECT d.* FROM run_datasets d JOIN latest_runs l ON l.run_id = d.run_id",
        RUN_DATASETS.column_comments,
    ),
)


def output_views(record_files: str) -> tuple[View, ...]:
    """Views that read bulky outputs in place. `record_files` is an SQL expression for the files."""
    names = "r.study, r.run_id, r.job_key, r.dataset, r.learner, r.variant, r.iteration"
    join = "JOIN results r ON r.job_key = o.job_key AND r.run_id = o.run_id"
    comments = _RESULT_COMMENTS | {
        "test_row": "Place of the row among the data set's labelled rows, from 0",
        "truth": "The row's label",
        "predicted": "The predicted label",
        "classes": "The data set's labels, sorted",
        "probabilities": "One probability per entry of classes; NULL if the learner gives none",
        "evaluation": "Place of the point in the search, from 1",
        "params": "The point as a JSON object",
        "inner_error": "Its cross-validated error; NULL if it failed or the search went by another metric",
        "inner_score": "Its cross-validated value of the metric that the search went by; NULL if it failed",
    }
    return (
        View(
            "record_outputs",
            "Each record's predictions and tuning trace as lists, read from the Parquet files.",
            f"""SELECT job_key, run_id, classes, test_row, truth, predicted, probabilities, trace_params,
                trace_error, coalesce(trace_score, trace_error) AS trace_score FROM {record_files}""",
            comments
            | {
                "test_row": "Places of the test rows among the data set's labelled rows, from 0",
                "truth": "Per test row, the place of its label in classes, from 0",
                "predicted": "Per test row, the place of the predicted label in classes, from 0",
                "probabilities": "Test row after test row, one probability per class",
                "trace_params": "The points that the tuner tried, in order, as JSON objects",
                "trace_error": "Their cross-validated errors; NULL for a point that failed",
                "trace_score": "The same for the metric that the search went by, which may be another",
            },
        ),
        View(
            "predictions",
            "One row per test row of each job in results.",
            f"""SELECT * EXCLUDE (truth, predicted, classes, flat, place), classes[truth + 1] AS truth,
                classes[predicted + 1] AS predicted, classes,
                flat[(place - 1) * len(classes) + 1 : place * len(classes)] AS probabilities
            FROM (
                SELECT {names}, o.classes, o.probabilities AS flat, unnest(o.test_row) AS test_row,
                    unnest(o.truth) AS truth, unnest(o.predicted) AS predicted,
                    unnest(range(1, len(o.test_row) + 1)) AS place
                FROM record_outputs o {join}
            )""",
            comments,
        ),
        View(
            "traces",
            "One row per point that the tuner tried, for each job in results.",
            f"""SELECT {names}, unnest(range(1, len(o.trace_params) + 1)) AS evaluation,
                unnest(o.trace_params) AS params, unnest(o.trace_error) AS inner_error,
                unnest(o.trace_score) AS inner_score
            FROM record_outputs o {join}""",
            comments,
        ),
    )
