"""Coding and the steps `ro`, `pca` and `fil`, learned from one set of training rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench._arrays import Floats, Ints
from bench._datasets.table import Table
from bench._methods.cache import Scope
from bench._methods.features import Coding, Features
from bench._methods.steps import fil
from bench._methods.steps.pca import Rotation
from bench._methods.steps.ro import inliers


@dataclass(frozen=True)
class Training:
    coding: Coding
    features: Features
    # The data set's classes that have a training row; `target` counts among these.
    labels: Ints
    target: Ints

    @classmethod
    def learn(cls, table: Table, cells: Floats, target: Ints) -> Training:
        coding = Coding.learn(cells, np.array([levels is not None for levels in table.levels]))
        present = np.bincount(target) > 0
        if present.sum() < 2:
            raise ValueError("the training rows hold only one class")
        return cls(coding, coding.apply(cells), np.flatnonzero(present), (np.cumsum(present) - 1)[target])


@dataclass(frozen=True)
class Preprocessed:
    """What the steps made of the training rows, and what they do to test rows."""

    _features: Features
    target: Ints
    _rotation: Rotation | None
    _variables: Ints | None
    # Places in `Training.labels` of the classes that `ro` left whole.
    whole_classes: list[int]
    # Settings that lead to the same rows and variables lead to the same scope.
    shared: Scope

    @property
    def features(self) -> Features:
        return self._features if self._variables is None else self._features.take_variables(self._variables)

    def apply(self, test: Features) -> Features:
        test = test if self._rotation is None else self._rotation.apply(test)
        return test if self._variables is None else test.take_variables(self._variables)


def preprocess(
    training: Training,
    steps: tuple[str, ...],
    values: Mapping[str, Any],
    seeds: Mapping[str, int],
    shared: Scope,
) -> Preprocessed:
    features, target, classes = training.features, training.target, len(training.labels)
    rotation, variables = None, None
    whole: list[int] = []
    if "ro" in steps:
        kept, whole = inliers(
            features,
            target,
            classes,
            values["ro.alpha"],
            values["ro.quantile"],
            seeds["ro"],
            shared.within("ro"),
        )
        if not kept.all():
            shared = shared.within("rows", np.packbits(kept).tobytes())
            features, target = shared.get("kept", lambda: (features.take_rows(kept), target[kept]))
    if "pca" in steps and features.is_numeric.any():
        shared = shared.within("pca")
        rotation, features = shared.get("rotated", lambda: _rotated(features))
    if "fil" in steps:
        count = fil.kept_count(values["fil.percentage"], features.variables)
        if count < features.variables:
            importance = shared.get(
                "importance", lambda: fil.importances(features, target, classes, seeds["fil"])
            )
            shared, variables = shared.within("fil", count), fil.best_variables(importance, count)
    return Preprocessed(features, target, rotation, variables, whole, shared)


def _rotated(features: Features) -> tuple[Rotation, Features]:
    rotation = Rotation.learn(features)
    return rotation, rotation.apply(features)
