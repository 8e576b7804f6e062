"""The DuckDB file that is built from the Parquet files.

It is built aside and renamed into place, so readers never block a load.
"""

from __future__ import annotations

import glob
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from bench._atomic import remove_drafts, replacing
from bench._errors import BenchgridError, InputError
from bench._hashing import digest
from bench._home import FORMAT_VERSION, Home, require_known_format
from bench._store.dashboard import refresh_dashboard
from bench._store.database_file import (
    back_up_user_tables,
    is_corruption,
    is_readable,
    literal,
    note_as_readable,
    open_database,
    write_ahead_log,
)
from bench._store.masking import mask_stored_secrets
from bench._store.records import (
    RECORD_FILE_PATTERN,
    ensure_every_column,
    in_batches,
    read_columns,
    record_files,
)
from bench._store.run_tables import read_run_table, run_table_files
from bench._store.schema import RUN_TABLES, TableSchema
from bench._store.scores import score_older_runs
from bench._store.tables import RECORDS
from bench._store.views import ANALYSIS_VIEWS, RESULT_VIEWS, View, output_views

_ABOUT = TableSchema(
    "about",
    "One row that describes this database.",
    {
        "format_version": ("BIGINT", "Version of the stored format; a newer one than benchgrid's is refused"),
        "layout": ("VARCHAR", "Hash of the definitions and the home's path; a change rebuilds the file"),
    },
)
_LOADED_FILES = TableSchema(
    "loaded_files",
    "The Parquet files that this database was built from.",
    {
        "path": ("VARCHAR", "Path below the home"),
        "signature": ("VARCHAR", "Size and modification time when it was loaded"),
    },
)
_TABLES = (_ABOUT, _LOADED_FILES, RECORDS, *RUN_TABLES.values())
# The oldest storage format, so that DuckDB 1.x opens the file.
_WRITER_CONFIG: dict[str, str] = {"storage_compatibility_version": "v1.0.0"}


@contextmanager
def connect(home: Home) -> Iterator[duckdb.DuckDBPyConnection]:
    """Connect, read-only, to the newest database. It is built first if it is absent or unusable."""
    loaded = _loaded_files(home)
    present = {_relative_name(home, path) for path in record_files(home)}
    has_lost_records = any(_is_record_file(home, name) and name not in present for name in loaded)
    if not loaded or has_lost_records:
        refresh_database(home)
    try:
        with open_database(home.database) as database:
            yield database
    except duckdb.Error as error:
        if not is_corruption(error):
            raise
        refresh_database(home, rebuild=True)
        raise BenchgridError(
            f"{home.database} was damaged, and has been built again. Repeat the command."
        ) from None


@contextmanager
def querying(home: Home, query: str, parameters: Sequence[Any] = ()) -> Iterator[duckdb.DuckDBPyConnection]:
    """Run a user's query, and yield its result ready to be fetched."""
    if not query.strip():
        raise InputError("The query is empty. Try: SELECT * FROM leaderboard")
    # For its warnings: the answer may lack a damaged run.
    run_table_files(home)
    try:
        with connect(home) as database:
            yield database.execute(query, parameters)
    except duckdb.Error as error:
        raise InputError(str(error)) from None


def refresh_database(home: Home, *, rebuild: bool = False) -> None:
    """Bring the database up to date with the Parquet files, loading only what is new."""
    if mask_stored_secrets(home):
        # Rows that are merely replaced would linger in the file's free blocks.
        rebuild = True
    score_older_runs(home)
    with home.lock("publish"), home.lock("records"):
        ensure_every_column(home)
        paths = chain(record_files(home), *run_table_files(home).values())
        files = {_relative_name(home, path): _signature(path) for path in paths}
        loaded = {} if rebuild else _loaded_files(home)
        if loaded == files:
            return
        if not _can_update(home, files, loaded):
            loaded = {}
        remove_drafts(home.root)
        try:
            _update_or_rebuild(home, files, loaded)
        except duckdb.Error as error:
            raise BenchgridError(
                f"{home.database} could not be updated: {error}. The results themselves are kept in "
                f"{home.records}, and the next run or report loads them."
            ) from None


def _can_update(home: Home, files: Mapping[str, str], loaded: Mapping[str, str]) -> bool:
    """Return whether the database can be updated, and need not be rebuilt.

    Both mappings have each file's signature by its name. A run's table can be replaced, but a file that is
    gone cannot be taken out, and the rows of one record file cannot be told from those of another.
    """
    for name, signature in loaded.items():
        if name not in files or (_is_record_file(home, name) and files[name] != signature):
            return False
    return True


def _update_or_rebuild(home: Home, files: Mapping[str, str], loaded: Mapping[str, str]) -> None:
    try:
        _replace(home, files, loaded)
    except duckdb.Error as error:
        if not is_corruption(error):
            raise
        _replace(home, files, {})


def _replace(home: Home, files: Mapping[str, str], loaded: Mapping[str, str]) -> None:
    """Put a database with all these files in place: a copy of the old one, or if none is loaded a new one."""
    with replacing(home.database) as draft:
        if loaded:
            shutil.copyfile(home.database, draft)
        _load(home, draft, files, loaded)
        # The log of a user's writer holds what the copy lacks, and would not match the new file.
        if not loaded or write_ahead_log(home.database).exists():
            back_up_user_tables(home)
            write_ahead_log(home.database).unlink(missing_ok=True)
    note_as_readable(home)
    refresh_dashboard(home)


def _load(home: Home, draft: Path, files: Mapping[str, str], loaded: Mapping[str, str]) -> None:
    """Insert the rows of the files that are new or have changed."""
    with duckdb.connect(draft, config={**_WRITER_CONFIG}) as database:
        database.execute("BEGIN")
        if not loaded:
            _create(home, database)
        changed = [home.root / name for name in files if loaded.get(name) != files[name]]
        records = [path for path in changed if path.parent == home.records]
        _insert(database, RECORDS, (read_columns(path, RECORDS.arrow.names) for path in records))
        for table in RUN_TABLES.values():
            if runs := [path.parents[1].name for path in changed if path.stem == table.name]:
                database.execute(f'DELETE FROM "{table.name}" WHERE list_contains(?, run_id)', [runs])
                of_runs = (read_run_table(home, run, table.name, missing_ok=True) for run in runs)
                _insert(database, table, of_runs)
        database.execute("DELETE FROM loaded_files")
        database.execute(
            "INSERT INTO loaded_files SELECT unnest(?), unnest(?)", [list(files), list(files.values())]
        )
        database.execute("COMMIT")
        database.execute("CHECKPOINT")


def _create(home: Home, database: duckdb.DuckDBPyConnection) -> None:
    for table in _TABLES:
        columns = ", ".join(f'"{name}" {kind}' for name, (kind, _) in table.columns.items())
        database.execute(f'CREATE TABLE "{table.name}" ({columns})')
        comment_on(database, table)
    for view in _views(home):
        database.execute(f'CREATE VIEW "{view.name}" AS {view.sql}')
        comment_on(database, view)
    database.execute("INSERT INTO about VALUES (?, ?)", [FORMAT_VERSION, _layout(home)])


def comment_on(database: duckdb.DuckDBPyConnection, described: TableSchema | View) -> None:
    """Store the comments of a table or a view, and of its columns."""
    kind = "VIEW" if isinstance(described, View) else "TABLE"
    statements = [f'COMMENT ON {kind} "{described.name}" IS {literal(described.comment)}']
    for column, *_ in database.execute(f'DESCRIBE "{described.name}"').fetchall():
        comment = literal(described.column_comments[column])
        statements.append(f'COMMENT ON COLUMN "{described.name}"."{column}" IS {comment}')
    database.execute(";".join(statements))


def _insert(database: duckdb.DuckDBPyConnection, table: TableSchema, parts: Iterable[pa.Table]) -> None:
    for rows in in_batches(parts):
        database.from_arrow(rows).insert_into(table.name)


def _views(home: Home) -> tuple[View, ...]:
    pattern = literal(f"{glob.escape(str(home.records))}/{RECORD_FILE_PATTERN}")
    outputs = output_views(f"read_parquet({pattern}, hive_partitioning = false, union_by_name = true)")
    return (*RESULT_VIEWS, *outputs, *ANALYSIS_VIEWS)


def _layout(home: Home) -> str:
    """Hash the definitions of all tables and views, by name, as their order is that of the imports."""
    return digest(
        sorted((table.name, table.comment, list(table.columns.items())) for table in _TABLES),
        sorted((view.name, view.comment, view.sql, view.column_comments) for view in _views(home)),
    )


def _loaded_files(home: Home) -> dict[str, str]:
    """Return the signature of each file in the database, by name. Empty if it must be rebuilt."""
    if not is_readable(home):
        return {}
    try:
        with open_database(home.database) as database:
            for (version,) in database.execute("SELECT format_version FROM about").fetchall():
                require_known_format(version, home.database)
            if database.execute("SELECT layout FROM about").fetchall() != [(_layout(home),)]:
                return {}
            return dict(database.execute("SELECT path, signature FROM loaded_files").fetchall())
    except duckdb.Error:
        return {}


def _is_record_file(home: Home, name: str) -> bool:
    return name.startswith(f"{home.records.name}/")


def _relative_name(home: Home, path: Path) -> str:
    return path.relative_to(home.root).as_posix()


def _signature(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"
