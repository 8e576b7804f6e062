"""The views that users query. Their SQL stays within what DuckDB 1.0 understands."""

from __future__ import annotations

from dataclasses import dataclass, field

from bench._store import history_rows, prediction_rows, research_rows, time_rows
from bench._store import result_rows as rows
from bench._store.schema import Row
from bench._store.tables import RECORDS, RUN_JOBS, ColumnRow, DatasetRow, LaterScore, MetricRow
from bench._store.upgrades import TRACE_SCORE


@dataclass(frozen=True)
class View:
    """A view's definition, with the comments that the database shows for it."""

    name: str
    comment: str
    sql: str
    # Column name to comment. It may name more columns than the view has.
    column_comments: dict[str, str] = field(default_factory=dict)


# The scores that the views of jobs show as columns.
_CLASSIFICATION_METRICS = {
    "error": "Share of test rows that were misclassified",
    "accuracy": "1 - error",
    "f1": "F1, averaged over the classes for which it is defined",
    "auc": "One-vs-rest AUC, averaged over classes; NULL if one has no test row",
    "cross_entropy": "Mean negative log probability of the true class, clipped at 1e-15",
}
_REGRESSION_METRICS = {
    "rmse": "Root mean squared error, where the target is a number",
    "mae": "Mean absolute error, where the target is a number",
    "r2": "R squared, where the target is a number",
}


def _score_columns(metrics: dict[str, str]) -> str:
    return ", ".join(f"r.score_values[list_position(r.score_ids, '{name}')] AS {name}" for name in metrics)


_CLASSIFICATION_SCORES = _score_columns(_CLASSIFICATION_METRICS)
_REGRESSION_SCORES = _score_columns(_REGRESSION_METRICS)
_SCORE = "coalesce(r.score_values[list_position(r.score_ids, m.score_id)], l.value) AS value"
_RECORDS_AND_METRICS = """JOIN records r ON r.job_key = j.job_key AND r.run_id = j.computed_by
    JOIN run_metrics m ON m.run_id = j.run_id AND m.dataset = j.dataset"""
_SCORE_COMMENTS = (
    RUN_JOBS.column_comments | LaterScore.schema.column_comments | MetricRow.schema.column_comments
)
_RESULT_COMMENTS = (
    RUN_JOBS.column_comments | RECORDS.column_comments | _CLASSIFICATION_METRICS | _REGRESSION_METRICS
)
_NAMES = "j.job_key, j.dataset, j.learner, j.variant, j.iteration"
_PERIOD = "j.period_start, j.period_end, j.period_unfinished"
_MEASURES = f"""r.status, r.message, {_CLASSIFICATION_SCORES}, r.train_seconds,
    r.predict_seconds, r.tuning_seconds, r.train_rows, r.test_rows, r.attributes, r.evaluations, r.params,
    r.threshold, {_REGRESSION_SCORES}"""
_MIN_PROBABILITY = 1e-15
_STANDARDISED_METRICS = ("accuracy", "f1", "auc", "cross_entropy")
_PHASES = {"train": "train_rows", "predict": "test_rows"}


def _standardised(name: str, comment: str, source: str, comments: dict[str, str]) -> View:
    """Define a view that adds Sethia's equations 1 and 2 to each row of `source`."""
    comments = dict(comments)
    times = []
    scores = []
    for phase, count in _PHASES.items():
        times.append(f"{phase}_seconds * 1e6 / nullif(attributes * {count}, 0) AS t_{phase}")
        comments[f"t_{phase}"] = f"{phase}_seconds per attribute and million rows"
        for metric in _STANDARDISED_METRICS:
            worst = f"-ln({_MIN_PROBABILITY})" if metric == "cross_entropy" else "0.0"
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
        f"""SELECT j.study, j.run_id, {_NAMES}, u.computed_by, u.used_by, {_PERIOD}, j.seed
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
        f"""SELECT j.study, r.run_id, {_NAMES}, {_MEASURES}, {_PERIOD}, j.seed
        FROM current_jobs j JOIN records r ON r.job_key = j.job_key AND r.run_id = j.computed_by""",
        _RESULT_COMMENTS,
    ),
    View(
        "history",
        "The results of every run, reused ones included, with every stored measure.",
        f"""SELECT j.*, r.* EXCLUDE (job_key, run_id, score_ids, score_values),
            {_CLASSIFICATION_SCORES}, {_REGRESSION_SCORES}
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
        DatasetRow.schema.column_comments,
    ),
    View(
        "columns",
        "The columns of each study's data sets, as of its newest run.",
        "SELECT c.* FROM run_columns c JOIN latest_runs l ON l.run_id = c.run_id",
        ColumnRow.schema.column_comments,
    ),
    View(
        "scores_history",
        "A row for each job of every run and each of the run's metrics. A failed job has baseline scores.",
        f"""SELECT j.study, j.run_id, j.job_key, j.dataset, j.learner, j.variant, j.iteration, m.metric,
            {_SCORE}, m.metric_id, m.score_id, j.computed_by, j.seed
        FROM run_jobs j {_RECORDS_AND_METRICS}
        LEFT JOIN run_later_scores l
            ON l.run_id = j.run_id AND l.job_key = j.job_key AND l.score_id = m.score_id""",
        _SCORE_COMMENTS,
    ),
    View(
        "scores",
        "A row for each job in results and each metric: the built-in ones and the study's own.",
        f"""SELECT j.study, r.run_id, j.job_key, j.dataset, j.learner, j.variant, j.iteration, m.metric,
            {_SCORE}, j.seed
        FROM current_jobs j {_RECORDS_AND_METRICS}
        LEFT JOIN run_later_scores l
            ON l.run_id = j.used_by AND l.job_key = j.job_key AND l.score_id = m.score_id""",
        _SCORE_COMMENTS | {"run_id": "The run that computed the result"},
    ),
)


def _newest(name: str, kind: type[Row], columns: str = "*", clauses: str = "") -> View:
    """Define a view of a table's rows for each study's newest analysed run.

    That run is found by a table that is never empty, so no older run shows through where this one is.
    """
    table = kind.schema
    marker = time_rows.Costs if kind in rows.TIME_ANALYSIS else rows.Coverage
    return View(
        name,
        f"{table.comment} For each study's newest analysed run; {table.name} has every run.",
        f"""SELECT {columns} FROM {table.name}
        WHERE run_id IN (SELECT max(run_id) FROM {marker.schema.name} GROUP BY study) {clauses}""",
        table.column_comments,
    )


ANALYSIS_VIEWS = (
    _newest(
        "leaderboard",
        rows.LeaderboardRow,
        "* EXCLUDE (family) REPLACE (coalesce(is_external, false) AS is_external)",
        # With published scores, it is the ranking that has them too.
        """AND family IN ('all', 'external')
        QUALIFY family = max(family) OVER (PARTITION BY run_id) ORDER BY study, rank, learner, variant""",
    ),
    _newest("choices", rows.Choice),
    _newest("alarms", history_rows.Alarm, clauses="AND run_id NOT IN (SELECT run_id FROM run_acceptances)"),
    View(
        "publications",
        history_rows.Publication.schema.comment,
        "SELECT * FROM run_publications ORDER BY study, run_id",
        history_rows.Publication.schema.column_comments,
    ),
    _newest("answers", rows.Sentence),
    _newest("overall_tests", rows.OverallTest),
    _newest("control_tests", rows.ControlTest),
    _newest("baselines", rows.Baseline),
    _newest("dataset_scores", rows.DatasetScore, "* EXCLUDE (family)", "AND family = 'all'"),
    _newest("dataset_tests", rows.DatasetTest),
    _newest("preprocessing_effects", rows.Effect),
    _newest("period_scores", prediction_rows.PeriodScore),
    _newest("importances", prediction_rows.Importance),
    _newest("subgroup_scores", prediction_rows.SubgroupScore),
    _newest("learning_curves", prediction_rows.LearningPoint),
    _newest("ensemble_weights", prediction_rows.EnsembleWeight),
    _newest("external_scores", research_rows.ExternalDatasetScore),
    _newest("seed_spreads", research_rows.SeedSpread),
    _newest("tuning_curves", research_rows.TuningPoint),
    _newest("hyperparameter_importances", research_rows.HyperparameterImportance),
    _newest("changes", history_rows.Change),
    _newest("time_scores", time_rows.TimeScore),
    _newest("dataset_time_scores", time_rows.DatasetTime),
)


def output_views(record_files: str) -> tuple[View, ...]:
    """Define the views that read bulky outputs in place. `record_files` is SQL for the files."""
    names = "r.study, r.run_id, r.job_key, r.dataset, r.learner, r.variant, r.iteration"
    join = "JOIN results r ON r.job_key = o.job_key AND r.run_id = o.run_id"
    comments = _RESULT_COMMENTS | {
        "test_row": "Index of the row among the data set's labelled rows, from 0",
        "truth": "The row's label",
        "predicted": "The predicted label",
        "true_value": "The row's target, where that is a number",
        "predicted_value": "The predicted number",
        "weight": "The row's weight; NULL if all rows count alike",
        "classes": "The data set's labels, sorted",
        "probabilities": "One probability per entry of classes; NULL if the learner gives none",
        "evaluation": "Number of the trial in the search, from 1",
        "params": "The trial's hyperparameters as a JSON object",
        "inner_score": "Its cross-validated value of the metric that the search went by; NULL if it failed",
        "seconds": "The time that the trial took on the inner folds",
        "test_score": "For a learner with `forms`: the study's metric on the test rows, had this trial won",
    }
    return (
        View(
            "record_outputs",
            "Each record's predictions and tuning trace as lists, read from the Parquet files.",
            f"""SELECT job_key, run_id, classes, test_row, truth, predicted, probabilities, trace_params,
                {TRACE_SCORE} AS trace_score, true_values, predicted_values, test_weights,
                trace_seconds, trace_test_score, trace_is_leader
                FROM {record_files}""",
            comments
            | {
                "test_row": "Indices of the test rows among the data set's labelled rows, from 0",
                "truth": "Per test row, the index of its label in classes, from 0",
                "predicted": "Per test row, the index of the predicted label in classes, from 0",
                "probabilities": "Test row after test row, one probability per class",
                "true_values": "Per test row, its target, where that is a number",
                "predicted_values": "Per test row, the predicted number",
                "test_weights": "Per test row, its weight; NULL if all rows count alike",
                "trace_params": "The hyperparameters of the tuner's trials, in order, as JSON objects",
                "trace_score": "Their cross-validated scores; NULL for a trial that failed",
                "trace_seconds": "Their times",
                "trace_test_score": "For a learner with `forms`, their scores on the test rows",
                "trace_is_leader": "For such a learner, whether each was the best so far on the inner folds",
            },
        ),
        View(
            "predictions",
            "One row per test row of each job in results.",
            f"""SELECT {names}, test_row,
                classes[truth + 1] AS truth,
                classes[predicted + 1] AS predicted, classes,
                flat[(ordinal - 1) * len(classes) + 1 : ordinal * len(classes)] AS probabilities,
                true_value, predicted_value, weight, seed
            FROM (
                SELECT {names}, r.seed, o.classes, o.probabilities AS flat, unnest(o.test_row) AS test_row,
                    unnest(o.truth) AS truth, unnest(o.predicted) AS predicted,
                    unnest(range(1, len(o.test_row) + 1)) AS ordinal, unnest(o.true_values) AS true_value,
                    unnest(o.predicted_values) AS predicted_value, unnest(o.test_weights) AS weight
                FROM record_outputs o {join} WHERE o.test_row IS NOT NULL
            ) r""",
            comments,
        ),
        View(
            "traces",
            "One row per trial of the tuner, for each job in results.",
            f"""SELECT {names}, unnest(range(1, len(o.trace_params) + 1)) AS evaluation,
                unnest(o.trace_params) AS params, unnest(o.trace_score) AS inner_score,
                unnest(o.trace_seconds) AS seconds, unnest(o.trace_test_score) AS test_score, r.seed
            FROM record_outputs o {join}""",
            comments,
        ),
    )
