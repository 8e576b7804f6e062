"""Racing, for `drop_losers`: a trial is pruned once its inner folds so far show that it will not win."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

# How far behind a trial may be, in standard deviations of what the remaining folds could change. It is small,
# because a trial that is pruned by mistake was hardly better than the best.
_MARGIN = 0.5

# A loss for each fold, or None where the fold leaves the metric undefined.
FoldLosses = Sequence[float | None]


class Race:
    """Compares each trial with the best one by paired differences, which cancel a fold's difficulty."""

    def __init__(self) -> None:
        self._best: FoldLosses = ()
        # For each completed trial, the standard deviation over the folds of its difference from the best.
        self._deviations: list[float] = []

    def loss_if_pruned(self, losses: FoldLosses) -> float | None:
        """Return a trial's expected mean loss if it should be pruned after these folds, or else None.

        That loss is always above the best trial's.
        """
        differences = self._differences(losses)
        remaining = sum(loss is not None for loss in self._best[len(losses) :])
        if not (differences and remaining and self._deviations):
            return None
        # The smallest margin keeps a tie from being taken for a loss through rounding.
        margin = max(_MARGIN * statistics.median(self._deviations) * math.sqrt(remaining), 1e-9)
        return _mean(self._best) + statistics.fmean(differences) if sum(differences) > margin else None

    def finish(self, losses: FoldLosses) -> None:
        """Record a trial that has run on every fold, and has a loss."""
        differences = self._differences(losses)
        if len(differences) > 1:
            self._deviations.append(statistics.stdev(differences))
        if not self._best or _mean(losses) < _mean(self._best):
            self._best = losses

    def _differences(self, losses: FoldLosses) -> list[float]:
        pairs = zip(losses, self._best, strict=False)
        return [loss - best for loss, best in pairs if loss is not None and best is not None]


def _mean(losses: FoldLosses) -> float:
    return statistics.fmean(loss for loss in losses if loss is not None)
