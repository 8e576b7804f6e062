"""A database that stays away for longer than one task's attempts, under a real Airflow."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.airflow_up import Up, eventually
from tests.support.studies import write_study

pytestmark = pytest.mark.slow_fault


def test_the_dag_s_retries_outlast_a_long_outage(home, tmp_path):
    entry = {"sql": "select * from t", "connection": f"sqlite:///{tmp_path}/shop.db?timeout=0"}
    write_study(home.studies, datasets=[entry | {"target": "label"}])
    up = Up(home)
    with closing(sqlite3.connect(tmp_path / "shop.db")) as writer:
        writer.executescript("create table t (x, label); begin exclusive")
        writer.executemany("insert into t values (?, ?)", [(row**2 % 17, row % 2) for row in range(60)])
        try:
            up.start()
            run = up.trigger("tiny")
            eventually(lambda: up.state(f"{run}/taskInstances/fetch/0") == "up_for_retry")
            writer.commit()
            assert up.outcome(run) == "success"
        finally:
            up.stop()
