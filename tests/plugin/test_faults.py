"""Airflow's own faults while a study is on the real Slurm."""

import json
import os

import pytest

from bench._home import Home
from bench._runs.state import run_states
from tests.support.airflow_up import Up
from tests.support.studies import benchgrid, compute, rows, scores, wait_for, write_study

pytestmark = pytest.mark.slow_fault


@pytest.fixture
def held(home, lab, gate, tmp_path):
    """A DAG run whose sensor waits for an array that stands at the gate."""
    study = write_study(home.studies, learners=["gaussian_nb", gate.learner])
    undisturbed = Home.open(tmp_path / "undisturbed")
    compute(undisturbed, study)
    gate.close()
    lab.write_cluster(home, ssh=None, ssh_connection="lab")
    up = Up(home, dict(os.environ))
    try:
        up.start()
        extra = json.dumps({"key_file": str(lab.folder / "user_key"), "host_key": lab.host_key})
        connection = {"connection_id": "lab", "conn_type": "ssh", "host": "127.0.0.1", "port": lab.ssh_port}
        up.api.post("/connections", json=connection | {"login": lab.user, "extra": extra}).raise_for_status()
        run = up.trigger("tiny", cluster="lab")
        wait_for(gate.held, 400)
        wait_for(lambda: up.state(f"{run}/taskInstances/wait") == "up_for_reschedule")
        yield up, run, scores(undisturbed)
    finally:
        up.stop()


def assert_undisturbed(up, run, expected):
    assert up.outcome(run) == "success"
    assert scores() == expected
    assert rows("SELECT count(*) FROM records") == [(4,)]
    assert [state.submitted for state in run_states(up.home)] == [1]


def test_the_sensor_cleared_and_then_airflow_killed_and_restarted(held, gate):
    up, run, expected = held
    clearing = {
        "dag_run_id": run.rpartition("/")[2],
        "task_ids": ["wait"],
        "dry_run": False,
        "only_failed": False,
    }
    cleared = up.api.post("/dags/tiny/clearTaskInstances", json=clearing | {"include_downstream": True})
    assert "wait" in [each["task_id"] for each in cleared.json()["task_instances"]]
    wait_for(lambda: up.state(f"{run}/taskInstances/wait") == "running")
    up.kill()
    gate.open()
    up.start()
    assert_undisturbed(up, run, expected)


def test_failing_the_run_in_the_ui_cancels_its_arrays(held, lab):
    up, run, _ = held
    up.api.patch(run, json={"state": "failed"}).raise_for_status()
    wait_for(lambda: not lab.queue())
    wait_for(lambda: rows("SELECT state FROM runs") == [("cancelled",)])
    assert rows("SELECT learner FROM results") == [("gaussian_nb",)]


def test_the_cancel_command_fails_the_dag_run(held, lab, monkeypatch):
    up, run, _ = held
    monkeypatch.delenv("AIRFLOW_HOME")
    benchgrid("cancel", "tiny")
    assert up.outcome(run) == "failed"
    assert "was cancelled" in up.log(run, "wait")
    assert not lab.queue()
