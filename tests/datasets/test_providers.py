"""The real hooks of other providers, at the pinned versions. MySQL's reads MariaDB on loopback.

The warehouses cannot be reached, so their hooks run up to the call that would leave this machine.
"""

import getpass
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.hooks import querying, through_airflow
from tests.support.needs import ROOT, program
from tests.support.slurm_lab import free_port, is_listening
from tests.support.studies import wait_for

pytestmark = pytest.mark.slow_fault

PASSWORD = "made up+pass%20"
STAND_INS = """
import socket, sqlite3, types

def refuse(*address):
    raise AssertionError(f"{address} is not on this machine")

socket.getaddrinfo = socket.socket.connect = refuse

class Warehouse(sqlite3.Connection):
    __module__ = "snowflake.connector"

    def autocommit(self, on):
        assert not on

def warehouse(*logins, **options):
    database = sqlite3.connect(":memory:", factory=Warehouse)
    database.execute("create table t as select ? as ASKED", [repr([logins, options])])
    return database

import databricks.sql, snowflake.connector
databricks.sql.connect = snowflake.connector.connect = warehouse

from google.auth.credentials import AnonymousCredentials
from airflow.providers.google.cloud.hooks import bigquery

bigquery.BigQueryHook.get_credentials_and_project_id = lambda hook: (AnonymousCredentials(), "made-up")
bigquery.BigQueryCursor._run_query = lambda cursor, sql: types.SimpleNamespace(job_id="1", location="EU")
bigquery.BigQueryCursor._get_query_result = lambda cursor: {
    "schema": {"fields": [{"name": "at", "type": "TIMESTAMP"}, {"name": "legacy", "type": "BOOLEAN"}]},
    "rows": [{"f": [{"v": "8.64E4"}, {"v": str(cursor.use_legacy_sql).lower()}]}],
}
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """An environment with the providers' extras. mysqlclient is compiled."""
    program("mariadb_config")
    uv, env = program("uv", Path(sys.executable).parent), tmp_path_factory.mktemp("providers")
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, env], check=True)
    extras = ["-c", "requirements.txt", "-e", ".[databricks,google,mysql,snowflake]"]
    subprocess.run([uv, "pip", "install", "-q", "--python", env, *extras], check=True, cwd=ROOT)
    return env / "bin" / "python"


@pytest.fixture
def mariadb(tmp_path):
    """Its port."""
    (tmp_path / "init.sql").write_text(
        f"create database shop;\ncreate user me@'127.0.0.1' identified by '{PASSWORD}';\n"
        "grant all on shop.* to me@'127.0.0.1';\n"
        "create table shop.t (id bigint unsigned, wait time, tags set('b', 'a'));\n"
        "create table shop.log (a int) engine = MyISAM;\n"
        "create function shop.logged() returns int begin insert into shop.log values (1); return 1; end;\n"
        "insert into shop.t values (18446744073709551615, '00:01:30', 'a');\n"
    )
    options = ["--no-defaults", f"--datadir={tmp_path}/data", f"--user={getpass.getuser()}"]
    subprocess.run([program("mariadb-install-db"), *options], check=True, capture_output=True)
    options += ["--bind-address=127.0.0.1", f"--port={(port := free_port())}", f"--socket={tmp_path}/socket"]
    with subprocess.Popen(
        [program("mariadbd"), *options, "--skip-name-resolve", f"--init-file={tmp_path}/init.sql"]
    ) as server:
        try:
            wait_for(lambda: is_listening(port))
            yield port
        finally:
            server.terminate()


def test_mysql_takes_any_password_and_tells_its_faults_apart(python, mariadb, tmp_path):
    login = {"host": "127.0.0.1", "port": mariadb, "login": "me", "password": PASSWORD, "schema": "shop"}
    connections = {
        "default": {},
        "dicts": {"extra": {"cursor": "dictcursor"}},
        "connector": {"extra": {"client": "mysql-connector-python"}},
        "wrong": {"password": "another"},
        "down": {"port": free_port()},
    }
    connections = {name: {"conn_type": "mysql"} | login | more for name, more in connections.items()}
    got = through_airflow(connections, "select * from t", tmp_path, python=python)
    row = {"id": str(2**64 - 1), "wait": 90.0, "tags": "a"}
    assert got["default"] == got["dicts"] == got["connector"] == [row]
    assert got["wrong"].startswith("UnavailableError")
    assert got["down"].startswith("TransientError")
    got = through_airflow(connections, "select idd from t", tmp_path, python=python)
    assert got["default"].startswith("InputError: The database refused the query")


@pytest.mark.parametrize("client", ["mysqlclient", "mysql-connector-python"])
def test_mysql_is_only_read_and_its_query_ends_with_the_command(python, mariadb, tmp_path, client):
    login = {"host": "127.0.0.1", "port": mariadb, "login": "me", "password": PASSWORD, "schema": "shop"}
    shop = {"conn_type": "mysql", "extra": {"client": client}} | login
    # MyISAM has no rollback.
    assert "READ ONLY" in through_airflow({"shop": shop}, "select logged()", tmp_path, python=python)["shop"]

    def is_running():
        client = [program("mariadb"), "--no-defaults", "-h127.0.0.1", f"-P{mariadb}", "-ume", f"-p{PASSWORD}"]
        return b"benchmark" in subprocess.check_output([*client, "-e", "show processlist"])

    variables = {"AIRFLOW_HOME": str(tmp_path / "airflow"), "AIRFLOW_CONN_SHOP": json.dumps(shop)}
    with querying("shop", "select benchmark(1e11, md5(1))", tmp_path, python=python, **variables) as process:
        wait_for(is_running)
        process.terminate()
        assert process.wait(10) == -signal.SIGTERM
        wait_for(lambda: not is_running(), 10)


def test_the_hooks_of_warehouses_get_their_extras(python, tmp_path):
    login = {"login": "token", "password": "made-up-token"}
    connections = {
        "bricks": {
            "conn_type": "databricks",
            "host": "bricks.invalid",
            "login": None,
            "extra": {"http_path": "/sql/1", "catalog": "sales"},
        },
        "snow": {"conn_type": "snowflake", "extra": {"account": "made-up", "role": "reader"}},
        "query": {"conn_type": "gcpbigquery", "extra": {"project": "made-up"}},
    }
    connections = {name: login | each for name, each in connections.items()}
    got = through_airflow(connections, "select * from t", tmp_path, python=python, prelude=STAND_INS)
    assert all(isinstance(rows, list) for rows in got.values()), str(got)
    assert "('bricks.invalid', '/sql/1', 'made-up-token')" in got["bricks"][0]["asked"]
    assert "'catalog': 'sales'" in got["bricks"][0]["asked"]
    assert "'role': 'reader'" in got["snow"][0]["asked"]
    assert got["query"] == [{"at": "1970-01-02 00:00:00+00:00", "legacy": False}]
