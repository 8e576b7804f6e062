"""A run's results as arrays of shape (data sets, pipelines, iterations), with NaN where there is none."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import duckdb
import numpy as np

from bench._analysis import scoring
from bench._analysis.names import PipelineName
from bench._analysis.stored import StoredRun
from bench._arrays import Array, Bools, Floats, Ints
from bench._methods.metrics.base import Metric
from bench._stats.estimates import FEWEST_SPLITS_FOR_T, SplitLosses, share_variance


class ResultGrid:
    def __init__(self, database: duckdb.DuckDBPyConnection, stored: StoredRun, metric: Metric) -> None:
        self.stored, self.metric = stored, metric
        # Multiplying by it turns a score into a loss, and a loss into a score.
        self.sign = metric.loss(1.0)
        self.dataset_rows = stored.rows("run_datasets")
        self.datasets: list[str] = [row["dataset"] for row in self.dataset_rows]
        in_order = sorted(stored.rows("run_pipelines"), key=lambda row: row["position"])
        self.pipelines = [PipelineName.of(row) for row in in_order]
        scored, parameters = scoring.with_score("standardised_history", metric)
        self.jobs = database.execute(
            f"""SELECT *, status <> 'ok' AS failed, train_seconds / train_rows AS train_seconds_per_row,
                predict_seconds / test_rows AS predict_seconds_per_row
            FROM ({scored}) WHERE run_id = ? ORDER BY dataset, learner, variant, iteration""",
            [*parameters, stored.run_id],
        ).df()
        self.jobs["row"] = np.arange(len(self.jobs))
        self._cubes: dict[str, Floats] = {}

    @cached_property
    def places(self) -> tuple[Ints, Ints, Ints]:
        """Each job's index along the three axes."""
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
    def earned(self) -> Bools:
        """The jobs that succeeded and have a score."""
        return np.asarray((self["failed"] == 0) & ~np.isnan(self["score"]))

    @cached_property
    def present(self) -> Bools:
        """The results, but for those on splits where the metric is undefined for every pipeline."""
        return np.asarray(self.has_result & ~np.isnan(self["score"]).all(axis=1, keepdims=True))

    @cached_property
    def no_skill(self) -> Floats:
        """The loss of guessing, shape (data sets, iterations)."""
        losses = np.full((len(self.datasets), self.present.shape[-1]), np.nan)
        for row in self.stored.rows("run_no_skill", metric_id=self.metric.id):
            if row["value"] is not None and row["iteration"] < losses.shape[1]:
                losses[self.datasets.index(row["dataset"]), row["iteration"]] = self.sign * row["value"]
        return losses

    @cached_property
    def losses(self) -> Floats:
        """A job without a score counts as guessing, or else as the worst on its split."""
        losses = self.sign * self["score"]
        worst = np.fmax.reduce(losses, axis=1, initial=np.nan)
        stand_in = np.where(np.isnan(self.no_skill), worst, self.no_skill)[:, None, :]
        return np.where(self.present & np.isnan(losses), stand_in, losses)

    @cached_property
    def identities(self) -> dict[tuple[int, ...], tuple[str, str]]:
        """From a job's three places to its record's key and run."""
        records = zip(self.jobs["job_key"].tolist(), self.jobs["computed_by"].tolist(), strict=True)
        return dict(zip(map(tuple, np.column_stack(self.places).tolist()), records, strict=True))

    @cached_property
    def _jackknifed(self) -> Floats:
        variances = np.full(self.present.shape[:2], np.nan)
        wanted: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
        splits = self.present.sum(axis=2)
        for dataset, pipeline in np.argwhere((splits > 0) & (splits < FEWEST_SPLITS_FOR_T)).tolist():
            # A job that succeeded, if there is one.
            first = int(np.argmax(self.present[dataset, pipeline] * (1 + self.earned[dataset, pipeline])))
            wanted[self.identities[dataset, pipeline, first]].append((dataset, pipeline))
        for (dataset, pipeline), predictions in scoring.stored_predictions(self.stored.home, wanted):
            variances[dataset, pipeline] = scoring.row_variance(
                self.metric, predictions, self.positive(dataset)
            )
        return variances

    def row_variances(self, group: SplitGroup, step: float) -> Floats | None:
        """What the choice of test rows does to a score. Only a few splits need to be judged by it."""
        if len(group.iterations) >= FEWEST_SPLITS_FOR_T:
            return None
        if scoring.is_share_of_rows(self.metric):
            return share_variance(np.abs(group.of(self.losses).mean(axis=1)), group.typical("test_rows"))
        variances = self._jackknifed[group.dataset, group.members]
        # A perfect score does not vary over the rows that were tested, but one more row could move it.
        return np.where(variances == 0, step**2, variances)

    def positive(self, dataset: int) -> str | None:
        row = self.dataset_rows[dataset]
        return None if row["positive"] is None else str(row["positive"])

    @property
    def everything(self) -> list[int]:
        return list(range(len(self.pipelines)))

    @property
    def basic(self) -> list[int]:
        return [place for place, pipeline in enumerate(self.pipelines) if pipeline.variant == "none"]

    def group(self, dataset: int, candidates: list[int]) -> SplitGroup | None:
        """Those `candidates` that have results on the data set, on the iterations that they all have."""
        members = [pipeline for pipeline in candidates if self.present[dataset, pipeline].any()]
        iterations = np.flatnonzero(self.present[dataset, members].all(axis=0))
        return SplitGroup(self, dataset, members, iterations) if members and len(iterations) else None


@dataclass(frozen=True)
class SplitGroup:
    """Pipelines that were run on the same splits of one data set."""

    grid: ResultGrid
    dataset: int
    members: list[int]
    iterations: Ints

    def of(self, cube: Array) -> Array:
        """Shape (members, iterations)."""
        return np.asarray(cube[self.dataset][self.members][:, self.iterations])

    def __getitem__(self, measure: str) -> Floats:
        return self.of(self.grid[measure])

    def only(self, members: list[int]) -> SplitGroup:
        return SplitGroup(self.grid, self.dataset, members, self.iterations)

    @property
    def name(self) -> str:
        return self.grid.datasets[self.dataset]

    @property
    def pipelines(self) -> list[PipelineName]:
        return [self.grid.pipelines[member] for member in self.members]

    @property
    def no_skill(self) -> Floats:
        return np.asarray(self.grid.no_skill[self.dataset, self.iterations])

    def typical(self, measure: str) -> float:
        return float(mean_of_known(self[measure].ravel()))

    @cached_property
    def splits(self) -> SplitLosses:
        """The losses by the study's metric."""
        grid, test_rows = self.grid, self.typical("test_rows")
        losses = self.of(grid.losses)
        step = scoring.step(grid.metric, losses, test_rows, grid.dataset_rows[self.dataset])
        stand_ins, by_rows = ~self.of(grid.earned), grid.row_variances(self, step)
        return SplitLosses(losses, test_rows, self.typical("train_rows"), step, stand_ins, by_rows)

    @property
    def errors(self) -> SplitLosses:
        test_rows = self.typical("test_rows")
        by_rows = share_variance(self["error"].mean(axis=1), test_rows)
        return SplitLosses(self["error"], test_rows, self.typical("train_rows"), 1 / test_rows, None, by_rows)


def mean_of_known(values: Floats, axis: int = -1) -> Floats:
    """np.nanmean without its warning where nothing is known."""
    count = (~np.isnan(values)).sum(axis=axis)
    return np.asarray(np.nansum(values, axis=axis) / np.where(count, count, np.nan))
