"""Adapts a least-squares member's predictions to the problem's loss, by its out-of-fold predictions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from bench._arrays import Floats
from bench._methods.learners.portfolio.base import Problem, Rows

# Poisson means are scaled to an average of 1.
_MIN_POISSON_MEAN = 0.01


@dataclass(frozen=True)
class Link:
    """Platt scaling of fitted class indicators, or the shift from a mean to a median or another quantile."""

    problem: Problem
    slope: float
    offsets: Floats

    @classmethod
    def learn(cls, problem: Problem, fitted: Floats, rows: Rows) -> Link:
        if problem.classes:
            return cls._platt(problem, fitted, rows)
        shift = 0.0
        if problem.loss not in ("squared", "poisson"):
            loss, residuals = problem.loss_on(rows.target, rows.weights), rows.target - fitted[:, 0]
            bounds = residuals.min(), residuals.max()
            shift = minimize_scalar(lambda each: loss(fitted + each), bounds=bounds).x
        return cls(problem, 1.0, np.array([shift]))

    @classmethod
    def _platt(cls, problem: Problem, fitted: Floats, rows: Rows) -> Link:
        """Fit by maximum likelihood. A weak prior keeps separable or absent classes finite."""
        outcomes, weights = problem.outcomes(rows.target), rows.weights[:, None]
        loss_of, total = problem.loss_on(rows.target, rows.weights), rows.weights.sum()
        precisions = np.array([0.01, *[0.05] * problem.score_count])

        def loss(parameters: Floats) -> tuple[float, Floats]:
            means = problem.means(parameters[0] * fitted + parameters[1:])
            errors = (means - outcomes) * weights
            gradient = np.append(np.vdot(errors, fitted), errors.sum(axis=0)) + precisions * parameters
            return total * loss_of(means) + precisions @ parameters**2 / 2, gradient

        found = minimize(loss, 4 * np.eye(len(precisions))[0], jac=True, method="L-BFGS-B").x
        return cls(problem, found[0], found[1:])

    def apply(self, fitted: Floats) -> Floats:
        scores = self.slope * fitted + self.offsets
        if self.problem.classes:
            return self.problem.means(scores)
        return scores.clip(_MIN_POISSON_MEAN) if self.problem.loss == "poisson" else scores
