"""Frequency and target encodings of crosses: the combinations of values in two or three columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._level_effects import LevelEffects

Cross = tuple[int, ...]
_MIN_Z = 4.0
_MAX_CANDIDATES = 600
# The most crosses of two columns. Half as many of three follow.
_MAX_PAIRS, _MAX_PAIRS_OF_LARGE = 10, 24
# An odd 64-bit multiplier, from the golden ratio.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class CrossEncoding:
    columns: Cross
    #: The hashes of the combinations that training had, sorted.
    keys: Array
    #: A row for each key, and a last one for an unseen key; a column for each feature.
    by_key: Array

    def apply(self, values: Floats) -> Array:
        keys = keys_of(values, self.columns)
        nearest = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.asarray(self.by_key[np.where(self.keys[nearest] == keys, nearest, -1)])


def keys_of(values: Floats, columns: Cross) -> Array:
    """Hash each row's values in these columns to 64 bits."""
    keys = np.zeros(len(values), np.uint64)
    for column in columns:
        # Adding 0 turns -0 into 0, and NaN has many bit patterns.
        keys ^= np.where(np.isnan(values[:, column]), np.inf, values[:, column] + 0.0).view(np.uint64)
        keys = (keys ^ (keys >> np.uint64(32))) * _MIXER
        keys ^= keys >> np.uint64(29)
    return keys


def statistics(indices: Ints, count: int, outcomes: Floats, weights: Floats) -> Array:
    """For each of `count` combinations: its share of these rows, and its shrunken mean outcomes."""
    effects = LevelEffects.fit(indices, count, outcomes, weights)
    shares = effects.sizes / (effects.sizes.sum() or 1)
    return np.column_stack([np.sqrt(shares), effects.shrunken_means]).astype(np.float32)


def find_crosses(
    values: Floats, columns: Sequence[int], large: Sequence[int], residuals: Floats
) -> list[Cross]:
    """Choose the crosses of `columns` whose combinations share a first model's out-of-fold residuals.

    The `large` categories are encoded alone too. Crosses of several of them need pass no test: most of their
    combinations are too rare for one, and how rare they are is a feature itself.
    """
    scores: dict[Cross, float] = {}

    def best(candidates: Sequence[Cross], count: int) -> list[Cross]:
        for cross in candidates:
            scores[cross] = _clustering(keys_of(values, cross), residuals)
        passed = [cross for cross in candidates if scores[cross] > _MIN_Z or set(cross) <= set(large)]
        return sorted(passed, key=lambda cross: -scores[cross])[:count]

    count = _MAX_PAIRS_OF_LARGE if len(large) > 2 else _MAX_PAIRS
    candidates = (tuple(sorted((first, second))) for first, second in combinations(columns, 2))
    pairs = best(list(islice(candidates, _MAX_CANDIDATES)), count)
    triples = {tuple(sorted({*pair, third})) for pair in pairs[:5] for third in columns if third not in pair}
    return [*((column,) for column in large), *pairs, *best(sorted(triples), count // 2)]


def _clustering(keys: Array, residuals: Floats) -> float:
    """Return the z-score of the covariance between the residuals of rows with one key."""
    _, indices, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    shares, covariance, variance = 1 / (sizes + 3), 0.0, 1e-30
    for column in residuals.T:
        squares = column * column
        sums, square_sums = np.bincount(indices, column), np.bincount(indices, squares)
        covariance += float(shares @ (sums**2 - square_sums))
        variance += 2 * shares**2 @ (square_sums**2 - np.bincount(indices, squares * squares)).clip(0)
    return float(covariance / np.sqrt(variance))
