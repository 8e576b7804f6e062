import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

from bench._methods import registry
from bench._methods.ranges import Range
from bench._methods.tuners.race import Race
from bench._methods.tuners.search import best_trial, search
from bench._methods.tuners.space import Space
from bench._study.identity import method_hash
from tests.support.jobs import mixed_table, plan_of, run_cell

COMPASS = registry.tuner("compass")
RANGES = {
    "depth": Range(low=1, high=64, log=True),
    "kind": Range(values=("a", "b", "c")),
    "share": Range(low=0.0, high=1.0),
}


def bowl(parameters):
    return (
        np.log(parameters["depth"] / 20) ** 2 + (parameters["kind"] != "c") + (parameters["share"] - 0.1) ** 2
    )


def test_compass_walks_downhill_one_parameter_at_a_time():
    trace = search(bowl, Space(RANGES), COMPASS, 3, 27, seed=0)
    assert best_trial(trace).score < 0.01
    for done, each in enumerate(trace[1:], start=1):
        centre = best_trial(trace[:done]).parameters
        assert sum(centre[name] != value for name, value in each.parameters.items()) == 1


def test_a_search_starts_as_near_to_the_initial_values_as_its_ranges_allow():
    space = Space(RANGES, {"share": 0.25, "depth": 500, "kind": "a", "fixed elsewhere": 1})
    trace = search(bowl, space, COMPASS, 3, 0, seed=0)
    assert trace[0].parameters == {"depth": 64, "kind": "a", "share": 0.25}


def test_random_search_ignores_the_initial_values():
    with_start, without = (
        [trial.parameters for trial in search(bowl, space, registry.tuner("random"), 3, 0, seed=0)]
        for space in (Space(RANGES, {"share": 0.25, "depth": 5, "kind": "a"}), Space(RANGES))
    )
    assert with_start == without


def test_parameters_without_a_first_value_are_moved_first():
    first, second = search(bowl, Space(RANGES, {"kind": "z", "depth": 3}), COMPASS, 2, 0, seed=0)
    assert second.parameters == first.parameters | {"share": 0.8}


def race_after(*trials):
    race = Race()
    for losses in trials:
        race.finish(losses)
    return race


def test_a_trial_is_dropped_only_when_it_is_behind_by_more_than_the_noise():
    assert race_after([0.2, 0.5, 0.2]).loss_if_pruned([0.9]) is None
    race = race_after([0.2, 0.5, 0.2], [0.3, 0.5, 0.4])
    assert race.loss_if_pruned([0.25]) is None
    assert race.loss_if_pruned([0.1, 0.55]) is None
    assert race.loss_if_pruned([None, None]) is None
    assert race.loss_if_pruned([0.4]) == pytest.approx(0.5)


@given(
    st.lists(st.lists(st.floats(-1, 1), min_size=3, max_size=3), min_size=3, max_size=6), st.integers(1, 2)
)
def test_a_dropped_trial_never_looks_better_than_the_best(trials, folds):
    estimate = race_after(*trials[1:]).loss_if_pruned(trials[0][:folds])
    assert estimate is None or estimate > min(map(np.mean, trials[1:]))


def test_dropping_saves_fits_of_any_learner_and_finds_the_same_trial(monkeypatch):
    fits, fit = [], DecisionTreeClassifier.fit
    monkeypatch.setattr(DecisionTreeClassifier, "fit", lambda *given: fits.append(1) or fit(*given))
    learner = {
        "use": "sklearn.tree.DecisionTreeClassifier",
        "tune": {"min_samples_leaf": {"low": 1, "high": 90}},
    }
    found = []
    for drops in (False, True):
        fits.clear()
        tuning = {"tuner": "random", "evaluations": 25, "drop_losers": drops}
        record = run_cell(plan_of(learners=[learner], metric="brier", tuning=tuning), mixed_table(300))[0]
        found.append((len(fits), json.loads(record["params"]), record["inner_score"]))
    assert found[1][0] < 0.75 * found[0][0]
    assert found[1][1:] == found[0][1:]


def test_dropping_enters_a_key_only_where_it_is_used():
    def key(learner, **tuning):
        return method_hash(plan_of(learners=[learner], tuning=tuning).pipelines[0])

    assert key("rpart") == key("rpart", drop_losers=False) != key("rpart", drop_losers=True)
    assert key("lda") == key("lda", drop_losers=True)
