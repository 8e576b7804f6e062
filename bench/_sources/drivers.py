"""What each database driver needs beyond PEP 249: to be read-only, to stream rows, and to cancel a query."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import UTC, date, datetime
from typing import Any

from bench._sources.sql_text import LIKE_MYSQL, STANDARD, Dialect

MYSQL_DRIVERS = ("MySQLdb", "pymysql", "mysql")
_POSTGRES_DRIVERS = ("psycopg", "psycopg2")
_CAPITALISING_DRIVERS = ("snowflake", "oracledb", "cx_Oracle")
_DIALECTS = {
    # In MySQL, 5--3 is a subtraction.
    **dict.fromkeys(MYSQL_DRIVERS, Dialect(has_backslash_escapes=True, line_comment=r"--(?!\S)|[#]")),
    # BigQuery's connections are classes of Google's package or of Airflow's hook.
    **dict.fromkeys(("google", "airflow", "clickhouse_connect", "clickhouse_driver"), LIKE_MYSQL),
    **dict.fromkeys(("databricks", "pyhive", "redshift_connector"), Dialect(has_backslash_escapes=True)),
    "snowflake": Dialect(has_backslash_escapes=True, line_comment="--|//"),
}
_READ_ONLY_STATEMENTS = {
    "sqlite3": "PRAGMA query_only = ON",
    "duckdb_engine": "BEGIN TRANSACTION READ ONLY",
    **dict.fromkeys(MYSQL_DRIVERS, "START TRANSACTION READ ONLY"),
}
# A process that is killed cannot cancel its query, so the server looks for it every second.
_WATCH_THE_CLIENT = "SET LOCAL client_connection_check_interval = 1000"
# By the OID of PostgreSQL's date, timestamp and timestamptz: what psycopg2 gives for -infinity and infinity.
_ENDS_OF_TIME = {
    1082: (date.min, date.max),
    1114: (datetime.min, datetime.max),
    1184: (datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)),
}
# Those, and time, interval and timetz. Each has values that Python's types lack.
_TIME_OIDS = (*_ENDS_OF_TIME, 1083, 1186, 1266)


def package_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]


class Session:
    """An open DB-API connection, of any driver. `connect` opens another one like it."""

    def __init__(self, connection: Any, connect: Callable[[], Any]) -> None:
        # SQLAlchemy wraps the driver's own.
        self._connection = getattr(connection, "dbapi_connection", connection)
        self._connect = connect
        self._driver = package_of(self._connection)
        self._mysql_id: int | None = None
        self.dialect = _DIALECTS.get(self._driver, STANDARD)

    def read_only_cursor(self) -> Any:
        """Forbid writing where the database can, and open a cursor that does not hold the whole result."""
        connection, driver = self._connection, self._driver
        if driver in _POSTGRES_DRIVERS:
            return _postgres_cursor(connection, driver)
        if driver in _READ_ONLY_STATEMENTS:
            # Other databases speak MySQL's protocol, and not all have read-only transactions.
            with suppress(Exception), closing(connection.cursor()) as cursor:
                cursor.execute(_READ_ONLY_STATEMENTS[driver])
        if driver in ("MySQLdb", "pymysql"):
            self._mysql_id = connection.thread_id()
            return connection.cursor(sys.modules[f"{driver}.cursors"].SSCursor)
        if driver == "mysql":
            self._mysql_id = connection.connection_id
        return connection.cursor()

    def cancel(self, cursor: Any) -> None:
        """Ask the database to stop the cursor's query, if the driver has a way. Another thread calls this."""
        if self._mysql_id is not None:
            with closing(self._connect()) as other:
                other.cursor().execute(f"KILL QUERY {self._mysql_id:d}")
            return
        # SQLite and DuckDB; PostgreSQL and Oracle; ODBC, Trino and Databricks.
        for owner, name in (
            (self._connection, "interrupt"),
            (self._connection, "cancel"),
            (cursor, "cancel"),
        ):
            if hasattr(owner, name):
                getattr(owner, name)()
                return

    def column_name(self, name: str) -> str:
        """Lower-case a name that Snowflake or Oracle has turned into capitals, as SQLAlchemy does."""
        is_folded = self._driver in _CAPITALISING_DRIVERS and name.isupper() and name.isidentifier()
        return name.lower() if is_folded else name


def _postgres_cursor(connection: Any, driver: str) -> Any:
    """Open a server-side cursor in a read-only transaction that ends with this process."""
    # A transaction's mode can only be set between transactions.
    connection.rollback()
    if driver == "psycopg":
        connection.read_only = True
        _load_any_time_in_psycopg(connection)
    else:
        connection.readonly = True
        _load_any_time_in_psycopg2(connection)
    try:
        with connection.cursor() as cursor:
            cursor.execute(_WATCH_THE_CLIENT)
    except connection.Error:
        if connection.closed:
            raise
        # It came with PostgreSQL 14, and not on Windows.
        connection.rollback()
    return connection.cursor(name="benchgrid")


def _load_any_time_in_psycopg(connection: Any) -> None:
    """Read infinity as psycopg2 does, and as text any other time that Python lacks, such as one BC."""
    from psycopg import DataError
    from psycopg.adapt import Loader
    from psycopg.pq import Format

    usual = {oid: connection.adapters.get_loader(oid, Format.TEXT) for oid in _TIME_OIDS}

    class AnyTimeLoader(Loader):
        def __init__(self, oid: int, context: Any = None) -> None:
            super().__init__(oid, context)
            self._load = usual[oid](oid, context).load

        def load(self, data: Any) -> Any:
            try:
                return self._load(data)
            except (DataError, NotImplementedError):
                text = bytes(data).decode()
            if self.oid in _ENDS_OF_TIME and text in ("-infinity", "infinity"):
                return _ENDS_OF_TIME[self.oid][text == "infinity"]
            return text

    for oid in _TIME_OIDS:
        connection.adapters.register_loader(oid, AnyTimeLoader)


def _load_any_time_in_psycopg2(connection: Any) -> None:
    """Read as text any time that Python lacks, such as one BC."""
    extensions = sys.modules["psycopg2.extensions"]

    def register(oid: int) -> None:
        usual = extensions.string_types[oid]

        def load(text: str | None, cursor: Any) -> Any:
            try:
                return usual(text, cursor)
            except (ValueError, OverflowError, connection.Error):
                return text

        extensions.register_type(extensions.new_type((oid,), f"ANY_{usual.name}", load), connection)

    for oid in _TIME_OIDS:
        register(oid)
