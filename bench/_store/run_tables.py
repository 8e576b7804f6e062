"""A run's own tables, each one Parquet file in the run's folder."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from bench._atomic import replacing
from bench._home import Home
from bench._store.analysis_tables import ANALYSIS_TABLES
from bench._store.schema import conformed
from bench._store.score_tables import SCORE_TABLES
from bench._store.tables import RUN_DATASETS, RUN_JOBS, RUN_PIPELINES, RUNS

RUN_TABLES = {
    table.name: table
    for table in (RUNS, RUN_JOBS, RUN_DATASETS, RUN_PIPELINES, *SCORE_TABLES, *ANALYSIS_TABLES)
}


def run_table_path(home: Home, run_id: str, name: str) -> Path:
    return home.runs / run_id / "tables" / f"{name}.parquet"


def run_table_files(home: Home) -> list[Path]:
    """The table files of every run that was planned to the end."""
    planned = (path.parent for path in home.runs.glob(f"*/tables/{RUNS.name}.parquet"))
    return sorted(path for folder in planned for path in folder.glob("*.parquet") if path.stem in RUN_TABLES)


def write_run_table(home: Home, run_id: str, name: str, rows: Sequence[Mapping[str, Any]] | Any) -> None:
    """Store `rows`, which are mappings, an Arrow table or a pandas frame (where NaN means NULL)."""
    schema = RUN_TABLES[name].arrow
    if not len(rows):
        table = schema.empty_table()
    elif isinstance(rows, pa.Table):
        table = conformed(rows, schema)
    elif isinstance(rows, Sequence):
        table = pa.Table.from_pylist(rows, schema)
    else:
        table = pa.Table.from_pandas(rows, schema, preserve_index=False).replace_schema_metadata()
    with replacing(run_table_path(home, run_id, name)) as draft:
        pq.write_table(table, draft, compression="zstd")


def read_run_table(home: Home, run_id: str, name: str, *, missing_ok: bool = False) -> pa.Table:
    path, schema = run_table_path(home, run_id, name), RUN_TABLES[name].arrow
    if missing_ok and not path.exists():
        return schema.empty_table()
    with pq.ParquetFile(path) as file:
        return conformed(file.read(), schema)


def runs_by_study(home: Home) -> dict[str, list[str]]:
    """Each study's runs, oldest first, imported ones included."""
    runs: dict[str, list[str]] = {}
    for run_id in sorted(path.parents[1].name for path in home.runs.glob(f"*/tables/{RUNS.name}.parquet")):
        runs.setdefault(read_run_table(home, run_id, RUNS.name)["study"][0].as_py(), []).append(run_id)
    return runs
