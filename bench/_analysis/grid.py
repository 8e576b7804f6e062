"""A run's results as arrays of shape (data sets, pipelines, iterations), with NaN where there is none."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import duckdb
import numpy as np

from bench._analysis.jackknife import PARTS, is_proportion, row_noise
from bench._analysis.stored import StoredRun
from bench._arrays import Array, Bools, Floats, Ints
from bench._methods.metrics.base import Metric
from bench._stats.estimates import MIN_SPLITS_FOR_T, SplitLosses, share_variance
from bench._store.records import Record, find_records
from bench._store.scores import PER_ROW, StoredPredictions, have_several_units
from bench._store.tables import NoSkillScore, PipelineName

# A job's index along the three axes.
JobIndex = tuple[int, int, int]


def history_with_score(history: str, metrics: Mapping[str, Metric]) -> tuple[str, list[list[str]]]:
    """SQL and its parameters for the rows of a history view, with each data set's metric as `score`."""
    sql = f"""SELECT h.*, s.value AS score FROM {history} h LEFT JOIN (
            FROM scores_history JOIN (SELECT unnest(?) AS dataset, unnest(?) AS metric_id)
            USING (dataset, metric_id)
        ) s USING (run_id, dataset, learner, variant, iteration)"""
    return sql, [list(metrics), [metric.id for metric in metrics.values()]]


class ResultGrid:
    """`metrics` has the metric of each data set, by name."""

    def __init__(
        self, database: duckdb.DuckDBPyConnection, stored: StoredRun, metrics: Mapping[str, Metric]
    ) -> None:
        self.stored = stored
        self.datasets, self.pipelines = list(stored.datasets), list(stored.pipelines)
        # An earlier run may have a data set that the study has lost. It gets no scores.
        self.metrics = [metrics.get(name, next(iter(metrics.values()))) for name in self.datasets]
        scored, parameters = history_with_score("standardised_history", stored.by_stored_names(metrics))
        self.jobs = database.execute(
            f"""SELECT *, status <> 'ok' AS failed, train_seconds / train_rows AS train_seconds_per_row,
                predict_seconds / test_rows AS predict_seconds_per_row
            FROM ({scored}) WHERE run_id = ? ORDER BY dataset, learner, variant, iteration""",
            [*parameters, stored.run_id],
        ).df()
        if stored.new_names:
            self.jobs["dataset"] = self.jobs["dataset"].replace(stored.new_names)
        self.jobs["row"] = np.arange(len(self.jobs))
        self._cubes: dict[str, Floats] = {}

    @cached_property
    def places(self) -> tuple[Ints, Ints, Ints]:
        dataset = {name: place for place, name in enumerate(self.datasets)}
        pipeline = {tuple(name): place for place, name in enumerate(self.pipelines)}
        names = zip(self.jobs["learner"].tolist(), self.jobs["variant"].tolist(), strict=True)
        return (
            np.array([dataset[name] for name in self.jobs["dataset"].tolist()], dtype=np.int64),
            np.array([pipeline[name] for name in names], dtype=np.int64),
            self.jobs["iteration"].to_numpy(dtype=np.int64),
        )

    def __getitem__(self, measure: str) -> Floats:
        if measure not in self._cubes:
            iterations = self.places[2].max(initial=-1) + 1
            cube = np.full((len(self.datasets), len(self.pipelines), iterations), np.nan)
            cube[self.places] = self.jobs[measure].to_numpy(dtype=float, na_value=np.nan)
            self._cubes[measure] = cube
        return self._cubes[measure]

    @cached_property
    def has_result(self) -> Bools:
        return ~np.isnan(self["failed"])

    @cached_property
    def succeeded(self) -> Bools:
        """The jobs that succeeded and have a score."""
        return np.asarray((self["failed"] == 0) & ~np.isnan(self["score"]))

    @cached_property
    def is_comparable(self) -> Bools:
        """The results, but for those on splits where the metric is undefined for every pipeline."""
        return np.asarray(self.has_result & ~np.isnan(self["score"]).all(axis=1, keepdims=True))

    def for_times(self) -> ResultGrid:
        """Times count on every split, also where the metric is undefined."""
        grid = copy(self)
        grid.is_comparable = self.has_result
        return grid

    @cached_property
    def baseline_losses(self) -> Floats:
        """The loss of guessing, shape (data sets, iterations)."""
        losses = np.full((len(self.datasets), self.is_comparable.shape[-1]), np.nan)
        for row in self.stored.rows(NoSkillScore):
            metric = self.metrics[dataset := self.datasets.index(row.dataset)]
            if row.metric_id == metric.id and row.value is not None and row.iteration < losses.shape[1]:
                losses[dataset, row.iteration] = metric.loss(row.value)
        return losses

    @cached_property
    def losses(self) -> Floats:
        """A job that failed or has no score counts as guessing, or else as the worst on its split."""
        losses = np.reshape([metric.loss(1.0) for metric in self.metrics], (-1, 1, 1)) * self["score"]
        worst = np.fmax.reduce(losses, axis=1, initial=np.nan)
        stand_in = np.where(np.isnan(self.baseline_losses), worst, self.baseline_losses)[:, None, :]
        return np.where(self.is_comparable & ~self.succeeded, stand_in, losses)

    @cached_property
    def is_relative(self) -> bool:
        """Scores in several units can only be pooled as shares of the loss of guessing."""
        return have_several_units(self.metrics, self.stored.datasets.values())

    @cached_property
    def metric(self) -> Metric:
        """What the scores over all data sets are in."""
        first = self.metrics[0]
        if not self.is_relative:
            return first
        name, label = (
            (first.name, first.label) if len({each.id for each in self.metrics}) == 1 else ("loss",) * 2
        )
        lowest = 0.0 if all(math.isfinite(each.min_loss) for each in self.metrics) else -math.inf
        return replace(
            first,
            name=f"relative_{name}",
            label=f"relative {label}",
            higher_is_better=False,
            bounds=(lowest, math.inf),
        )

    def scale(self, dataset: int) -> tuple[float, float]:
        """The origin and the unit of a data set's losses when they are pooled. Relative: guessing gets 1."""
        if not self.is_relative or not self.is_comparable[dataset].any():
            return 0.0, 1.0
        worst = np.fmax.reduce(self.losses[dataset], axis=0)
        guessing = np.where(np.isnan(self.baseline_losses[dataset]), worst, self.baseline_losses[dataset])
        reference = float(guessing[self.is_comparable[dataset].any(axis=0)].mean())
        least = self.metrics[dataset].min_loss
        # Without a known perfect score, 0 stands in for it, or the best split if that is further off.
        origin = (
            least
            if math.isfinite(least)
            else min(reference - abs(reference), float(np.nanmin(self.losses[dataset])))
        )
        return origin, reference - origin or 1.0

    def outputs(
        self, places: Iterable[JobIndex], columns: Sequence[str]
    ) -> Iterator[tuple[JobIndex, Record]]:
        """These columns of these jobs' records, in no order."""
        wanted: dict[tuple[str, str], list[JobIndex]] = defaultdict(list)
        keys, runs = (self.jobs[name].to_numpy() for name in ("job_key", "computed_by"))
        for place in places:
            row = int(self["row"][place])
            wanted[keys[row], runs[row]].append(place)
        for identity, record in find_records(self.stored.home, wanted, columns):
            yield from ((place, record) for place in wanted[identity])

    def predictions(self, places: Iterable[JobIndex]) -> Iterator[tuple[JobIndex, StoredPredictions]]:
        """Of those of these jobs that stored them."""
        for place, record in self.outputs(places, PER_ROW):
            if record["test_row"] is not None:
                yield (
                    place,
                    StoredPredictions.of(record, self.stored.datasets[self.datasets[place[0]]].positive),
                )

    @cached_property
    def row_noise(self) -> Array:
        """With a last axis of parts, for the first splits of the pipelines that have only few."""
        has_few = self.is_comparable.sum(axis=2, keepdims=True) < MIN_SPLITS_FOR_T
        noise = np.full((*self.is_comparable.shape, PARTS if has_few.any() else 1), np.nan, dtype=np.float32)
        noise[has_few & self.is_comparable & ~self.succeeded] = 0.0
        for place, tested in self.predictions((d, p, i) for d, p, i in np.argwhere(has_few & self.succeeded)):
            found = row_noise(self.metrics[place[0]], tested)
            noise[place][: len(found)] = found
        return noise

    @property
    def all_pipelines(self) -> list[int]:
        return list(range(len(self.pipelines)))

    @property
    def basic_pipelines(self) -> list[int]:
        return [place for place, pipeline in enumerate(self.pipelines) if pipeline.variant == "none"]

    def group(self, dataset: int, candidates: list[int]) -> SplitGroup | None:
        """Those `candidates` that have results on the data set, on the iterations that they all have."""
        members = [pipeline for pipeline in candidates if self.is_comparable[dataset, pipeline].any()]
        iterations = np.flatnonzero(self.is_comparable[dataset, members].all(axis=0))
        return SplitGroup(self, dataset, members, iterations) if members and len(iterations) else None


@dataclass(frozen=True)
class SplitGroup:
    """Pipelines that were run on the same splits of one data set."""

    grid: ResultGrid
    dataset: int
    members: list[int]
    iterations: Ints

    def select(self, cube: Array) -> Array:
        """Shape (members, iterations)."""
        return np.asarray(cube[self.dataset][self.members][:, self.iterations])

    def __getitem__(self, measure: str) -> Floats:
        return self.select(self.grid[measure])

    def only(self, members: list[int]) -> SplitGroup:
        return replace(self, members=members)

    @property
    def name(self) -> str:
        return self.grid.datasets[self.dataset]

    @property
    def metric(self) -> Metric:
        return self.grid.metrics[self.dataset]

    @property
    def pipelines(self) -> list[PipelineName]:
        return [self.grid.pipelines[member] for member in self.members]

    @property
    def succeeded(self) -> Bools:
        return self.select(self.grid.succeeded)

    @property
    def baseline_losses(self) -> Floats:
        return np.asarray(self.grid.baseline_losses[self.dataset, self.iterations])

    def mean_of(self, measure: str) -> float:
        return float(nanmean(self[measure].ravel()))

    def recorded(self, column: str) -> list[Any]:
        """The values that the jobs have in a column of their records."""
        return list(self.grid.jobs[column].iloc[self["row"].ravel().astype(int)].dropna())

    @cached_property
    def split_losses(self) -> SplitLosses:
        losses, test_rows = self.select(self.grid.losses), self.mean_of("test_rows")
        step = self._step(losses, test_rows)
        splits = SplitLosses(losses, test_rows, self.mean_of("train_rows"), step, ~self.succeeded)
        if len(self.iterations) >= MIN_SPLITS_FOR_T:
            return splits
        noise = self.select(self.grid.row_noise).astype(float)
        variance = np.where(np.isnan(noise[:, :, 0]), np.nan, np.nansum(noise**2, axis=2)).mean(axis=1)
        # A perfect score does not vary over the rows that were tested, but one more row could move it.
        least = step**2
        if is_proportion(self.metric):
            variance = np.fmax(variance, share_variance(np.abs(losses.mean(axis=1)), test_rows))
        has_noise = np.isfinite(noise[self.succeeded]).any()
        return replace(
            splits,
            row_variance=np.where(variance == 0, least, variance),
            row_noise=noise if has_noise else None,
        )

    def _step(self, losses: Floats, test_rows: float) -> float:
        """How far one test row can move the metric."""
        if is_proportion(self.metric):
            return 1 / test_rows
        low, high = self.metric.bounds
        span = high - low if math.isfinite(high - low) else float(np.abs(losses).max()) or 1.0
        class_rows = self.grid.stored.datasets[self.name].class_rows or [1]
        return float(span / max(1.0, test_rows * min(class_rows) / sum(class_rows)))


def nanmean(values: Floats, axis: int = -1) -> Floats:
    """np.nanmean without its warning where nothing is known."""
    count = (~np.isnan(values)).sum(axis=axis)
    return np.asarray(np.nansum(values, axis=axis) / np.where(count, count, np.nan))
