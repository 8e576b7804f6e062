"""69,120 cheap jobs through sshd and Slurm into DuckDB, and ten times as many: python -m tests.speed.scale

The large study is planned for real. Its records are those of the small one under its own keys.
"""

import math
import secrets
import subprocess
import sys
from collections import Counter

import numpy as np
import pyarrow as pa

from bench._cluster.shell import Remote
from bench._home import Home
from bench._runs.driving import finishing, reconciling
from bench._runs.pending_jobs import PendingJobs
from bench._runs.state import Run
from bench._store.records import read_records, record_files, write_records
from tests.speed.harness import measured, scratch_home
from tests.support.slurm_lab import running_lab
from tests.support.studies import plan_run, rows, write_study

LEARNERS = [
    {"name": f"tree-{number}", "use": "rpart", "params": {"cp": (number + 1) / 1000, "minsplit": 20}}
    for number in range(64)
]
LOAD = """
import re, sys, bench._home as h, bench._store.database as d
d.publish(h.Home.open(sys.argv[1]))
print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024)
"""


def study_of(home, datasets=36, **settings):
    home.studies.mkdir(exist_ok=True)
    for number in range(datasets):
        X = np.random.default_rng(number).normal(size=(200, 3))
        lines = [f"{a:.3f},{b:.3f},{'yes' if a + b + noise > 0 else 'no'}\n" for a, b, noise in X]
        (home.studies / f"set-{number}.csv").write_text("a,b,y\n" + "".join(lines))
    files = [{"path": f"set-{number}.csv", "target": "y"} for number in range(datasets)]
    return write_study(home.studies, datasets=files, **{"learners": LEARNERS} | settings)


def timed_plan(label, home, study, **options):
    with measured() as took:
        run_id = plan_run(home, study, **options)
    print(f"{label:38}{took.wall:7.1f} s", flush=True)
    return run_id


def timed_load(label, home):
    """In a new process, as under Airflow."""
    with measured() as took:
        megabytes = int(subprocess.check_output([sys.executable, "-c", LOAD, home.root]))
    print(f"{label:38}{took.wall:7.1f} s{megabytes:6} MB", flush=True)


def run_counting_commands(home, run_id):
    real, commands, per_poll = Remote.reply, [], Counter()
    Remote.reply = lambda *given: commands.append(1) or real(*given)

    def count(state):
        per_poll[len(commands)] += 1
        commands.clear()

    with measured() as took:
        state = reconciling.advance(home, run_id, math.inf, count)
    Remote.reply = real
    assert state.state == "finished", state.message
    print(f"{state.to_compute:,} jobs on Slurm in {took.wall:.0f} s; polls by SSH commands: {dict(per_poll)}")


def copy_records(source, home, run_id):
    keys = [job.key for job in PendingJobs.read(Run(home, run_id)).jobs]
    while keys:
        for path in record_files(source):
            records = read_records(path)[: len(keys)]
            own, keys = keys[: len(records)], keys[len(records) :]
            records = records.set_column(0, "job_key", pa.array(own, pa.string()))
            records = records.set_column(1, "run_id", pa.repeat(run_id, len(own)))
            write_records(home.records / f"{secrets.token_hex(12)}.parquet", records)


def main(home, lab):
    lab.write_cluster(home)
    study = study_of(home, resampling={"iterations": 30})
    run_counting_commands(home, timed_plan("planning 69,120", home, study, cluster="lab"))
    timed_load("first load", home)
    print(rows("SELECT count(*), count(DISTINCT job_key), (SELECT count(*) FROM predictions) FROM results"))

    more = study_of(home, 1, name="more", learners=["lda"], resampling={"iterations": 100})
    run_counting_commands(home, plan_run(home, more, cluster="lab"))
    timed_load("load of 100 more", home)
    run_id = timed_plan("planning 69,120 finished", home, study)
    reconciling.advance(home, run_id, 0, lambda state: None)
    with measured() as took:
        finishing.load(home, run_id)
        finishing.analyse(home, run_id)
        finishing.report(home, run_id)
    print(f"{'analysis and report':38}{took.wall:7.1f} s")

    large = Home.open(home.root / "large")
    study = study_of(large, resampling={"iterations": 300})
    copy_records(home, large, timed_plan("planning 691,200", large, study))
    timed_load("first load of 691,200", large)
    timed_plan("planning 691,200 finished", large, study)


if __name__ == "__main__":
    with scratch_home() as scratch, running_lab() as running:
        main(scratch, running)
