"""Running a query over a DB-API connection, and telling a transient fault from a wrong query."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from bench import _limits as limits
from bench._errors import BenchgridError, InputError
from bench._secrets import register_secret
from bench._sources.drivers import MYSQL_DRIVERS, Session, package_of
from bench._sources.errors import TransientError, UnavailableError, cause_of, missing_package
from bench._sources.listing import Listing, Part
from bench._sources.sql_text import single_query
from bench._sources.sql_values import arrow_column
from bench._sources.stop_signals import cancelled_on_stop
from bench._wording import quoted

_FIRST_BATCH_ROWS = 100
_BATCH_CELLS = 1_000_000
# SQLSTATEs: a deadlock or a conflict with a standby's recovery, too few resources, a lock that was not
# granted, a cancelled query or a shutdown, a failing disk, a snapshot that is too old, and ODBC's timeouts.
_TRANSIENT_STATES = ("40", "53", "55P03", "57", "58", "72", "HYT")
# Snowflake reports a wrong password in this class too, but not as an OperationalError.
_CONNECTION_STATES = "08"
# Too many connections, a shutdown, lock timeouts and deadlocks, a killed or timed-out query, a lost server.
_TRANSIENT_MYSQL_ERRORS = {1040, 1053, 1203, 1205, 1213, 1317, 1927, 1969, 2002, 2003, 2006, 2013, 2055, 3024}
_TRANSIENT_SQLITE_ERRORS = ("SQLITE_BUSY", "SQLITE_LOCKED")
# Drivers share no base class, only the names that PEP 249 gives their errors.
_TRANSIENT_CLASSES = {"OperationalError", "InterfaceError", "ConnectionError", "TimeoutError", "RequestError"}


def copy_rows(connect: Callable[[], Any], sql: str, folder: Path, subject: str) -> Listing:
    """Write a query's result into `folder`, as a Parquet file for each batch. Nothing is committed.

    `connect` opens a DB-API connection, which messages call `subject`.
    """
    parts: list[Part] = []
    rows = 0
    with ExitStack() as stack:
        with _connecting(subject):
            connection = connect()
        stack.callback(_close, connection)
        session = Session(connection, connect)
        query = single_query(sql, session.dialect)
        with _querying():
            cursor = session.read_only_cursor()
        stack.callback(_close, cursor)
        stack.enter_context(cancelled_on_stop(lambda: session.cancel(cursor)))
        for batch in _batches(session, cursor, query):
            rows += batch.num_rows
            limits.require_cells(rows, batch.num_columns, "The query's result")
            name = f"batch {len(parts) + 1}"
            parts.append(Part(name=name, origin=name, file=str(folder / str(len(parts)))))
            pq.write_table(batch, parts[-1].file)
    if not parts:
        raise InputError(f"The query gave no rows: {sql[:200]}")
    return Listing(parts=parts)


def copy_rows_from_url(url: str, sql: str, folder: Path) -> Listing:
    """Do what `copy_rows` does, for a SQLAlchemy URL."""
    subject = "the connection"
    with _connecting(subject):
        engine = _engine(url)
    try:
        return copy_rows(engine.raw_connection, sql, folder, subject)
    finally:
        engine.dispose()


def _engine(url: str) -> Any:
    """Create an engine without a pool. A SQLite or DuckDB file must exist."""
    from sqlalchemy import create_engine
    from sqlalchemy.exc import ArgumentError
    from sqlalchemy.pool import NullPool

    try:
        # Closing rolls back. A pool would try that first, and log a traceback if the connection is lost.
        engine = create_engine(
            url.replace("postgres://", "postgresql://", 1), poolclass=NullPool, pool_reset_on_return=None
        )
    except (ArgumentError, ValueError) as error:
        raise InputError(f"`connection` is no URL that SQLAlchemy can use: {error}") from None
    register_secret(engine.url.password)
    file = engine.url.database
    is_file = engine.name in ("sqlite", "duckdb") and file and not file.startswith((":", "file:", "md:"))
    # The driver would make an empty one.
    if is_file and not Path(str(file)).is_file():
        raise InputError(f"{file} does not exist. Check `connection`.")
    return engine


def _close(connection_or_cursor: Any) -> None:
    # A connection that was lost may not close, which would hide why.
    with suppress(Exception):
        connection_or_cursor.close()


def _batches(session: Session, cursor: Any, sql: str) -> Iterator[pa.Table]:
    """Run the query, and yield its result as Arrow tables of bounded size."""
    with _querying():
        # Without parameters, so that % and : mean what they do in SQL.
        cursor.execute(sql)
        # psycopg2 describes a server-side cursor only after the first fetch.
        rows = cursor.fetchmany(_FIRST_BATCH_ROWS)
        description = list(cursor.description or ())
    names = [session.column_name(str(column[0])) for column in description]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"The query gives several columns called {quoted(repeated)}. Rename them with AS.")
    while rows:
        columns = zip(description, zip(*map(_row_values, rows), strict=True), strict=True)
        yield pa.table([arrow_column(values, entry[0], entry[1]) for entry, values in columns], names)
        with _querying():
            rows = cursor.fetchmany(1 + _BATCH_CELLS // len(names))


def _row_values(row: Sequence[Any] | Mapping[str, Any]) -> Sequence[Any]:
    """Return a row's values, also where a connection's extras ask for rows as dicts."""
    return row if type(row) is tuple or not isinstance(row, Mapping) else tuple(row.values())


@contextmanager
def _connecting(subject: str) -> Iterator[None]:
    """Turn the errors of opening a connection into ours, transient or not."""
    try:
        yield
    except BenchgridError:
        raise
    except Exception as wrapped:
        error = getattr(wrapped, "orig", None) or wrapped
        # Hooks raise errors of their own while they handle the ImportError.
        cause = error.__context__ or error
        if isinstance(cause, ImportError) or isinstance(error, ImportError):
            raise missing_package(subject, cause) from None
        kind = TransientError if _is_transient(error) else UnavailableError
        raise kind(f"{subject} failed: {cause_of(error)}") from None


@contextmanager
def _querying() -> Iterator[None]:
    """Turn the errors of a query into a TransientError or an InputError."""
    try:
        yield
    except Exception as error:
        if _is_transient(error):
            raise TransientError(f"the query was interrupted: {cause_of(error)}") from None
        raise InputError(f"The database refused the query: {cause_of(error)}") from None


def _is_transient(error: BaseException) -> bool:
    """Return whether a driver's error may go away on a retry.

    The error's code decides where it has one, since SQLite and MySQL call a misspelt column an
    OperationalError.
    """
    is_transient_class = any(base.__name__ in _TRANSIENT_CLASSES for base in type(error).__mro__)
    driver = package_of(error)
    first_argument = error.args[0] if error.args else None
    if driver == "sqlite3":
        return getattr(error, "sqlite_errorname", "").startswith(_TRANSIENT_SQLITE_ERRORS)
    if driver in MYSQL_DRIVERS:
        return getattr(error, "errno", first_argument) in _TRANSIENT_MYSQL_ERRORS
    state = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None)
    if driver == "pyodbc":
        state = first_argument
    elif driver == "redshift_connector" and isinstance(first_argument, dict):
        state = first_argument.get("C")
    if not isinstance(state, str) or len(state) != 5:
        return is_transient_class
    return state.startswith(_TRANSIENT_STATES) or (
        state.startswith(_CONNECTION_STATES) and is_transient_class
    )
