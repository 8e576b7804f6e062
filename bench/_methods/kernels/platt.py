"""Platt scaling and pairwise coupling: probabilities from the decision values of one-against-one SVMs."""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from bench._arrays import Bools, Floats, Ints

_MIN_PROBABILITY = 1e-7


def fit_sigmoid(margins: Floats, positive: Bools) -> tuple[float, float]:
    """Fit the slope and offset of the log odds, with the smoothed targets of Platt (1999)."""
    positives, negatives = int(positive.sum()), int((~positive).sum())
    targets = np.where(positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    design = np.column_stack([margins, np.ones(len(margins))])

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        log_odds = design @ coefficients
        value = -(targets @ log_expit(log_odds) + (1 - targets) @ log_expit(-log_odds))
        return value, (expit(log_odds) - targets) @ design

    start = [0.0, np.log((positives + 1) / (negatives + 1))]
    slope, offset = minimize(loss, start, jac=True, method="L-BFGS-B").x
    return float(slope), float(offset)


def couple(log_odds: Floats, pairs: Ints) -> Floats:
    """Combine pairwise log odds into class probabilities, by the second method of Wu, Lin and Weng (2004)."""
    rows, classes = len(log_odds), int(pairs.max()) + 1
    first_wins = np.clip(expit(log_odds), _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    system = np.zeros((rows, classes + 1, classes + 1))
    system[:, classes, :classes] = system[:, :classes, classes] = 1
    for (first, second), wins in zip(pairs, first_wins.T, strict=True):
        system[:, first, first] += (1 - wins) ** 2
        system[:, second, second] += wins**2
        system[:, first, second] = system[:, second, first] = -wins * (1 - wins)
    probabilities = np.maximum(np.linalg.solve(system, np.eye(classes + 1)[classes])[:, :classes], 0)
    return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))
