"""Probabilities from the decision values of one-against-one machines."""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from bench._arrays import Bools, Floats, Ints

_SMALLEST_PROBABILITY = 1e-7


def fit_sigmoid(margins: Floats, positive: Bools) -> tuple[float, float]:
    """Slope and offset of the log odds, with Platt's (1999) softened targets."""
    positives, negatives = int(positive.sum()), int((~positive).sum())
    targets = np.where(positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    design = np.column_stack([margins, np.ones(len(margins))])

    def loss(line: Floats) -> tuple[float, Floats]:
        log_odds = design @ line
        value = -(targets @ log_expit(log_odds) + (1 - targets) @ log_expit(-log_odds))
        return value, (expit(log_odds) - targets) @ design

    start = [0.0, np.log((positives + 1) / (negatives + 1))]
    slope, offset = minimize(loss, start, jac=True, method="L-BFGS-B").x
    return float(slope), float(offset)


def couple(log_odds: Floats, pairs: Ints) -> Floats:
    """Class probabilities from those of the pairs, by Wu, Lin and Weng's (2004) second method."""
    rows, classes = len(log_odds), int(pairs.max()) + 1
    first_wins = np.clip(expit(log_odds), _SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY)
    system = np.zeros((rows, classes + 1, classes + 1))
    system[:, classes, :classes] = system[:, :classes, classes] = 1
    for (first, second), wins in zip(pairs, first_wins.T, strict=True):
        system[:, first, first] += (1 - wins) ** 2
        system[:, second, second] += wins**2
        system[:, first, second] = system[:, second, first] = -wins * (1 - wins)
    shares = np.maximum(np.linalg.solve(system, np.eye(classes + 1)[classes])[:, :classes], 0)
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))
