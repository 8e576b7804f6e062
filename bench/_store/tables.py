"""The tables of results and of the runs that asked for them."""

from __future__ import annotations

import pyarrow as pa

from bench._store.schema import TableSchema

STUDY = {"study": ("VARCHAR", "Name of the study")}
RUN = {"run_id": ("VARCHAR", "Identifier of the run; later runs sort later")}
DATASET = {"dataset": ("VARCHAR", "Name of the data set in the study")}
PIPELINE = {
    "learner": ("VARCHAR", "Name of the learner in the study"),
    "variant": ("VARCHAR", "Pre-processing: none, auto, or steps such as scale+pca"),
}
_JOB_KEY = {"job_key": ("VARCHAR", "Hash of all that defines the job; two names can share one")}

# The metrics that have a column in `records`.
METRIC_COLUMNS = ("error", "accuracy", "f1", "auc", "cross_entropy")

RECORDS = TableSchema(
    "records",
    "Every stored result, one per job and run that computed it. Records never change.",
    {
        **_JOB_KEY,
        "run_id": ("VARCHAR", "The run that computed the result"),
        "status": ("VARCHAR", "ok, failed or timeout; the last two are scored as the majority guess"),
        "message": ("VARCHAR", "Why the learner failed"),
        "error": ("DOUBLE", "Share of test rows that were misclassified"),
        "accuracy": ("DOUBLE", "1 - error"),
        "f1": ("DOUBLE", "F1, averaged over the classes for which it is defined"),
        "auc": ("DOUBLE", "One-against-the-rest AUC, averaged over classes; NULL if one has no test row"),
        "cross_entropy": ("DOUBLE", "Mean negative log probability of the true class, clipped at 1e-15"),
        "train_seconds": ("DOUBLE", "Wall time of an uncached fit of steps and learner; NULL on failure"),
        "predict_seconds": ("DOUBLE", "Wall time to predict all test rows; NULL on failure"),
        "tuning_seconds": ("DOUBLE", "Wall time of the search, with shared work; NULL on failure"),
        "train_rows": ("BIGINT", "Training rows, before the steps"),
        "test_rows": ("BIGINT", "Test rows"),
        "attributes": ("BIGINT", "Columns after one-hot coding, before the steps"),
        "evaluations": ("BIGINT", "Points that the tuner tried, those served from a cache included"),
        "params": ("VARCHAR", "The chosen parameters as a JSON object"),
        "inner_error": (
            "DOUBLE",
            "Cross-validated error of the chosen parameters, if tuned by error",
        ),
        "notes": ("VARCHAR", "What the steps or the learner left undone, such as a class kept whole"),
        "train_cpu_seconds": ("DOUBLE", "CPU time beside train_seconds"),
        "predict_cpu_seconds": ("DOUBLE", "CPU time beside predict_seconds"),
        "train_spread_seconds": ("DOUBLE", "Slowest minus fastest repeated fit; NULL if timed once"),
        "predict_spread_seconds": ("DOUBLE", "Slowest minus fastest repeated prediction; NULL if timed once"),
        "job_cpu_seconds": ("DOUBLE", "CPU time of the whole job"),
        "modelled_seconds": ("DOUBLE", "The cost model's figure for the job, before correction"),
        "method": ("VARCHAR", "Hash of learner, variant and tuning protocol, the same on every data set"),
        "timeout_seconds": ("DOUBLE", "The job_timeout that was in force"),
        "stored_outputs": ("VARCHAR[]", "Which of predictions and traces were asked for"),
        "processor": ("VARCHAR", "Model of the processor that ran the job"),
        "environment": ("VARCHAR", "Versions of the libraries that the job used, as a JSON object"),
        "finished_at": ("TIMESTAMP", "When the job ended, in UTC"),
        "tuned_by": ("VARCHAR", "The metric that the search went by; NULL for error, and without a search"),
        "inner_score": ("DOUBLE", "Cross-validated value of that metric for the chosen parameters"),
        "cut_short": (
            "BOOLEAN",
            "Whether time_limit ended the search, which then depends on the clock",
        ),
        "warnings": ("VARCHAR[]", "What the final fit warned of, such as that it did not converge"),
        "cores": ("BIGINT", "Cores that the job had; NULL means one"),
        "gpus": ("BIGINT", "GPUs that the job had; NULL means none"),
        "score_ids": ("VARCHAR[]", "The metrics that score_values holds; the view scores is easier to read"),
        "score_values": ("DOUBLE[]", "The scores that have no column of their own"),
    },
)

# A record's file also holds the bulky outputs, which the database reads in place.
RECORD_FILE = pa.schema(
    [
        *RECORDS.arrow,
        ("classes", pa.list_(pa.string())),
        ("test_row", pa.list_(pa.int32())),
        ("truth", pa.list_(pa.int32())),
        ("predicted", pa.list_(pa.int32())),
        # Row after row, one value per class.
        ("probabilities", pa.list_(pa.float32())),
        ("trace_params", pa.list_(pa.string())),
        ("trace_error", pa.list_(pa.float64())),
        # In place of trace_error, for a search by another metric.
        ("trace_score", pa.list_(pa.float64())),
        ("train_class_rows", pa.list_(pa.int64())),
        ("test_class_rows", pa.list_(pa.int64())),
    ]
)

RUNS = TableSchema(
    "runs",
    "Every run, with its provenance.",
    {
        **STUDY,
        **RUN,
        "state": ("VARCHAR", "running, finished, incomplete or cancelled"),
        "message": ("VARCHAR", "Why the run is incomplete"),
        "started_at": ("TIMESTAMP", "When the run was planned, in UTC"),
        "ended_at": ("TIMESTAMP", "When its last job ended or it was stopped, in UTC"),
        "cluster": ("VARCHAR", "Where its jobs ran"),
        "description": ("VARCHAR", "The study's own description"),
        "definition": ("VARCHAR", "Text of the study file"),
        "seed": ("BIGINT", "The study's seed"),
        "resampling": ("VARCHAR", "The resampling settings as a JSON object"),
        "tuning": ("VARCHAR", "The tuning settings as a JSON object"),
        "fresh": ("BOOLEAN", "Whether stored results were ignored"),
        "benchgrid_version": ("VARCHAR", "The release that planned the run"),
        "metric": ("VARCHAR", "The study's metric as a JSON object; NULL means error"),
        "compare": ("VARCHAR", "The study's control and rope as a JSON object"),
        "origin": ("VARCHAR", "The study's file, built-in, or a text that starts with python:"),
    },
)

RUN_JOBS = TableSchema(
    "run_jobs",
    "Each run's manifest: the study's whole grid, and which record stands for each job.",
    {
        **STUDY,
        **RUN,
        **_JOB_KEY,
        **DATASET,
        **PIPELINE,
        "iteration": ("BIGINT", "Number of the outer split, from 0"),
        "selected": ("BOOLEAN", "False if the run was narrowed and left this job out"),
        "computed_by": ("VARCHAR", "The run whose record is used; NULL if left out and never computed"),
    },
)

RUN_DATASETS = TableSchema(
    "run_datasets",
    "The data sets of each run's study.",
    {
        **STUDY,
        **RUN,
        **DATASET,
        "content_hash": ("VARCHAR", "Hash of the prepared table; NULL if it was not fetched"),
        "skipped": ("VARCHAR", "Why the set could not be had, if the run went on without it"),
        "rows": ("BIGINT", "Rows with a label"),
        "numeric": ("BIGINT", "Numeric variables"),
        "categorical": ("BIGINT", "Categorical variables"),
        "coded_width": ("BIGINT", "Columns after one-hot coding"),
        "classes": ("BIGINT", "Number of classes"),
        "missing_cells": ("BIGINT", "Feature cells without a value"),
        "unlabelled_rows": ("BIGINT", "Rows that were left out for lack of a label"),
        "source": ("VARCHAR", "Where the data came from"),
        "credit": ("VARCHAR", "Who collected and labelled the data"),
        "licence": ("VARCHAR", "Terms of use, as far as they are known"),
        "caveats": ("VARCHAR[]", "What the catalog says of the set"),
        "warnings": ("VARCHAR[]", "What reading it found, such as an id column or a tiny class"),
        "doubts": ("VARCHAR[]", "Those of the warnings that make the scores doubtful: leaks, ids and copies"),
        "positive": ("VARCHAR", "The class that precision and recall are about"),
        "class_labels": ("VARCHAR[]", "The classes, sorted"),
        "class_rows": ("BIGINT[]", "Rows of each class, in the order of class_labels"),
        "copied_rows": ("BIGINT", "Rows of the source that repeat an earlier row, label included"),
        "duplicates": ("VARCHAR", "What was done with copied rows: keep, drop or group"),
        "official_splits": ("BIGINT", "Splits that came with the data, and replace the study's; else 0"),
    },
)

RUN_PIPELINES = TableSchema(
    "run_pipelines",
    "The pipelines of each run's study: each learner with each variant.",
    {
        **STUDY,
        **RUN,
        **PIPELINE,
        "position": ("BIGINT", "Place in the study's order, from 0"),
        "uses": ("VARCHAR", "The built-in learner or the class behind the name"),
        "fixed": ("VARCHAR", "Fixed parameters of learner and steps as a JSON object"),
        "space": ("VARCHAR", "Tuned parameters as JSON: name to {low, high, log, integer} or {values}"),
        "code": ("VARCHAR", "Hash of a user's own source and of the revisions of built-in methods"),
        "environment": ("VARCHAR", "Library versions where the jobs run, as a JSON object"),
        "tuning": ("VARCHAR", "Its tuning settings as a JSON object; NULL if it is not tuned"),
        "options": (
            "VARCHAR",
            "As a JSON object, where used: input, own_steps, tuned_by, varied, cores, gpus",
        ),
    },
)
