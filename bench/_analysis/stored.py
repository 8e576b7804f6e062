"""Reading one run's stored tables."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb

from bench._analysis.names import Row
from bench._errors import BenchgridError, InputError
from bench._home import Home
from bench._store.database import connect


class StoredRun:
    def __init__(self, database: duckdb.DuckDBPyConnection, run_id: str) -> None:
        self.database = database
        self.run_id = run_id
        found = self.rows("runs")
        if not found:
            raise InputError(f"there is no run {run_id!r}. The table `runs` lists them.")
        self.run = found[0]

    def rows(self, table: str, **equal: Any) -> list[Row]:
        """The run's rows in their stored order. Table and column names are ours, never a user's."""
        conditions = "".join(f' AND "{column}" = ?' for column in equal)
        sql = f'SELECT * FROM "{table}" WHERE run_id = ?{conditions} ORDER BY rowid'
        found = self.database.execute(sql, [self.run_id, *equal.values()])
        names = [column[0] for column in found.description]
        return [dict(zip(names, row, strict=True)) for row in found.fetchall()]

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


@contextmanager
def open_run(home: Home, run_id: str) -> Iterator[StoredRun]:
    with connect(home) as database:
        yield StoredRun(database, run_id)
