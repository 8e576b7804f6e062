"""CPU time of one job's permutation importances, by the number of columns, of which ten matter.

python -m tests.speed.importance [COLUMNS ...]
"""

import sys
import time

import numpy as np

from bench._methods import registry
from bench._pipeline.fitter import Fitter
from bench._pipeline.importance import importances
from bench._pipeline.selection import choose
from tests.support.jobs import cell_for, plan_of, table_of


def measure(columns):
    random = np.random.default_rng(0)
    values = random.normal(size=(10_000, columns))
    telling = np.linspace(0, columns - 1, 10).astype(int)
    table = table_of(values, values[:, telling] @ np.linspace(0.2, 2, 10) + random.normal(size=len(values)))
    plan = plan_of(learners=["sklearn.linear_model.Ridge"], metric="rmse")
    split, [pipeline] = cell_for(plan, table), plan.pipelines
    fitted = Fitter(split, pipeline, choose(split, pipeline)).fit().finish()
    started = time.process_time()
    found = importances(split, fitted, registry.metric("rmse"))
    seconds = time.process_time() - started
    largest = {each.columns[0] for each in sorted(found, key=lambda each: -each.value)[:10]}
    print(f"{columns:7,} columns{seconds:7.1f} s, {len(largest & set(telling))} of the ten come first")


if __name__ == "__main__":
    for count in map(int, sys.argv[1:] or (200, 1000, 2000, 4000)):
        measure(count)
