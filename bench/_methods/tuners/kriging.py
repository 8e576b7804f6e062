"""Bayesian optimisation by kriging with expected improvement (Jones, Schonlau and Welch 1998).

The model is a Gaussian process with a constant mean, a Matérn 5/2 correlation with one length
scale per axis, and a nugget. With n points and q axes, R is the (n, n) correlation matrix and
`whitening` the inverse of its Cholesky factor. A new point adds one row to that; length scales and
nugget are fitted again, by maximum likelihood, each time the points have grown by a quarter.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri, dtrtri
from scipy.optimize import fmin_l_bfgs_b
from scipy.special import ndtr

from bench._arrays import Bools, Floats
from bench._methods.kernels.compiled import vectorised
from bench._methods.ranges import Range
from bench._methods.tuners.base import Tuner
from bench._methods.tuners.search import search
from bench._methods.tuners.space import Space

_REFIT_GROWTH = 1.25
_LOG_SCALE_BOUNDS = (math.log(0.01), math.log(20.0))
_LOG_NUGGET_BOUNDS = (math.log(1e-10), math.log(1.0))
_LIKELIHOOD_CALLS = 15
_CANDIDATES_PER_AXIS = 64
_REFINING_CANDIDATES = 32
_LEADERS = 4


@vectorised
def _scaled_distances(a: Floats, b: Floats, scales: Floats, is_categorical: Bools) -> Floats:
    """Compute sqrt(5) times the scaled distances between the rows of `a` and the columns of `b`."""
    distances = np.zeros((len(a), b.shape[1]))
    for i in range(len(a)):
        for axis in range(len(scales)):
            weight, coordinate = 5.0 / scales[axis] ** 2, a[i, axis]
            if is_categorical[axis]:
                for j in range(b.shape[1]):
                    distances[i, j] += weight * (coordinate != b[axis, j])
            else:
                for j in range(b.shape[1]):
                    distances[i, j] += weight * (coordinate - b[axis, j]) ** 2
        for j in range(b.shape[1]):
            # Beyond this the correlation is 0 for all purposes, and products would turn subnormal.
            distances[i, j] = np.sqrt(distances[i, j] if distances[i, j] < 2500.0 else 2500.0)
    return distances


@vectorised
def _matern(distances: Floats, decay: Floats) -> Floats:
    """Compute the Matérn 5/2 correlation. `decay` is exp(-distances), which numpy computes faster."""
    correlation = np.empty_like(decay)
    for i in range(len(decay)):
        for j in range(decay.shape[1]):
            correlation[i, j] = decay[i, j] * (1.0 + distances[i, j] * (1.0 + distances[i, j] / 3.0))
    return correlation


class Kriging:
    """Proposes the point with the highest expected improvement under the Gaussian process."""

    def __init__(self, space: Space, random: np.random.Generator) -> None:
        self._space, self._random = space, random
        # The logarithms of each axis's length scale, and last of the nugget.
        self._log_parameters = np.log([0.3] * space.dimensions + [1e-3])
        self._fitted_at = 0
        self._whitening = np.empty((0, 0))

    def propose(self, points: Floats, scores: Floats) -> Iterable[Floats]:
        """Return random and local candidates, ordered by their expected improvement."""
        q = self._space.dimensions
        uniform = self._random.random((_CANDIDATES_PER_AXIS * q, q))
        axes = np.ascontiguousarray(points.T)
        if scores.min() == scores.max():
            # Nothing to model yet, so look where no point is.
            candidates = self._space.snap(uniform)
            distances = _scaled_distances(candidates, axes, np.ones(q), self._space.is_categorical)
            return candidates[np.argsort(-distances.min(axis=1), kind="stable")]
        scores = (scores - scores.min()) / np.ptp(scores)
        self._update(points, axes, scores)

        ones, whitened = self._whitening.sum(axis=1), self._whitening @ scores
        mean = ones @ whitened / (ones @ ones)
        residuals = whitened - mean * ones
        variance = residuals @ residuals / len(scores)
        # The scores hold noise, so the score to beat is the model's value at the best point.
        incumbent = (scores - math.exp(self._log_parameters[-1]) * (residuals @ self._whitening)).min()

        def improvement(candidates: Floats) -> Floats:
            whitened_correlation = self._correlation(candidates, axes) @ self._whitening.T
            unexplained = 1 - np.einsum("ij,ij->i", whitened_correlation, whitened_correlation)
            deviation = np.sqrt(variance * np.maximum(unexplained, 1e-14))
            z = np.maximum((incumbent - mean - whitened_correlation @ residuals) / deviation, -30.0)
            return np.asarray(deviation * (z * ndtr(z) + np.exp(-z * z / 2) / math.sqrt(2 * math.pi)))

        leaders = points[np.argsort(scores, kind="stable")[:_LEADERS]]
        # A little beyond the cube, so that snapping also tries its faces.
        first = self._space.snap(np.concatenate([uniform * 1.04 - 0.02, self._neighbours(leaders)]))
        first_gain = improvement(first)
        second = self._space.snap(self._neighbours(first[[first_gain.argmax()]]))
        gain = np.concatenate([first_gain, improvement(second)])
        return np.concatenate([first, second])[np.argsort(-gain, kind="stable")]

    def _neighbours(self, centres: Floats) -> Floats:
        """Draw random neighbours of the centres, at distances from 0.0005 to 0.2."""
        count = _REFINING_CANDIDATES
        radius = np.exp(self._random.uniform(math.log(5e-4), math.log(0.2), (count, 1)))
        steps = self._random.standard_normal((count, self._space.dimensions))
        radius = np.where(self._space.is_categorical, 0.3, radius)
        return np.asarray(centres[np.arange(count) % len(centres)] + radius * steps)

    def _correlation(self, points: Floats, axes: Floats) -> Floats:
        distances = _scaled_distances(
            points, axes, np.exp(self._log_parameters[:-1]), self._space.is_categorical
        )
        return _matern(distances, np.exp(-distances))

    def _update(self, points: Floats, axes: Floats, scores: Floats) -> None:
        """Bring `_whitening` up to date: by adding a row where possible, and otherwise by factoring anew."""
        n = len(points)
        if n >= _REFIT_GROWTH * self._fitted_at:
            self._fit_likelihood(points, axes, scores)
            self._fitted_at = n
        elif len(self._whitening) == n - 1:
            whitened_correlation = self._whitening @ self._correlation(points[-1:], axes)[0, :-1]
            nugget = math.exp(self._log_parameters[-1])
            unexplained_variance = 1 + nugget - whitened_correlation @ whitened_correlation
            if unexplained_variance > nugget / 2:
                grown = np.zeros((n, n))
                grown[:-1, :-1] = self._whitening
                grown[-1, :-1], grown[-1, -1] = -whitened_correlation @ self._whitening, 1.0
                grown[-1] /= math.sqrt(unexplained_variance)
                self._whitening = grown
                return
        while (factor := _cholesky(self._correlation(points, axes), self._log_parameters[-1])) is None:
            self._log_parameters[-1] += math.log(10)
        self._whitening = np.ascontiguousarray(dtrtri(factor, lower=True)[0])

    def _fit_likelihood(self, points: Floats, axes: Floats, scores: Floats) -> None:
        """Fit the length scales and the nugget by maximum likelihood, with L-BFGS-B."""
        n = len(points)
        categorical = self._space.is_categorical
        differences = axes[:, :, None] - axes[:, None, :]
        squared_differences = np.where(
            categorical[:, None, None], differences != 0, differences * differences
        ).reshape(len(axes), -1)
        sides = np.column_stack([np.ones(n), scores])

        def deviance(log_parameters: Floats) -> tuple[float, Floats]:
            """Return the deviance per point, with the mean and variance profiled out, and its gradient."""
            scales = np.exp(log_parameters[:-1])
            distances = _scaled_distances(points, axes, scales, categorical)
            decay = np.exp(-distances)
            factor = _cholesky(_matern(distances, decay), log_parameters[-1])
            if factor is None:
                return 1e3, -np.eye(len(log_parameters))[-1]
            log_determinant = 2 * np.log(factor.diagonal()).sum()
            lower = dpotri(factor, lower=True)[0]
            inverse = lower + lower.T
            inverse.flat[:: n + 1] /= 2
            by_ones, by_scores = (inverse @ sides).T
            mean = by_scores.sum() / by_ones.sum()
            weights = by_scores - mean * by_ones
            variance = max((scores - mean) @ weights / n, 1e-300)
            sensitivity = inverse - np.outer(weights, weights / variance)
            by_scale = (
                squared_differences @ (sensitivity * decay * (1 + distances)).ravel() * 5 / (3 * scales**2)
            )
            gradient = np.append(by_scale, sensitivity.trace() * math.exp(log_parameters[-1]))
            return math.log(variance) + log_determinant / n, gradient / n

        bounds = [_LOG_SCALE_BOUNDS] * len(axes) + [_LOG_NUGGET_BOUNDS]
        self._log_parameters, *_ = fmin_l_bfgs_b(
            deviance, self._log_parameters, bounds=bounds, maxfun=_LIKELIHOOD_CALLS, pgtol=3e-3
        )


def _cholesky(correlation: Floats, log_nugget: float) -> Floats | None:
    """Add the nugget and factor the matrix, in place. None if it is not positive definite."""
    correlation.flat[:: len(correlation) + 1] += math.exp(log_nugget)
    factor, failed = dpotrf(correlation.T, lower=True, clean=True, overwrite_a=True)
    return None if failed else factor


def _warm_up() -> None:
    search(lambda point: point["x"], Space({"x": Range(low=0.0, high=1.0)}), METHOD, 4, 1, 0)


METHOD = Tuner(
    id="kriging", revision=1, libraries=("numba",), proposer=Kriging, step_seconds=6e-4, warm_up=_warm_up
)
