"""Stored results are reused by key, so results may change only together with a revision."""

import json
from importlib import import_module

import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.metrics import log_loss

from bench._methods.features import Coding
from tests.methods.pins import CASES, PINS, outcome, wine
from tests.support.jobs import cell_for, plan_of


def scikit_learns_own_boosting(seed):
    """Its small nodes have splits that tie but for rounding, so each processor model grows other trees."""
    table = wine()
    cell = cell_for(plan_of(), table)
    coding = Coding.learn(table.values[cell.train_rows], [levels is not None for levels in table.levels])
    train, test = (coding.apply(table.values[rows]).matrix() for rows in (cell.train_rows, cell.test_rows))
    model = GradientBoostingClassifier(random_state=seed).fit(train, table.target[cell.train_rows])
    loss = log_loss(table.target[cell.test_rows], model.predict_proba(test))
    return {"cross_entropy": loss, "predicted": "".join(map(str, model.predict(test)))}


@pytest.mark.parametrize("name", CASES)
def test_keys_seeds_parameters_and_predictions_are_as_pinned(name):
    if name == "xgboost" and not import_module(name).__version__.startswith("3.2."):
        pytest.skip("pinned with XGBoost 3.2, and another release may draw other rows")
    pinned, found = json.loads(PINS.read_text()).get(name), outcome(CASES[name])
    assert pinned, "a new method needs a pin: python -m tests.methods.pins"
    assert found["revisions"] == pinned["revisions"], "renew the pin: python -m tests.methods.pins"
    assert found["status"] == "ok"
    if name == "gradient_boosting":
        pinned |= scikit_learns_own_boosting(pinned["seed"])
    # Another processor rounds differently, and a hundred steps of BFGS magnify that.
    assert found.pop("cross_entropy") == pytest.approx(pinned.pop("cross_entropy"), rel=1e-3)
    chosen, as_pinned = found.pop("params"), pinned.pop("params")
    assert chosen.get("weights", chosen) == pytest.approx(as_pinned.get("weights", as_pinned))
    assert found == pinned, "results changed: restore them, or raise the method's revision"
