"""Target and frequency encoding of large categories, and of whole numbers that turn out to be codes.

A level's value is the mean outcome of its training rows, shrunk towards the overall mean by empirical Bayes
(Micci-Barreca 2001). scikit-learn's encoder takes neither row weights nor folds that go forward in time.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench._arrays import Floats, Ints
from bench._datasets.table_rows import TableRows
from bench._features.base import MATRICES, Feature, Form, Learned, TrainingRows, outcome_names
from bench._level_effects import LevelEffects
from bench._limits import MAX_LEVELS

# The z-scores of a cross-fitted encoding from which it is kept: for a category, and to make a number a code.
_MIN_Z, _MIN_Z_OF_A_CODE = 2.0, 4.0


@dataclass(frozen=True)
class LevelEncoding:
    position: int
    name: str
    # The column's distinct values in training, sorted. Infinity stands for a missing value.
    keys: Floats
    # A row for each key, and a last one for unseen values; a column for each feature.
    by_key: Floats
    # Whether the column's numbers are given to a matrix as a category too.
    is_category: bool = False

    @cached_property
    def features(self) -> list[Feature]:
        means = outcome_names(f"{self.name}: target mean", self.by_key.shape[1] - 1)
        features = [Feature(name) for name in (f"{self.name}: frequency", *means)]
        if self.is_category:
            forms: tuple[Form, ...] = MATRICES if len(self.keys) <= MAX_LEVELS else ("sparse",)
            levels = (*map(repr, self.keys.tolist()), "other")
            features.append(Feature(f"{self.name}: code", forms, levels))
        return features

    def apply(self, rows: TableRows) -> list[Floats]:
        keys = _keys_of(rows.values[:, self.position])
        nearest = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        indices = np.where(self.keys[nearest] == keys, nearest, len(self.keys))
        return [*self.by_key[indices].T, *([indices.astype(float)] if self.is_category else [])]


def learn_levels(training: TrainingRows, position: int, *, is_number: bool) -> Learned | None:
    """Encode a column. None for numbers that are no codes. Means that predict nothing are left out."""
    keys, indices = np.unique(_keys_of(training.rows.values[:, position]), return_inverse=True)
    numbers = int(np.isfinite(keys).sum())
    if is_number and not (
        numbers and _effects(training, indices, numbers, np.flatnonzero(indices < numbers)).are_rough()
    ):
        return None
    whole = _statistics(training, indices, len(keys), np.arange(len(indices)))
    crossed = np.zeros((len(indices), whole.shape[1]))
    for known, encoded in training.folds:
        crossed[encoded] = _statistics(training, indices, len(keys), known)[indices[encoded]]
    crossed[~training.is_encoded, 0] = whole[indices[~training.is_encoded], 0]
    predicts = training.significance(crossed[:, 1:]) > (_MIN_Z_OF_A_CODE if is_number else _MIN_Z)
    if is_number and not predicts:
        return None
    width = whole.shape[1] if predicts else 1
    name = training.rows.table.columns[position]
    encoding = LevelEncoding(position, name, keys, whole[:, :width], is_category=is_number)
    return Learned(encoding, [*crossed[:, :width].T, *([indices.astype(float)] if is_number else [])])


def _keys_of(values: Floats) -> Floats:
    return np.where(np.isnan(values), np.inf, values)


def _statistics(training: TrainingRows, indices: Ints, count: int, rows: Ints) -> Floats:
    """For each level and an unseen one: the root of its share of these rows, and its shrunken means."""
    effects = _effects(training, indices, count + 1, rows)
    return np.column_stack([np.sqrt(effects.sizes / (effects.sizes.sum() or 1)), effects.shrunken_means])


def _effects(training: TrainingRows, indices: Ints, count: int, rows: Ints) -> LevelEffects:
    return LevelEffects.fit(indices[rows], count, training.outcomes[rows], training.weights[rows])
