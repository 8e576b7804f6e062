"""The published DuckDB file. It is built aside and renamed into place, so readers never block a load."""

from __future__ import annotations

import glob
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from bench._atomic import replacing
from bench._errors import BenchgridError, InputError
from bench._hashing import digest
from bench._home import FORMAT_VERSION, Home, require_known_format
from bench._store.analysis_tables import ANALYSIS_VIEWS
from bench._store.records import record_files, records_table, write_records
from bench._store.run_tables import RUN_TABLES, run_table_files
from bench._store.schema import TableSchema
from bench._store.score_tables import SCORE_VIEWS
from bench._store.scores import score_older_runs
from bench._store.tables import RECORD_FILE, RECORDS
from bench._store.views import RESULT_VIEWS, View, output_views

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
_FILES_PER_INSERT = 200


def connect(home: Home) -> duckdb.DuckDBPyConnection:
    """A read-only connection to the newest published database."""
    if _stored_layout(home) != _layout(home):
        publish(home)
    return _open_published(home)


@contextmanager
def querying(home: Home, query: str, parameters: Sequence[Any] = ()) -> Iterator[duckdb.DuckDBPyConnection]:
    """A user's query, ready to be fetched."""
    if not query.strip():
        raise InputError("The query is empty. Try: SELECT * FROM leaderboard")
    with connect(home) as database:
        try:
            yield database.execute(query, parameters)
        except duckdb.Error as error:
            raise InputError(str(error)) from None


def publish(home: Home) -> None:
    """Bring the database up to date with the Parquet files, loading only what is new."""
    score_older_runs(home)
    with home.lock("publish"), home.lock("records"):
        _ensure_every_column(home)
        files = {_name(home, path): _signature(path) for path in record_files(home) + run_table_files(home)}
        loaded = _loaded_files(home)
        if loaded == files:
            return
        # Run tables are replaced run by run, but the rows of a record file cannot be told apart.
        if any(
            name not in files or (name.startswith(home.records.name) and files[name] != signature)
            for name, signature in loaded.items()
        ):
            loaded = {}
        for leftover in home.root.glob(".*.tmp*"):
            leftover.unlink(missing_ok=True)
        try:
            with replacing(home.database) as draft:
                if loaded:
                    shutil.copyfile(home.database, draft)
                _build(home, draft, files, loaded)
                # A log left by a user's killed writer would not match the new file.
                stale_log = home.database.with_name(f"{home.database.name}.wal")
                if stale_log.exists():
                    stale_log.replace(stale_log.with_suffix(".wal.stale"))
        except duckdb.Error as error:
            raise BenchgridError(
                f"{home.database} could not be updated: {error}. The results themselves are kept in "
                f"{home.records}, and the next run or report loads them."
            ) from None


def _build(home: Home, draft: Path, files: Mapping[str, str], loaded: Mapping[str, str]) -> None:
    with duckdb.connect(draft, config={**_WRITER_CONFIG}) as database:
        database.execute("BEGIN")
        if not loaded:
            _create(home, database)
        changed = [home.root / name for name in files if loaded.get(name) != files[name]]
        _insert(database, RECORDS, [path for path in changed if path.parent == home.records])
        for table in RUN_TABLES.values():
            paths = [path for path in changed if path.stem == table.name]
            if paths:
                runs = [path.parent.parent.name for path in paths]
                database.execute(f'DELETE FROM "{table.name}" WHERE list_contains(?, run_id)', [runs])
                _insert(database, table, paths)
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
        _comment(database, "TABLE", table)
    for view in _views(home):
        database.execute(f'CREATE VIEW "{view.name}" AS {view.sql}')
        _comment(database, "VIEW", view)
    database.execute("INSERT INTO about VALUES (?, ?)", [FORMAT_VERSION, _layout(home)])


def _comment(database: duckdb.DuckDBPyConnection, kind: str, described: TableSchema | View) -> None:
    statements = [f'COMMENT ON {kind} "{described.name}" IS {_literal(described.comment)}']
    for column, *_ in database.execute(f'DESCRIBE "{described.name}"').fetchall():
        comment = _literal(described.column_comments[column])
        statements.append(f'COMMENT ON COLUMN "{described.name}"."{column}" IS {comment}')
    database.execute(";".join(statements))


def _insert(database: duckdb.DuckDBPyConnection, table: TableSchema, paths: list[Path]) -> None:
    for start in range(0, len(paths), _FILES_PER_INSERT):
        files = [glob.escape(str(path)) for path in paths[start : start + _FILES_PER_INSERT]]
        # A column that is newer than all of these files stays NULL.
        present = {
            name for name, *_ in database.execute(f"DESCRIBE FROM {_parquet('?')}", [files]).fetchall()
        }
        columns = ", ".join(f'"{name}"' for name in table.columns if name in present)
        database.execute(f'INSERT INTO "{table.name}" BY NAME SELECT {columns} FROM {_parquet("?")}', [files])


def _parquet(files: str) -> str:
    return f"read_parquet({files}, hive_partitioning = false, union_by_name = true)"


def _views(home: Home) -> tuple[View, ...]:
    pattern = _literal(f"{glob.escape(str(home.records))}/*.parquet")
    outputs = output_views(_parquet(pattern))
    return (*RESULT_VIEWS, *SCORE_VIEWS, *outputs, *ANALYSIS_VIEWS)


def _layout(home: Home) -> str:
    return digest(
        [(table.name, table.comment, list(table.columns.items())) for table in _TABLES],
        [(view.name, view.comment, view.sql, view.column_comments) for view in _views(home)],
    )


def _open_published(home: Home) -> duckdb.DuckDBPyConnection:
    # Opening by path would hand back an older file that this process still has open.
    database = duckdb.connect()
    try:
        database.execute(f"ATTACH {_literal(str(home.database))} AS benchgrid (READ_ONLY); USE benchgrid")
    except duckdb.Error:
        database.close()
        raise
    return database


def _stored_layout(home: Home) -> str | None:
    """None if the database is absent, damaged or locked; then it is simply built again."""
    if not home.database.exists():
        return None
    try:
        with _open_published(home) as database:
            [(version,)] = database.execute("SELECT format_version FROM about").fetchall()
            require_known_format(version, home.database)
            return str(database.execute("SELECT layout FROM about").fetchall()[0][0])
    except duckdb.Error:
        return None


def _loaded_files(home: Home) -> dict[str, str]:
    if _stored_layout(home) != _layout(home):
        return {}
    with _open_published(home) as database:
        return dict(database.execute("SELECT path, signature FROM loaded_files").fetchall())


def _ensure_every_column(home: Home) -> None:
    """Views read record files in place, and DuckDB refuses a column that none of the files has."""
    path = home.records / f"empty-{digest(RECORD_FILE.names)[:8]}.parquet"
    if not path.exists():
        write_records(path, records_table([]))


def _name(home: Home, path: Path) -> str:
    return path.relative_to(home.root).as_posix()


def _signature(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}"


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
