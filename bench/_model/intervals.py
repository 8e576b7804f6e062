"""Prediction intervals whose width follows the row, by normalised conformal prediction.

They are learned from out-of-fold residuals (Papadopoulos et al. 2008).
Their centre and spread follow the prediction, in bins. A small
forest then widens or narrows them by the row's own columns. The ends are quantiles of what is left.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bench._arrays import Floats, Ints
from bench._datasets.inspection.quick_model import analysis_of_variance
from bench._datasets.table_rows import TableRows
from bench._model.spread_forest import SpreadForest
from bench._task.regression import quantile

COVERAGE = 0.9
# The edges of the bins, as shares of the predictions. Errors change fastest at the ends.
_EDGES = (0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.96, 0.985, 0.995)
_MIN_ROWS_OF_A_BIN = 15
# A bin's own quantiles count half at this many rows.
_ROWS_FOR_OWN_QUANTILES = 400
# A value at the end of the target's range that this share of the rows has is a bound, as in a rating.
_SHARE_AT_A_BOUND = 0.02
_MIN_MISSING, _MIN_Z_IF_MISSING = 5, 3.0


class Bounds(NamedTuple):
    """What the target can be."""

    lowest: float = -np.inf
    highest: float = np.inf

    @classmethod
    def of(cls, target: Floats) -> Bounds:
        """A target that never was negative cannot be, and a share or a percentage cannot pass its whole."""
        low, high = float(target.min()), float(target.max())
        many = max(5, _SHARE_AT_A_BOUND * len(target))
        lowest = low if (target == low).sum() >= many else 0.0 if low >= 0 else -np.inf
        if (target == high).sum() >= many or (low >= 0 and high == 100):
            return cls(lowest, high)
        return cls(lowest, 1.0 if low >= 0 and 0.8 <= high <= 1 else np.inf)


@dataclass(frozen=True)
class Intervals:
    # Some predictions, ascending, and what to add to each for the interval's centre and for its two ends.
    knots: Floats
    centres: Floats
    lows: Floats
    highs: Floats
    # Beyond the last knot, those grow by this share for each unit of the prediction.
    growth: float = 0.0
    forest: SpreadForest | None = None
    # Columns by position, each with the factor by which a missing value in it widens the interval.
    if_missing: tuple[tuple[int, float], ...] = ()

    @classmethod
    def learn(
        cls, rows: TableRows, y_true: Floats, y_pred: Floats, weights: Floats | None, groups: Ints | None
    ) -> Intervals:
        """`y_pred` are out-of-fold predictions, and `groups` those that the folds kept together."""
        residuals, bins = y_true - y_pred, _bins(y_pred)
        sizes = np.bincount(bins)
        knots = np.bincount(bins, y_pred) / sizes
        line = _spread_line(y_pred, residuals, knots)
        centres, spreads = _centres_and_spreads(residuals, bins, line)
        scores = (residuals - np.interp(y_pred, knots, centres)) / np.interp(y_pred, knots, spreads)
        if_missing = _factors_if_missing(rows, scores)
        scores = scores / _widening(rows, if_missing)
        forest, factors = SpreadForest.learn(rows, y_pred, np.abs(scores))
        scores = scores / factors

        # The finite-sample correction of split conformal prediction.
        tail = max((1 - COVERAGE) / 2 - 0.5 / (len(scores) + 1), 0.0)
        overall = np.array([quantile(scores, share, weights) for share in (tail, 1 - tail)])
        by_bin = np.array(
            [
                np.quantile(scores[bins == each], [tail, 1 - tail], method="weibull")
                for each in range(len(sizes))
            ]
        )
        trust = (sizes / (sizes + _ROWS_FOR_OWN_QUANTILES))[:, None]
        ends = (trust * by_bin + (1 - trust) * overall) * _allowance_for_groups(scores, groups)
        growth = max(line[-1] - line[0], 0) / (np.ptp(knots) or 1) / line[-1]
        lows, highs = (centres + spreads * each for each in ends.T)
        return cls(knots, centres, lows, highs, growth, forest, if_missing)

    def around(self, predicted: Floats, rows: TableRows, bounds: Bounds) -> Floats:
        """Give each prediction a low and a high end, which hold it between them."""
        centres, lows, highs = (
            np.interp(predicted, self.knots, each) for each in (self.centres, self.lows, self.highs)
        )
        factors = 1.0 if self.forest is None else self.forest.factors(rows, predicted)
        factors = factors * _widening(rows, self.if_missing)
        beyond = 1 + self.growth * (predicted - self.knots[-1]).clip(0)
        low, high = (predicted + beyond * (centres + factors * (each - centres)) for each in (lows, highs))
        return np.column_stack([np.minimum(low, predicted), np.maximum(high, predicted)]).clip(*bounds)


def _factors_if_missing(rows: TableRows, scores: Floats) -> tuple[tuple[int, float], ...]:
    """Find the columns whose missing values go with clearly larger errors. A forest needs more rows."""
    errors, factors = np.abs(scores), []
    is_missing = np.isnan(rows.values)
    counts = is_missing.sum(axis=0)
    for position in np.flatnonzero(np.minimum(counts, len(errors) - counts) >= _MIN_MISSING).tolist():
        lacking, others = errors[is_missing[:, position]], errors[~is_missing[:, position]]
        if not (lacking.any() and others.any()):
            continue
        factor = lacking.mean() / others.mean()
        # The standard error of the ratio's logarithm, by the delta method.
        error = np.sqrt(
            sum(max(each.var() / each.mean() ** 2, 0.5) / len(each) for each in (lacking, others))
        )
        if np.log(factor) > _MIN_Z_IF_MISSING * error:
            factors.append((position, float(factor)))
            errors = np.where(is_missing[:, position], errors / factor, errors)
    return tuple(factors)


def _widening(rows: TableRows, if_missing: tuple[tuple[int, float], ...]) -> Floats:
    widening = np.ones(len(rows))
    for position, factor in if_missing:
        widening[np.isnan(rows.values[:, position])] *= factor
    return widening


def _bins(y_pred: Floats) -> Ints:
    """Number each prediction's bin from 0. Equal predictions share one, and small bins join the next."""
    ordered, edges, start = np.sort(y_pred), [], 0
    for share in _EDGES:
        end = int(np.searchsorted(ordered, ordered[int(share * len(ordered))], "right"))
        if min(end - start, len(ordered) - end) >= _MIN_ROWS_OF_A_BIN:
            edges.append(ordered[end - 1])
            start = end
    return np.searchsorted(edges, y_pred)


def _spread_line(y_pred: Floats, residuals: Floats, knots: Floats) -> Floats:
    """Fit the absolute residuals by a line in the prediction, if its slope is significant."""
    errors = np.abs(residuals)
    errors = errors.clip(max=50 * np.quantile(errors, 0.9) or np.inf)
    mean, centred = errors.mean() or 1e-12, y_pred - y_pred.mean()
    products = centred * (errors - mean)
    if abs(products.sum()) <= 2.5 * np.sqrt(products @ products):
        return np.full(len(knots), mean)
    return np.asarray(
        (mean + products.sum() / (centred @ centred) * (knots - y_pred.mean())).clip(0.1 * mean)
    )


def _centres_and_spreads(residuals: Floats, bins: Ints, line: Floats) -> tuple[Floats, Floats]:
    """Estimate each bin's median residual and mean deviation. Each is taken as far as it is significant."""
    centres, spreads = np.zeros(len(line)), line.copy()
    overall = np.median(residuals / line[bins])
    for index, expected in enumerate(line):
        own = residuals[bins == index]
        deviations = np.abs(own - np.median(own))
        error = 1.6 * np.median(deviations) * 1.25 / np.sqrt(len(own))
        centres[index] = _shrunk(np.median(own), overall * expected, error)
        deviations = np.abs(own - centres[index]).clip(max=20 * max(expected, deviations.mean()))
        error = max(deviations.std() / (deviations.mean() or 1), 0.75) / np.sqrt(len(own))
        spreads[index] = np.exp(
            _shrunk(np.log(max(deviations.mean(), 0.02 * expected)), np.log(expected), error)
        )
    return centres, spreads


def _shrunk(estimate: float, prior: float, error: float) -> float:
    """Move from the prior towards the estimate, if that is 1.5 standard errors away (a garrote)."""
    distance = estimate - prior
    return float(prior + distance * max(0.0, 1 - (1.5 * error / distance) ** 2)) if distance else float(prior)


def _allowance_for_groups(scores: Floats, groups: Ints | None) -> float:
    """Widen by Student's t where errors go by group, since a few groups say little about the next one's."""
    from scipy.special import ndtri, stdtrit

    if groups is None:
        return 1.0
    codes = np.unique(groups, return_inverse=True)[1]
    correlation = max(analysis_of_variance(scores[:, None], codes)[0], 1e-3)
    level = (1 + COVERAGE) / 2
    return float(stdtrit(max(codes.max(), 1) / correlation**2, level) / ndtri(level))
