"""Scores of a run's jobs by any metric.

A worker stores its job's scores in the record. What a reused or older record lacks is computed here from
its predictions and kept with the run, as records never change. The view `scores_history` joins both.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench._arrays import Bools, Ints
from bench._columns.labels import positive_class
from bench._errors import InputError
from bench._home import Home
from bench._methods import registry
from bench._methods.metrics.base import Metric
from bench._store.records import Record, find_records, read_index
from bench._store.run_tables import (
    damaged_tables,
    read_rows,
    read_run,
    read_run_table,
    run_table_path,
    runs_by_study,
    write_rows,
)
from bench._store.schema import Row
from bench._store.tables import SCORE_TABLES, DatasetRow, LaterScore, MetricRow, NoSkillScore
from bench._study.metric import ResolvedMetric
from bench._task import TASKS, task_of
from bench._task.base import Predictions

_Row = TypeVar("_Row", bound=Row)
# A job's key and the run that computed it.
_Identity = tuple[str, str]
PREDICTION_COLUMNS = (
    "classes",
    "truth",
    "predicted",
    "probabilities",
    "true_values",
    "predicted_values",
    "test_row",
    "test_weights",
    "test_groups",
)


class StoredPredictions(NamedTuple):
    """A job's stored predictions, and the rows of the data set that they are about."""

    predictions: Predictions
    rows: Ints
    # Without groups, each row is its own.
    groups: Ints

    @classmethod
    def of(cls, record: Record, positive: str | None) -> StoredPredictions:
        """Take them from a record's `PREDICTION_COLUMNS`."""
        predictions = task_of(record["classes"], positive).from_record(record)
        rows = record["test_row"]
        groups = rows if record["test_groups"] is None else record["test_groups"]
        return cls(predictions, rows, groups)

    @classmethod
    def joined(cls, splits: Sequence[StoredPredictions]) -> StoredPredictions:
        """Concatenate those of several splits."""
        return cls(
            predictions=joined_predictions([split.predictions for split in splits]),
            rows=np.concatenate([split.rows for split in splits]),
            groups=np.concatenate([split.groups for split in splits]),
        )

    def take(self, kept: Bools) -> StoredPredictions:
        return StoredPredictions(self.predictions.take(kept), self.rows[kept], self.groups[kept])


def joined_predictions(splits: Sequence[Predictions]) -> Predictions:
    """Concatenate stored predictions. Probabilities and weights stay only if all have them."""
    arrays = {}
    for name in ("y_true", "y_pred", "probabilities", "weights"):
        of_splits = [getattr(split, name) for split in splits]
        if all(array is not None for array in of_splits):
            arrays[name] = np.concatenate(of_splits)
    return Predictions(splits[0].task, **arrays)


def run_metrics(home: Home, run_id: str, name: str | None = None) -> dict[str, Metric]:
    """Return each data set's metric: the study's, or the named one where it suits the task."""
    study_metric = read_run(home, run_id).metric
    datasets = read_rows(home, run_id, DatasetRow)
    json_texts = {row.dataset: row.metric or study_metric for row in datasets}
    # A user's metric is imported once, however many data sets share it.
    settings = {text: ResolvedMetric.model_validate_json(text) for text in json_texts.values()}
    code_folder = home.runs / run_id / "work" / "code"
    methods = {text: resolved.method([code_folder]) for text, resolved in settings.items()}
    metrics = {dataset: methods[text] for dataset, text in json_texts.items()}
    if name is None or any(resolved.name == name for resolved in settings.values()):
        return metrics
    try:
        named = registry.metric(name)
    except ValueError as error:
        raise InputError(str(error)) from None
    suitable = [row.dataset for row in datasets if named.task in (None, row.task)]
    if not suitable:
        raise InputError(
            f"{name} is a metric for {named.task}, which is the task of none of these data sets."
        )
    return metrics | dict.fromkeys(suitable, named)


def have_several_units(metrics: Sequence[Metric], datasets: Iterable[DatasetRow]) -> bool:
    """Return whether these data sets' scores, each by its metric, cannot be averaged as they are."""
    return len(metrics) > 1 and any(
        (metric.has_unit and TASKS[dataset.task].has_unit) or metric.id != metrics[0].id
        for metric, dataset in zip(metrics, datasets, strict=True)
    )


def score_run(home: Home, run_id: str, metrics: Mapping[str, Metric] | None = None) -> None:
    """Complete the run's scores by every built-in metric and by each data set's, by default its study's.

    The database shows them once it is refreshed.
    """
    with home.lock(f"scores-{run_id}"):
        _RunScorer(home, run_id, metrics or run_metrics(home, run_id)).complete()


def score_older_runs(home: Home) -> None:
    """Score each study's newest run by the built-in metrics, if it was stored without any."""
    if all(run_table_path(home, folder.name, "run_metrics").exists() for folder in home.runs.glob("[!.]*")):
        return
    for *_, newest in runs_by_study(home).values():
        if not run_table_path(home, newest, "run_metrics").exists():
            score_run(home, newest)


def metric_rows(dataset: str, positive: str | None, metrics: Collection[Metric]) -> list[MetricRow]:
    return [
        MetricRow(
            dataset=dataset, metric=metric.name, metric_id=metric.id, score_id=metric.score_id(positive)
        )
        for metric in metrics
    ]


def class_rows(home: Home, run_id: str, dataset: DatasetRow) -> dict[str, int]:
    """Count the rows of each class.

    If the run did not store the counts, they come from its table, or else from the test rows of its jobs.
    """
    if dataset.class_labels or not dataset.classes:
        return dict(zip(dataset.class_labels or [], dataset.class_rows or [], strict=True))
    if dataset.content_hash and home.table(dataset.content_hash).exists():
        # It imports pandas, which a query need not wait for.
        from bench._datasets.table import Table

        table = Table.read(home.table(dataset.content_hash))
        return dict(zip(table.classes, np.bincount(table.target).tolist(), strict=True))
    jobs = read_run_table(home, run_id, "run_jobs").filter(pc.field("dataset") == dataset.dataset)
    counts: Counter[str] = Counter()
    for _, record in find_records(home, set(_tuples(jobs, "job_key", "computed_by")), ["classes", "truth"]):
        if record["truth"] is not None:
            tested = np.bincount(record["truth"], minlength=len(record["classes"]))
            counts.update(dict(zip(record["classes"], tested.tolist(), strict=True)))
    return dict(counts)


class _RunScorer:
    """Computes the scores that a run lacks, and adds them to its tables. A damaged table is replaced."""

    def __init__(self, home: Home, run_id: str, metrics: Mapping[str, Metric]) -> None:
        self._home = home
        self._run_id = run_id
        # These four are by data set.
        self._ranking_metrics = metrics
        self._all_metrics: dict[str, list[Metric]] = {}
        self._class_rows: dict[str, dict[str, int]] = {}
        self._positives: dict[str, str | None] = {}
        for row in read_rows(home, run_id, DatasetRow):
            name = row.dataset
            by_id = {metric.id: metric for metric in registry.builtin_metrics(row.task)}
            if name in metrics:
                by_id[metrics[name].id] = metrics[name]
            self._all_metrics[name] = list(by_id.values())
            counts = class_rows(home, run_id, row)
            self._class_rows[name] = counts
            self._positives[name] = row.positive or (positive_class(None, counts, name) if counts else None)

        jobs = read_run_table(home, run_id, "run_jobs")
        jobs = jobs.select(["job_key", "computed_by", "dataset", "iteration"])
        index = read_index(home, ["job_key", "run_id", "score_ids"])
        # Joined into one text, as Arrow cannot carry lists through a join.
        index = index.set_column(2, "score_ids", pc.binary_join(index["score_ids"], "\n").fill_null(""))
        # The jobs that have a record, each with the ids of the scores in it.
        self._jobs = jobs.join(index, ["job_key", "computed_by"], ["job_key", "run_id"], "inner")

    def complete(self) -> None:
        damaged = damaged_tables(self._home, [self._run_id], SCORE_TABLES).get(self._run_id, set())
        self._extend(LaterScore, self._new_scores, damaged)
        self._extend(NoSkillScore, self._new_baseline_scores, damaged)
        self._extend(MetricRow, self._new_metric_rows, damaged)

    def _extend(
        self, kind: type[_Row], new_rows: Callable[[list[_Row]], list[_Row]], damaged: set[str]
    ) -> None:
        """Add to a table what `new_rows` finds missing from its stored rows."""
        stored = kind.from_arrow(read_run_table(self._home, self._run_id, kind.schema.name, missing_ok=True))
        new = new_rows(stored)
        if new or kind.schema.name in damaged:
            write_rows(self._home, self._run_id, kind, [*stored, *new])

    def _new_metric_rows(self, stored: list[MetricRow]) -> list[MetricRow]:
        known = {(row.dataset, row.metric_id) for row in stored}
        rows = []
        for dataset, metrics in self._all_metrics.items():
            rows += metric_rows(dataset, self._positives[dataset], metrics)
        return [row for row in rows if (row.dataset, row.metric_id) not in known]

    def _new_scores(self, stored: list[LaterScore]) -> list[LaterScore]:
        """Compute from stored predictions the scores that are neither in a job's record nor among these."""
        lacking = self._lacking_scores({(row.job_key, row.score_id) for row in stored})
        scores = []
        errors = {}
        for identity, record in find_records(self._home, lacking, PREDICTION_COLUMNS):
            for score_id, (metric, positive) in lacking[identity].items():
                try:
                    value = _score(metric, positive, record)
                except Exception as error:
                    value = None
                    errors[score_id] = f"The metric {metric.name} raised {type(error).__name__}: {error}"
                scores.append(LaterScore(job_key=identity[0], score_id=score_id, value=value))

        # A metric may refuse one learner's predictions. If it refuses all, the fault is its own.
        working = {row.score_id for row in stored} | {row.score_id for row in scores if row.value is not None}
        for recorded in self._jobs["score_ids"].unique().to_pylist():
            working.update(recorded.split("\n"))
        for score_id, message in errors.items():
            if score_id not in working:
                raise InputError(message)
        return scores

    def _lacking_scores(
        self, known: set[tuple[str, str]]
    ) -> dict[_Identity, dict[str, tuple[Metric, str | None]]]:
        """Return, by record and score id, the metric and the positive class of each score to compute."""
        lacking: dict[_Identity, dict[str, tuple[Metric, str | None]]] = defaultdict(dict)
        # Most records hold the same scores, so they are looked at in groups.
        groups = self._jobs.group_by(["dataset", "score_ids"]).aggregate(
            [("job_key", "list"), ("computed_by", "list")]
        )
        for dataset, recorded, keys, runs in _tuples(
            groups, "dataset", "score_ids", "job_key_list", "computed_by_list"
        ):
            positive = self._positives[dataset]
            for metric in self._all_metrics[dataset]:
                score_id = metric.score_id(positive)
                if score_id in recorded.split("\n"):
                    continue
                for key, run in zip(keys, runs, strict=True):
                    if (key, score_id) not in known:
                        lacking[key, run][score_id] = (metric, positive)
        return lacking

    def _new_baseline_scores(self, stored: list[NoSkillScore]) -> list[NoSkillScore]:
        """Score the baseline on each split that lacks it, by the metric that ranks its data set."""
        known = {(row.dataset, row.iteration, row.metric_id) for row in stored}
        # Any job of a split tells what its targets are.
        first_jobs = self._jobs.group_by(["dataset", "iteration"], use_threads=False).aggregate(
            [("job_key", "first"), ("computed_by", "first")]
        )
        splits: dict[_Identity, list[tuple[str, int]]] = defaultdict(list)
        for dataset, iteration, key, run in _tuples(
            first_jobs, "dataset", "iteration", "job_key_first", "computed_by_first"
        ):
            metric = self._ranking_metrics.get(dataset)
            if metric is not None and (dataset, iteration, metric.id) not in known:
                splits[key, run].append((dataset, iteration))

        rows = []
        for identity, record in find_records(self._home, splits, (*PREDICTION_COLUMNS, "training_summary")):
            for dataset, iteration in splits[identity]:
                metric = self._ranking_metrics[dataset]
                value = self._baseline_score(dataset, record)
                row = NoSkillScore(
                    dataset=dataset, iteration=iteration, metric=metric.name, metric_id=metric.id, value=value
                )
                rows.append(row)
        return sorted(rows, key=lambda row: (row.dataset, row.iteration))

    def _baseline_score(self, dataset: str, record: Record) -> float | None:
        metric = self._ranking_metrics[dataset]
        task = task_of(record["classes"], self._positives[dataset])
        y_true = record[task.true_column]
        if y_true is None:
            return None
        summary = record["training_summary"]
        if summary is None:
            # Its training rows had the class shares of the whole data set, or nearly.
            summary = np.array([self._class_rows[dataset].get(label, 0) for label in task.labels])
        return metric.score(metric.baseline_predictions(task, summary, y_true, record["test_weights"]))


def _tuples(table: pa.Table, *names: str) -> Iterator[tuple[Any, ...]]:
    """Iterate over the rows of these columns."""
    return zip(*(table[name].to_pylist() for name in names), strict=True)


def _score(metric: Metric, positive: str | None, record: Record) -> float | None:
    if record["test_row"] is None:
        return None
    return metric.score(StoredPredictions.of(record, positive).predictions)
