"""A user's own function of the truth and the predictions."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, Literal

import numpy as np

from bench._arrays import Array
from bench._methods.metrics.base import Metric, Predictions


def function_metric(
    *,
    id: str,
    name: str,
    load: Callable[[], Callable[..., float]],
    parameters: Mapping[str, Any],
    needs: Literal["labels", "probabilities"],
    higher_is_better: bool,
) -> Metric:
    """`load` is called at the first use, so that stored scores can be read without the user's code."""
    load = cache(load)

    def call(predictions: Predictions) -> float:
        function, classes = load(), predictions.classes
        labels, keywords = _as_in_the_data(classes.labels), dict(parameters)
        if classes.positive is not None and "pos_label" in inspect.signature(function).parameters:
            keywords.setdefault("pos_label", labels[classes.positive].item())
        said = labels[predictions.predicted] if needs == "labels" else np.array(predictions.probabilities)
        return function(labels[predictions.truth], said, **keywords)

    return Metric(
        id=id,
        name=name,
        label=name,
        needs=needs,
        higher_is_better=higher_is_better,
        bounds=(-math.inf, math.inf),
        positive="optional",
        compute=call,
    )


def _as_in_the_data(labels: tuple[str, ...]) -> Array:
    """Labels are stored as text, but a function should be able to ask for `truth == 1`."""
    if all(label.removeprefix("-").isdecimal() and str(int(label)) == label for label in labels):
        return np.array([int(label) for label in labels])
    if [label.lower() for label in labels] == ["false", "true"]:
        return np.array([False, True])
    return np.array(labels)
