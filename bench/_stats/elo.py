"""Elo ratings: a Bradley-Terry fit in which every data set weighs the same."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from bench._arrays import Floats
from bench._stats import ALPHA
from bench._stats.ranks import rank_rows

# Resampling fewer data sets gives intervals that are far too narrow.
MIN_DATASETS = 8
_MEAN_RATING = 1000
# 400 points stand for odds of 10 to 1.
_POINTS_PER_LOG_ODDS = 400 / math.log(10)
# Each method also draws one game, shared among its rivals. Else one that always wins has no finite rating.
_DRAWN_GAMES = 1.0
_RESAMPLES = 200


def elo(datasets: Sequence[Floats]) -> tuple[Floats, Floats, Floats]:
    """Each method's rating with its interval, from each data set's losses of shape (methods, splits)."""
    wins = np.array([_win_shares(losses) for losses in datasets], dtype=np.float32)
    strengths = _bradley_terry(wins.sum(axis=0, dtype=float), np.zeros(wins.shape[1]))
    draws = np.random.default_rng(0).multinomial(len(wins), np.full(len(wins), 1 / len(wins)), _RESAMPLES)
    resampled = [
        _bradley_terry(np.tensordot(counts.astype(np.float32), wins, 1).astype(float), strengths)
        for counts in draws
    ]
    low, high = np.quantile(resampled, [ALPHA / 2, 1 - ALPHA / 2], axis=0)
    rating, low, high = _MEAN_RATING + _POINTS_PER_LOG_ODDS * np.array([strengths, low, high])
    return rating, low, high


def _win_shares(losses: Floats) -> Floats:
    """The share of the splits on which the row beats the column. A tie is half a win."""
    ranks = rank_rows(losses.T)
    return np.asarray((1 + sum(np.sign(split - split[:, None]) for split in ranks) / len(ranks)) / 2)


def _bradley_terry(wins: Floats, start: Floats) -> Floats:
    """The likeliest log strengths, with mean 0, by Newton's method."""
    k = len(wins)
    wins = (wins + _DRAWN_GAMES / (2 * (k - 1))) * (1 - np.eye(k))
    games, strengths = wins + wins.T, start
    for _ in range(200):
        power = np.exp(strengths)
        chance = power[:, None] / (power[:, None] + power)
        curvature = games * chance * (1 - chance)
        # Only differences of strength matter. Adding 1 to every entry pins their mean.
        step = np.linalg.solve(
            np.diag(curvature.sum(axis=1)) - curvature + 1, (wins - games * chance).sum(axis=1)
        )
        # A full step can overshoot where nearly all games go one way.
        strengths = strengths + step / max(1.0, np.abs(step).max())
        if np.abs(step).max() < 1e-3:
            break
    return np.asarray(strengths - strengths.mean())
