"""Custom metrics, which a study defines by a cost matrix or by a function."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, Literal

import numpy as np

from bench._arrays import Floats
from bench._columns.labels import find_label
from bench._errors import unknown_name
from bench._hashing import digest
from bench._methods.metrics.base import Metric
from bench._task.base import Predictions


def cost_metric(name: str, costs: Mapping[str, Mapping[str, float]]) -> Metric:
    """Build the metric of a row's mean cost. By default an error costs 1, and a correct class 0."""

    @cache
    def matrix(labels: tuple[str, ...]) -> Floats:
        filled = 1 - np.eye(len(labels))
        for y_true, row in costs.items():
            for predicted, cost in row.items():
                filled[_class_index(y_true, labels), _class_index(predicted, labels)] = cost
        return filled

    def mean_cost(predictions: Predictions) -> float:
        return predictions.mean(matrix(predictions.task.labels)[predictions.y_true, predictions.y_pred])

    values = [0.0, 1.0, *(cost for row in costs.values() for cost in row.values())]
    return Metric(
        id=f"cost-{digest(costs)[:16]}",
        revision=1,
        name=name,
        label=name,
        higher_is_better=False,
        bounds=(min(values), max(values)),
        compute=mean_cost,
        uses_decision_rule=True,
        costs=matrix,
    )


def _class_index(typed: str, labels: tuple[str, ...]) -> int:
    label = find_label(typed, labels)
    if label is None:
        raise ValueError(unknown_name("label", typed, labels))
    return labels.index(label)


def function_metric(
    *,
    id: str,
    name: str,
    load: Callable[[], Callable[..., float]],
    parameters: Mapping[str, Any],
    needs: Literal["labels", "probabilities"],
    higher_is_better: bool,
) -> Metric:
    """Wrap a user's function of (y_true, y_pred) as a metric.

    `load` is called at the first use, so that stored scores can be read without the user's code.
    """
    load = cache(load)

    def call(predictions: Predictions) -> float:
        function = load()
        task = predictions.task
        keywords = dict(parameters)
        arguments = inspect.signature(function).parameters
        labels = task.original_values(np.arange(len(task.labels)))
        if task.positive is not None and "pos_label" in arguments:
            keywords.setdefault("pos_label", labels[task.positive].item())
        if predictions.weights is not None:
            if "sample_weight" not in arguments:
                raise ValueError("the rows have weights, so the function needs the argument sample_weight.")
            keywords["sample_weight"] = predictions.weights.copy()
        if needs == "labels":
            y_pred = np.array(task.original_values(predictions.y_pred))
        else:
            # As scikit-learn's functions expect: 9 comes before 10, which as text it does not.
            y_pred = np.asarray(predictions.probabilities)[:, np.argsort(labels)]
        return function(np.array(task.original_values(predictions.y_true)), y_pred, **keywords)

    return Metric(
        id=id,
        revision=2,
        name=name,
        label=name,
        task=None if needs == "labels" else "classification",
        needs=needs,
        higher_is_better=higher_is_better,
        bounds=(-math.inf, math.inf),
        positive="optional",
        compute=call,
        uses_decision_rule=needs == "labels",
        has_unit=True,
    )
