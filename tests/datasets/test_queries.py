"""Queries against PostgreSQL and SQLite: Airflow's connections, SQL types, and transient faults."""

import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import make_url

from bench._datasets.prepare import fetch, fetch_in_detail
from bench._datasets.table import Table
from bench._errors import InputError
from bench._runs.planning import fetching
from bench._runs.request import Request
from bench._sources import queries, transfer
from bench._sources.errors import TransientError, UnavailableError
from bench._sources.requirements import SplitRequirements
from bench._sources.spec import DatasetSpec
from bench._sources.sql_values import arrow_column
from tests.support.hooks import through_airflow
from tests.support.postgres import execute, running_postgres
from tests.support.relay import relay_to
from tests.support.slurm_lab import free_port
from tests.support.studies import write_study

PASSWORD = "made-up-pass-7391"
SERIES = "select {}, sin(n) as x, n % 3 = 0 as label from generate_series(1, 120) n"


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(transfer, "FIRST_PAUSE_SECONDS", 0.001)


@pytest.fixture(scope="module")
def postgres():
    with running_postgres(PASSWORD) as url:
        execute(
            url,
            "create schema prod; create table public.churn as select 'public' as origin;"
            "create table prod.churn as select 'prod' as origin",
        )
        yield url


def table_of(home, sql, connection, requirements=None, **settings):
    spec = DatasetSpec(sql=sql, connection=connection, target="label", **settings)
    [prepared] = fetch_in_detail(spec, home, requirements or SplitRequirements())
    return Table.read(home.table(prepared.summary.content_hash))


def test_every_extra_of_an_airflow_connection_applies(postgres, tmp_path):
    url = make_url(postgres)
    login = {"host": url.host, "port": url.port, "login": "me", "password": PASSWORD, "schema": "postgres"}
    prod = {"options": "-c search_path=prod"}
    extras = {
        "plain": {},
        "prod": prod,
        "dicts": prod | {"cursor": "dictcursor"},
        "of_engine": {"sqlalchemy_query": prod},
        "tls": {"sslmode": "require"},
        "tls_of_engine": {"sqlalchemy_query": {"sslmode": "require"}},
    }
    connections = {name: {"conn_type": "postgres", **login, "extra": extra} for name, extra in extras.items()}
    connections["web"] = {"conn_type": "http", "host": "127.0.0.1"}
    connections["odd"] = {"conn_type": "odd"}
    connections["redshift"] = {"conn_type": "redshift", **login, "extra": {"ssl": False, "timeout": 5}}
    got = through_airflow(connections, "select * from churn", tmp_path)
    assert got["plain"] == [{"origin": "public"}]
    assert got["prod"] == got["dicts"] == got["of_engine"] == [{"origin": "prod"}]
    for name in ("tls", "tls_of_engine"):
        assert "server does not support SSL, but SSL was required" in got[name]
    assert "is of type http, which runs no SQL" in got["web"]
    assert "Install the Airflow provider for the type odd" in got["odd"]
    # Redshift's own driver takes its extras, and gets as far as a server that is no Redshift lets it.
    assert 'unrecognized configuration parameter "' in got["redshift"]


def test_the_options_of_a_url_apply(home, postgres):
    sql = "select origin, n % 2 as label, n * n % 7 as x from churn, generate_series(1, 30) n"
    assert table_of(home, sql, f"{postgres}?options=-csearch_path%3Dprod").levels[0] == ("prod",)
    with pytest.raises(UnavailableError, match="SSL was required"):
        table_of(home, sql, f"{postgres}?sslmode=require")


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_sql_types_keep_their_meaning(home, postgres, driver, monkeypatch):
    monkeypatch.setattr(queries, "_FIRST_BATCH_ROWS", 7)
    url = postgres.replace("postgresql", f"postgresql+{driver}")
    waits = table_of(home, SERIES.format("n * n % 50 * interval '1 day 1.5 second' as wait"), url)
    assert waits.levels[0] is None
    assert set(waits.values[:, 0]) == {n * n % 50 * 86401.5 for n in range(1, 121)}

    sql = SERIES.format("decode('0' || n % 3 * n % 2, 'hex') as flag")
    assert table_of(home, sql, url, keep=["flag"]).levels[0] == ("\\x00", "\\x01")

    # The first batch has only short ids, one of which comes again among the long ones.
    for long in (2**53, 10**30):
        ids = f"(case when n < 10 or n = 120 then 12345678901 else {long} + n % 20 end)::numeric"
        sql = SERIES.format(f"{ids} as customer_id")
        assert (
            len(
                set(
                    table_of(home, sql, url, SplitRequirements(groups="customer_id")).set_aside["customer_id"]
                )
            )
            == 21
        )
        assert (
            len(
                set(
                    table_of(home, sql, url, SplitRequirements(groups="customer_id")).set_aside["customer_id"]
                )
            )
            == 21
        )


def test_values_that_only_some_drivers_give():
    assert arrow_column([2**64 - 1, None, 1], "id", 8).to_pylist() == [2**64 - 1, None, 1]
    assert arrow_column([{"b", "a", "c"}], "tags", 248).to_pylist() == ["a,b,c"]
    assert arrow_column([86400.5], "at", "TIMESTAMP").to_pylist() == ["1970-01-02 00:00:00.500000+00:00"]
    with pytest.raises(InputError, match=r"column 'blobs' .* Cast it to text"):
        arrow_column([[memoryview(b"a")]], "blobs", 1001)


def test_a_connection_that_is_cut_in_the_result_is_tried_again(home, postgres, monkeypatch):
    monkeypatch.setattr(queries, "_FIRST_BATCH_ROWS", 7)
    sql, lines = SERIES.format("cos(n) as y"), []
    with relay_to(make_url(postgres).port) as relay:
        relay.cut_after["down"] = 4000
        url = postgres.replace(str(relay.target_port), str(relay.port))
        [summary] = fetch(
            DatasetSpec(sql=sql, connection=url, target="label"), home, on_progress=lines.append
        )
    assert (summary.rows, relay.cuts, len(lines)) == (120, 1, 1)
    assert "the query was interrupted" in lines[0]


def test_a_cancelled_query_is_not_blamed_on_its_text(home, postgres):
    url = f"{postgres}?options=-cstatement_timeout%3D20"
    with pytest.raises(TransientError, match=r"interrupted: .*statement timeout \(5 attempts\)"):
        fetch(DatasetSpec(sql="select pg_sleep(5), 1 as label", connection=url, target="label"), home)


def test_a_locked_file_is_waited_for_and_a_wrong_query_is_not(home, tmp_path):
    url = f"sqlite:///{tmp_path}/shop.db?timeout=0"
    with closing(sqlite3.connect(tmp_path / "shop.db")) as writer:
        writer.executescript(
            "create table t (x, label); begin exclusive; insert into t values (1, 0), (2, 1)"
        )
        spec = DatasetSpec(sql="select * from t", connection=url, target="label")
        assert fetch(spec, home, on_progress=lambda line: writer.commit())[0].rows == 2
    with pytest.raises(InputError, match="refused the query: no such column: y"):
        fetch(
            DatasetSpec(sql="select y from t", connection=url, target="label"), home, on_progress=pytest.fail
        )


def test_a_task_with_retries_left_fails_for_a_transient_fault_alone(home, tmp_path, postgres):
    down = f"postgresql://me@127.0.0.1:{free_port()}/shop"
    datasets = [
        {"name": "down", "sql": "select 1", "connection": down},
        {"name": "wrong", "sql": "select * from chrun", "connection": postgres},
    ]
    request = Request(study=write_study(tmp_path / "study", datasets=datasets), driver="test")
    with pytest.raises(fetching.RetryFetch, match="refused"):
        fetching.fetch(home, request, 0, print, has_retries_left=True)
    assert "refused" in fetching.fetch(home, request, 0, print)[1]
    assert "chrun" in fetching.fetch(home, request, 1, print, has_retries_left=True)[1]
