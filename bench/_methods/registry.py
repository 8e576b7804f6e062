"""The only list of the built-in methods. A method's file is imported when it is asked for."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import Any

from bench._errors import unknown_name
from bench._methods.metrics.base import Metric

# Each name is a file in the folder of its kind, which defines METHOD.
METRICS = (
    "error",
    "accuracy",
    "balanced_accuracy",
    "f1",
    "mcc",
    "auc",
    "pr_auc",
    "cross_entropy",
    "brier",
    "precision",
    "recall",
    "f1_positive",
)


def _load(folder: str, file: str) -> Any:
    return import_module(f"bench._methods.{folder}.{file}").METHOD


@cache
def builtin_metrics() -> tuple[Metric, ...]:
    return tuple(_load("metrics", name) for name in METRICS)


@cache
def metric(name: str) -> Metric:
    """A built-in metric or one of scikit-learn's scorers. Raises ValueError for any other name."""
    known = {alias: each for each in builtin_metrics() for alias in (each.name, *each.aliases)}
    if name in known:
        return known[name]
    from bench._methods.metrics.scorer import scorer_metric, scorer_names

    if name not in scorer_names():
        raise ValueError(unknown_name("metric", name, [*known, *scorer_names()]))
    return scorer_metric(name)
