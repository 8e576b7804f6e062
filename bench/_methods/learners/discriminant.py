"""Linear and quadratic discriminant analysis."""

from __future__ import annotations

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from bench._arrays import Floats, Ints
from bench._methods.collinearity import DEPENDENT_BELOW, independent_variables, standardising
from bench._methods.features import Features
from bench._methods.learners.model import Learner, softmax

# MASS::lda ignores directions whose singular value is below 1e-4.
_SMALLEST_EIGENVALUE = 1e-8


class LDA(Learner):
    """Linear discriminant analysis, as MASS::lda.

    Priors are the class shares and the pooled covariance is unbiased. Columns that are constant
    or collinear within the classes are left out.
    """

    def _fit(self, features: Features, target: Ints, classes: int) -> None:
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
        kept = eigenvalues > _SMALLEST_EIGENVALUE
        whitening = scale * directions[:, kept] / np.sqrt(eigenvalues[kept])
        centres = whitening.T @ means
        self._weights = inverse_deviation * (whitening @ centres)
        self._offsets = np.log(sizes / features.rows) - np.square(centres).sum(axis=0) / 2

    def _probabilities(self, features: Features) -> Floats:
        return softmax((features.dummies() - self._centre).T @ self._weights + self._offsets)


class QDA(Learner):
    """Quadratic discriminant analysis, as MASS::qda.

    Columns that are constant or collinear in all rows are left out. A class whose covariance is
    still singular raises ValueError. No check depends on a column's unit.
    """

    def _fit(self, features: Features, target: Ints, classes: int) -> None:
        values = features.dummies()
        self._variables = independent_variables(values)
        if not len(self._variables):
            raise ValueError("no column varies")
        values = values[self._variables]
        self._densities = [_class_density(values[:, target == label]) for label in range(classes)]

    def _probabilities(self, features: Features) -> Floats:
        values = features.dummies()[self._variables]
        scores = [
            offset - np.square(whitening @ (values - mean)).sum(axis=0) / 2
            for mean, whitening, offset in self._densities
        ]
        return softmax(np.array(scores).T)


def _class_density(values: Floats) -> tuple[Floats, Floats, float]:
    """Mean, whitening matrix, and the log of class size over the determinant's root."""
    variables, rows = values.shape
    if rows <= variables:
        raise ValueError(f"a class has {rows} rows for {variables} columns, so its covariance is singular")
    mean, inverse_deviation = standardising(values)
    scaled = (values - mean) * inverse_deviation
    factor, failed = dpotrf(scaled @ scaled.T / (rows - 1), lower=True, clean=True)
    if failed or (np.diag(factor) ** 2 <= DEPENDENT_BELOW).any():
        raise ValueError("a column is constant or collinear within a class, so its covariance is singular")
    whitening = dtrtri(factor, lower=True)[0] * inverse_deviation.T
    return mean, whitening, float(np.log(rows) + np.log(np.diag(whitening)).sum())
