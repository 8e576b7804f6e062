"""Stored results are reused by key, so results may change only together with a revision."""

import json
from importlib import import_module

import pytest

from tests.methods.pins import CASES, PINS, outcome


@pytest.mark.parametrize("name", CASES)
def test_keys_seeds_parameters_and_predictions_are_as_pinned(name):
    if name == "xgboost" and not import_module(name).__version__.startswith("3.2."):
        pytest.skip("pinned with XGBoost 3.2, and another release may draw other rows")
    pinned, found = json.loads(PINS.read_text()).get(name), outcome(CASES[name])
    assert pinned, "a new method needs a pin: python -m tests.methods.pins"
    assert found["revisions"] == pinned["revisions"], "renew the pin: python -m tests.methods.pins"
    assert found["status"] == "ok"
    # Another processor rounds differently, and a hundred steps of BFGS magnify that.
    assert found.pop("cross_entropy") == pytest.approx(pinned.pop("cross_entropy"), rel=1e-3)
    assert found.pop("params") == pytest.approx(pinned.pop("params"))
    assert found == pinned, "results changed: restore them, or raise the method's revision"
