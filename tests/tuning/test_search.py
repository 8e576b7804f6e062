import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench._methods import registry
from bench._methods.tuners.search import best_trial, search
from tests.tuning.problems import BRANIN, HARTMANN, space_of

every_tuner = pytest.mark.parametrize(
    "tuner", list(map(registry.tuner, registry.TUNERS)), ids=registry.TUNERS
)


@every_tuner
def test_a_small_space_is_tried_once_and_ends_the_search(tuner):
    space = space_of(k={"low": 1, "high": 4}, kind=["a", None])
    trace = search(lambda parameters: parameters["k"], space, tuner, 3, 50, seed=0)
    assert len(trace) == len({repr(trial.parameters) for trial in trace}) == 8


@every_tuner
def test_failed_trials_never_win_or_end_the_search(tuner):
    space = space_of(x={"low": 0.0, "high": 1.0})
    trace = search(
        lambda parameters: math.nan if parameters["x"] < 0.5 else parameters["x"], space, tuner, 6, 4, seed=0
    )
    assert len(trace) == 10
    assert 0.5 <= best_trial(trace).score < 0.67
    assert [trial.score for trial in search(lambda parameters: None, space, tuner, 2, 2, seed=0)] == [
        None
    ] * 4


@every_tuner
def test_mixed_parameters_keep_their_types_and_ranges_and_repeat_with_the_seed(tuner):
    space = space_of(
        rate={"low": 1e-3, "high": 1.0, "log": True}, depth={"low": 2, "high": 9}, kind=["a", True, 3]
    )
    trace, again = (
        search(lambda parameters: parameters["rate"], space, tuner, 5, 3, seed=4) for _ in range(2)
    )
    assert trace == again
    for parameters in (trial.parameters for trial in trace):
        assert (type(parameters["rate"]), type(parameters["depth"])) == (float, int)
        assert 1e-3 <= parameters["rate"] <= 1
        assert 2 <= parameters["depth"] <= 9
        assert parameters["kind"] in ("a", True, 3)


@given(st.integers(0, 10**6), st.integers(1, 40))
def test_the_design_has_one_point_in_each_stratum(seed, points):
    design = HARTMANN[1].latin_hypercube(points, np.random.default_rng(seed))
    assert (np.arange(points) == np.sort((design * points).astype(int), axis=0).T).all()


@pytest.mark.parametrize(("regret", "space"), [BRANIN, HARTMANN])
def test_kriging_finds_the_minimum(regret, space):
    assert (
        best_trial(
            search(regret, space, registry.tuner("kriging"), 10 * space.dimensions, 40 * space.dimensions, 0)
        ).score
        < 1e-3
    )
