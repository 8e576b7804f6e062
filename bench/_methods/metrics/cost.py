"""The mean cost of a row, by a matrix from truth to prediction."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache

import numpy as np

from bench._arrays import Floats
from bench._datasets.labels import find_label
from bench._errors import unknown_name
from bench._hashing import digest
from bench._methods.metrics.base import Metric, Predictions


def cost_metric(name: str, costs: Mapping[str, Mapping[str, float]]) -> Metric:
    """Unless `costs` says otherwise, a mistake costs 1 and a right answer nothing."""

    @cache
    def matrix(labels: tuple[str, ...]) -> Floats:
        filled = 1 - np.eye(len(labels))
        for truth, row in costs.items():
            for predicted, cost in row.items():
                filled[_place(truth, labels), _place(predicted, labels)] = cost
        return filled

    def mean_cost(predictions: Predictions) -> float:
        return float(matrix(predictions.classes.labels)[predictions.truth, predictions.predicted].mean())

    values = [0.0, 1.0, *(cost for row in costs.values() for cost in row.values())]
    return Metric(
        id=f"cost-{digest(costs)[:16]}",
        revision=1,
        name=name,
        label=name,
        needs="labels",
        higher_is_better=False,
        bounds=(min(values), max(values)),
        compute=mean_cost,
    )


def _place(typed: str, labels: tuple[str, ...]) -> int:
    label = find_label(typed, labels)
    if label is None:
        raise ValueError(unknown_name("label", typed, labels))
    return labels.index(label)
