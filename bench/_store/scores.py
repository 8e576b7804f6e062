"""Scores of a run's jobs by any metric.

A worker stores its job's scores in the record. What a reused or older record lacks is computed here from
its predictions and kept with the run, as records never change. The view `scores_history` joins both.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench._arrays import Bools, Ints
from bench._columns.labels import positive_class
from bench._datasets.table import Table
from bench._errors import InputError
from bench._home import Home
from bench._methods import registry
from bench._methods.metrics.base import Metric
from bench._store.records import Record, find_records, read_index
from bench._store.run_tables import (
    read_rows,
    read_run,
    read_run_table,
    run_table_path,
    runs_by_study,
    write_rows,
)
from bench._store.schema import Row
from bench._store.tables import DatasetRow, LaterScore, MetricRow, NoSkillScore
from bench._study.metric import ResolvedMetric
from bench._task import TASKS, task_of
from bench._task.base import Predictions

_Row = TypeVar("_Row", bound=Row)
# A job's key and the run that computed it.
_Identity = tuple[str, str]
PER_ROW = (
    *("classes", "truth", "predicted", "probabilities", "true_values", "predicted_values"),
    *("test_row", "test_weights", "test_groups"),
)


class StoredPredictions(NamedTuple):
    """A job's stored predictions, and the rows of the data set that they are about."""

    predictions: Predictions
    rows: Ints
    # Without groups, each row is its own.
    groups: Ints

    @classmethod
    def of(cls, record: Record, positive: str | None) -> StoredPredictions:
        rows, groups = record["test_row"], record["test_groups"]
        return cls(
            task_of(record["classes"], positive).from_record(record), rows, rows if groups is None else groups
        )

    @classmethod
    def joined(cls, parts: Sequence[StoredPredictions]) -> StoredPredictions:
        names = ("y_true", "y_pred", "probabilities", "weights")
        columns = {name: [getattr(part.predictions, name) for part in parts] for name in names}
        known = {
            name: np.concatenate(each)
            for name, each in columns.items()
            if all(part is not None for part in each)
        }
        rows, groups = np.concatenate([part[1:] for part in parts], axis=1)
        return cls(Predictions(parts[0].predictions.task, **known), rows, groups)

    def take(self, kept: Bools) -> StoredPredictions:
        return StoredPredictions(self.predictions.take(kept), self.rows[kept], self.groups[kept])


def run_metrics(home: Home, run_id: str, name: str | None = None) -> dict[str, Metric]:
    """Each data set's metric: the study's, or the named one where it suits the task."""
    of_study = read_run(home, run_id).metric
    datasets = read_rows(home, run_id, DatasetRow)
    written = {row.dataset: row.metric or of_study for row in datasets}
    resolved = {text: ResolvedMetric.model_validate_json(text) for text in written.values()}
    methods = {text: each.method([home.runs / run_id / "work" / "code"]) for text, each in resolved.items()}
    metrics = {dataset: methods[text] for dataset, text in written.items()}
    if name is None or any(each.name == name for each in resolved.values()):
        return metrics
    try:
        named = registry.metric(name)
    except ValueError as error:
        raise InputError(str(error)) from None
    if not (suited := [row.dataset for row in datasets if named.task in (None, row.task)]):
        raise InputError(
            f"{name} is a metric for {named.task}, which is the task of none of these data sets."
        )
    return metrics | dict.fromkeys(suited, named)


def have_several_units(metrics: Sequence[Metric], datasets: Iterable[DatasetRow]) -> bool:
    """Whether these data sets' scores, each by its metric, cannot be averaged as they are."""
    return len(metrics) > 1 and any(
        (metric.has_unit and TASKS[dataset.task].has_unit) or metric.id != metrics[0].id
        for metric, dataset in zip(metrics, datasets, strict=True)
    )


def score_run(home: Home, run_id: str, metrics: Mapping[str, Metric] | None = None) -> None:
    """Complete the run's scores by every built-in metric and by each data set's, by default its study's.

    The database shows them once it is published.
    """
    with home.lock(f"scores-{run_id}"):
        _RunScorer(home, run_id, metrics or run_metrics(home, run_id)).complete()


def score_older_runs(home: Home) -> None:
    """A study's newest run gets the built-in metrics if it was stored without any."""
    if all(run_table_path(home, folder.name, "run_metrics").exists() for folder in home.runs.glob("[!.]*")):
        return
    for *_, newest in runs_by_study(home).values():
        if not run_table_path(home, newest, "run_metrics").exists():
            score_run(home, newest)


def metric_rows(dataset: str, positive: str | None, metrics: Collection[Metric]) -> list[MetricRow]:
    return [
        MetricRow(dataset=dataset, metric=each.name, metric_id=each.id, score_id=each.score_id(positive))
        for each in metrics
    ]


def class_rows(home: Home, run_id: str, dataset: DatasetRow) -> dict[str, int]:
    """If the run did not store the counts, the table has them, or else the test rows stand in."""
    if dataset.class_labels or not dataset.classes:
        return dict(zip(dataset.class_labels or [], dataset.class_rows or [], strict=True))
    if dataset.content_hash and home.table(dataset.content_hash).exists():
        table = Table.read(home.table(dataset.content_hash))
        return dict(zip(table.classes, np.bincount(table.target).tolist(), strict=True))
    jobs = read_run_table(home, run_id, "run_jobs").filter(pc.field("dataset") == dataset.dataset)
    counts: Counter[str] = Counter()
    for _, record in find_records(home, set(_columns(jobs, "job_key", "computed_by")), ["classes", "truth"]):
        if record["truth"] is not None:
            tested = np.bincount(record["truth"], minlength=len(record["classes"]))
            counts.update(dict(zip(record["classes"], tested.tolist(), strict=True)))
    return dict(counts)


class _RunScorer:
    def __init__(self, home: Home, run_id: str, metrics: Mapping[str, Metric]) -> None:
        self._home, self._run_id, self._own = home, run_id, metrics
        jobs = read_run_table(home, run_id, "run_jobs").select(
            ["job_key", "computed_by", "dataset", "iteration"]
        )
        index = read_index(home, ["job_key", "run_id", "score_ids"])
        # Joined into one text, as Arrow cannot carry lists through a join.
        index = index.set_column(2, "score_ids", pc.binary_join(index["score_ids"], "\n").fill_null(""))
        self._jobs = jobs.join(index, ["job_key", "computed_by"], ["job_key", "run_id"], "inner")
        self._class_rows, self._positives, self._metrics = {}, {}, {}
        for row in read_rows(home, run_id, DatasetRow):
            name, own = row.dataset, [metrics[row.dataset]] if row.dataset in metrics else []
            self._class_rows[name] = counts = class_rows(home, run_id, row)
            self._positives[name] = row.positive or (positive_class(None, counts, name) if counts else None)
            self._metrics[name] = {
                each.id: each for each in (*registry.builtin_metrics(row.task), *own)
            }.values()

    def complete(self) -> None:
        self._append(LaterScore, self._later_scores())
        self._append(
            NoSkillScore, sorted(self._no_skill_scores(), key=lambda row: (row.dataset, row.iteration))
        )
        known = {(row.dataset, row.metric_id) for row in read_rows(self._home, self._run_id, MetricRow)}
        rows = [
            row
            for name, label in self._positives.items()
            for row in metric_rows(name, label, self._metrics[name])
        ]
        self._append(MetricRow, [row for row in rows if (row.dataset, row.metric_id) not in known])

    def _later_scores(self) -> list[LaterScore]:
        stored = read_run_table(self._home, self._run_id, LaterScore.schema.name, missing_ok=True)
        known = set(_columns(stored, "job_key", "score_id"))
        wanted: dict[_Identity, dict[str, tuple[Metric, str | None]]] = defaultdict(dict)
        groups = self._jobs.group_by(["dataset", "score_ids"]).aggregate(
            [("job_key", "list"), ("computed_by", "list")]
        )
        for dataset, recorded, keys, runs in _columns(
            groups, "dataset", "score_ids", "job_key_list", "computed_by_list"
        ):
            positive = self._positives[dataset]
            for metric in self._metrics[dataset]:
                if (score_id := metric.score_id(positive)) not in recorded.split("\n"):
                    for key, run in zip(keys, runs, strict=True):
                        if (key, score_id) not in known:
                            wanted[key, run][score_id] = (metric, positive)
        scores, errors = [], {}
        for identity, record in find_records(self._home, wanted, PER_ROW):
            for score_id, (metric, positive) in wanted[identity].items():
                try:
                    value = _score(metric, positive, record)
                except Exception as error:
                    value = None
                    errors[score_id] = f"The metric {metric.name} raised {type(error).__name__}: {error}"
                scores.append(LaterScore(job_key=identity[0], score_id=score_id, value=value))
        # A metric may refuse one learner's predictions. If it refuses all, the fault is its own.
        with_value = {each.score_id for each in scores if each.value is not None} | {
            each for _, each in known
        }
        with_value.update(*(recorded.split("\n") for recorded in groups["score_ids"].to_pylist()))
        for score_id in errors.keys() - with_value:
            raise InputError(errors[score_id])
        return scores

    def _no_skill_scores(self) -> Iterator[NoSkillScore]:
        known = {
            (row.dataset, row.iteration, row.metric_id)
            for row in read_rows(self._home, self._run_id, NoSkillScore)
        }
        # Any job of a split tells what its targets are.
        one_each = self._jobs.group_by(["dataset", "iteration"], use_threads=False).aggregate(
            [("job_key", "first"), ("computed_by", "first")]
        )
        splits: dict[_Identity, list[tuple[str, int]]] = defaultdict(list)
        for dataset, iteration, *identity in _columns(
            one_each, "dataset", "iteration", "job_key_first", "computed_by_first"
        ):
            if dataset in self._own and (dataset, iteration, self._own[dataset].id) not in known:
                splits[identity[0], identity[1]].append((dataset, iteration))
        for found, record in find_records(self._home, splits, (*PER_ROW, "training_summary")):
            for dataset, iteration in splits[found]:
                metric, value = self._own[dataset], self._no_skill(dataset, record)
                yield NoSkillScore(
                    dataset=dataset, iteration=iteration, metric=metric.name, metric_id=metric.id, value=value
                )

    def _no_skill(self, dataset: str, record: Record) -> float | None:
        metric, task = self._own[dataset], task_of(record["classes"], self._positives[dataset])
        y_true, summary = record[task.true_column], record["training_summary"]
        if y_true is None:
            return None
        if summary is None:
            # Its training rows had the shares of the whole data set, or nearly.
            summary = np.array([self._class_rows[dataset].get(label, 0) for label in task.labels])
        return metric.score(metric.baseline_predictions(task, summary, y_true, record["test_weights"]))

    def _append(self, kind: type[_Row], rows: Sequence[_Row]) -> None:
        if rows:
            write_rows(self._home, self._run_id, kind, [*read_rows(self._home, self._run_id, kind), *rows])


def _columns(table: pa.Table, *names: str) -> Iterator[tuple[Any, ...]]:
    return zip(*(table[name].to_pylist() for name in names), strict=True)


def _score(metric: Metric, positive: str | None, record: Record) -> float | None:
    return (
        None
        if record["test_row"] is None
        else metric.score(StoredPredictions.of(record, positive).predictions)
    )
