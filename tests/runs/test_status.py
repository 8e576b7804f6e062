"""`benchgrid status` gives no ETA for a run that nothing works on."""

import json
import time

import pytest

from bench._cli import control
from bench._runs.state import Run
from bench._store import database
from tests.support.studies import plan_run, write_study


@pytest.fixture
def run(home, tmp_path):
    """A DAG run's benchgrid run, half of whose work is done."""
    run = Run(home, plan_run(home, write_study(tmp_path), driver="airflow:tiny:manual__1"))
    half = {"missing": 1, "forecast_seconds": 2, "missing_forecast_seconds": 1, "last_result_at": time.time()}
    run.save(run.read().model_copy(update=half))
    return run


def status(capsys):
    control.status(None, "json")
    return json.loads(capsys.readouterr().out)


def test_a_run_that_airflow_polls_has_an_eta(run, capsys):
    [row] = status(capsys)
    assert row["eta_seconds"] is not None
    assert row["progress"].startswith("1 of 2 jobs, ETA")


def fall_silent(run):
    lease = run.lease.read().model_copy(update={"renewed_at": time.time() - 600})
    run.lease.path.write_text(lease.model_dump_json())


def lose_the_workers(run):
    run.save(run.read().model_copy(update={"is_staged": True}))


@pytest.mark.parametrize(
    ("mishap", "words"),
    [
        (fall_silent, "Airflow has not polled it for 10 min"),
        (lambda run: run.lease.set_pause_reason("its DAG is paused"), "its DAG is paused"),
        (lose_the_workers, "the next poll collects"),
    ],
)
def test_a_stalled_run_has_a_reason_in_its_place(run, capsys, mishap, words):
    mishap(run)
    [row] = status(capsys)
    assert (row["eta_seconds"], "ETA" in row["progress"], words in row["progress"]) == (None, False, True)


def test_the_database_is_refreshed_once_for_all_studies(home, tmp_path, capsys, monkeypatch):
    for name in ("one", "two", "three"):
        plan_run(home, write_study(tmp_path, name=name))
    calls, refresh = [], database.refresh_database
    monkeypatch.setattr(database, "refresh_database", lambda home: calls.append(refresh(home)))
    assert (len(status(capsys)), len(calls)) == (3, 1)


def test_a_run_that_is_compiling_says_so(run, capsys):
    run.save(run.read().model_copy(update={"preparing": "compiling rpart"}))
    assert status(capsys)[0]["progress"] == "compiling rpart"
