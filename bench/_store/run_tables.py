"""A run's own tables, each one Parquet file in the run's folder."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from bench._checksums import UNREADABLE, checksum_holds, read_checksummed, write_checksummed
from bench._errors import DamagedFileError, warn
from bench._home import Home
from bench._store import result_rows  # noqa: F401 (it declares its tables)
from bench._store.checking import damaged_among
from bench._store.schema import RUN_TABLES, Row, conformed
from bench._store.tables import MANIFEST, RUN_JOBS, RunRow
from bench._store.upgrades import upgraded_run_table

RUNS = RunRow.schema
_Row = TypeVar("_Row", bound=Row)


def run_table_path(home: Home, run_id: str, name: str) -> Path:
    return home.runs / run_id / "tables" / f"{name}.parquet"


def planned_runs(home: Home) -> list[str]:
    """Every run that was planned to the end, oldest first, whether or not its files are sound."""
    return sorted(path.parents[1].name for path in home.runs.glob(f"*/tables/{RUNS.name}.parquet"))


def run_table_files(home: Home) -> dict[str, list[Path]]:
    """Each run's sound table files. A run whose manifest is damaged beyond repair is left out."""
    return _sound_files(home, RUN_TABLES)


def _sound_files(home: Home, names: Collection[str]) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    suspect: list[Path] = []
    for run_id in planned_runs(home):
        folder = run_table_path(home, run_id, RUNS.name).parent
        present = set()
        with suppress(FileNotFoundError):
            present = {path.name.removesuffix(".parquet") for path in folder.iterdir()}
        files[run_id] = [folder / f"{name}.parquet" for name in names if name in present or name in MANIFEST]
        suspect += [folder / f"{name}.parquet" for name in MANIFEST if name not in present]
    suspect += damaged_among(
        home, "run-tables", chain(*files.values()), _is_sound, are_all=len(names) == len(RUN_TABLES)
    )
    for path in sorted(suspect):
        run_id = path.parents[1].name
        if run_id not in files or _read_or_restore(home, run_id, path.stem) is not None:
            continue
        # Otherwise it is being pruned.
        if run_table_path(home, run_id, RUNS.name).exists():
            warn(_beyond_repair(path))
        if path.stem in MANIFEST:
            del files[run_id]
        else:
            files[run_id].remove(path)
    return files


def write_run_table(home: Home, run_id: str, name: str, rows: Sequence[Mapping[str, Any]] | pa.Table) -> None:
    schema = RUN_TABLES[name].arrow
    table = conformed(rows, schema) if isinstance(rows, pa.Table) else pa.Table.from_pylist(rows, schema)
    write_checksummed(run_table_path(home, run_id, name), table)


def write_rows(home: Home, run_id: str, kind: type[_Row], rows: Sequence[_Row]) -> None:
    study = read_run_table(home, run_id, RUNS.name)["study"][0].as_py()
    write_run_table(home, run_id, kind.schema.name, kind.to_arrow(rows, study, run_id))


def read_rows(home: Home, run_id: str, kind: type[_Row]) -> list[_Row]:
    name = kind.schema.name
    return kind.from_arrow(read_run_table(home, run_id, name, missing_ok=name not in MANIFEST))


def read_run(home: Home, run_id: str) -> RunRow:
    return read_rows(home, run_id, RunRow)[0]


def read_run_table(home: Home, run_id: str, name: str, *, missing_ok: bool = False) -> pa.Table:
    """With `missing_ok`, a table that is absent or lost reads as empty, for the caller to compute again."""
    path = run_table_path(home, run_id, name)
    table = _read_or_restore(home, run_id, name) if path.exists() or name in MANIFEST else None
    if table is not None:
        return table
    if missing_ok:
        return RUN_TABLES[name].arrow.empty_table()
    raise DamagedFileError(_beyond_repair(path))


def run_table_from_bytes(name: str, content: bytes) -> pa.Table | None:
    """None if the content is damaged."""
    table = read_checksummed(content)
    if table is None or (name == RUNS.name and len(table) != 1):
        return None
    try:
        return conformed(upgraded_run_table(name, table), RUN_TABLES[name].arrow)
    except UNREADABLE:
        return None


def runs_by_study(home: Home) -> dict[str, list[str]]:
    """Each study's runs, oldest first, imported ones included."""
    runs: dict[str, list[str]] = {}
    for run_id in _sound_files(home, MANIFEST):
        # It is empty if the run has just been pruned.
        for study in read_run_table(home, run_id, RUNS.name, missing_ok=True)["study"].to_pylist():
            runs.setdefault(study, []).append(run_id)
    return runs


def used_records(home: Home, runs: Iterable[str]) -> set[tuple[str, str]]:
    """The job key and the computing run of every record that these runs refer to."""
    used: set[tuple[str, str]] = set()
    for run_id in runs:
        jobs = read_run_table(home, run_id, RUN_JOBS.name)
        used.update(zip(jobs["job_key"].to_pylist(), jobs["computed_by"].to_pylist(), strict=True))
    return used


def _is_sound(path: Path) -> bool:
    holds = checksum_holds(path)
    return run_table_from_bytes(path.stem, path.read_bytes()) is not None if holds is None else holds


def _read_or_restore(home: Home, run_id: str, name: str) -> pa.Table | None:
    path = run_table_path(home, run_id, name)
    with suppress(FileNotFoundError):
        if (table := run_table_from_bytes(name, path.read_bytes())) is not None:
            return table
    # Without this table the run is pruned, and must not come back.
    if not run_table_path(home, run_id, RUNS.name).exists():
        return None
    # DuckDB takes long to import, and most readers never need it.
    from bench._store.database_file import loaded_copy

    copy = loaded_copy(home, path, run_id)
    if copy is None:
        return None
    write_checksummed(path, copy)
    warn(f"{path} was damaged or missing, and has been restored from {home.database.name}.")
    return run_table_from_bytes(name, path.read_bytes())


def _beyond_repair(path: Path) -> str:
    run = path.parents[1]
    if path.stem not in MANIFEST:
        return f"{path} is damaged or missing. `benchgrid report STUDY --run {run.name}` computes it again."
    return (
        f"{path} is damaged or missing, so run {run.name} is left out. Restore the file, or delete {run}; "
        "the next run of its study reuses the results."
    )
