"""A query changes nothing in its database, and does not outlive its process."""

import signal
import sqlite3
from contextlib import closing

import pytest

from bench._errors import InputError
from bench._sources import queries
from bench._sources.sql_text import LIKE_MYSQL, STANDARD, single_query
from tests.support.hooks import querying
from tests.support.postgres import execute, running_postgres
from tests.support.studies import wait_for

DRIVERS = ["psycopg", "psycopg2"]


@pytest.fixture(scope="module")
def postgres():
    with running_postgres("made-up-pass") as url:
        execute(url, "create table t as select generate_series(1, 5) as x; create sequence numbers")
        yield url


def count(url, sql):
    import psycopg

    with psycopg.connect(url) as connection:
        return connection.execute(sql).fetchone()[0]


@pytest.mark.parametrize(
    "sql",
    [
        "select ';' as \"a;b\", $x$ ; $x$, E'\\';' /* ; */ from t",
        "-- it's; a label\nselect 1",
        "select a from t where a like 'x\\_' escape '\\' and b = ';'",
        "(select 1) union (select 2)",
        "with recursive update(a) as (select 1), b as (select 2) select f(a) merge, t.into from b",
        "values (1, 2)",
        "from t select tags[1], [order] as drop",
    ],
)
def test_one_query_is_taken_as_it_is(sql):
    for before, after in (("", ""), ("", ";"), (";", "; -- done\n;\n")):
        assert single_query(f"{before}{sql}{after}", STANDARD) == sql


@pytest.mark.parametrize(
    ("sql", "dialect", "message"),
    [
        (
            "select 1 limit 9; -- a look\nselect 2",
            STANDARD,
            "2 statements, of which the second is 'select 2'",
        ),
        ("set search_path=prod; select 1", STANDARD, "settings in the connection's options"),
        ("select 'C:\\'; delete from t; select 'x'", STANDARD, "3 statements"),
        ("select a # b from t; commit", STANDARD, "2 statements"),
        ("select 'it\\'s', 'C:\\\\' # it's\n; drop table t", LIKE_MYSQL, "2 statements"),
        ("/* tidy */ DROP table t", STANDARD, "This is DROP"),
        ("delete from t returning *", STANDARD, "This is DELETE"),
        ("with old(a) as (select 1) update t set x = (select a from old)", STANDARD, "This is UPDATE"),
        ("select * into copy from t", STANDARD, "This is SELECT INTO"),
        ("call tidy()", LIKE_MYSQL, "This is CALL"),
        ("; -- nothing", STANDARD, "is empty"),
    ],
)
def test_anything_else_is_refused(sql, dialect, message):
    with pytest.raises(InputError, match=message):
        single_query(sql, dialect)


@pytest.mark.parametrize("is_checked", [True, False], ids=["by its text", "by the database"])
def test_sqlite_stays_as_it_was(tmp_path, monkeypatch, is_checked):
    with closing(sqlite3.connect(file := tmp_path / "shop.db")) as database:
        database.executescript("create table t (x); insert into t values (1)")
    before = file.read_bytes()
    if not is_checked:
        monkeypatch.setattr(queries, "single_query", lambda sql, dialect: sql)
    for sql in ("drop table t", "create table u as select * from t", "delete from t returning *"):
        with pytest.raises(InputError, match="was not run" if is_checked else "readonly database"):
            queries.copy_rows_from_url(f"sqlite:///{file}", sql, tmp_path)
    assert file.read_bytes() == before


@pytest.mark.parametrize("driver", DRIVERS)
def test_postgres_stays_as_it_was(postgres, tmp_path, driver):
    refusals = {
        "select * from t; delete from t; commit": "3 statements",
        "with gone as (delete from t returning *) select * from gone": "data-modifying",
        # A rollback does not undo this.
        "select nextval('numbers')": "read-only transaction",
    }
    for sql, message in refusals.items():
        with pytest.raises(InputError, match=message):
            queries.copy_rows_from_url(postgres.replace("postgresql", f"postgresql+{driver}"), sql, tmp_path)
    assert count(postgres, "select count(*) from t, numbers where not is_called") == 5


def stop_while_sleeping(postgres, process, stop):
    """Return the process's exit code, once its query has ended too."""
    sleeping = "select count(*) from pg_stat_activity where wait_event = 'PgSleep'"
    wait_for(lambda: count(postgres, sleeping))
    process.send_signal(stop)
    code = process.wait(10)
    wait_for(lambda: not count(postgres, sleeping), 10)
    return code


# As Airflow's own, this handler returns.
AS_A_TASK = "signal.signal(signal.SIGTERM, lambda *arguments: None)"


@pytest.mark.parametrize(
    ("driver", "stop", "prelude", "code"),
    [
        ("psycopg2", signal.SIGINT, "", -signal.SIGINT),
        ("psycopg2", signal.SIGKILL, "", -signal.SIGKILL),
        ("psycopg", signal.SIGTERM, AS_A_TASK, 128 + signal.SIGTERM),
    ],
    ids=["interrupted", "killed", "a stopped task"],
)
def test_a_query_ends_with_its_process(postgres, tmp_path, driver, stop, prelude, code):
    if stop != signal.SIGKILL:
        # As before PostgreSQL 14, the server does not look for its client, so only cancelling helps.
        prelude += "\nfrom bench._sources import drivers\ndrivers._WATCH_THE_CLIENT = 'SET LOCAL unknown = 1'"
    url = postgres.replace("postgresql", f"postgresql+{driver}")
    with querying(url, "select pg_sleep(600)", tmp_path, prelude=prelude) as process:
        assert stop_while_sleeping(postgres, process, stop) == code


@pytest.mark.slow_fault
def test_a_query_over_an_airflow_connection_ends_with_the_command(postgres, tmp_path):
    variables = {
        "AIRFLOW_HOME": str(tmp_path),
        "AIRFLOW_CONN_SHOP": postgres.replace("postgresql", "postgres"),
    }
    with querying("shop", "select pg_sleep(600)", tmp_path, **variables) as process:
        assert stop_while_sleeping(postgres, process, signal.SIGTERM) == -signal.SIGTERM


def test_an_endless_sqlite_query_can_be_interrupted(tmp_path):
    endless = "with recursive n(x) as (select started() union all select x + 1 from n) select max(x) from n"
    prelude = (
        "import sqlalchemy\n"
        f"started = lambda: pathlib.Path({str(tmp_path / 'started')!r}).write_text('1')\n"
        "sqlalchemy.event.listen(sqlalchemy.Engine, 'connect', "
        "lambda connection, _: connection.create_function('started', 0, started))"
    )
    with querying("sqlite://", endless, tmp_path, prelude=prelude) as process:
        wait_for(lambda: (tmp_path / "started").exists() and (tmp_path / "started").read_text())
        process.send_signal(signal.SIGINT)
        assert process.wait(10) == -signal.SIGINT
