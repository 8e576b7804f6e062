"""Typed rows of many runs at once, from the database. For one run, its Parquet files are quicker.

The queries take no parameters, for which DuckDB would spend most of a second on importing pandas.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import fields
from typing import TypeVar

import duckdb

from bench._store.database_file import literal
from bench._store.schema import Row

_Row = TypeVar("_Row", bound=Row)


def rows_by_run(
    database: duckdb.DuckDBPyConnection, kind: type[_Row], runs: Collection[str] | None = None
) -> defaultdict[str, list[_Row]]:
    """Read a table's rows for these runs, or for all, in their stored order."""
    by_run: defaultdict[str, list[_Row]] = defaultdict(list)
    if runs is not None and not runs:
        return by_run
    names = [field.name for field in fields(kind)]
    columns = ", ".join(f'"{name}"' for name in names)
    condition = "true" if runs is None else f"run_id IN ({', '.join(map(literal, runs))})"
    query = f'SELECT run_id, {columns} FROM "{kind.schema.name}" WHERE {condition} ORDER BY rowid'
    for run_id, *values in database.execute(query).fetchall():
        by_run[run_id].append(kind(**dict(zip(names, values, strict=True))))
    return by_run


def studies_by_run(database: duckdb.DuckDBPyConnection, kind: type[Row]) -> dict[str, str]:
    """Return the study of each run that has rows in a table."""
    return dict(database.execute(f'SELECT DISTINCT run_id, study FROM "{kind.schema.name}"').fetchall())
