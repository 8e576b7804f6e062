"""A run's own tables, each one Parquet file in the run's folder.

A table is *damaged* if its file fails its checksum, or was written and is gone. What follows depends on it:

- The manifest: the run is left out.
- A table of the analysis: the run counts as not analysed by that stage, until it is computed again.
- Any other: its rows are left out. Scores are computed again.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from bench._checksums import UNREADABLE, checksum_holds, read_checksummed, write_checksummed
from bench._errors import DamagedFileError, warn
from bench._home import Home
from bench._store.check_cache import failing_files
from bench._store.inventory import add_to_inventory, runs_with_inventory, written_tables
from bench._store.result_rows import STATISTICS, TIME_ANALYSIS
from bench._store.schema import RUN_TABLES, Row, conform_to_schema
from bench._store.tables import MANIFEST, RUN_JOBS, SCORE_TABLES, RunRow
from bench._store.upgrades import upgraded_run_table

RUNS = RunRow.schema
_STAGES = tuple({kind.schema.name for kind in stage} for stage in (STATISTICS, TIME_ANALYSIS))
ANALYSIS_TABLES = frozenset().union(*_STAGES)
_Row = TypeVar("_Row", bound=Row)


def run_table_path(home: Home, run_id: str, name: str) -> Path:
    return home.runs / run_id / "tables" / f"{name}.parquet"


def planned_runs(home: Home) -> list[str]:
    """Return every run that was planned to the end, oldest first, whether or not its files are intact."""
    return sorted(path.parents[1].name for path in home.runs.glob(f"*/tables/{RUNS.name}.parquet"))


def runs_by_study(home: Home) -> dict[str, list[str]]:
    """Return each study's runs, oldest first, imported ones included."""
    runs: dict[str, list[str]] = {}
    for run_id in _usable_files(home, MANIFEST):
        # It is empty if the run has just been pruned.
        for study in read_run_table(home, run_id, RUNS.name, missing_ok=True)["study"].to_pylist():
            runs.setdefault(study, []).append(run_id)
    return runs


def used_records(home: Home, runs: Iterable[str]) -> set[tuple[str, str]]:
    """Return the job key and the computing run of every record that these runs refer to."""
    used: set[tuple[str, str]] = set()
    for run_id in runs:
        jobs = read_run_table(home, run_id, RUN_JOBS.name)
        used.update(zip(jobs["job_key"].to_pylist(), jobs["computed_by"].to_pylist(), strict=True))
    return used


# Writing.


def write_run_table(home: Home, run_id: str, name: str, rows: Sequence[Mapping[str, Any]] | pa.Table) -> None:
    """Write a table, or replace it. Columns that the rows lack are NULL."""
    schema = RUN_TABLES[name].arrow
    if isinstance(rows, pa.Table):
        table = conform_to_schema(rows, schema)
    else:
        table = pa.Table.from_pylist(rows, schema)
    write_checksummed(run_table_path(home, run_id, name), table)
    add_to_inventory(home, run_id, name)


def write_rows(home: Home, run_id: str, kind: type[_Row], rows: Sequence[_Row]) -> None:
    study = read_run_table(home, run_id, RUNS.name)["study"][0].as_py()
    write_run_table(home, run_id, kind.schema.name, kind.to_arrow(rows, study, run_id))


def was_written(home: Home, run_id: str, name: str) -> bool:
    """Return whether the table has a file, or had one that is lost."""
    return name in written_tables(home, run_id) or run_table_path(home, run_id, name).exists()


# Reading.


def read_run(home: Home, run_id: str) -> RunRow:
    return read_rows(home, run_id, RunRow)[0]


def read_rows(home: Home, run_id: str, kind: type[_Row]) -> list[_Row]:
    return kind.from_arrow(read_table_of(home, run_id, kind))


def read_table_of(home: Home, run_id: str, kind: type[Row]) -> pa.Table:
    """Read the table of these rows, which is empty if it was never written.

    A damaged table of the manifest or the analysis raises an error. Any other is empty, with a warning.
    """
    name = kind.schema.name
    if name not in MANIFEST and not was_written(home, run_id, name):
        return kind.schema.arrow.empty_table()
    try:
        return read_run_table(home, run_id, name)
    except DamagedFileError as error:
        if name in MANIFEST or name in ANALYSIS_TABLES:
            raise
        warn(str(error))
        return kind.schema.arrow.empty_table()


def read_run_table(home: Home, run_id: str, name: str, *, missing_ok: bool = False) -> pa.Table:
    """Read a table. With `missing_ok`, one that is absent or damaged is empty, for the caller to replace."""
    try:
        table = run_table_from_bytes(name, run_table_path(home, run_id, name).read_bytes())
    except FileNotFoundError:
        table = None
    if table is not None:
        return table
    if missing_ok:
        return RUN_TABLES[name].arrow.empty_table()
    raise DamagedFileError(_damage_message(home, run_id, name))


def run_table_from_bytes(name: str, content: bytes) -> pa.Table | None:
    """Parse a table's file of any format into today's columns. None if it is damaged."""
    table = read_checksummed(content)
    if table is None or (name == RUNS.name and len(table) != 1):
        return None
    try:
        return conform_to_schema(upgraded_run_table(name, table), RUN_TABLES[name].arrow)
    except UNREADABLE:
        return None


# Damage.


def run_table_files(home: Home) -> dict[str, list[Path]]:
    """Return each run's usable table files, and warn of every damaged one."""
    return _usable_files(home, RUN_TABLES)


def damaged_tables(home: Home, runs: Iterable[str], names: Collection[str]) -> dict[str, set[str]]:
    """Return which of these tables are damaged, for those of these runs that have any."""
    _, damaged = _check(home, runs, names, update_cache=False)
    return damaged


def _usable_files(home: Home, names: Collection[str]) -> dict[str, list[Path]]:
    runs = planned_runs(home)
    for run_id in sorted(set(runs_with_inventory(home)) - set(runs)):
        if _is_lost(home, run_id, RUNS.name):
            warn(_damage_message(home, run_id, RUNS.name))

    files, damaged = _check(home, runs, names, update_cache=len(names) == len(RUN_TABLES))
    for run_id, damaged_names in damaged.items():
        # Without this table the run is being pruned.
        if run_table_path(home, run_id, RUNS.name).exists():
            for name in sorted(damaged_names):
                warn(_damage_message(home, run_id, name))
        if not damaged_names.isdisjoint(MANIFEST):
            del files[run_id]
            continue
        # A stage's other tables go too. Otherwise a lost table of alarms would read as no alarms.
        unusable = damaged_names.union(*(stage for stage in _STAGES if stage & damaged_names))
        files[run_id] = [path for path in files[run_id] if path.stem not in unusable]
    return files


def _check(
    home: Home, runs: Iterable[str], names: Collection[str], *, update_cache: bool
) -> tuple[dict[str, list[Path]], dict[str, set[str]]]:
    """Return, by run, the files that these tables have, and the names of those that are damaged."""
    files: dict[str, list[Path]] = {}
    damaged: dict[str, set[str]] = {}
    for run_id in runs:
        # This is read first, since a table is listed only after its file is in place.
        expected = written_tables(home, run_id).union(MANIFEST)
        folder = run_table_path(home, run_id, RUNS.name).parent
        present = _file_names(folder)
        files[run_id] = [folder / f"{name}.parquet" for name in names if f"{name}.parquet" in present]
        if lost := {name for name in names if name in expected and f"{name}.parquet" not in present}:
            damaged[run_id] = lost
    paths = [path for of_run in files.values() for path in of_run]
    for path in failing_files(home, "run-tables", paths, _is_intact, update=update_cache):
        damaged.setdefault(path.parents[1].name, set()).add(path.stem)
    return files, damaged


def _file_names(folder: Path) -> set[str]:
    try:
        return {path.name for path in folder.iterdir()}
    except FileNotFoundError:
        return set()


def _is_intact(path: Path) -> bool:
    """Test the file's checksum. A file of format 1 has none, and is read whole instead."""
    holds = checksum_holds(path)
    if holds is None:
        return run_table_from_bytes(path.stem, path.read_bytes()) is not None
    return holds


def _is_lost(home: Home, run_id: str, name: str) -> bool:
    if name not in written_tables(home, run_id) or run_table_path(home, run_id, name).exists():
        return False
    # Pruning deletes the inventory before the tables, and may have begun meanwhile.
    return name in written_tables(home, run_id)


def _damage_message(home: Home, run_id: str, name: str) -> str:
    problem = f"{run_table_path(home, run_id, name)} is damaged or missing"
    if name in ANALYSIS_TABLES or name in SCORE_TABLES:
        what = "analysis" if name in ANALYSIS_TABLES else "scores"
        return (
            f"{problem}, so the {what} of run {run_id} cannot be used. "
            f"`benchgrid report STUDY --run {run_id}` computes the file again."
        )
    consequence = f"run {run_id} is left out" if name in MANIFEST else "its rows are left out"
    return (
        f"{problem}, so {consequence}. Restore the file from a backup, or delete {home.runs / run_id}; "
        "the next run of its study reuses the results."
    )
