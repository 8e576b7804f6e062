"""Making other people's estimators keep a job's rules: its seed, its cores and the data's labels."""

from __future__ import annotations

import random
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench._arrays import Floats
from bench._columns.labels import find_label
from bench._errors import unknown_name
from bench._methods.boosters import adapt_catboost, is_from
from bench._methods.building import nested_estimators
from bench._task.base import Objective

_KEYED_BY_CLASS = ("class_weight", "class_weights", "sampling_strategy")


@dataclass(frozen=True)
class Context:
    """What one fit of a learner or a step may know beside its rows."""

    seed: int
    cores: int
    #: The data set's labels.
    labels: tuple[str, ...]
    #: The places among them of the classes that have a training row. The target counts among these.
    trained: tuple[int, ...]
    #: What a regressor should lower. None where the target has classes.
    objective: Objective | None = None


def adapt(estimator: Any, context: Context) -> Any:
    """Changes the estimator, and leaves alone what the user has set."""
    if not hasattr(estimator, "get_params"):
        return estimator
    given = estimator.get_params()
    changes: dict[str, Any] = dict.fromkeys(_unset(given, "random_state"), context.seed)
    if context.cores > 1:
        # Only the outermost, or each of its threads would start as many again.
        changes |= dict.fromkeys(sorted(_unset(given, "n_jobs"), key=len)[:1], context.cores)
    for name, by_class in keyed_by_class(estimator).items():
        changes[name] = by_trained_class(by_class, context)
    if changes:
        estimator.set_params(**changes)
    for part in nested_estimators(estimator).values():
        if is_from(part, "catboost"):
            adapt_catboost(part, context.seed, context.cores)
    return estimator


def by_trained_class(by_class: Mapping[Any, Any], context: Context) -> dict[int, Any]:
    """From the data's labels as keys to the numbers that the target has."""
    places = class_indices(list(by_class), context.labels)
    return {
        context.trained.index(place): value
        for place, value in zip(places, by_class.values(), strict=True)
        if place in context.trained
    }


def in_class_order(columns: Floats, estimator: Any) -> Floats:
    """An estimator's columns are in the order of its own `classes_`, which need not be sorted."""
    classes = getattr(estimator, "classes_", None)
    if classes is None:
        return columns
    numbers = np.asarray(classes).astype(np.float64)
    if not np.array_equal(np.sort(numbers), np.arange(columns.shape[1])):
        raise ValueError("classes_ must hold the training labels, each once")
    return columns[:, np.argsort(numbers)]


def carried_file(name: str) -> Path:
    """A file that travels with the user's modules, under a name that holds its hash."""
    return next(path for folder in sys.path if (path := Path(folder, name)).is_file())


def seed_global_generators(seed: int) -> None:
    """For estimators that have no generator of their own."""
    np.random.seed(seed)
    random.seed(seed)


def keyed_by_class(estimator: Any) -> dict[str, Mapping[Any, Any]]:
    given = estimator.get_params() if hasattr(estimator, "get_params") else {}
    return {
        name: value
        for name, value in given.items()
        if name.rpartition("__")[2] in _KEYED_BY_CLASS and isinstance(value, Mapping)
    }


def class_indices(keys: Sequence[Any], labels: Sequence[str]) -> list[int]:
    """The classes that a mapping's keys mean: the data's labels, or else places among them from 0."""
    found = [find_label(key, labels) for key in keys]
    if None not in found:
        return [labels.index(str(label)) for label in found]
    if all(str(key).isdecimal() and int(key) < len(labels) for key in keys):
        return [int(key) for key in keys]
    raise ValueError(unknown_name("label", keys[found.index(None)], labels))


def _unset(parameters: Mapping[str, Any], last_part: str) -> list[str]:
    return [
        name for name, value in parameters.items() if name.rpartition("__")[2] == last_part and value is None
    ]
