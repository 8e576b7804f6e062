"""The test for a pipeline whose loss on the newest rows is higher than in the reference run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bench._analysis.jackknife import estimate_loss, weighted_mean_loss
from bench._arrays import Ints
from bench._methods.metrics.base import Metric
from bench._stats.estimates import Estimate, pooled
from bench._store.scores import StoredPredictions

# The newest window of rows is tested alone, and together with those before it, which shows a smaller change.
_WINDOW_COUNTS = (1, 2, 4)
_MIN_ROWS = 30
_MIN_ROWS_OF_A_SPLIT = 10
# Periods differ by more than sampling noise. That counts once their variance is this many times the noise's.
_NOISE_FACTOR = 2.0


class ReferenceLoss(NamedTuple):
    loss: Estimate
    # How much periods vary, beyond the sampling noise of their rows.
    between_period_variance: float = 0.0


class Degradation(NamedTuple):
    """How the loss on some of the newest rows differs from the reference's."""

    rows: int
    before: float
    after: float
    # One-sided, with Bonferroni's correction for the windows that were tried.
    p: float

    @property
    def increase(self) -> float:
        return self.after - self.before


def reference_loss(
    metric: Metric, splits: Sequence[StoredPredictions], *, is_accepted: bool
) -> ReferenceLoss | None:
    """Estimate the loss that new rows are compared with. None if no split has a score."""
    losses, rows = _known_losses(metric, splits)
    if not losses:
        return None
    overall = weighted_mean_loss(losses, rows)
    # What was accepted is the state at the end, whatever came before it.
    if is_accepted and losses[-1].mean[0] > overall.mean[0]:
        return ReferenceLoss(losses[-1])
    if len(losses) < 3 or is_accepted:
        return ReferenceLoss(overall)
    # Half the variance of first differences, which a steady gain from more training rows does not inflate.
    variance = float(np.var(np.diff([each.mean[0] for each in losses]), ddof=1)) / 2
    noise = float(np.mean([each.variance for each in losses]))
    between = max(0.0, variance - _NOISE_FACTOR * noise)
    return ReferenceLoss(replace(overall, variance=overall.variance + between / len(losses)), between)


def degradations(
    metric: Metric,
    reference: ReferenceLoss,
    splits: Sequence[StoredPredictions],
    new_rows: Ints,
    window_rows: int,
) -> Iterator[Degradation]:
    """Test ever longer windows of the newest rows by Welch's t-test. `new_rows` are in the order of time."""
    sizes = sorted({min(count * window_rows, len(new_rows)) for count in _WINDOW_COUNTS})
    for size in sizes:
        # Each split has a model of its own, so their predictions do not mix.
        parts = [each.take(np.isin(each.rows, new_rows[-size:])) for each in splits]
        losses, rows = _known_losses(
            metric, [part for part in parts if len(part.rows) >= _MIN_ROWS_OF_A_SPLIT]
        )
        if sum(rows) < _MIN_ROWS:
            continue
        after = weighted_mean_loss(losses, rows)
        variance = after.variance + reference.between_period_variance / len(rows)
        improvement = pooled([reference.loss, replace(after, mean=-after.mean, variance=variance)])
        p = min(1.0, improvement.below_p()[0] * len(sizes))
        yield Degradation(sum(rows), reference.loss.mean[0], after.mean[0], p)


def most_significant(tested: Sequence[Degradation], level: float, min_increase: float) -> Degradation | None:
    """Pick among those that are significant and matter, unless the newest window shows that they are over."""
    newest = tested[0]
    alarming = [
        each
        for each in tested
        if each.p <= level and each.increase > min_increase and newest.increase > each.increase / 3
    ]
    return min(alarming, key=lambda each: each.p, default=None)


def _known_losses(metric: Metric, splits: Sequence[StoredPredictions]) -> tuple[list[Estimate], list[int]]:
    """Estimate the loss of each split on which the metric has a value, and count its rows."""
    losses, rows = [], []
    for split in splits:
        loss = estimate_loss(metric, split, is_precise=True)
        if np.isfinite(loss.variance[0]):
            losses.append(loss)
            rows.append(len(split.rows))
    return losses, rows
