"""Making third-party estimators follow a job's seed, its number of cores and the data's labels."""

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
from bench._methods.row_splitter import RowSplitter
from bench._task.base import Objective

_KEYED_BY_CLASS = ("class_weight", "class_weights", "sampling_strategy")


@dataclass(frozen=True)
class Context:
    """What one fit of a learner or a step may know beside its rows."""

    seed: int
    cores: int
    #: The data set's labels.
    labels: tuple[str, ...]
    #: The indices of the labels that have a training row. The target holds positions in this tuple.
    trained: tuple[int, ...]
    #: The loss that a regressor should minimise. None for classification.
    objective: Objective | None = None
    #: For a learner that validates itself: how to divide its rows, and how many of its last columns were
    #: made from dates, text, codes and large categories.
    splitter: RowSplitter | None = None
    made_features: int = 0


def adapt(estimator: Any, context: Context) -> Any:
    """Set an estimator's seeds and cores where the user has not, and translate its class weights.

    The estimator is changed in place, and returned.
    """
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
    """Rekey a mapping, such as `class_weight`, from the data's labels to the encoded target's classes."""
    indices = class_indices(list(by_class), context.labels)
    return {
        context.trained.index(index): value
        for index, value in zip(indices, by_class.values(), strict=True)
        if index in context.trained
    }


def in_class_order(columns: Floats, estimator: Any) -> Floats:
    """Sort the columns of an estimator's output by class, since its `classes_` need not be sorted."""
    classes = getattr(estimator, "classes_", None)
    if classes is None:
        return columns
    numbers = np.asarray(classes).astype(np.float64)
    if not np.array_equal(np.sort(numbers), np.arange(columns.shape[1])):
        raise ValueError("classes_ must hold the training labels, each once")
    return columns[:, np.argsort(numbers)]


def carried_file(name: str) -> Path:
    """Find a file that was shipped to the worker with the user's modules. Its name holds its hash."""
    candidates = (Path(folder, name) for folder in sys.path)
    return next(path for path in candidates if path.is_file())


def seed_global_generators(seed: int) -> None:
    """Seed numpy's and Python's global generators, for estimators that have no `random_state`."""
    np.random.seed(seed)
    random.seed(seed)


def keyed_by_class(estimator: Any) -> dict[str, Mapping[Any, Any]]:
    """Return the estimator's parameters that map classes to values, such as `class_weight`."""
    given = estimator.get_params() if hasattr(estimator, "get_params") else {}
    return {
        name: value
        for name, value in given.items()
        if name.rpartition("__")[2] in _KEYED_BY_CLASS and isinstance(value, Mapping)
    }


def class_indices(keys: Sequence[Any], labels: Sequence[str]) -> list[int]:
    """Resolve a mapping's keys to class indices. The keys are labels, or else indices from 0."""
    matches = [find_label(key, labels) for key in keys]
    if None not in matches:
        return [labels.index(str(label)) for label in matches]
    if all(str(key).isdecimal() and int(key) < len(labels) for key in keys):
        return [int(key) for key in keys]
    raise ValueError(unknown_name("label", keys[matches.index(None)], labels))


def _unset(parameters: Mapping[str, Any], last_part: str) -> list[str]:
    """Return the names of the parameters called `last_part`, at any depth, whose value is None."""
    return [
        name for name, value in parameters.items() if name.rpartition("__")[2] == last_part and value is None
    ]
