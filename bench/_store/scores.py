"""Scores of a run's jobs by any metric.

A worker stores its job's scores in the record. What a reused or older record lacks is computed here from
its predictions and kept with the run, as records never change. The view `scores_history` joins both.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench._datasets.labels import positive_class
from bench._datasets.table import Table
from bench._errors import InputError
from bench._home import Home
from bench._methods import registry
from bench._methods.metrics.base import Metric
from bench._store.records import find_records, read_index
from bench._store.run_tables import read_run_table, run_table_path, runs_by_study, write_run_table
from bench._study.metric import ERROR, ResolvedMetric
from bench._task import task_of
from bench._task.base import Predictions

_Row = dict[str, Any]
# A job's key and the run that computed it.
_Identity = tuple[str, str]


def run_metric(home: Home, run_id: str, name: str | None = None) -> Metric:
    """The metric of the run's study, or the one that is named."""
    written = read_run_table(home, run_id, "runs")["metric"][0].as_py()
    own = ResolvedMetric.model_validate_json(written) if written else ERROR
    if name in (None, own.name):
        return own.method([home.runs / run_id / "work" / "code"])
    try:
        return registry.metric(str(name))
    except ValueError as error:
        raise InputError(str(error)) from None


def score_run(home: Home, run_id: str, metric: Metric | None = None) -> None:
    """Complete the run's scores by every built-in metric and by `metric`, by default its study's.

    The database shows them once it is published.
    """
    metric = metric or run_metric(home, run_id)
    with home.lock(f"scores-{run_id}"):
        scorer = _RunScorer(home, run_id)
        metrics = list(
            {each.id: each for each in (*registry.builtin_metrics("classification"), metric)}.values()
        )
        scorer.add_later_scores(metrics)
        scorer.add_no_skill_scores(metric)
        scorer.add_metrics(metrics)


def score_older_runs(home: Home) -> None:
    """Runs of format 1 have no metrics of their own. Each study's newest gets the built-in ones."""
    if all(run_table_path(home, folder.name, "run_metrics").exists() for folder in home.runs.glob("[!.]*")):
        return
    for *_, newest in runs_by_study(home).values():
        if not run_table_path(home, newest, "run_metrics").exists():
            score_run(home, newest, registry.metric(ERROR.name))


def metric_rows(dataset: str, positive: str | None, metrics: Iterable[Metric]) -> list[_Row]:
    """A data set's rows of run_metrics."""
    return [
        {"dataset": dataset, "metric": each.name, "metric_id": each.id, "score_id": each.score_id(positive)}
        for each in metrics
    ]


class _RunScorer:
    def __init__(self, home: Home, run_id: str) -> None:
        self._home, self._run_id = home, run_id
        self._study = read_run_table(home, run_id, "runs")["study"][0].as_py()
        jobs = read_run_table(home, run_id, "run_jobs").select(
            ["job_key", "computed_by", "dataset", "iteration"]
        )
        index = read_index(home, ["job_key", "run_id", "score_ids"])
        # Joined into one text, as Arrow cannot carry lists through a join.
        index = index.set_column(2, "score_ids", pc.binary_join(index["score_ids"], "\n").fill_null(""))
        self._jobs = jobs.join(index, ["job_key", "computed_by"], ["job_key", "run_id"], "inner")
        datasets = read_run_table(home, run_id, "run_datasets").to_pylist()
        self._class_rows = {row["dataset"]: self._count_classes(row) for row in datasets}
        self._positives = {
            row["dataset"]: positive_class(row["positive"], self._class_rows[row["dataset"]], row["dataset"])
            for row in datasets
        }

    def add_metrics(self, metrics: Sequence[Metric]) -> None:
        known = {(row["dataset"], row["metric_id"]) for row in self._stored("run_metrics").to_pylist()}
        rows = [row for name, label in self._positives.items() for row in metric_rows(name, label, metrics)]
        self._append("run_metrics", [row for row in rows if (row["dataset"], row["metric_id"]) not in known])

    def add_later_scores(self, metrics: Sequence[Metric]) -> None:
        stored = self._stored("run_later_scores")
        known = set(zip(stored["job_key"].to_pylist(), stored["score_id"].to_pylist(), strict=True))
        wanted: dict[_Identity, dict[str, tuple[Metric, str | None]]] = defaultdict(dict)
        groups = self._jobs.group_by(["dataset", "score_ids"]).aggregate(
            [("job_key", "list"), ("computed_by", "list")]
        )
        for place, (dataset, recorded) in enumerate(_columns(groups, "dataset", "score_ids")):
            positive = self._positives[dataset]
            present = set(recorded.split("\n"))
            for metric in metrics:
                if (score_id := metric.score_id(positive)) in present:
                    continue
                keys, runs = (groups[name][place].as_py() for name in ("job_key_list", "computed_by_list"))
                for key, run in zip(keys, runs, strict=True):
                    if (key, score_id) not in known:
                        wanted[key, run][score_id] = (metric, positive)
        columns = ["classes", "truth", "predicted", "probabilities"]
        rows = [
            {"job_key": identity[0], "score_id": score_id, "value": _score(metric, positive, record)}
            for identity, record in find_records(self._home, wanted, columns)
            for score_id, (metric, positive) in wanted[identity].items()
        ]
        self._append("run_later_scores", rows)

    def add_no_skill_scores(self, metric: Metric) -> None:
        stored = self._stored("run_no_skill").to_pylist()
        known = {(row["dataset"], row["iteration"]) for row in stored if row["metric_id"] == metric.id}
        # Any job of a split tells how many rows of each class it has.
        one_each = self._jobs.group_by(["dataset", "iteration"], use_threads=False).aggregate(
            [("job_key", "first"), ("computed_by", "first")]
        )
        splits: dict[_Identity, list[tuple[str, int]]] = defaultdict(list)
        for dataset, iteration, key, run in _columns(
            one_each, "dataset", "iteration", "job_key_first", "computed_by_first"
        ):
            if (dataset, iteration) not in known:
                splits[key, run].append((dataset, iteration))
        columns = ["classes", "truth", "train_class_rows", "test_class_rows"]
        rows = [
            {"dataset": dataset, "iteration": iteration, "metric": metric.name, "metric_id": metric.id}
            | {"value": self._no_skill(metric, dataset, record)}
            for identity, record in find_records(self._home, splits, columns)
            for dataset, iteration in splits[identity]
        ]
        self._append("run_no_skill", sorted(rows, key=lambda row: (row["dataset"], row["iteration"])))

    def _no_skill(self, metric: Metric, dataset: str, record: _Row) -> float | None:
        if record["classes"] is None:
            return None
        classes = task_of(tuple(record["classes"]), self._positives[dataset])
        train_rows, test_rows = record["train_class_rows"], record["test_class_rows"]
        if test_rows is None:
            # A record of format 1. Its training rows had the shares of the whole data set, or nearly.
            test_rows = np.bincount(record["truth"], minlength=len(classes.labels))
            train_rows = np.array([self._class_rows[dataset].get(label, 0) for label in classes.labels])
        return metric.score(
            metric.guess(classes, train_rows, np.repeat(np.arange(len(test_rows)), test_rows))
        )

    def _count_classes(self, dataset: _Row) -> dict[str, int]:
        if dataset["class_labels"]:
            return dict(zip(dataset["class_labels"], dataset["class_rows"], strict=True))
        # Format 1 did not store the counts. The table has them, or else the test rows stand in.
        if dataset["content_hash"] and self._home.table(dataset["content_hash"]).exists():
            table = Table.read(self._home.table(dataset["content_hash"]))
            return dict(zip(table.classes, np.bincount(table.target).tolist(), strict=True))
        jobs = self._jobs.filter(pc.equal(self._jobs["dataset"], dataset["dataset"]))
        counts: dict[str, int] = defaultdict(int)
        for _, record in find_records(
            self._home, set(_columns(jobs, "job_key", "computed_by")), ["classes", "truth"]
        ):
            if record["truth"] is not None:
                tested = np.bincount(record["truth"], minlength=len(record["classes"]))
                for label, rows in zip(record["classes"], tested.tolist(), strict=True):
                    counts[label] += rows
        return dict(counts)

    def _stored(self, name: str) -> pa.Table:
        return read_run_table(self._home, self._run_id, name, missing_ok=True)

    def _append(self, name: str, rows: list[_Row]) -> None:
        if rows:
            stored, names = self._stored(name), {"study": self._study, "run_id": self._run_id}
            added = pa.Table.from_pylist([names | row for row in rows], stored.schema)
            write_run_table(self._home, self._run_id, name, pa.concat_tables([stored, added]))


def _columns(table: pa.Table, *names: str) -> Iterator[tuple[Any, ...]]:
    return zip(*(table[name].to_pylist() for name in names), strict=True)


def _score(metric: Metric, positive: str | None, record: _Row) -> float | None:
    if record["truth"] is None:
        return None
    classes, probabilities = task_of(tuple(record["classes"]), positive), record["probabilities"]
    if probabilities is not None:
        probabilities = probabilities.astype(np.float64).reshape(-1, len(classes.labels))
    try:
        return metric.score(Predictions(classes, record["truth"], record["predicted"], probabilities))
    except Exception as error:
        raise InputError(f"The metric {metric.name} raised {type(error).__name__}: {error}") from error
