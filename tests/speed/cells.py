"""Whole cells beside the plain baseline, in CPU time: python -m tests.speed.cells [DATASET ...]"""

import statistics
import sys
import warnings

from threadpoolctl import threadpool_limits

from bench._study.protocol import PAPER_VARIANTS
from bench._study.resampling import Resampling
from bench._study.splits import outer_split
from tests.speed import baseline
from tests.speed.harness import WHOLE_CELL, compile_kernels, compute, measured, scratch_home, table_named
from tests.support.jobs import PAPER_LEARNERS
from tests.support.studies import write_study

SMALL = ["iris", "pima-indians-diabetes", "sonar", "vehicle"]
OWN = {"use": "sklearn.neighbors.KNeighborsClassifier", "tune": {"n_neighbors": {"low": 1, "high": 30}}}


def training_rows(home, dataset):
    table = table_named(home, dataset)
    train, _ = outer_split(table, Resampling(), 1, 0)
    return table.values[train], table.target[train]


def compared(label, dataset, settings, learners, variants):
    """The product's time covers planning, the worker's start, all jobs, their files and the load."""
    with scratch_home() as home:
        X, y = training_rows(home, dataset)
        with measured() as ours:
            compute(home, write_study(home.studies, datasets=[dataset], **settings), workers=1)
    plain = sum(sum(baseline.sampled_jobs(learners, variant, X, y).values()) for variant in variants)
    print(
        f"{label:26}{plain:10,.0f} s{ours.cpu:9.1f} s{plain / ours.cpu:7.0f}x{ours.megabytes:7.0f} MB",
        flush=True,
    )
    return plain / ours.cpu


def whole_cells(datasets):
    compile_kernels()
    print(f"{'':26}{'baseline':>12}{'benchgrid':>11}{'ratio':>8}{'peak':>10}")
    ratios = {name: compared(name, name, WHOLE_CELL, PAPER_LEARNERS, PAPER_VARIANTS) for name in datasets}
    if ratios.keys() >= set(SMALL):
        print(f"geometric mean of the small sets: {statistics.geometric_mean(map(ratios.get, SMALL)):.0f}x")


def own_learner():
    one_job = WHOLE_CELL | {"learners": [OWN], "variants": ["ro+pca+fil"]}
    compared("own learner, on Pima", SMALL[1], one_job, ["own"], one_job["variants"])


def check_baseline():
    with scratch_home() as home:
        X, y = training_rows(home, SMALL[1])
    sampled = baseline.sampled_jobs(["lda"], "fil", X, y)["lda"]
    whole, _ = baseline.cpu_seconds(baseline.whole_job, "lda", "fil", X, y)
    print(f"check of the baseline, lda with fil on Pima: {sampled:.0f} s scaled up, {whole:.0f} s whole")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        whole_cells(sys.argv[1:] or [*SMALL, "spambase"])
        if not sys.argv[1:]:
            own_learner()
            check_baseline()
