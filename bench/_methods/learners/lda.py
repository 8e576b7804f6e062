"""Linear discriminant analysis."""

from __future__ import annotations

import numpy as np

from bench._arrays import Floats, Ints
from bench._methods.collinearity import DEPENDENT_BELOW, standardising
from bench._methods.features import Features
from bench._methods.learners.base import Learner
from bench._methods.learners.estimators import Classifier
from bench._methods.learners.model import softmax

# MASS::lda ignores directions whose singular value is below 1e-4.
_MIN_EIGENVALUE = 1e-8


class LDA(Classifier):
    """Linear discriminant analysis, as MASS::lda.

    Priors are the class shares and the pooled covariance is unbiased. Columns that are constant
    or collinear within the classes are left out.
    """

    def _fit(self, features: Features, target: Ints, classes: int, weights: Floats | None = None) -> None:
        values = features.dummies()
        self._centre, inverse_deviation = standardising(values)
        values = (values - self._centre) * inverse_deviation
        members = target == np.arange(classes)[:, None]
        sizes = members.sum(axis=1)
        means = values @ members.T / sizes
        residuals = values - means[:, target]
        within = residuals @ residuals.T
        variance = np.diag(within) / (features.rows - 1)
        usable = variance > DEPENDENT_BELOW
        if not usable.any():
            raise ValueError("no column varies within the classes")
        scale = np.divide(1.0, np.sqrt(variance), out=np.zeros_like(variance), where=usable)[:, None]
        eigenvalues, directions = np.linalg.eigh(scale * within * scale.T / (features.rows - classes))
        kept = eigenvalues > _MIN_EIGENVALUE
        whitening = scale * directions[:, kept] / np.sqrt(eigenvalues[kept])
        centres = whitening.T @ means
        self._weights = inverse_deviation * (whitening @ centres)
        self._offsets = np.log(sizes / features.rows) - np.square(centres).sum(axis=0) / 2

    def _output(self, features: Features) -> Floats:
        return softmax((features.dummies() - self._centre).T @ self._weights + self._offsets)


METHOD = Learner(
    id="bench.learners.LDA",
    revision=1,
    libraries=("numba",),
    estimator="bench.learners.LDA",
    fit_seconds=lambda shape, parameters: (
        2e-4 + shape.entries * (1e-8 + 1e-10 * shape.width) + 1e-7 * shape.width**2
    ),
)
