"""Splits in time: each pipeline's score by period, and on the newest rows against a reference run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bench._analysis.grid import ResultGrid
from bench._analysis.row_noise import as_scores, loss_on, mean_loss
from bench._arrays import Ints
from bench._methods.metrics.base import Metric
from bench._stats.estimates import Estimate, pooled
from bench._store.result_rows import PeriodScore
from bench._store.scores import StoredPredictions

# The newest stretch of rows is judged alone, and with those before it, which shows a smaller change.
_STRETCHES = (1, 2, 4)
# In all, and of one split among them.
_MIN_ROWS, _MIN_OF_A_SPLIT = 30, 10
# Periods differ by more than the luck of their rows. That counts once their variance is this many times it.
_BEYOND_LUCK = 2.0


class Slip(NamedTuple):
    """How the loss on some of the newest rows differs from the reference's."""

    rows: int
    before: float
    after: float
    # One-sided, and adjusted for the stretches that were tried.
    p: float

    @property
    def gap(self) -> float:
        return self.after - self.before


def goes_by_time(grid: ResultGrid, dataset: str) -> bool:
    return grid.stored.resampling_kind == "time" and not grid.stored.datasets[dataset].official_splits


def period_scores(grid: ResultGrid) -> list[PeriodScore]:
    places = [
        (d, p, i) for d, p, i in np.argwhere(grid.succeeded).tolist() if goes_by_time(grid, grid.datasets[d])
    ]
    variances = {place: loss_on(grid.metrics[place[0]], tested) for place, tested in grid.predictions(places)}
    columns = ["period_start", "period_end", "period_unfinished"]
    periods = grid.jobs[columns].astype(object).where(grid.jobs[columns].notna(), None).to_dict("records")
    rows = []
    for place in places:
        metric, job = grid.metrics[place[0]], int(grid["row"][place])
        row = PeriodScore(
            **grid.pipelines[place[1]]._asdict() | periods[job],
            dataset=grid.datasets[place[0]],
            iteration=place[2],
            test_rows=int(grid["test_rows"][place]),
            metric=metric.name,
            score=grid["score"][place],
        )
        if noisy := variances.get(place):
            _, row.score_low, row.score_high = as_scores(
                metric, Estimate(grid.losses[place][None], noisy.variance, noisy.freedom)
            )[:, 0]
        rows.append(row)
    return rows


def reference_loss(
    metric: Metric, splits: Sequence[StoredPredictions], *, is_accepted: bool
) -> tuple[Estimate, float] | None:
    """The loss to hold new rows against, and the variance that a period has beyond the luck of its rows."""
    known = [
        (loss, len(each.rows))
        for each in splits
        if np.isfinite((loss := loss_on(metric, each, is_precise=True)).variance[0])
    ]
    if not known:
        return None
    losses, rows = zip(*known, strict=True)
    whole = mean_loss(losses, rows)
    # What was accepted is the state at the end, whatever came before it.
    if is_accepted and losses[-1].mean[0] > whole.mean[0]:
        return losses[-1], 0.0
    if len(losses) < 3 or is_accepted:
        return whole, 0.0
    # By steps, since scores that rise with the training rows are no sign of restlessness.
    spread = float(np.var(np.diff([each.mean[0] for each in losses]), ddof=1)) / 2
    restless = max(0.0, spread - _BEYOND_LUCK * float(np.mean([each.variance for each in losses])))
    return Estimate(whole.mean, whole.variance + restless / len(losses), whole.freedom), restless


def slips(
    metric: Metric,
    reference: tuple[Estimate, float],
    splits: Sequence[StoredPredictions],
    new_rows: Ints,
    stretch: int,
) -> Iterator[Slip]:
    """For the newest stretch first. `new_rows` came after the reference run, and are in the order of time."""
    before, restless = reference
    sizes = sorted({min(count * stretch, len(new_rows)) for count in _STRETCHES})
    for size in (size for size in sizes if size >= _MIN_ROWS):
        # Each split has a model of its own, so their predictions do not mix.
        parts = [each.take(np.isin(each.rows, new_rows[-size:])) for each in splits]
        known = [
            (loss_on(metric, part, is_precise=True), len(part.rows))
            for part in parts
            if len(part.rows) >= _MIN_OF_A_SPLIT
        ]
        known = [(loss, rows) for loss, rows in known if np.isfinite(loss.variance[0])]
        if sum(rows for _, rows in known) >= _MIN_ROWS:
            losses, rows = zip(*known, strict=True)
            after = mean_loss(losses, rows)
            lead = pooled(
                [before, Estimate(-after.mean, after.variance + restless / len(rows), after.freedom)]
            )
            yield Slip(sum(rows), before.mean[0], after.mean[0], min(1.0, lead.below_p()[0] * len(sizes)))


def alarming(found: Sequence[Slip], level: float, least_gap: float) -> Slip | None:
    """The surest that is beyond chance and matters, unless the newest stretch shows that it is over."""
    sure = [
        each for each in found if each.p <= level and each.gap > least_gap and found[0].gap > each.gap / 3
    ]
    return min(sure, key=lambda each: each.p, default=None)
