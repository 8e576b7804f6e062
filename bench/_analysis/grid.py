"""A run's results as arrays of shape (data sets, pipelines, iterations), with NaN where there is none."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import duckdb
import numpy as np

from bench._analysis.jackknife import is_proportion
from bench._analysis.split_jackknife import SplitJackknifer, n_parts_for
from bench._analysis.stored import StoredRun
from bench._arrays import Array, Bools, Floats, Ints
from bench._methods.metrics.base import Metric
from bench._stats.estimates import proportion_variance
from bench._stats.row_jackknife import RowJackknife
from bench._stats.split_losses import MIN_SPLITS_FOR_T, SplitLosses
from bench._store.records import Record, find_records
from bench._store.scores import PREDICTION_COLUMNS, StoredPredictions, have_several_units
from bench._store.tables import NoSkillScore, PipelineName
from bench._study.time_splits import times_of

# A job's index along the three axes.
JobIndex = tuple[int, int, int]
# A data set with more jobs is judged by its splits, which is much quicker, unless those cannot tell.
_MAX_JOBS_FOR_JACKKNIFE = 1000


def history_with_score(history: str, metrics: Mapping[str, Metric]) -> tuple[str, list[list[str]]]:
    """Return SQL and its parameters for a history view, with each data set's metric as the column `score`."""
    sql = f"""SELECT h.*, s.value AS score FROM {history} h LEFT JOIN (
            FROM scores_history JOIN (SELECT unnest(?) AS dataset, unnest(?) AS metric_id)
            USING (dataset, metric_id)
        ) s USING (run_id, dataset, learner, variant, iteration, seed)"""
    return sql, [list(metrics), [metric.id for metric in metrics.values()]]


class ResultGrid:
    """The results of one run, scored by the metric that `metrics` gives for each data set's name.

    `jobs` is a frame with a row for each result. `grid[column]` is one of its numeric columns as an array,
    averaged over the seeds.
    """

    def __init__(
        self, database: duckdb.DuckDBPyConnection, stored: StoredRun, metrics: Mapping[str, Metric]
    ) -> None:
        self.stored = stored
        self.datasets = list(stored.datasets)
        self.pipelines = list(stored.pipelines)
        # An earlier run may have a data set that the study has lost. It gets no scores.
        any_metric = next(iter(metrics.values()))
        self.metrics = [metrics.get(name, any_metric) for name in self.datasets]
        scored, parameters = history_with_score("standardised_history", stored.by_stored_names(metrics))
        self.jobs = database.execute(
            f"""SELECT *, status <> 'ok' AS failed, train_seconds / train_rows AS train_seconds_per_row,
                predict_seconds / test_rows AS predict_seconds_per_row,
                tuning_seconds / train_rows AS tuning_seconds_per_row
            FROM ({scored}) WHERE run_id = ? ORDER BY dataset, learner, variant, iteration, seed""",
            [*parameters, stored.run_id],
        ).df()
        if stored.new_names:
            self.jobs["dataset"] = self.jobs["dataset"].replace(stored.new_names)
        self.jobs["row"] = np.arange(len(self.jobs))
        self._arrays: dict[str, Floats] = {}

    @cached_property
    def _job_indices(self) -> tuple[Ints, Ints, Ints]:
        """The index of each row of `jobs` along the three axes."""
        dataset_index = {name: index for index, name in enumerate(self.datasets)}
        pipeline_index = {tuple(name): index for index, name in enumerate(self.pipelines)}
        pipelines = zip(self.jobs["learner"].tolist(), self.jobs["variant"].tolist(), strict=True)
        return (
            np.array([dataset_index[name] for name in self.jobs["dataset"].tolist()], dtype=np.int64),
            np.array([pipeline_index[name] for name in pipelines], dtype=np.int64),
            self.jobs["iteration"].to_numpy(dtype=np.int64),
        )

    def __getitem__(self, column: str) -> Floats:
        if column not in self._arrays:
            iterations = self._job_indices[2].max(initial=-1) + 1
            seeds = self.jobs["seed"].to_numpy(dtype=np.int64)
            shape = (len(self.datasets), len(self.pipelines), iterations, seeds.max(initial=0) + 1)
            array = np.full(shape, np.nan)
            array[(*self._job_indices, seeds)] = self.jobs[column].to_numpy(dtype=float, na_value=np.nan)
            # A split fails if one of its seeds does, and its first seed's record has its predictions.
            reduce = {"failed": np.fmax.reduce, "row": np.fmin.reduce}.get(column, nanmean)
            self._arrays[column] = reduce(array, axis=-1)
        return self._arrays[column]

    @cached_property
    def has_result(self) -> Bools:
        """Which jobs have ended, whether or not they failed."""
        return ~np.isnan(self["failed"])

    @cached_property
    def succeeded(self) -> Bools:
        """Which jobs succeeded and have a score."""
        return np.asarray((self["failed"] == 0) & ~np.isnan(self["score"]))

    @cached_property
    def is_comparable(self) -> Bools:
        """Which jobs have a result on a split where the metric is defined for some pipeline."""
        is_undefined_split = np.isnan(self["score"]).all(axis=1, keepdims=True)
        return np.asarray(self.has_result & ~is_undefined_split)

    def for_times(self) -> ResultGrid:
        """Return a grid in which every result is comparable, since times need no defined metric."""
        grid = copy(self)
        grid.is_comparable = self.has_result
        return grid

    @cached_property
    def baseline_losses(self) -> Floats:
        """The loss of the best constant prediction, shape (data sets, iterations)."""
        iterations = self.is_comparable.shape[-1]
        losses = np.full((len(self.datasets), iterations), np.nan)
        for row in self.stored.rows(NoSkillScore):
            dataset = self.datasets.index(row.dataset)
            metric = self.metrics[dataset]
            if row.metric_id == metric.id and row.value is not None and row.iteration < iterations:
                losses[dataset, row.iteration] = metric.loss(row.value)
        return losses

    @cached_property
    def losses(self) -> Floats:
        """Each job's loss. One that failed or has no score is imputed with the baseline's.

        Where that is unknown, it gets the worst loss on its split.
        """
        signs = np.reshape([metric.loss(1.0) for metric in self.metrics], (-1, 1, 1))
        losses = signs * self["score"]
        worst = np.fmax.reduce(losses, axis=1, initial=np.nan)
        imputed = np.where(np.isnan(self.baseline_losses), worst, self.baseline_losses)
        return np.where(self.is_comparable & ~self.succeeded, imputed[:, None, :], losses)

    @cached_property
    def is_relative(self) -> bool:
        """Whether the scores have several units, and so are pooled relative to the baseline's loss."""
        return have_several_units(self.metrics, self.stored.datasets.values())

    @cached_property
    def metric(self) -> Metric:
        """The metric of the scores that are pooled over data sets."""
        first = self.metrics[0]
        if not self.is_relative:
            return first
        is_shared = all(metric.id == first.id for metric in self.metrics)
        is_bounded = all(math.isfinite(metric.min_loss) for metric in self.metrics)
        return replace(
            first,
            name=f"relative_{first.name}" if is_shared else "relative_loss",
            label=f"relative {first.label}" if is_shared else "relative loss",
            higher_is_better=False,
            bounds=(0.0 if is_bounded else -math.inf, math.inf),
        )

    def scale(self, dataset: int) -> tuple[float, float]:
        """Return the origin and the unit of a data set's losses when they are pooled.

        Relative losses are 0 for a perfect score, and 1 for the baseline.
        """
        if not self.is_relative or not self.is_comparable[dataset].any():
            return 0.0, 1.0
        worst = np.fmax.reduce(self.losses[dataset], axis=0)
        by_split = np.where(np.isnan(self.baseline_losses[dataset]), worst, self.baseline_losses[dataset])
        baseline = float(by_split[self.is_comparable[dataset].any(axis=0)].mean())
        origin = self.metrics[dataset].min_loss
        if not math.isfinite(origin):
            # No perfect score is known. The origin is as far below the baseline as that is from 0, or else
            # the best split's loss, if that is lower.
            origin = min(baseline - abs(baseline), float(np.nanmin(self.losses[dataset])))
        return origin, (baseline - origin) or 1.0

    def outputs(self, jobs: Iterable[JobIndex], columns: Sequence[str]) -> Iterator[tuple[JobIndex, Record]]:
        """Read these columns of these jobs' records, in no particular order."""
        keys = self.jobs["job_key"].to_numpy()
        runs = self.jobs["computed_by"].to_numpy()
        # Two names can share one record.
        jobs_by_record: dict[tuple[str, str], list[JobIndex]] = defaultdict(list)
        for job in jobs:
            row = int(self["row"][job])
            jobs_by_record[keys[row], runs[row]].append(job)
        for identity, record in find_records(self.stored.home, jobs_by_record, columns):
            for job in jobs_by_record[identity]:
                yield job, record

    def predictions(self, jobs: Iterable[JobIndex]) -> Iterator[tuple[JobIndex, StoredPredictions]]:
        """Read the test predictions of those of these jobs that stored them."""
        for job, record in self.outputs(jobs, PREDICTION_COLUMNS):
            if record["test_row"] is not None:
                dataset = self.stored.datasets[self.datasets[job[0]]]
                yield job, StoredPredictions.of(record, dataset.positive)

    @cached_property
    def jackknives(self) -> dict[int, RowJackknife | None]:
        """The jackknife of each data set's jobs, with the baseline after the pipelines.

        A data set without stored predictions has none, nor has one with very many jobs.
        """
        is_needed = np.array([self._needs_jackknife(dataset) for dataset in range(len(self.datasets))])
        jobs = [(d, p, i) for d, p, i in np.argwhere(self.succeeded & is_needed[:, None, None]).tolist()]
        jackknifers = {
            dataset: self._jackknifer(dataset, baselines)
            for dataset, baselines in self._baseline_predictions(jobs).items()
        }
        for (dataset, pipeline, split), tested in self.predictions(
            job for job in jobs if job[0] in jackknifers
        ):
            jackknifers[dataset].add(pipeline, split, tested.predictions)
        is_imputed = self.is_comparable & ~self.succeeded
        return {
            dataset: jackknifer.result(is_imputed[dataset], float(np.nanmean(self["train_rows"][dataset])))
            for dataset, jackknifer in jackknifers.items()
        }

    def _needs_jackknife(self, dataset: int) -> bool:
        is_comparable = self.is_comparable[dataset]
        return bool(
            is_comparable.sum() <= _MAX_JOBS_FOR_JACKKNIFE
            or is_comparable.any(axis=0).sum() < MIN_SPLITS_FOR_T
            or self.stored.goes_by_time(self.datasets[dataset])
            # Stratified splits hide the luck of the class shares, which is most of a cost's variance.
            or self.metrics[dataset].costs
        )

    def _jackknifer(self, dataset: int, baselines: dict[int, StoredPredictions]) -> SplitJackknifer:
        name, metric = self.datasets[dataset], self.metrics[dataset]
        times = None
        if self.stored.goes_by_time(name):
            table = self.stored.prepared(name)
            # Without the table, as after an import, the order of the rows is all that is known of their time.
            last_row = max(split.rows.max() for split in baselines.values())
            times = np.arange(last_row + 1) if table is None else times_of(table)
        n_parts = n_parts_for(metric, list(baselines.values()), len(self.datasets))
        in_order = dict(sorted(baselines.items()))
        return SplitJackknifer(metric, in_order, self.succeeded[dataset].shape, n_parts, times)

    def _baseline_predictions(self, jobs: list[JobIndex]) -> dict[int, dict[int, StoredPredictions]]:
        """Predict the baseline's constant, by data set and split, for these jobs' stored test rows."""
        one_job_a_split = {(job[0], job[2]): job for job in jobs}.values()
        columns = (*PREDICTION_COLUMNS, "training_summary")
        baselines: dict[int, dict[int, StoredPredictions]] = defaultdict(dict)
        for (dataset, _, split), record in self.outputs(one_job_a_split, columns):
            if record["test_row"] is None:
                continue
            tested = StoredPredictions.of(record, self.stored.datasets[self.datasets[dataset]].positive)
            task, y_true, weights = tested.predictions.task, tested.predictions.y_true, record["test_weights"]
            summary = record["training_summary"]
            if summary is None:
                # An older record lacks it. Its training rows were much like its test rows.
                summary = task.summary(y_true, weights)
            # A user's function may be absent from an imported study.
            with suppress(Exception):
                constant = self.metrics[dataset].baseline_predictions(task, summary, y_true, weights)
                baselines[dataset][split] = tested._replace(predictions=constant)
        return baselines

    @property
    def all_pipelines(self) -> list[int]:
        return list(range(len(self.pipelines)))

    @property
    def basic_pipelines(self) -> list[int]:
        """The indices of the pipelines without pre-processing."""
        return [index for index, pipeline in enumerate(self.pipelines) if pipeline.variant == "none"]

    def group(self, dataset: int, pipelines: list[int]) -> SplitGroup | None:
        """Return those pipelines that have results on the data set, on the iterations that they all have."""
        members = [pipeline for pipeline in pipelines if self.is_comparable[dataset, pipeline].any()]
        iterations = np.flatnonzero(self.is_comparable[dataset, members].all(axis=0))
        if not members or not len(iterations):
            return None
        return SplitGroup(self, dataset, members, iterations)


@dataclass(frozen=True)
class SplitGroup:
    """Pipelines that were run on the same splits of one data set. The fields are indices into the grid."""

    grid: ResultGrid
    dataset: int
    members: list[int]
    iterations: Ints

    def select(self, array: Array) -> Array:
        """Return the group's part of one of the grid's arrays, shape (members, iterations)."""
        return np.asarray(array[self.dataset][self.members][:, self.iterations])

    def __getitem__(self, column: str) -> Floats:
        return self.select(self.grid[column])

    def only(self, members: list[int]) -> SplitGroup:
        return replace(self, members=members)

    @property
    def name(self) -> str:
        """The data set's name."""
        return self.grid.datasets[self.dataset]

    @property
    def metric(self) -> Metric:
        return self.grid.metrics[self.dataset]

    @property
    def pipelines(self) -> list[PipelineName]:
        return [self.grid.pipelines[member] for member in self.members]

    @property
    def jobs(self) -> list[JobIndex]:
        return [(self.dataset, member, split) for member in self.members for split in self.iterations]

    @property
    def succeeded(self) -> Bools:
        return self.select(self.grid.succeeded)

    @property
    def baseline_losses(self) -> Floats:
        return np.asarray(self.grid.baseline_losses[self.dataset, self.iterations])

    def mean_of(self, column: str) -> float:
        """Return a column's mean over the jobs that have a value in it."""
        return float(nanmean(self[column].ravel()))

    def recorded(self, column: str) -> list[Any]:
        """Return the values of a column of any type, for the jobs that have one."""
        return list(self.grid.jobs[column].iloc[self["row"].ravel().astype(int)].dropna())

    @cached_property
    def split_losses(self) -> SplitLosses:
        """The members' losses for the tests."""
        return self.with_baseline.only(range(len(self.members)))

    @cached_property
    def with_baseline(self) -> SplitLosses:
        """The members' losses and after them the baseline's, with their variances from the test rows."""
        split_losses = self._plain_with_baseline
        methods = [*self.members, -1]
        jackknife = self.grid.jackknives.get(self.dataset)
        jackknife = jackknife and jackknife.only(methods, self.iterations.tolist(), split_losses.test_rows)
        if len(self.iterations) >= MIN_SPLITS_FOR_T:
            return replace(split_losses, jackknife=jackknife)

        variance = jackknife.split_variances.mean(axis=1) if jackknife else np.full(len(methods), np.nan)
        if is_proportion(self.metric):
            proportions = np.abs(split_losses.losses.mean(axis=1))
            variance = np.fmax(variance, proportion_variance(proportions, split_losses.test_rows))
        # A perfect score does not vary over the rows that were tested, but one more row could move it.
        variance = np.where(variance == 0, split_losses.resolution**2, variance)
        if not jackknife:
            # The baseline's loss is then taken as given.
            variance[-1] = 0.0
        return replace(split_losses, row_variance=variance, jackknife=jackknife)

    @property
    def for_other_runs(self) -> SplitLosses:
        """The members' losses for a test against another run, which reads predictions only for few splits."""
        if len(self.iterations) < MIN_SPLITS_FOR_T:
            return self.split_losses
        return self._plain_with_baseline.only(range(len(self.members)))

    @property
    def _plain_with_baseline(self) -> SplitLosses:
        return losses_by_metric(
            self.metric,
            np.vstack([self.select(self.grid.losses), self.baseline_losses]),
            np.vstack([~self.succeeded, np.zeros(len(self.iterations), dtype=bool)]),
            self.mean_of("test_rows"),
            self.mean_of("train_rows"),
            self.grid.stored.datasets[self.name].class_rows,
        )


def losses_by_metric(
    metric: Metric,
    losses: Floats,
    imputed: Bools,
    test_rows: float,
    train_rows: float,
    class_rows: Sequence[int] | None,
) -> SplitLosses:
    """Describe losses, with what the tests need to know of their metric."""
    low, high = metric.bounds
    is_unbounded = not math.isfinite(high - low)
    # The median, since one learner that diverges says nothing of the others' precision.
    span = (float(np.nanmedian(np.abs(losses))) or 1.0) if is_unbounded else high - low
    is_discrete = is_proportion(metric) or metric.costs is not None
    # Other metrics of classes may rest on the rarest class's rows alone.
    share = 1.0 if is_discrete or not class_rows else min(class_rows) / sum(class_rows)
    perfect_loss = metric.min_loss if math.isfinite(metric.min_loss) else None
    if perfect_loss is None and not (losses < 0).any():
        perfect_loss = 0.0
    return SplitLosses(
        losses,
        test_rows,
        train_rows,
        resolution=span / max(1.0, test_rows * share),
        imputed=imputed,
        perfect_loss=perfect_loss,
        is_unbounded=is_unbounded,
        is_discrete=is_discrete,
    )


def nanmean(values: Floats, axis: int = -1) -> Floats:
    """Return np.nanmean, without its warning where all values are NaN."""
    count = (~np.isnan(values)).sum(axis=axis)
    return np.asarray(np.nansum(values, axis=axis) / np.where(count, count, np.nan))
