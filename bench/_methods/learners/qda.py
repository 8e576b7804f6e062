"""Quadratic discriminant analysis."""

from __future__ import annotations

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from bench._arrays import Floats, Ints
from bench._methods.collinearity import DEPENDENT_BELOW, independent_variables, standardising
from bench._methods.features import Features
from bench._methods.learners.base import Learner
from bench._methods.learners.estimators import Classifier
from bench._methods.learners.model import softmax


class QDA(Classifier):
    """Quadratic discriminant analysis, as MASS::qda.

    Columns that are constant or collinear in all rows are left out. A class whose covariance is
    still singular raises ValueError. No check depends on a column's unit.
    """

    def _fit(self, features: Features, target: Ints, classes: int, weights: Floats | None = None) -> None:
        values = features.dummies()
        self._variables = independent_variables(values)
        if not len(self._variables):
            raise ValueError("no column varies")
        values = values[self._variables]
        self._densities = [_class_density(values[:, target == label]) for label in range(classes)]

    def _output(self, features: Features) -> Floats:
        values = features.dummies()[self._variables]
        scores = [
            offset - np.square(whitening @ (values - mean)).sum(axis=0) / 2
            for mean, whitening, offset in self._densities
        ]
        return softmax(np.array(scores).T)


def _class_density(values: Floats) -> tuple[Floats, Floats, float]:
    """Return a class's mean, its whitening matrix, and log(rows / sqrt(det(covariance)))."""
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


METHOD = Learner(
    id="bench.learners.QDA",
    revision=1,
    libraries=("numba",),
    estimator="bench.learners.QDA",
    fit_seconds=lambda shape, parameters: 3e-4 + shape.entries * (2e-8 + 1e-10 * shape.width),
)
