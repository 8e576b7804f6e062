"""The DuckDB file as it lies in the home: opening it, checking it, and keeping a user's tables in it safe."""

from __future__ import annotations

import secrets
import shutil
from pathlib import Path

import duckdb

from bench._errors import warn
from bench._home import Home
from bench._store.check_cache import failing_files

_IN_FILE = "database_name = 'benchgrid'"
# DuckDB has no type of error for a corrupt file, so its messages are the only sign.
_CORRUPTION_MESSAGES = ("Corrupt database", "not a valid DuckDB", "Could not read enough")


def open_database(path: Path) -> duckdb.DuckDBPyConnection:
    """Attach the file, read-only, to a new connection."""
    # Opening by path would hand back an older file that this process still has open.
    database = duckdb.connect()
    try:
        database.execute(f"ATTACH {literal(str(path))} AS benchgrid (READ_ONLY); USE benchgrid")
    except duckdb.Error:
        database.close()
        raise
    return database


def is_readable(home: Home) -> bool:
    """Return False if the file is absent, damaged or locked."""
    return home.database.exists() and not failing_files(home, "database", [home.database], _can_be_read)


def note_as_readable(home: Home) -> None:
    """Spare a file that has just been written its first check."""
    failing_files(home, "database", [home.database], lambda path: True)


def _can_be_read(path: Path) -> bool:
    """Read every value of our tables, since DuckDB tests a block's checksum only when it reads the block."""
    try:
        with open_database(path) as database:
            our_tables = f"SELECT table_name FROM duckdb_tables() WHERE {_IN_FILE} AND comment IS NOT NULL"
            for (table,) in database.execute(our_tables).fetchall():
                read_all = f"SELECT max(hash(COLUMNS(*))) FROM query_table({literal(table)})"
                database.execute(read_all).fetchall()
    except duckdb.Error as error:
        if is_corruption(error):
            warn(f"{path} is damaged, and is built again from the Parquet files.")
        return False
    return True


def is_corruption(error: duckdb.Error) -> bool:
    return any(message in str(error) for message in _CORRUPTION_MESSAGES)


def back_up_user_tables(home: Home) -> None:
    """Keep a copy of the file if it holds a user's own tables, or if that cannot be told."""
    if not home.database.exists() or not home.database.stat().st_size:
        return
    # A copy can be opened even while a user's client has the file locked.
    copy = home.database.with_name(f"results-kept-{secrets.token_hex(4)}.duckdb")
    shutil.copyfile(home.database, copy)
    if write_ahead_log(home.database).exists():
        write_ahead_log(home.database).replace(write_ahead_log(copy))
    if _may_hold_user_tables(copy):
        warn(f"{home.database} may hold tables of your own, so the old file is kept as {copy.name}.")
    else:
        copy.unlink()
        write_ahead_log(copy).unlink(missing_ok=True)


def _may_hold_user_tables(path: Path) -> bool:
    """Look for a table or a view without a comment, which every one of ours has."""
    condition = f"{_IN_FILE} AND NOT internal AND comment IS NULL"
    try:
        with open_database(path) as database:
            return any(
                database.execute(f"FROM {listing} WHERE {condition}").fetchall()
                for listing in ("duckdb_tables()", "duckdb_views()")
            )
    except duckdb.Error:
        return True


def write_ahead_log(path: Path) -> Path:
    return path.with_name(f"{path.name}.wal")


def literal(text: str) -> str:
    """Quote text as an SQL string literal."""
    return "'" + text.replace("'", "''") + "'"
