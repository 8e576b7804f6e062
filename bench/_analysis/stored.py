"""One run's tables, read from their Parquet files."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import pyarrow as pa

from bench._analysis.renamed_datasets import earlier_names
from bench._errors import BenchgridError, InputError
from bench._home import Home
from bench._methods import registry
from bench._store.history_rows import Acceptance, Alarm
from bench._store.research_rows import ExternalDatasetScore
from bench._store.result_rows import Baseline, Choice, Comparison, Coverage, DatasetScore, LeaderboardRow
from bench._store.run_tables import read_table_of, run_table_path
from bench._store.schema import Row
from bench._store.tables import DatasetRow, PipelineName, PipelineRow, RunRow
from bench._study.resampling import Resampling

if TYPE_CHECKING:
    from bench._datasets.table import Table

_Row = TypeVar("_Row", bound=Row)
_Value = TypeVar("_Value")


class StoredRun:
    """Typed access to the tables of one run.

    `unsaved` tables take the place of the stored ones, as for a report by another metric.
    """

    def __init__(
        self,
        home: Home,
        run_id: str,
        unsaved: Mapping[str, pa.Table] | None = None,
        *,
        is_by_another_metric: bool = False,
    ) -> None:
        if not run_table_path(home, run_id, "runs").exists():
            raise InputError(f"there is no run {run_id!r}. The table `runs` lists them.")
        self.home = home
        self.run_id = run_id
        self.is_reanalysed = unsaved is not None
        self.is_by_another_metric = is_by_another_metric
        self.unsaved = unsaved
        #: Today's name of each of its data sets that has been renamed since. See `earlier`.
        self.new_names: dict[str, str] = {}
        self._rows: dict[type[Row], list[Any]] = {}
        run = self.table(RunRow)
        [self.run] = RunRow.from_arrow(run)
        self.study: str = run["study"][0].as_py()
        compare = json.loads(self.run.compare or "{}")
        self.control_name: str | None = compare.get("control")
        # It is in the units of the study's own metric.
        self.rope: float | None = None if is_by_another_metric else compare.get("rope")

    def table(self, kind: type[Row]) -> pa.Table:
        if self.unsaved and kind.schema.name in self.unsaved:
            return self.unsaved[kind.schema.name]
        return read_table_of(self.home, self.run_id, kind)

    def rows(self, kind: type[_Row]) -> list[_Row]:
        """Return a table's rows in their stored order. They are cached: do not change them."""
        if kind not in self._rows:
            self._rows[kind] = kind.from_arrow(self.table(kind))
            if self.new_names and "dataset" in kind.schema.columns:
                for row in self._rows[kind]:
                    row.dataset = self.new_names.get(row.dataset, row.dataset)
        return self._rows[kind]

    def by_stored_names(self, by_dataset: Mapping[str, _Value]) -> dict[str, _Value]:
        """Turn a mapping from today's names of data sets into one from those that this run stored."""
        old_names = {new: old for old, new in self.new_names.items()}
        return {old_names.get(name, name): value for name, value in by_dataset.items()}

    def earlier(self, run_id: str) -> StoredRun:
        """Open an earlier run of the study, with its data sets under the names that they have in this one."""
        run = StoredRun(self.home, run_id)
        names = earlier_names(DatasetRow.from_arrow(run.table(DatasetRow)), list(self.datasets.values()))
        run.new_names = {old: new for new, old in names.items() if old != new}
        return run

    @cached_property
    def datasets(self) -> dict[str, DatasetRow]:
        return {row.dataset: row for row in self.rows(DatasetRow)}

    @cached_property
    def pipelines(self) -> dict[PipelineName, PipelineRow]:
        return {row.pipeline: row for row in sorted(self.rows(PipelineRow), key=lambda row: row.position)}

    @cached_property
    def control(self) -> PipelineName | None:
        """The pipeline with the control's name, or else the first variant of the learner with it."""
        for pipeline in self.pipelines:
            if str(pipeline) == self.control_name:
                return pipeline
        return next((pipeline for pipeline in self.pipelines if pipeline.learner == self.control_name), None)

    @cached_property
    def champions(self) -> list[PipelineName]:
        """The pipelines that are fitted already: those with a `model`."""
        return [name for name, row in self.pipelines.items() if row.uses == registry.FITTED_MODEL]

    def resampling_of(self, dataset: str) -> Resampling:
        return Resampling.model_validate_json(
            self.datasets[dataset].resampling or self.run.resampling or "{}"
        )

    def goes_by_time(self, dataset: str) -> bool:
        """Return whether the data set's splits go forward in time."""
        return self.resampling_of(dataset).kind == "time" and not self.datasets[dataset].official_splits

    def prepared(self, dataset: str) -> Table | None:
        """Read the data set's prepared table. None if the home lacks it, as after an import."""
        from bench._datasets.table import Table

        path = self.home.table(str(self.datasets[dataset].content_hash))
        return Table.read(path) if path.exists() else None

    @property
    def coverage(self) -> Coverage:
        """How much of the study has results. A run that has not been analysed raises an error."""
        if not self.rows(Coverage):
            raise BenchgridError(
                f"run {self.run_id} has not been analysed. `benchgrid report {self.study} --run "
                f"{self.run_id}` does that."
            )
        return self.rows(Coverage)[0]

    def comparison(self, family: str = "all") -> Comparison | None:
        """Return what the family's ranking rests on. None if nothing is ranked."""
        return next((row for row in self.rows(Comparison) if row.family == family), None)

    @cached_property
    def leaderboard(self) -> list[LeaderboardRow]:
        """All pipelines, best first. Those without a rank come last."""
        return [row for row in self.rows(LeaderboardRow) if row.family == "all"]

    @cached_property
    def with_external(self) -> list[LeaderboardRow]:
        """The pipelines and the published methods in one ranking. Empty without `external_scores`."""
        return [row for row in self.rows(LeaderboardRow) if row.family == "external"]

    @cached_property
    def external_datasets(self) -> list[str]:
        """The data sets behind that ranking."""
        return list(dict.fromkeys(row.dataset for row in self.rows(ExternalDatasetScore) if row.is_ranked))

    @cached_property
    def ranked(self) -> dict[PipelineName, LeaderboardRow]:
        """The rows of the leaderboard that have a rank."""
        return {row.pipeline: row for row in self.leaderboard if row.rank}

    @cached_property
    def dataset_scores(self) -> dict[str, list[DatasetScore]]:
        """Each data set's pipelines, best first."""
        by_dataset: dict[str, list[DatasetScore]] = {}
        for row in self.rows(DatasetScore):
            if row.family == "all":
                by_dataset.setdefault(row.dataset, []).append(row)
        return by_dataset

    @cached_property
    def baselines(self) -> dict[str, Baseline]:
        """The baseline of each data set that has a ranked pipeline."""
        return {row.dataset: row for row in self.rows(Baseline)}

    @property
    def choice(self) -> Choice | None:
        """The pipeline to take. None before the analysis.

        Verdicts of an older format have none either, until `analysed_run` gives them one.
        """
        return next(iter(self.rows(Choice)), None)

    @property
    def is_accepted(self) -> bool:
        return bool(self.rows(Acceptance))

    @property
    def alarms(self) -> list[Alarm]:
        """The alarms that were open after this run, unless someone has accepted them."""
        return [] if self.is_accepted else self.rows(Alarm)
