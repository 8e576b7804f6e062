"""The member that is a Gaussian process, with a length scale for each column.

The kernel is exp(-r) (1 + s r) of the scaled distance r, so the smoothness s runs from Matérn 1/2 to 3/2. The
hyperparameters maximise the marginal likelihood of mini-batches. Many rows are divided among local experts.
Classes are fitted as indicators.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack
from scipy.special import expit

from bench._arrays import Array, Floats, Ints
from bench._methods.learners.portfolio.base import Fit, Inputs, Job, Member, Problem
from bench._methods.learners.portfolio.knots import Knots

# Up to this many rows have one expert. Beyond, there is one for so many rows, fitted on so many around it.
_MAX_EXACT_ROWS, _ROWS_PER_EXPERT, _ROWS_OF_AN_EXPERT = 2500, 450, 1400
# The distance between two levels of a category is that of this difference in a number, times the root of 2.
_LEVEL_SIZE = 0.8
_MIN_NOISE = 1e-4
# From this many rows, the hyperparameters hardly overfit, and a fold starts from those of the last.
_MIN_ROWS_TO_REUSE = 2500
_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class _Coordinates:
    """Turns positions into points: a number gets one dimension, and a level or a missing value one each."""

    #: For each dimension: its column, and where its values by slot begin in `by_slot`.
    columns: Ints
    starts: Ints
    by_slot: Floats

    @classmethod
    def of(cls, knots: Sequence[Knots]) -> _Coordinates:
        columns, values = [], []
        for column, each in enumerate(knots):
            indicators = np.eye(each.slots)
            if each.is_category:
                dimensions = list(_LEVEL_SIZE * indicators[each.shares > 0])
            else:
                dimensions = [np.append((each.scaled + each.ranks) / 2, 0)]
                dimensions += [indicators[-1]] if each.shares[-1] else []
            columns += [column] * len(dimensions)
            values += dimensions
        starts = np.cumsum([0, *map(len, values)])[:-1]
        return cls(np.array(columns), starts, np.concatenate([*values, [0]]))

    def apply(self, positions: Array) -> Floats:
        fractions, whole = np.modf(positions[:, self.columns])
        slots = whole.astype(np.int64) + self.starts
        low = self.by_slot[slots]
        return np.asarray(low + fractions * (self.by_slot[slots + 1] - low))


class _Expert(NamedTuple):
    rows: Ints
    coefficients: Floats


@dataclass(frozen=True)
class FittedProcess:
    coordinates: _Coordinates
    scales: Floats
    smoothness: float
    mean: Floats
    #: The scaled training rows, and the centre of each expert.
    points: Array
    centres: Array
    experts: list[_Expert]

    def predict(self, inputs: Inputs) -> Floats:
        # In double precision, so that BLAS rounds a row alike in any batch.
        return self.means(self.coordinates.apply(inputs.positions) * self.scales)

    def means(self, points: Array) -> Floats:
        """Predict each point by the expert whose centre is nearest."""
        nearest = _nearest(points, self.centres.astype(points.dtype), 1)[:, 0]
        deviations = np.zeros((len(points), len(self.mean)))
        for index in np.unique(nearest).tolist():
            expert, served = self.experts[index], np.flatnonzero(nearest == index)
            known = self.points[expert.rows].astype(points.dtype)
            for rows in np.array_split(served, 1 + len(served) // _ROWS_AT_ONCE):
                correlations = _kernel(_distances(points[rows], known), self.smoothness)
                deviations[rows] = correlations @ expert.coefficients
        return np.asarray(self.mean + deviations)


@dataclass(frozen=True, kw_only=True)
class GaussianProcess(Member):
    #: Of the search for the hyperparameters.
    steps: int
    batch: int

    def needs_link(self, problem: Problem) -> bool:
        return True

    def fit(self, job: Job) -> Fit:
        random, coordinates = np.random.default_rng(job.seed), _Coordinates.of(job.knots)
        points, weights = coordinates.apply(job.train.inputs.positions), job.train.weights.clip(1e-6)
        outcomes = job.problem.outcomes(job.train.target)
        mean = np.average(outcomes, axis=0, weights=weights)
        outcomes -= mean
        if job.validation is None and job.earlier:
            settings = np.mean(job.earlier, axis=0)
        else:
            likelihood = _Likelihood(points, coordinates.columns, outcomes, weights)
            is_warm = bool(job.earlier) and len(points) >= _MIN_ROWS_TO_REUSE
            start = job.earlier[-1] if is_warm else likelihood.initial_settings()
            steps, rate = (self.steps // 5, 0.06) if is_warm else (self.steps, 0.25)
            settings = likelihood.maximise(start, steps, self.batch, rate, random)

        scales, noise, amplitude, smoothness = _unpacked(settings, coordinates.columns)
        # Single precision is twice as fast, and enough beside this much noise.
        points = (points * scales).astype(np.float32 if noise > 5e-3 * amplitude else np.float64)
        centres, neighbourhoods = _neighbourhoods(points, random)
        experts = [
            _Expert(rows, _solve(points[rows], outcomes[rows], noise / amplitude / weights[rows], smoothness))
            for rows in neighbourhoods
        ]
        process = FittedProcess(coordinates, scales, smoothness, mean, points, centres, experts)
        if job.validation is None:
            return Fit(process, settings)
        held_out = coordinates.apply(job.validation.inputs.positions) * scales
        return Fit(process, settings, process.means(held_out.astype(points.dtype)))


def _unpacked(settings: Floats, columns: Ints) -> tuple[Floats, float, float, float]:
    """Return each dimension's inverse length scale, the noise and signal variances, and the smoothness."""
    noise, amplitude = np.exp(settings[-3:-1]).tolist()
    return np.exp(settings[columns]), noise + _MIN_NOISE, amplitude, float(expit(settings[-1]))


class _Likelihood:
    """The marginal likelihood, by the logarithms of the columns' scales and the variances, and a logit."""

    def __init__(self, points: Floats, columns: Ints, outcomes: Floats, weights: Floats) -> None:
        self._points, self._columns, self._weights = points, columns, weights
        self._outcomes = outcomes / (
            math.sqrt(weights @ np.square(outcomes).mean(axis=1) / weights.sum()) or 1
        )

    def initial_settings(self) -> Floats:
        count = self._columns[-1] + 1
        return np.array([*[-0.3 - math.log(count) / 2] * count, -1, 0, 0])

    def maximise(
        self, start: Floats, steps: int, batch: int, rate: float, random: np.random.Generator
    ) -> Floats:
        """Climb by Adam, at a rate that falls to 0."""
        settings, momentum, variance = start.copy(), np.zeros(len(start)), np.zeros(len(start))
        rates = rate * np.array([*[1] * (len(start) - 3), 2, 1.5, 2])
        for step in range(1, steps + 1):
            gradient = self._gradient(settings, self._batch(settings, batch, random))
            momentum += 0.3 * (gradient - momentum)
            variance += 0.1 * (gradient**2 - variance)
            move = momentum / (1 - 0.7**step) / (np.sqrt(variance / (1 - 0.9**step)) + 1e-8)
            settings += rates * min(1, 2 * (1 - step / (steps + 1))) * move
        return settings

    def _batch(self, settings: Floats, size: int, random: np.random.Generator) -> Ints:
        """Draw rows. Of many, take those around three random ones, since near rows decide a prediction."""
        drawn = random.choice(len(self._points), min(len(self._points), 24 * size), replace=False)
        if len(drawn) <= 3 * size:
            return drawn[:size]
        points = self._points[drawn] * np.exp(settings[self._columns])
        return np.unique(drawn[_nearest(points[:3], points, size // 3)])

    def _gradient(self, settings: Floats, rows: Ints) -> Floats:
        scales, noise, amplitude, smoothness = _unpacked(settings, self._columns)
        points, noises = self._points[rows] * scales, noise / self._weights[rows]
        distances = _distances(points, points)
        decays = amplitude * np.exp(-distances)
        covariance = decays * (1 + smoothness * distances)
        factor, failed = lapack.dpotrf(covariance + np.diag(noises), lower=True)
        if failed:
            return np.zeros(len(settings))
        inverse, _ = lapack.dpotri(factor, lower=True)
        inverse += np.tril(inverse, -1).T
        coefficients = inverse @ self._outcomes[rows]
        # The derivative by the covariance matrix. A batch stands for more rows than it has.
        by_covariance = coefficients @ coefficients.T / coefficients.shape[1] - inverse
        by_covariance *= math.sqrt(len(self._points) / len(rows)) / 2
        weighted = by_covariance * decays
        by_squares = weighted * ((smoothness - 1) / np.maximum(distances, 1e-3) - smoothness)
        np.fill_diagonal(by_squares, 0)
        by_points = 2 * (by_squares.sum(axis=1)[:, None] * points - by_squares @ points)
        # Normal priors draw the scales' logarithms to their mean, and the signal's variance to 1.
        by_scales = np.bincount(self._columns, (by_points * points).sum(axis=0))
        by_scales -= (settings[:-3] - settings[:-3].mean()) / 2
        return np.array(
            [
                *by_scales,
                by_covariance.diagonal() @ noises * (1 - _MIN_NOISE / noise),
                np.vdot(by_covariance, covariance) - settings[-2] / 4,
                np.vdot(weighted, distances) * smoothness * (1 - smoothness),
            ]
        )


def _neighbourhoods(points: Array, random: np.random.Generator) -> tuple[Array, list[Ints]]:
    """Place the experts by k-means, and return their centres and the rows of each."""
    if len(points) <= _MAX_EXACT_ROWS:
        return points[:1], [np.arange(len(points))]
    centres = points[random.choice(len(points), len(points) // _ROWS_PER_EXPERT, replace=False)]
    for _ in range(3):
        cells = _nearest(points, centres, 1)[:, 0]
        sizes = np.bincount(cells)
        sums = np.column_stack([np.bincount(cells, dimension) for dimension in points.T])
        centres = (sums[sizes > 0] / sizes[sizes > 0, None]).astype(points.dtype)
    # An expert takes its own cell's rows, and then those nearest to the cell's border.
    cells = _nearest(points, centres, 1)[:, 0]
    to_own_centre = np.square(points - centres[cells]).sum(axis=1)
    offsets = np.square(points).sum(axis=1) - to_own_centre + 1e-3 * random.random(len(points))
    neighbourhoods = []
    for centre in centres:
        between_centres = np.sqrt(np.square(centres - centre).sum(axis=1))[cells] + 1e-2
        margins = (offsets - 2 * (points @ centre) + centre @ centre) / between_centres
        neighbourhoods.append(np.argpartition(margins, _ROWS_OF_AN_EXPERT)[:_ROWS_OF_AN_EXPERT].copy())
    return centres, neighbourhoods


def _solve(points: Array, outcomes: Floats, noises: Floats, smoothness: float) -> Floats:
    """Return the kernel's coefficients. Where rounding has spoilt the matrix, more noise is assumed."""
    covariance = _kernel(_distances(points - points[0], points - points[0]), smoothness)
    while True:
        np.fill_diagonal(covariance, 1 + noises)
        try:
            factor = cho_factor(covariance.T, lower=True, check_finite=False)
            return np.asarray(cho_solve(factor, outcomes.astype(points.dtype), check_finite=False))
        except np.linalg.LinAlgError:
            noises = 10 * noises + 1e-6


def _nearest(points: Array, others: Array, count: int) -> Ints:
    """Return the indices of each point's `count` nearest others, in no order."""
    if count >= len(others):
        return np.tile(np.arange(len(others)), (len(points), 1))
    halves, found = np.square(others).sum(axis=1) / 2, []
    for part in np.array_split(points, 1 + len(points) * len(others) // 2**20):
        excess = halves - part @ others.T
        # Copied, or the slice would keep all the indices alive.
        found.append(
            excess.argmin(axis=1)[:, None] if count == 1 else np.argpartition(excess, count)[:, :count].copy()
        )
    return np.concatenate(found)


def _distances(points: Array, others: Array) -> Array:
    squares = points @ (-2 * others.T)
    squares += np.square(points).sum(axis=1)[:, None]
    squares += np.square(others).sum(axis=1)
    # Above the rounding errors, which the root of nearly 0 would magnify.
    np.maximum(squares, 1e-8, out=squares)
    return np.asarray(np.sqrt(squares, out=squares))


def _kernel(distances: Array, smoothness: float) -> Array:
    """Return the correlations at these distances, in their place."""
    # Limited, since subnormal numbers are slow.
    np.minimum(distances, 20, out=distances)
    decays = np.exp(-distances)
    distances *= smoothness
    distances += 1
    distances *= decays
    return distances
