"""The learning rate and the number of rounds: a quick search, and then a slow final fit.

A small rate fits a little better than a large one, and needs about as many times more rounds as it is
smaller. Both rank the other parameters alike. So the search runs at a large rate, and only the final fit
pays for a small one.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bench._arrays import Floats

# At the quick rate: the most rounds of an inner fold, its patience, and the rounds between two checks.
_MAX_ROUNDS = 200
_PATIENCE = 8
_STRIDE = 2
# A smaller learning rate from the study multiplies those three numbers, by at most this.
_MAX_SCALING = 25
# An improvement by less than this share of the loss does not reset the patience.
_MIN_GAIN = 0.001

# The final fit is slowed to no more rounds than these.
_MAX_SLOW_ROUNDS = 800
# It also goes further, since it has more rows than an inner fold.
_FOR_MORE_ROWS = 1.3
# And further still for a fold that was improving when its rounds ran out.
_FOR_UNFINISHED = 2


@dataclass(frozen=True)
class Schedule:
    """The learning rate and the early stopping of the inner folds.

    A rate that the study gives is used there and in the final fit.
    """

    quick_rate: float
    #: The final fit takes this many rounds for each of the search's.
    slowing: int
    given_rate: float | None = None
    #: The limits on rounds are this many times the usual ones.
    length: int = 1

    @property
    def rate(self) -> float:
        return self.quick_rate if self.given_rate is None else self.given_rate

    @property
    def max_rounds(self) -> int:
        return self._scaled_for_rate(_MAX_ROUNDS) * self.length

    @property
    def fixed_patience(self) -> int:
        """The patience for a library that does its own early stopping."""
        return self.patience(self.max_rounds // 8)

    def patience(self, rounds: int) -> int:
        """Return the patience after an improvement at this round. A longer descent is flatter."""
        return self._scaled_for_rate(_PATIENCE) + rounds // 6

    def stop_early(
        self, add_round: Callable[[], object], predict: Callable[[], Floats], loss: Callable[[Floats], float]
    ) -> tuple[Floats, int]:
        """Add rounds until the loss stops improving. Returns the output at the best round, and that round."""
        stride = self._scaled_for_rate(_STRIDE)
        best, best_loss, best_round = np.empty(0), math.inf, 0
        gain_loss, gain_round = math.inf, 0
        for rounds in range(stride, self.max_rounds + 1, stride):
            for _ in range(stride):
                add_round()
            output = predict()
            current = loss(output)
            if current < best_loss or not best_round:
                best, best_loss, best_round = output, current, rounds
            if current < gain_loss * (1 - _MIN_GAIN):
                gain_loss, gain_round = current, rounds
            if rounds - gain_round >= self.patience(gain_round):
                break
        return best, best_round

    def final(self, best_rounds: Sequence[int]) -> tuple[float, int]:
        """Return the learning rate and the rounds of the final fit, from each inner fold's best round."""
        unfinished = self.max_rounds - self._scaled_for_rate(2 * _STRIDE)
        by_fold = [best * _FOR_UNFINISHED if best >= unfinished else best for best in best_rounds]
        needed = float(np.mean(by_fold))
        if self.given_rate is not None:
            return self.given_rate, math.ceil(needed * _FOR_MORE_ROWS)
        rounds = min(self.slowing * needed, _MAX_SLOW_ROUNDS * self.length)
        return round(self.rate * needed / rounds, 4), math.ceil(rounds * _FOR_MORE_ROWS)

    def _scaled_for_rate(self, rounds: int) -> int:
        return round(rounds * min(max(self.quick_rate / self.rate, 1), _MAX_SCALING))
