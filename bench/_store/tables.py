"""The tables of results and of the runs that asked for them."""

from datetime import datetime
from typing import Annotated, NamedTuple

import pyarrow as pa

from bench._settings import TaskName
from bench._store.schema import Row, TableSchema, run_table

DatasetName = Annotated[str, "Name of the data set in the study"]
LearnerName = Annotated[str, "Name of the learner in the study"]


class PipelineName(NamedTuple):
    """A learner with a variant. As text it is `lda`, or `lda (pca)`."""

    learner: str
    variant: str

    def __str__(self) -> str:
        return self.learner if self.variant == "none" else f"{self.learner} ({self.variant})"


class OfDataset(Row):
    """A row that is about one data set."""

    dataset: DatasetName


class OfPipeline(Row):
    """A row that is about one pipeline."""

    learner: LearnerName
    variant: Annotated[str, "Pre-processing: none, auto, or steps such as scale+pca"]

    @property
    def pipeline(self) -> PipelineName:
        return PipelineName(self.learner, self.variant)

    @property
    def label(self) -> str:
        return str(self.pipeline)


_DATASET = {"dataset": ("VARCHAR", "Name of the data set in the study")}
_PIPELINE = {
    "learner": ("VARCHAR", "Name of the learner in the study"),
    "variant": ("VARCHAR", "Pre-processing: none, auto, or steps such as scale+pca"),
}
_JOB_KEY = {"job_key": ("VARCHAR", "Hash of all that defines the job; two names can share one")}

RECORDS = TableSchema(
    "records",
    "Every stored result, one per job and run that computed it. Records never change.",
    {
        **_JOB_KEY,
        "run_id": ("VARCHAR", "The run that computed the result"),
        "status": ("VARCHAR", "ok, failed or timeout; the last two get the baseline's score"),
        "message": ("VARCHAR", "Why the learner failed"),
        "train_seconds": ("DOUBLE", "Wall time of an uncached fit of steps and learner; NULL on failure"),
        "predict_seconds": ("DOUBLE", "Wall time to predict all test rows; NULL on failure"),
        "tuning_seconds": (
            "DOUBLE",
            "Wall time of the search, as if no job had shared work; NULL on failure",
        ),
        "train_rows": ("BIGINT", "Training rows, before the steps"),
        "test_rows": ("BIGINT", "Test rows"),
        "attributes": ("BIGINT", "Columns after one-hot encoding, before the steps"),
        "evaluations": ("BIGINT", "Trials of the tuner, those served from a cache included"),
        "params": ("VARCHAR", "The chosen hyperparameters as a JSON object"),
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
        "tuned_by": ("VARCHAR", "The metric that the search went by; NULL without a search"),
        "inner_score": ("DOUBLE", "Cross-validated value of that metric for the chosen hyperparameters"),
        "cut_short": (
            "BOOLEAN",
            "Whether time_limit ended the search, which then depends on the clock",
        ),
        "warnings": (
            "VARCHAR[]",
            "The learner's messages in the final fit, such as that it did not converge",
        ),
        "cores": ("BIGINT", "Cores that the job had; NULL means one"),
        "gpus": ("BIGINT", "GPUs that the job had; NULL means none"),
        "calibrated": ("BOOLEAN", "Whether the learner's probabilities were calibrated on the inner folds"),
        "threshold": ("DOUBLE", "Of two classes, the probability from which the positive one was predicted"),
        "decision_rule": (
            "VARCHAR",
            "As JSON: factors for the classes' probabilities, or gains; NULL for none",
        ),
        "ensemble_weights": ("VARCHAR", "An ensemble's weights by member, as a JSON object"),
        "member_runs": (
            "VARCHAR",
            "The runs whose records an ensemble was built from, in its members' order",
        ),
        "peak_memory_bytes": (
            "BIGINT",
            "The worker's peak resident memory in the job, with Python and the table",
        ),
        "model_bytes": ("BIGINT", "Size of the fitted pipeline as a pickle; NULL if it cannot be pickled"),
        "cold_cpu_seconds": ("DOUBLE", "The part of job_cpu_seconds for a worker's first, untimed calls"),
        "score_ids": ("VARCHAR[]", "The metrics that score_values holds; the view scores is easier to read"),
        "score_values": ("DOUBLE[]", "The job's scores"),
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
        # In place of truth and predicted, where the target is a number.
        ("true_values", pa.list_(pa.float64())),
        ("predicted_values", pa.list_(pa.float64())),
        ("test_weights", pa.list_(pa.float64())),
        ("test_groups", pa.list_(pa.int32())),
        # What the task needs to know of the training rows, for the baseline's predictions.
        ("training_summary", pa.list_(pa.float64())),
        # For a member of an ensemble: its output for each training row, as `probabilities` is laid out.
        ("out_of_fold", pa.list_(pa.float64())),
        # Each feature is a JSON list: one column's name, or those of related ones, shuffled together.
        ("importance_features", pa.list_(pa.string())),
        ("importance_values", pa.list_(pa.float64())),
        ("importance_errors", pa.list_(pa.float64())),
        ("curve_shares", pa.list_(pa.float64())),
        ("curve_rows", pa.list_(pa.int64())),
        ("curve_scores", pa.list_(pa.float64())),
        ("trace_params", pa.list_(pa.string())),
        ("trace_score", pa.list_(pa.float64())),
        ("trace_seconds", pa.list_(pa.float64())),
        # For a learner with `forms`: each trial's score on the test rows, by the study's metric.
        ("trace_test_score", pa.list_(pa.float64())),
        # Whether the trial was better on the inner folds than all before it.
        ("trace_is_leader", pa.list_(pa.bool_())),
        # For the job of the form `ensembled`: the trials that the search selected, and their mixed output.
        ("selected_trials", pa.string()),
        ("selected_out_of_fold", pa.list_(pa.float64())),
    ]
)

RUN_JOBS = run_table(
    "run_jobs",
    "Each run's manifest: the study's whole grid, and which record stands for each job.",
    {
        **_JOB_KEY,
        **_DATASET,
        **_PIPELINE,
        "iteration": ("BIGINT", "Number of the outer split, from 0"),
        "seed": ("BIGINT", "Which of the study's `seeds` the learner had, from 0"),
        "selected": ("BOOLEAN", "False if the run was narrowed and left this job out"),
        "computed_by": ("VARCHAR", "The run whose record is used; NULL if left out and never computed"),
        "period_start": ("TIMESTAMP", "Start of the tested period; NULL if the study has no `period`"),
        "period_end": ("TIMESTAMP", "Start of the period after it"),
        "period_unfinished": ("BOOLEAN", "Whether the table ends before the period does"),
    },
)


class RunRow(Row, table="runs"):
    """Every run, with its provenance."""

    state: Annotated[str, "running, finished, incomplete or cancelled"]
    message: Annotated[str | None, "Why the run is incomplete"]
    started_at: Annotated[datetime, "When the run was planned, in UTC"]
    ended_at: Annotated[datetime | None, "When its last job ended or it was stopped, in UTC"]
    cluster: Annotated[str | None, "Where its jobs ran"]
    description: Annotated[str | None, "The study's own description"]
    definition: Annotated[str, "Text of the study file"]
    seed: Annotated[int | None, "The study's seed"]
    seeds: Annotated[int | None, "How many seeds of its learner each job runs with; NULL means one"]
    resampling: Annotated[str | None, "The resampling settings as a JSON object"]
    tuning: Annotated[str | None, "The tuning settings as a JSON object"]
    fresh: Annotated[bool | None, "Whether stored results were ignored"]
    benchgrid_version: Annotated[str | None, "The release that planned the run"]
    metric: Annotated[str, "The study's metric as a JSON object"]
    compare: Annotated[str | None, "The study's control and rope as a JSON object"]
    explain: Annotated[str | None, "What the study asks to have explained, as a JSON object"]
    external_citation: Annotated[str | None, "Who published the study's `external_scores`"]
    origin: Annotated[str | None, "The study's file, built-in, or a text that starts with python:"]


class DatasetRow(OfDataset, table="run_datasets"):
    """The data sets of each run's study."""

    @property
    def name(self) -> str:
        return self.dataset

    content_hash: Annotated[str | None, "Hash of the prepared table; NULL if it was not fetched"]
    skipped: Annotated[str | None, "Why the set could not be had, if the run went on without it"]
    metric: Annotated[str | None, "Its metric as a JSON object, if that is not simply the run's"]
    rows: Annotated[int | None, "Rows with a label"]
    numeric: Annotated[int | None, "Numeric variables"]
    categorical: Annotated[int | None, "Categorical variables"]
    coded_width: Annotated[int | None, "Columns after one-hot encoding"]
    classes: Annotated[int | None, "Number of classes"]
    missing_cells: Annotated[int | None, "Missing values among the features"]
    unlabelled_rows: Annotated[int | None, "Rows that were left out for lack of a label"]
    source: Annotated[str | None, "Where the data came from"]
    credit: Annotated[str | None, "Who collected and labelled the data"]
    licence: Annotated[str | None, "Terms of use, as far as they are known"]
    caveats: Annotated[list[str] | None, "What the catalog says of the set"]
    warnings: Annotated[list[str] | None, "What may make the scores wrong; each blocks publishing"]
    decisions: Annotated[list[str] | None, "The notes: what was done, such as leaving out an id"]
    task: Annotated[TaskName, "classification or regression"]
    target: Annotated[str | None, "The column to predict"]
    features: Annotated[list[str] | None, "The columns that learners see"]
    target_mean: Annotated[float | None, "Mean of a continuous target"]
    target_sd: Annotated[float | None, "Its standard deviation"]
    weights: Annotated[str | None, "The column of row weights; NULL if all rows count alike"]
    profile: Annotated[str | None, "Its shape and growth as a JSON object, for data alarms"]
    snapshot_hash: Annotated[str | None, "Hash of the table that data alarms go by, if that is another"]
    inferred: Annotated[str | None, "What the study leaves open and later runs keep, as a JSON object"]
    awaits_rows_after: Annotated[str | None, "The end of a fitted model's training, if no row is newer"]
    positive: Annotated[str | None, "The class that precision and recall are about"]
    class_labels: Annotated[list[str] | None, "The classes, sorted"]
    class_rows: Annotated[list[int] | None, "Rows of each class, in the order of class_labels"]
    weight_shares: Annotated[list[float] | None, "Each class's share of the row weights; NULL without any"]
    copied_rows: Annotated[int | None, "Rows of the source that repeat an earlier row, label included"]
    duplicates: Annotated[str | None, "What was done with duplicate rows: keep, drop or group"]
    is_time_a_feature: Annotated[bool | None, "Whether the splits' time column is among the features"]
    resampling: Annotated[str | None, "Its resampling as a JSON object, with what the study leaves open"]
    official_splits: Annotated[int | None, "Splits that came with the data, and replace the study's; else 0"]


class ColumnRow(OfDataset, table="run_columns"):
    """The columns of each run's data sets."""

    position: Annotated[int, "Position in the source's order, from 0"]
    name: Annotated[str, "Name of the column"]
    kind: Annotated[str | None, "number, category, boolean, date or text; NULL if it was dropped unread"]
    role: Annotated[str, "feature, target, weight, group, time, fold or dropped"]
    reason: Annotated[str, "Why it has this role"]


class PipelineRow(OfPipeline, table="run_pipelines"):
    """The pipelines of each run's study: each learner with each variant."""

    position: Annotated[int, "Position in the study's order, from 0"]
    uses: Annotated[str, "The built-in learner or the class behind the name"]
    form: Annotated[str | None, "default, tuned or ensembled, for a learner with `forms`"]
    fixed: Annotated[str | None, "Fixed hyperparameters of learner and steps as a JSON object"]
    space: Annotated[str | None, "The search space as JSON: name to {low, high, log, integer} or {values}"]
    code: Annotated[str | None, "Hash of a user's own source and of the revisions of built-in methods"]
    environment: Annotated[str | None, "Library versions where the jobs run, as a JSON object"]
    tuning: Annotated[str | None, "Its tuning settings as a JSON object; NULL if it is not tuned"]
    options: Annotated[
        str | None, "As a JSON object, where used: input, own_steps, tuned_by, varied, cores, gpus"
    ]


MetricName = Annotated[str, "Name of the metric"]
_MetricId = Annotated[str, "Tells metrics of one name apart, such as two cost matrices"]
_ScoreId = Annotated[str, "The metric and, where it matters, the positive class"]
_Value = Annotated[float | None, "The score; NULL where it is undefined, or the predictions were not stored"]


class MetricRow(OfDataset, table="run_metrics"):
    """The metrics that each run has scores for: built-in, its study's, and any that a report asked for."""

    metric: MetricName
    metric_id: _MetricId
    score_id: _ScoreId


class LaterScore(Row, table="run_later_scores"):
    """Scores that a run's records lack, computed from their stored predictions."""

    job_key: Annotated[str, _JOB_KEY["job_key"][1]]
    score_id: _ScoreId
    value: _Value


class ExternalScore(OfDataset, table="run_external_scores"):
    """The published scores that a run's study lists under `external_scores`, in its own metrics."""

    method: Annotated[str, "Name of the method in the file"]
    iteration: Annotated[int | None, "Number of the split; NULL for a mean over all splits"]
    metric: MetricName
    value: Annotated[float, "The score"]


class NoSkillScore(OfDataset, table="run_no_skill"):
    """The baseline's score on each split: that of the constant prediction that fits its training rows."""

    iteration: Annotated[int, RUN_JOBS.columns["iteration"][1]]
    metric: MetricName
    metric_id: _MetricId
    value: _Value


# What planning writes, and no run can do without.
MANIFEST = (RunRow.schema.name, RUN_JOBS.name, DatasetRow.schema.name, PipelineRow.schema.name)
# What `score_run` computes from the manifest and the records.
SCORE_TABLES = frozenset({MetricRow.schema.name, LaterScore.schema.name, NoSkillScore.schema.name})
