"""Tiny studies that a test builds inline, and ways to run and inspect them."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import yaml

import bench

COMMAND = [sys.executable, "-P", "-m", "bench"]
SCORES = "dataset, learner, variant, iteration, job_key, status, error, f1, auc, cross_entropy, params"


def write_study(folder, **settings):
    """A study file with the module `troubled` beside it."""
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(Path(__file__).with_name("troubled.py"), folder)
    usual = {
        "name": "tiny",
        "datasets": ["sklearn-iris"],
        "learners": ["lda"],
        "resampling": {"iterations": 2},
    }
    settings = usual | settings
    path = folder / f"{settings['name']}.yaml"
    path.write_text(yaml.safe_dump(settings))
    return path


def troubled(trouble, name=None, **parameters):
    return {"name": name or trouble, "use": "troubled.Troubled", "params": {"trouble": trouble, **parameters}}


def benchgrid(*arguments, expect=0):
    finished = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=900)
    assert finished.returncode == expect, finished.stdout + finished.stderr
    return finished


def compute(home, study, seconds=600, **options):
    """A run without its statistics and report, which take longer than tiny jobs do."""
    from bench._runs.driving import finishing, reconciling
    from bench._runs.state import Run

    run_id = plan_run(home, study, **options)
    state = reconciling.advance(home, run_id, seconds, lambda state: None)
    finishing.load(home, run_id)
    if state.state != "running":
        Run(home, run_id).lease.release(state.driver)
    return state


def plan_run(home, study, **options):
    from bench._runs.planning import planner
    from bench._runs.request import new_request

    return planner.plan(home, new_request(home, study, **options), lambda line: None)


def rows(query, home=None):
    frame = bench.sql(query, home=home and home.root)
    return list(frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None))


def scores(home=None):
    return rows(f"SELECT {SCORES} FROM results ORDER BY ALL", home)


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting for {condition} after {seconds} s"
        time.sleep(0.1)
    return value


class Gate:
    """Holds a learner in the middle of its fit, for as long as a test needs."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.learner = troubled("wait", "gated", folder=str(folder))

    def close(self):
        (self.folder / "closed").touch()

    def open(self):
        (self.folder / "closed").unlink(missing_ok=True)

    def held(self):
        """The ids of the processes that have stood at the gate."""
        return [int(path.suffix[1:]) for path in self.folder.glob("held.*")]
