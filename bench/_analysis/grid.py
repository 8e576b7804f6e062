"""A run's results as arrays of shape (data sets, pipelines, iterations), with NaN where there is none."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import duckdb
import numpy as np
import pandas as pd

from bench._analysis.names import PipelineName
from bench._arrays import Bools, Floats, Ints
from bench._stats.estimates import SplitLosses, share_variance


@dataclass(frozen=True)
class ResultGrid:
    datasets: list[str]
    pipelines: list[PipelineName]
    # The run's rows of standardised_history.
    jobs: pd.DataFrame

    @classmethod
    def load(cls, database: duckdb.DuckDBPyConnection, run_id: str) -> ResultGrid:
        datasets = database.execute("SELECT dataset FROM run_datasets WHERE run_id = ?", [run_id]).fetchall()
        pipelines = database.execute(
            "SELECT learner, variant FROM run_pipelines WHERE run_id = ? ORDER BY position", [run_id]
        ).fetchall()
        jobs = database.execute(
            """SELECT *, status <> 'ok' AS failed FROM standardised_history WHERE run_id = ?
            ORDER BY dataset, learner, variant, iteration""",
            [run_id],
        ).df()
        return cls([name for (name,) in datasets], [PipelineName(*row) for row in pipelines], jobs)

    @cached_property
    def places(self) -> tuple[Ints, Ints, Ints]:
        """Each job's index along the three axes."""
        dataset = {name: place for place, name in enumerate(self.datasets)}
        pipeline = {name: place for place, name in enumerate(self.pipelines)}
        names = zip(self.jobs["learner"].tolist(), self.jobs["variant"].tolist(), strict=True)
        return (
            np.array([dataset[name] for name in self.jobs["dataset"].tolist()], dtype=np.int64),
            np.array([pipeline[PipelineName(*name)] for name in names], dtype=np.int64),
            self.jobs["iteration"].to_numpy(dtype=np.int64),
        )

    @cached_property
    def _cubes(self) -> dict[str, Floats]:
        return {}

    def __getitem__(self, measure: str) -> Floats:
        if measure not in self._cubes:
            iterations = self.places[2].max(initial=-1) + 1
            cube = np.full((len(self.datasets), len(self.pipelines), iterations), np.nan)
            cube[self.places] = self.jobs[measure].to_numpy(dtype=float, na_value=np.nan)
            self._cubes[measure] = cube
        return self._cubes[measure]

    @cached_property
    def present(self) -> Bools:
        return ~np.isnan(self["error"])

    @property
    def everything(self) -> list[int]:
        return list(range(len(self.pipelines)))

    @property
    def basic(self) -> list[int]:
        return [place for place, pipeline in enumerate(self.pipelines) if pipeline.variant == "none"]

    def group(self, dataset: int, candidates: list[int]) -> Group | None:
        """Those `candidates` that have results on the data set, on the iterations that they all have."""
        members = [pipeline for pipeline in candidates if self.present[dataset, pipeline].any()]
        iterations = np.flatnonzero(self.present[dataset, members].all(axis=0))
        return Group(self, dataset, members, iterations) if members and len(iterations) else None


@dataclass(frozen=True)
class Group:
    """Pipelines that were run on the same splits of one data set."""

    grid: ResultGrid
    dataset: int
    members: list[int]
    iterations: Ints

    def __getitem__(self, measure: str) -> Floats:
        """Shape (members, iterations)."""
        return np.asarray(self.grid[measure][self.dataset][self.members][:, self.iterations])

    @property
    def name(self) -> str:
        return self.grid.datasets[self.dataset]

    @property
    def pipelines(self) -> list[PipelineName]:
        return [self.grid.pipelines[member] for member in self.members]

    @property
    def errors(self) -> SplitLosses:
        test_rows = self.typical("test_rows")
        spread = share_variance(self["error"].mean(axis=1), test_rows)
        return SplitLosses(self["error"], test_rows, self.typical("train_rows"), 1 / test_rows, None, spread)

    def typical(self, measure: str) -> float:
        return float(mean_of_known(self[measure].ravel()))


def mean_of_known(values: Floats, axis: int = -1) -> Floats:
    """np.nanmean without its warning where nothing is known."""
    count = (~np.isnan(values)).sum(axis=axis)
    return np.asarray(np.nansum(values, axis=axis) / np.where(count, count, np.nan))
