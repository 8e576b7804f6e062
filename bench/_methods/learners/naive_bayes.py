"""Naive Bayes for numeric and categorical features together."""

from __future__ import annotations

import numpy as np

from bench._arrays import Floats, Ints
from bench._methods.collinearity import DEPENDENT_BELOW, standardising
from bench._methods.features import Features
from bench._methods.learners.base import Learner
from bench._methods.learners.estimators import Classifier
from bench._methods.learners.model import softmax

_SHARE_FOR_ZERO = 0.001
# In units of the column's overall variance.
_VARIANCE_FLOOR = 1e-6


class NaiveBayes(Classifier):
    """Naive Bayes, as e1071::naiveBayes.

    Numbers are Gaussian, and categories use frequency tables in which a zero becomes 0.001.
    A class without a usable variance takes the pooled one, or a small floor.
    """

    def _fit(self, features: Features, target: Ints, classes: int, weights: Floats | None = None) -> None:
        members = target == np.arange(classes)[:, None]
        sizes = members.sum(axis=1)
        self._centre, self._scale = standardising(features.numbers)
        numbers = (features.numbers - self._centre) * self._scale
        self._means = numbers @ members.T / sizes
        squares = np.square(numbers - self._means[:, target]) @ members.T
        pooled = squares.sum(axis=1, keepdims=True) / max(features.rows - classes, 1)
        variances = squares / np.maximum(sizes - 1, 1)
        self._variances = np.where(
            variances > DEPENDENT_BELOW, variances, np.maximum(pooled, _VARIANCE_FLOOR)
        )
        self._offsets = np.log(sizes) - np.log(self._variances).sum(axis=0) / 2
        self._log_shares = {}
        for variable in np.flatnonzero(features.levels):
            level_and_class = features.values[variable].astype(np.int64) * classes + target
            counts = np.bincount(level_and_class, minlength=(features.levels[variable] + 1) * classes)
            shares = counts.reshape(-1, classes) / sizes
            self._log_shares[variable] = np.log(np.where(shares > 0, shares, _SHARE_FOR_ZERO))

    def _output(self, features: Features) -> Floats:
        numbers = ((features.numbers - self._centre) * self._scale).T
        distances = [
            np.square(numbers - mean) @ (0.5 / variance)
            for mean, variance in zip(self._means.T, self._variances.T, strict=True)
        ]
        scores = self._offsets - np.array(distances).T
        for variable, log_shares in self._log_shares.items():
            scores += log_shares[features.values[variable].astype(np.int64)]
        return softmax(scores)


METHOD = Learner(
    id="bench.learners.NaiveBayes",
    revision=1,
    libraries=("numba",),
    estimator="bench.learners.NaiveBayes",
    fit_seconds=lambda shape, parameters: 2e-4 + 1.5e-8 * shape.entries,
)
