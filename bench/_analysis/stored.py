"""One run's tables, read from their Parquet files."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from bench._analysis.names import Row
from bench._errors import BenchgridError, InputError
from bench._home import Home
from bench._store.run_tables import read_run_table, run_table_path


class StoredRun:
    """`unsaved` tables stand in for the stored ones, as for a report by another metric."""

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
        self.home, self.run_id = home, run_id
        self.is_judged_anew = unsaved is not None
        self.is_by_another_metric = is_by_another_metric
        self._unsaved = unsaved or {}
        self._rows: dict[str, list[Row]] = {}
        [self.run] = self.rows("runs")

    def rows(self, table: str, **equal: Any) -> list[Row]:
        """The rows that have these values, in their stored order. They are shared: do not change them."""
        if table not in self._rows:
            self._rows[table] = self._read(table)
        return [row for row in self._rows[table] if all(row[key] == value for key, value in equal.items())]

    def _read(self, table: str) -> list[Row]:
        if table in self._unsaved:
            return list(self._unsaved[table].to_pylist())
        if not run_table_path(self.home, self.run_id, table).exists():
            return []
        return list(read_run_table(self.home, self.run_id, table).to_pylist())

    def comparison(self, family: str) -> Row | None:
        return next(iter(self.rows("run_comparisons", family=family)), None)

    def coverage(self) -> Row:
        found = self.rows("run_coverage")
        if not found:
            raise BenchgridError(
                f"run {self.run_id} has not been analysed. "
                f"`benchgrid report {self.run['study']} --run {self.run_id}` does that."
            )
        return found[0]
