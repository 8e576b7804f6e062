"""Measures the analysis and the report of made-up jobs, and simulates how often verdicts are right.

python -m tests.speed.analysis timing [--home FOLDER]
python -m tests.speed.analysis wide [--home FOLDER]
python -m tests.speed.analysis best|bound|periods|promised [--studies 300]
python -m tests.speed.analysis alarms --studies 100
python -m tests.speed.analysis verdicts [--datasets 2000]
"""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import replace
from itertools import product

import numpy as np

from bench._home import Home
from bench._store.database import refresh_database
from bench._store.scores import score_run
from tests.monitoring.weeks import alarm_weeks
from tests.speed.harness import measured
from tests.stats import in_time, promises
from tests.stats.equal_learners import false_verdict_rates
from tests.stats.simulation import Rates, oracle_power, rates
from tests.support.synthetic import Learner, Study, add_run, paper_sized_study

_PRINT_PEAK = "import tests.speed.reading as t; print(f'{t.peak_megabytes():6,.0f} MB', end='  ')"
STAGES = {
    "statistics": "bench._analysis_stages",
    "time_analysis": "bench._analysis_stages",
    "report": "bench._runs.driving.finishing",
}


def timing(folder, study):
    """Each stage runs in a new process, as under Airflow, so imports and publishing count."""
    home = Home.open(folder)
    if not home.runs.exists():
        score_run(home, add_run(home, study, stages=()))
    refresh_database(home)
    run_id = max(path.name for path in home.runs.iterdir())
    totals = [0.0, 0.0]
    for stage, module in STAGES.items():
        code = (
            f"import sys, bench._home as h, {module} as m; m.{stage}(h.Home.open(sys.argv[1]), "
            f"sys.argv[2]); {_PRINT_PEAK}"
        )
        with measured() as took:
            subprocess.run([sys.executable, "-c", code, str(home.root), run_id], check=True)
        wall, cpu = took.wall, took.cpu
        totals = [totals[0] + wall, totals[1] + cpu]
        print(f"{stage:15}{wall:6.1f} s wall{cpu:6.1f} s CPU", flush=True)
    print(f"{'in all':26}{totals[0]:6.1f} s wall{totals[1]:6.1f} s CPU")
    page = home.reports / "made-up" / run_id / "report.html"
    print(f"{page}: {page.stat().st_size / 1e6:.1f} MB")


def wide_study():
    """500 pipelines on 50 data sets."""
    learners = {f"learner-{number}": Learner(0.15 + number / 2000) for number in range(250)}
    datasets = tuple(f"set-{number}" for number in range(50))
    return Study(learners, datasets, ("none", "pca"), 5, interaction=0.02, compare={"control": "learner-9"})


def best(studies):
    print("learner   sets splits metric " + "".join(f"{name:>19}" for name in Rates._fields))
    for learner in ("stable", "unstable"):
        for datasets, splits in ((1, 1), (1, 10), (3, 10), (20, 10)):
            count = studies if datasets == 1 else max(studies // 8, 1)
            for metric, shares in rates(count, datasets, learner, splits).items():
                text = "".join(f"{share:19.1%}" for share in shares)
                print(f"{learner:9}{datasets:5}{splits:7} {metric:7}{text}", flush=True)


def bound(studies):
    for learner in ("stable", "unstable"):
        print(learner, {name: f"{share:.1%}" for name, share in oracle_power(5 * studies, learner).items()})


def periods(studies):
    print("world           periods learner " + "".join(f"{name:>21}" for name in in_time.Rates._fields))
    for name, world in in_time.WORLDS.items():
        for count, learner in product((3, 5), ("stable", "unstable")):
            text = "".join(f"{share:21.1%}" for share in in_time.rates(studies, world, count, learner))
            print(f"{name:16}{count:7} {learner:8}{text}", flush=True)


def promised(studies):
    for name, design in promises.DESIGNS.items():
        print(f"{name:36}{promises.coverage(studies, design):7.1%}", flush=True)


def alarms(studies):
    calm = [alarm_weeks(seed, [0] * 50) for seed in range(studies // 5)]
    is_open = np.array([[False, *map(bool, weeks)] for weeks in calm])
    print(f"calm weeks with an alarm: {is_open.sum()} of {50 * len(calm)}")
    print("false alarms in 50 weeks: studies with 0, 1, ...:", np.bincount((np.diff(1 * is_open) > 0).sum(1)))
    named = [("gappy" in alarm_weeks(seed, [0], blank="gappy")[0]) for seed in range(studies // 5)]
    print(f"a blank column is named in its week: {sum(named)} of {len(named)}", flush=True)
    for drop in (0.03, 0.05):
        seen = [np.cumsum(list(map(bool, alarm_weeks(seed, [drop] * 4)))) > 0 for seed in range(studies)]
        print(f"AUC lower by {drop}: seen by week 1 to 4 in", np.mean(seen, axis=0), flush=True)


def verdicts(datasets):
    print("rows  splits  Friedman  paper's pairs  corrected, one pair  corrected with Holm")
    for rows, splits in ((100, 30), (300, 30), (1000, 30), (300, 10), (300, 5)):
        shares = false_verdict_rates(datasets, rows=rows, splits=splits)
        print(f"{rows:4}{splits:8}" + "".join(f"{rate:14.1%}" for rate in shares.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    simulations = {each.__name__: each for each in (best, bound, periods, promised, alarms)}
    parser.add_argument("what", choices=["timing", "wide", "verdicts", *simulations])
    parser.add_argument("--home", help="keep the made-up results and the report here")
    parser.add_argument("--datasets", type=int, default=2000)
    parser.add_argument("--studies", type=int, default=300)
    arguments = parser.parse_args()
    if arguments.what == "verdicts":
        verdicts(arguments.datasets)
    elif arguments.what in simulations:
        simulations[arguments.what](arguments.studies)
    else:
        study = (
            wide_study() if arguments.what == "wide" else replace(paper_sized_study(), has_predictions=True)
        )
        with tempfile.TemporaryDirectory() as scratch:
            timing(arguments.home or scratch, study)
