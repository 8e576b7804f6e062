"""Forecasts beside the jobs' measured CPU time: python -m tests.speed.forecast [STUDY...]

Each study has three splits. The last is forecast in an empty home, and again after the first has run.
"""

import sys

import bench
from bench._methods.registry import LEARNERS
from tests.speed.harness import WHOLE_CELL, compute, scratch_home
from tests.support.jobs import PAPER_LEARNERS, PRESETS
from tests.support.studies import rows, write_study

SPLITS = 3
TUNED_NEIGHBOURS = {
    "use": "sklearn.neighbors.KNeighborsClassifier",
    "tune": {"n_neighbors": {"low": 1, "high": 30}},
}
OWN_LEARNERS = {
    "own, quick": "sklearn.linear_model.RidgeClassifier",
    "own, slower": "sklearn.ensemble.GradientBoostingClassifier",
    "own, slow": "sklearn.gaussian_process.GaussianProcessClassifier",
    "own, tuned": TUNED_NEIGHBOURS,
}
# None of these sets was timed when the model's constants were chosen.
STUDIES = {
    "whole cells": WHOLE_CELL | {"datasets": ["heart-cleveland"]},
    "basic learners": {"learners": PAPER_LEARNERS, "datasets": ["king-rook-vs-king-pawn"]},
    "untuned learners": {
        "learners": [
            name
            for name in LEARNERS
            if name not in (*PAPER_LEARNERS, *PRESETS, "baseline", "portfolio", "tabicl")
        ],
        "datasets": ["sklearn-wdbc"],
    },
    "portfolio": {"learners": ["portfolio"], "datasets": ["sklearn-wdbc", "tic-tac-toe"]},
    **{name: {"learners": [each], "datasets": ["german-credit"]} for name, each in OWN_LEARNERS.items()},
}


def measure(settings):
    """Return the forecasts before and after the first split, and the measured time, for one later split."""
    with scratch_home() as home:
        study = write_study(home.studies, **settings | {"resampling": {"iterations": SPLITS}, "tuning": {}})
        before = 3600 * bench.plan(study).cpu_hours / SPLITS
        compute(home, study, workers=1, iterations=1)
        after = 3600 * bench.plan(study).cpu_hours / (SPLITS - 1)
        compute(home, study, workers=1)
        # The third, since the second starts a worker, as few splits of a real study do.
        [(seconds,)] = rows(f"SELECT sum(job_cpu_seconds) FROM history WHERE iteration = {SPLITS - 1}")
        return before, after, seconds


if __name__ == "__main__":
    print("Study | A split, CPU s | Forecast, as a share of that | After one split")
    for name in sys.argv[1:] or STUDIES:
        before, after, seconds = measure(STUDIES[name])
        print(f"{name} | {seconds:.3g} | {before / seconds:.2f} | {after / seconds:.2f}", flush=True)
