"""The published DuckDB file as it lies in the home: opening it, checking it, and sparing what is not ours."""

from __future__ import annotations

import secrets
import shutil
from pathlib import Path

import duckdb
import pyarrow as pa

from bench._errors import warn
from bench._home import Home
from bench._store.checking import damaged_among

_IN_FILE = "database_name = 'benchgrid'"


def open_database(path: Path) -> duckdb.DuckDBPyConnection:
    # Opening by path would hand back an older file that this process still has open.
    database = duckdb.connect()
    try:
        database.execute(f"ATTACH {literal(str(path))} AS benchgrid (READ_ONLY); USE benchgrid")
    except duckdb.Error:
        database.close()
        raise
    return database


def is_readable(home: Home) -> bool:
    """False if the file is absent, damaged or locked."""
    return home.database.exists() and not damaged_among(home, "database", [home.database], _can_be_read)


def note_as_readable(home: Home) -> None:
    damaged_among(home, "database", [home.database], lambda path: True)


def _can_be_read(path: Path) -> bool:
    """DuckDB tests a block's checksum when it reads the block."""
    try:
        with open_database(path) as database:
            ours = f"SELECT table_name FROM duckdb_tables() WHERE {_IN_FILE} AND comment IS NOT NULL"
            for (table,) in database.execute(ours).fetchall():
                database.execute(
                    f"SELECT max(hash(COLUMNS(*))) FROM query_table({literal(table)})"
                ).fetchall()
    except duckdb.Error as error:
        if is_corruption(error):
            warn(f"{path} is damaged, and is built again from the Parquet files.")
        return False
    return True


def is_corruption(error: duckdb.Error) -> bool:
    return any(
        sign in str(error) for sign in ("Corrupt database", "not a valid DuckDB", "Could not read enough")
    )


def loaded_copy(home: Home, path: Path, run_id: str) -> pa.Table | None:
    """The rows that were loaded from a run's table file; None if the database does not have them."""
    try:
        with open_database(home.database) as database:
            name = path.relative_to(home.root).as_posix()
            if not database.execute("FROM loaded_files WHERE path = ?", [name]).fetchall():
                return None
            rows = database.sql(f'FROM "{path.stem}" WHERE run_id = ? ORDER BY rowid', params=[run_id])
            return pa.table(rows)
    except duckdb.Error:
        return None


def spare_what_is_not_ours(home: Home) -> None:
    """Before the file is replaced: keep a copy if it holds a user's own tables, or if that cannot be told."""
    if not home.database.exists() or not home.database.stat().st_size:
        return
    # A copy can be opened even while a user's client has the file locked.
    copy = home.database.with_name(f"results-kept-{secrets.token_hex(4)}.duckdb")
    shutil.copyfile(home.database, copy)
    if write_ahead_log(home.database).exists():
        write_ahead_log(home.database).replace(write_ahead_log(copy))
    if _holds_only_ours(copy):
        copy.unlink()
        write_ahead_log(copy).unlink(missing_ok=True)
    else:
        warn(f"{home.database} may hold tables of your own, so the old file is kept as {copy.name}.")


def _holds_only_ours(path: Path) -> bool:
    """Every table and view of ours has a comment."""
    try:
        with open_database(path) as database:
            return not any(
                database.execute(
                    f"FROM {listing} WHERE {_IN_FILE} AND NOT internal AND comment IS NULL"
                ).fetchall()
                for listing in ("duckdb_tables()", "duckdb_views()")
            )
    except duckdb.Error:
        return False


def write_ahead_log(path: Path) -> Path:
    return path.with_name(f"{path.name}.wal")


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
