"""Sethia's logistic regression."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression


class SethiaLogistic(LogisticRegression):
    """L2-penalised, with liblinear for two classes and newton-cg for more."""

    def __init__(
        self, C: float = 1.0, tol: float = 1e-4, max_iter: int = 100, random_state: Any = None
    ) -> None:
        super().__init__(C=C, tol=tol, max_iter=max_iter, random_state=random_state)

    def fit(self, X: Any, y: Any) -> Any:
        self.solver = "liblinear" if len(np.unique(y)) == 2 else "newton-cg"
        return super().fit(X, y)
