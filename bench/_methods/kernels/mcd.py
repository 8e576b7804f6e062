"""The minimum covariance determinant (MCD) estimator: the Fast MCD search, and its correction factors.

The search is that of Rousseeuw and Van Driessen (1999), and the small-sample corrections those of Pison, Van
Aelst and Willems (2002). There are n rows of p variables, and h of the rows form a subset.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import chdtr, chdtri

from bench._arrays import Array, Floats
from bench._methods.cache import Scope
from bench._methods.collinearity import DEPENDENT_BELOW
from bench._methods.kernels.concentration import EXACT_FIT, concentrate, estimate, start
from bench._methods.kernels.screening import Screen

# The settings of Rousseeuw and Van Driessen (1999). The first step only grows a start to h rows.
_STARTS = 500
_FIRST_STEPS = 3
_FINALISTS = 10
_MAX_STEPS = 200
_GROUP_ROWS = 300
_MAX_GROUPS = 5

# Pison, Van Aelst and Willems (2002) fit the bias at alpha 0.5 and 0.875 as 1 - exp(a) / n**b.
# For p of 1 and 2 they give (a, b). For more, they give (c, d) with a bias of c / p**d, at
# n = 2p² and at n = 3p².
_RAW_BIAS = {
    1: ((0.262024211897096, 0.604756680630497), (-0.351584646688712, 1.01646567502486)),
    2: ((0.673292623522027, 0.691365864961895), (0.446537815635445, 1.06690782995919)),
}
_RAW_BIAS_BY_P = (
    ((1.42764571687802, 1.26263336932151), (1.06141115981725, 1.28907991440387)),
    ((0.455179464070565, 1.11192541278794), (0.294241208320834, 1.09649329149811)),
)
_REWEIGHTED_BIAS = {
    1: ((1.11098143415027, 1.5182890270453), (-0.66046776772861, 0.88939595831888)),
    2: ((3.11101712909049, 1.91401056721863), (0.79473550581058, 1.10081930350091)),
}
_REWEIGHTED_BIAS_BY_P = (
    ((1.02842572724793, 1.67659883081926), (0.26800273450853, 1.35968562893582)),
    ((0.544482443573914, 1.25994483222292), (0.343791072183285, 1.25159004257133)),
)


def subset_size(alpha: float, n: int, p: int) -> int:
    """Return the subset size h for `alpha`, by equation 2 of Bischl, Schiffner and Weihs."""
    half = (n + p + 1) // 2
    return math.floor(2 * half - n + 2 * (n - half) * alpha)


# A search over alpha asks for the same few of these numbers thousands of times.
@lru_cache(maxsize=4096)
def chi_square_cut(p: int, quantile: float) -> float:
    """Return a quantile of the chi-square distribution with p degrees of freedom."""
    return float(chdtri(p, 1 - quantile))


@lru_cache(maxsize=4096)
def consistency_factor(p: int, share: float) -> float:
    """Return the factor that makes the covariance of a normal sample's innermost `share` consistent."""
    return float(share / chdtr(p + 2, chdtri(p, 1 - share)))


@lru_cache(maxsize=4096)
def _fitted_bias(p: int, n: int, reweighted: bool) -> tuple[float, float]:
    """Return the small-sample bias at alpha 0.5 and at alpha 0.875."""
    if p <= 2:
        bias = [math.exp(a) / n**b for a, b in (_REWEIGHTED_BIAS if reweighted else _RAW_BIAS)[p]]
    else:
        position = math.log(n / (2 * p * p)) / math.log(3 / 2)
        bias = [
            (c2 / p**d2) ** (1 - position) * (c3 / p**d3) ** position
            for (c2, d2), (c3, d3) in (_REWEIGHTED_BIAS_BY_P if reweighted else _RAW_BIAS_BY_P)
        ]
    return bias[0], bias[1]


def small_sample_share(p: int, n: int, alpha: float, *, reweighted: bool) -> float:
    """Return the share of the true covariance that the estimate reaches, interpolated in `alpha`.

    It is not positive if n is far too small.
    """
    bias = _fitted_bias(p, n, reweighted)
    if alpha <= 0.875:
        return 1 - (bias[0] + (bias[1] - bias[0]) * (alpha - 0.5) / 0.375)
    return 1 - bias[1] * (1 - alpha) / 0.125


@dataclass(frozen=True)
class _Estimates:
    """Several candidate estimates, each a mean and a whitening matrix."""

    means: Floats
    whitenings: Floats

    @classmethod
    def started(cls, points: Floats, shuffles: Array) -> _Estimates:
        """Make a starting estimate from each shuffle of the rows."""
        count, p = len(shuffles), points.shape[1]
        # A start that stays singular keeps these values, and so begins with the central rows.
        estimates = cls(np.zeros((count, p)), np.tile(np.eye(p), (count, 1, 1)))
        start(points, shuffles, estimates.means, estimates.whitenings, DEPENDENT_BELOW)
        return estimates

    def improved(self, points: Floats, h: int, steps: int, keep: int) -> tuple[_Estimates, bool]:
        """Take C-steps. Returns the best `keep` estimates, and whether the best is an exact fit."""
        means, whitenings, scores = self.means.copy(), self.whitenings.copy(), np.empty(len(self.means))
        columns = np.ascontiguousarray(points.T)
        concentrate(points, columns, h, steps, means, whitenings, scores, DEPENDENT_BELOW)
        # Equal scores are the same subset, found twice.
        best = np.unique(scores, return_index=True)[1][:keep]
        return _Estimates(means[best], whitenings[best]), bool(scores[best[0]] == EXACT_FIT)


def raw_distances(points: Floats, h: int, seed: int, shared: Scope) -> Floats | None:
    """Return the squared Mahalanobis distances under the raw MCD estimate, or None for an exact fit.

    `points` (n, p) are standardised.
    """
    n, p = points.shape
    if h == n:
        return classical_distances(points, points)
    if p == 1:
        # The best subset of one variable is the window of h sorted values with the least variance.
        ordered = np.sort(points[:, 0])
        sums, squares = (np.concatenate([[0], np.cumsum(ordered**power)]) for power in (1, 2))
        first = np.argmin(squares[h:] - squares[:-h] - (sums[h:] - sums[:-h]) ** 2 / h)
        return classical_distances(points, ordered[first : first + h, None])

    groups = min(n // _group_rows(p), _MAX_GROUPS)
    if groups < 2:
        finalists, exact = _starts(points, h, seed, shared).improved(points, h, _FIRST_STEPS, _FINALISTS)
        if exact:
            return None
    else:
        finalists = _best_of_groups(shared.get("groups", lambda: _started_groups(points, groups, seed)), h, n)
    best, exact = finalists.improved(points, h, _MAX_STEPS, 1)
    return None if exact else _squared_distances(points, best.means[0], best.whitenings[0])


def _group_rows(p: int) -> int:
    return max(_GROUP_ROWS, 5 * p)


def _shuffles(n: int, count: int, random: np.random.Generator) -> Array:
    return random.permuted(np.tile(np.arange(n, dtype=np.uint32), (count, 1)), axis=1)


def _starts(points: Floats, h: int, seed: int, shared: Scope) -> _Estimates:
    """Return the random starts for a search on all rows, without those that cannot become finalists."""
    shuffles = shared.get("shuffles", lambda: _shuffles(len(points), _STARTS, np.random.default_rng(seed)))
    screen = shared.get("screen", lambda: Screen.of(points, shuffles))
    if screen is None:
        return shared.get("starts", lambda: _Estimates.started(points, shuffles))
    return _Estimates.started(points, shuffles[screen.contenders(h, _FIRST_STEPS, _FINALISTS)])


def _started_groups(points: Floats, count: int, seed: int) -> list[tuple[Floats, _Estimates]]:
    """Split a sample of many rows into groups, each with its own random starts."""
    random = np.random.default_rng(seed)
    n, p = points.shape
    sample = random.permutation(n)[: _MAX_GROUPS * _group_rows(p)]
    groups = [points[rows] for rows in np.array_split(sample, count)]
    return [
        (rows, _Estimates.started(rows, _shuffles(len(rows), _STARTS // count, random))) for rows in groups
    ]


def _best_of_groups(groups: list[tuple[Floats, _Estimates]], h: int, n: int) -> _Estimates:
    """Search each group, then improve the groups' best estimates on the merged rows."""
    winners = [
        starts.improved(rows, len(rows) * h // n, _FIRST_STEPS, _FINALISTS)[0] for rows, starts in groups
    ]
    merged = np.concatenate([rows for rows, _ in groups])
    pooled = _Estimates(
        np.concatenate([winner.means for winner in winners]),
        np.concatenate([winner.whitenings for winner in winners]),
    )
    finalists, exact = pooled.improved(merged, len(merged) * h // n, _FIRST_STEPS - 1, _FINALISTS)
    # An exact fit may hold for the sample only, and it cut the other estimates' turn short.
    return pooled if exact else finalists


def classical_distances(points: Floats, sample: Floats) -> Floats | None:
    """Return the squared distances of `points` under the mean and covariance of `sample`.

    None if that covariance is singular.
    """
    size, p = sample.shape
    if size <= p:
        return None
    mean, whitening = np.empty(p), np.empty((p, p))
    rows = np.arange(size, dtype=np.uint32)
    scratch = np.empty((size, p)), np.empty((p + 1, p))
    if estimate(np.ascontiguousarray(sample), rows, *scratch, mean, whitening, DEPENDENT_BELOW) == EXACT_FIT:
        return None
    return _squared_distances(points, mean, whitening)


def _squared_distances(points: Floats, mean: Floats, whitening: Floats) -> Floats:
    return np.asarray(np.square((points - mean) @ whitening.T).sum(axis=1))
