"""A home that several hosts share: a pid from one of them means nothing on another."""

import fcntl
import subprocess
import sys

import psutil
import pytest

from bench._cluster import local
from bench._host import host_id, machine_id
from bench._runs.driving import closing, reconciling
from bench._runs.progress import observe
from bench._runs.state import Run, run_states
from tests.support.hosts import python_on_another_host
from tests.support.processes import has_ended, supervisor_of
from tests.support.studies import plan_run, wait_for, write_study

SUBMIT = """
import sys, time
from bench._home import Home
from bench._runs.driving import reconciling
reconciling.advance(Home.open(), sys.argv[1], 0, lambda state: None)
time.sleep(600)
"""


@pytest.fixture
def run(home, gate, tmp_path):
    """A DAG run's benchgrid run, whose job will stand at the gate."""
    gate.close()
    study = write_study(tmp_path, learners=[gate.learner], resampling={"iterations": 1})
    return Run(home, plan_run(home, study, driver="airflow:tiny:manual__1"))


@pytest.fixture
def started():
    """Processes that are killed after the test."""
    processes = []
    yield processes
    for process in processes:
        process.kill()
        process.communicate()


def test_a_container_is_another_host_on_the_same_machine():
    code = "from bench._host import *; print(machine_id(), host_id())"
    machine, host = python_on_another_host(code).communicate()[0].split()
    assert (machine == machine_id(), host == host_id()) == (True, False)


def test_cancel_stops_a_pool_on_another_host_and_signals_nothing_here(run, gate, started, monkeypatch):
    started.append(python_on_another_host(SUBMIT, run.run_id))
    wait_for(gate.held)
    there = psutil.Process(started[0].pid).children(recursive=True)
    pool = [each for each in there if "bench._worker" in each.cmdline()]
    assert len(pool) == 2
    signals = []
    with monkeypatch.context() as patch:
        for name in ("os.kill", "os.killpg"):
            patch.setattr(name, lambda *arguments: signals.append(arguments))
        state = closing.cancel(run.home, run.run_id)
    assert (state.state, state.is_staged, signals) == ("cancelled", False, [])
    wait_for(lambda: all(map(has_ended, pool)), 30)


def test_a_hung_pool_on_another_host_is_reported_and_its_pid_is_spared_here(run, started, monkeypatch):
    monkeypatch.setattr(local, "_STOP_SECONDS", 0.1)
    started.append(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], process_group=0))
    run.save(run.read().model_copy(update={"is_staged": True, "submitted": 1}))
    run.workspace.logs.mkdir()
    with (run.workspace.logs / f"{closing.submission_name(run, 0)}.pool").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        print(started[0].pid, 1, "elsewhere", file=lock, flush=True)
        state = closing.cancel(run.home, run.run_id)
    assert (state.is_staged, "told to stop" in state.message) == (True, True)
    assert started[0].poll() is None
    assert not closing.cancel(run.home, run.run_id).is_staged


def test_a_hung_pool_on_this_host_is_killed(run, gate, monkeypatch):
    monkeypatch.setattr(local, "_STOP_SECONDS", 1)
    reconciling.advance(run.home, run.run_id, 0, lambda state: None)
    worker = psutil.Process(wait_for(gate.held)[0])
    supervisor_of(worker).suspend()
    closing.cancel(run.home, run.run_id)
    wait_for(lambda: has_ended(worker), 30)


def test_a_pool_that_waits_for_its_turn_stops_without_a_signal(run, gate, monkeypatch):
    monkeypatch.setattr("os.killpg", lambda *arguments: pytest.fail("the pool did not stop itself"))
    run.workspace.logs.mkdir()
    with (run.workspace.logs / "turn.lock").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        reconciling.advance(run.home, run.run_id, 1, lambda state: None)
        assert not closing.cancel(run.home, run.run_id).is_staged
    assert not gate.held()


@pytest.mark.parametrize("options", [["--no-airflow"], pytest.param([], marks=pytest.mark.slow_fault)])
def test_a_command_on_another_host_keeps_its_run_until_it_dies(home, gate, started, tmp_path, options):
    gate.close()
    study = write_study(tmp_path, learners=[gate.learner], resampling={"iterations": 1})
    started.append(python_on_another_host("from bench._cli.app import main; main()", "run", study, *options))
    wait_for(gate.held)
    [state] = run_states(home)
    lease = Run(home, state.run_id).lease
    assert (observe(home, state).is_attended, lease.local_pid) == (True, None)
    assert plan_run(home, study) != state.run_id
    started[0].kill()
    wait_for(lambda: not lease.is_held, 30)
    assert plan_run(home, study) == state.run_id
