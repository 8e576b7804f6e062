"""The pool of local workers: what it leaves behind, what a pause costs, and where it runs."""

import os
import shutil
import time
from contextlib import suppress

import psutil
import pytest

from bench._cluster.local import available_cores
from bench._runs.driving import closing, finishing, reconciling
from tests.support import sprawling
from tests.support.processes import has_ended, supervisor_of
from tests.support.studies import plan_run, rows, wait_for, write_study

# What Python 3.11 and 3.12 have on Linux and lack on macOS.
LINUX_ONLY = [
    *(f"os.{name}" for name in dir(os) if name.startswith(("sched_get", "sched_set", "posix_f", "eventfd"))),
    *(f"os.{name}" for name in ("waitid", "pidfd_open", "memfd_create", "pipe2", "fdatasync", "O_TMPFILE")),
    *(f"signal.{name}" for name in ("pidfd_send_signal", "sigwaitinfo", "sigtimedwait")),
    "resource.prlimit",
]
WITHOUT_LINUX = f"""import ctypes, os, resource, signal
for name in {LINUX_ONLY}:
    module, _, call = name.partition(".")
    vars(globals()[module]).pop(call, None)
find = ctypes.CDLL.__getitem__
ctypes.CDLL.__getitem__ = lambda library, name: find(library, "no_prctl" if name == "prctl" else name)
"""


def step(home, run_id, seconds=0):
    return reconciling.advance(home, run_id, seconds, lambda state: None)


@pytest.fixture
def start_forking(home, tmp_path):
    children = []

    def start(**parameters):
        shutil.copy(sprawling.__file__, tmp_path)
        learner = {"use": "sprawling.Forking", "params": {"folder": str(tmp_path), **parameters}}
        run_id = plan_run(home, write_study(tmp_path, learners=[learner], resampling={"iterations": 1}))
        step(home, run_id)
        [file] = wait_for(lambda: list(tmp_path.glob("child.*")))
        children.append(psutil.Process(int(file.suffix[1:])))
        return run_id, children[-1]

    yield start
    for child in children:
        with suppress(psutil.NoSuchProcess):
            child.kill()


def test_a_killed_pool_takes_a_learners_child_along_and_the_run_goes_on(home, start_forking):
    run_id, child = start_forking()
    supervisor_of(child).kill()
    wait_for(lambda: has_ended(child), 30)
    assert step(home, run_id, 120).state == "finished"


def test_cancel_ends_a_learners_child_that_has_left_its_group(home, start_forking):
    run_id, child = start_forking(own_session=True)
    closing.cancel(home, run_id)
    wait_for(lambda: has_ended(child), 30)


@pytest.mark.slow_fault
def test_a_child_that_outlives_a_killed_pool_holds_no_lock(home, start_forking):
    run_id, child = start_forking(own_session=True)
    supervisor_of(child).kill()
    assert step(home, run_id, 60).state == "finished"


@pytest.mark.slow_fault
def test_progress_says_what_is_being_compiled(home, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "empty"))
    run_id = plan_run(home, write_study(tmp_path, learners=["lda", "rpart"]))
    line = wait_for(lambda: (line := step(home, run_id).progress_line()) != "0 of 4 jobs" and line)
    closing.cancel(home, run_id)
    assert line == "compiling the kernels of RPart (first run only)"


def test_jobs_run_without_the_calls_that_macos_lacks(home, tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text(WITHOUT_LINUX)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    run_id = plan_run(home, write_study(tmp_path))
    for name in LINUX_ONLY:
        monkeypatch.delattr(name, raising=False)
    state = step(home, run_id, 120)
    assert (state.state, state.failed) == ("finished", 0), state.message


@pytest.mark.slow_fault
def test_a_stopped_worker_is_not_timed_out_though_its_pool_runs(home, gate, tmp_path):
    gate.close()
    study = write_study(tmp_path, learners=[gate.learner], resampling={"iterations": 1}, job_timeout="5s")
    run_id = plan_run(home, study)
    step(home, run_id)
    worker = psutil.Process(wait_for(gate.held)[0])
    stopped = supervisor_of(worker).children(recursive=True)
    for process in stopped:
        process.suspend()
    time.sleep(6)
    gate.open()
    for process in stopped:
        with suppress(psutil.NoSuchProcess):
            process.resume()
    step(home, run_id, 120)
    finishing.load(home, run_id)
    assert rows("SELECT status, train_seconds < 5 FROM results") == [("ok", True)]


@pytest.mark.slow_fault
def test_a_run_leaves_cores_to_another_that_is_at_work(home, gate, tmp_path, monkeypatch):
    monkeypatch.setattr("bench._cluster.local.available_cores", lambda: 4)
    monkeypatch.setattr(
        "bench._runs.pending_jobs.pack", lambda seconds, *rest: [[at] for at in range(len(seconds))]
    )
    gate.close()
    runs = []
    for seed, held in ((1, 4), (2, 6)):
        settings = {"name": f"s{seed}", "seed": seed, "resampling": {"iterations": 4}}
        runs.append(plan_run(home, write_study(tmp_path, learners=[gate.learner], **settings)))
        step(home, runs[-1])
        wait_for(lambda held=held: len(gate.held()) >= held)
    started = [len(list((home.runs / run / "work" / "logs").glob("*.journal"))) for run in runs]
    gate.open()
    assert [step(home, run, 120).state for run in runs] == ["finished"] * 2
    assert started == [4, 2]


def test_the_cores_are_counted_within_a_containers_cpu_quota(tmp_path, monkeypatch):
    quota, cgroup_file = tmp_path / "cpu.max", "/sys/fs/cgroup/cpu.max"
    real_open, real_exists = open, os.path.exists
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: set(range(32)), raising=False)
    monkeypatch.setattr("os.path.exists", lambda path: path == cgroup_file or real_exists(path))
    monkeypatch.setattr(
        "builtins.open",
        lambda path, *more, **named: real_open(quota if path == cgroup_file else path, *more, **named),
    )
    for content, cores in (("max 100000", 32), ("250000 100000", 3)):
        quota.write_text(content)
        assert available_cores() == cores
