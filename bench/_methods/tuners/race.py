"""`drop_losers`: a point is given up once the inner folds so far show that it will not become the best."""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence

# How far behind a point may be, in standard deviations of what the remaining folds could change. It is
# small, because a point that is dropped by mistake was hardly better than the best.
_MARGIN = 0.5

# A loss for each fold, or None where the fold leaves the metric undefined.
FoldLosses = Sequence[float | None]


class Race:
    """Compares each point with the best one, fold by fold, so that a hard fold counts against nobody."""

    def __init__(self) -> None:
        self._best: FoldLosses = ()
        # For each point that ran to the end, how its gap to the best varied between the folds.
        self._spreads: list[float] = []

    def loss_if_pruned(self, losses: FoldLosses) -> float | None:
        """The mean loss to expect of a point that is lost after these folds, which is above the best's."""
        gaps = self._gaps(losses)
        remaining = sum(loss is not None for loss in self._best[len(losses) :])
        if not (gaps and remaining and self._spreads):
            return None
        # The smallest margin keeps a tie from being taken for a loss through rounding.
        margin = max(_MARGIN * statistics.median(self._spreads) * math.sqrt(remaining), 1e-9)
        return _mean(self._best) + statistics.fmean(gaps) if sum(gaps) > margin else None

    def finish(self, losses: FoldLosses) -> None:
        """Take note of a point that has run on every fold, and has a loss."""
        gaps = self._gaps(losses)
        if len(gaps) > 1:
            self._spreads.append(statistics.stdev(gaps))
        if not self._best or _mean(losses) < _mean(self._best):
            self._best = losses

    def _gaps(self, losses: FoldLosses) -> list[float]:
        pairs = zip(losses, self._best, strict=False)
        return [loss - best for loss, best in pairs if loss is not None and best is not None]


def _mean(losses: FoldLosses) -> float:
    return statistics.fmean(loss for loss in losses if loss is not None)
