"""Tail probabilities. They come from scipy.special, since scipy.stats takes five times as long to import."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from bench._arrays import Floats

# The integrand of `range_tail` is smooth and vanishes at both ends, so a plain sum is exact to 1e-12.
_STEP = 0.05
_NORMAL_VALUES = np.arange(-8.0, 16.0, _STEP)


def t_below(t: Floats, freedom: Floats | float) -> Floats:
    return np.asarray(special.stdtr(freedom, t))


def t_quantile(chance: float, freedom: Floats | float) -> Floats:
    return np.asarray(special.stdtrit(freedom, chance))


def normal_below(z: Floats | float) -> Floats:
    return np.asarray(special.ndtr(z))


def chi_square_above(value: float, freedom: int) -> float:
    return float(special.chdtrc(freedom, value))


def f_above(value: float, numerator: int, denominator: int) -> float:
    return float(special.fdtrc(numerator, denominator, value))


def binomial_at_least(successes: int, trials: int, chance: float) -> float:
    return float(special.bdtrc(successes - 1, trials, chance))


def range_tail(widths: Floats, k: int) -> Floats:
    """The chance that k standard normal values span more than each width: the studentized range."""
    distinct, places = np.unique(widths, return_inverse=True)
    below = normal_below(_NORMAL_VALUES)
    weights = k * _STEP * np.exp(-(_NORMAL_VALUES**2) / 2) / math.sqrt(2 * math.pi)
    tails = [
        weights @ (below ** (k - 1) - (below - normal_below(_NORMAL_VALUES - width)) ** (k - 1))
        for width in distinct
    ]
    return np.where(distinct == 0, 1.0, np.clip(tails, 0, 1))[places]


def range_quantile(tail: float, k: int) -> float:
    """The width at which `range_tail` falls to `tail`."""
    low, high = 0.0, 16.0
    while high - low > 1e-11:
        middle = (low + high) / 2
        if range_tail(np.array([middle]), k)[0] > tail:
            low = middle
        else:
            high = middle
    return low
