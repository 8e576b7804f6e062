"""Sethia's logistic regression."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from bench._methods.learners.base import Learner


class SethiaLogistic(LogisticRegression):
    """L2-penalised, with liblinear for two classes and newton-cg for more."""

    def __init__(
        self, C: float = 1.0, tol: float = 1e-4, max_iter: int = 100, random_state: Any = None
    ) -> None:
        super().__init__(C=C, tol=tol, max_iter=max_iter, random_state=random_state)

    def fit(self, X: Any, y: Any) -> Any:
        self.solver = "liblinear" if len(np.unique(y)) == 2 else "newton-cg"
        return super().fit(X, y)


METHOD = Learner(
    id="bench.learners._logistic.SethiaLogistic",
    revision=1,
    libraries=("numba",),
    estimator=f"{__name__}.SethiaLogistic",
    fit_seconds=lambda shape, parameters: 5e-3 + 5e-7 * shape.cells * shape.outputs,
    similar=("sklearn.linear_model.LogisticRegression",),
)
