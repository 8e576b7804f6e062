"""The three tuners at equal budget over ten seeds: python -m tests.speed.tuners"""

import time

import numpy as np
from scipy.stats import wilcoxon
from threadpoolctl import threadpool_limits

from bench._methods import registry
from bench._methods.cache import Cache
from bench._methods.tuners.search import best_trial, search
from bench._methods.tuners.space import Space
from bench._pipeline.tuning import NestedSearch
from tests.speed.harness import scratch_home, table_named
from tests.support.jobs import cell_for, plan_of
from tests.tuning.problems import BRANIN, HARTMANN

SEEDS = range(10)


def inner_errors(learner, dataset):
    """A problem for each seed, on that split's training rows."""
    with scratch_home() as home:
        plan, table = plan_of(learners=[learner]), table_named(home, dataset)
    fitters = [NestedSearch(cell_for(plan, table, seed, Cache()), plan.pipelines[0]) for seed in SEEDS]
    space = Space(plan.pipelines[0].space)
    return [(lambda point, fitter=fitter: fitter.loss("none", point), space) for fitter in fitters]


def compare(name, problems):
    best = {}
    for tuner in registry.TUNERS:
        started = time.process_time()
        best[tuner] = np.array(
            [
                best_trial(
                    search(
                        objective,
                        space,
                        registry.tuner(tuner),
                        10 * space.dimensions,
                        40 * space.dimensions,
                        seed,
                    )
                ).score
                for seed, (objective, space) in enumerate(problems)
            ]
        )
        seconds, gaps = (time.process_time() - started) / len(SEEDS), best["kriging"] - best[tuner]
        record = f"{(gaps < 0).sum()}/{(gaps == 0).sum()}/{(gaps > 0).sum()}"
        against = f"  kriging wins/ties/loses {record}, p = {wilcoxon(gaps).pvalue:.3f}" if gaps.any() else ""
        print(
            f"{name:18}{tuner:8} median {np.median(best[tuner]):<10.3g} mean {best[tuner].mean():<10.4g}"
            f"{seconds:6.2f} s{against}",
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        compare("Branin", [BRANIN] * len(SEEDS))
        compare("Hartmann-3", [HARTMANN] * len(SEEDS))
        compare("rbfsvm on Sonar", inner_errors("rbfsvm", "sonar"))
        compare("rpart on Vehicle", inner_errors("rpart", "vehicle"))
