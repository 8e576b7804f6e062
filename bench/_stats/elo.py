"""Elo ratings: a Bradley-Terry fit in which every data set weighs the same."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from bench._arrays import Floats
from bench._stats import ALPHA
from bench._stats.ranks import rank_rows

# Bootstrapping fewer data sets gives confidence intervals that are far too narrow.
MIN_DATASETS = 8
_MEAN_RATING = 1000
# 400 Elo points stand for odds of 10 to 1.
_POINTS_PER_LOG_ODDS = 400 / math.log(10)
# A prior: each method also draws one game, shared among its rivals. Without it, a method that always wins
# has no finite rating.
_PRIOR_DRAWS = 1.0
_BOOTSTRAP_SAMPLES = 200
_MAX_NEWTON_STEPS = 200
_NEWTON_TOLERANCE = 1e-3


def elo(datasets: Sequence[Floats]) -> tuple[Floats, Floats, Floats]:
    """Return each method's rating, and the limits of its bootstrap confidence interval over data sets.

    Each data set's losses have shape (methods, splits).
    """
    wins = np.array([_win_rates(losses) for losses in datasets], dtype=np.float32)
    n, k, _ = wins.shape
    strengths = _bradley_terry(wins.sum(axis=0, dtype=float), np.zeros(k))
    resampled = []
    for counts in np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), _BOOTSTRAP_SAMPLES):
        resampled_wins = np.tensordot(counts.astype(np.float32), wins, 1).astype(float)
        resampled.append(_bradley_terry(resampled_wins, strengths))
    low, high = np.quantile(resampled, [ALPHA / 2, 1 - ALPHA / 2], axis=0)
    return _as_rating(strengths), _as_rating(low), _as_rating(high)


def _as_rating(log_strengths: Floats) -> Floats:
    return _MEAN_RATING + _POINTS_PER_LOG_ODDS * log_strengths


def _win_rates(losses: Floats) -> Floats:
    """Return the fraction of the splits on which the row beats the column. A tie is half a win."""
    ranks = rank_rows(losses.T)
    net_wins = sum(np.sign(split - split[:, None]) for split in ranks)
    return np.asarray((1 + net_wins / len(ranks)) / 2)


def _bradley_terry(wins: Floats, start: Floats) -> Floats:
    """Fit the log strengths, with mean 0, by maximum likelihood and Newton's method."""
    k = len(wins)
    wins = (wins + _PRIOR_DRAWS / (2 * (k - 1))) * (1 - np.eye(k))
    games = wins + wins.T
    log_strengths = start
    for _ in range(_MAX_NEWTON_STEPS):
        strengths = np.exp(log_strengths)
        win_probability = strengths[:, None] / (strengths[:, None] + strengths)
        gradient = (wins - games * win_probability).sum(axis=1)
        curvature = games * win_probability * (1 - win_probability)
        information = np.diag(curvature.sum(axis=1)) - curvature
        # Only differences of log strength matter. Adding 1 to every entry pins their mean.
        step = np.linalg.solve(information + 1, gradient)
        # A full step can overshoot where nearly all games go one way.
        log_strengths = log_strengths + step / max(1.0, np.abs(step).max())
        if np.abs(step).max() < _NEWTON_TOLERANCE:
            break
    return np.asarray(log_strengths - log_strengths.mean())
