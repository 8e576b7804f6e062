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
_MAX_ROUNDS, _PATIENCE, _STRIDE = 200, 8, 2
# A user's own rate stretches those three numbers, by at most this.
_MAX_STRETCH = 25
# A smaller share of the loss is no reason to go on.
_MIN_GAIN = 0.001

# The final fit is slowed to no more rounds than these.
_MAX_SLOW_ROUNDS = 800
# It also goes further, since it has more rows than an inner fold.
_FOR_MORE_ROWS = 1.3
# And further still for a fold that was improving when its rounds ran out.
_FOR_UNFINISHED = 2


@dataclass(frozen=True)
class Schedule:
    """For the inner folds. A rate that the study gives is used there and in the final fit."""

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
    def most_rounds(self) -> int:
        return self._stretched(_MAX_ROUNDS) * self.length

    @property
    def fixed_patience(self) -> int:
        """For a library that stops by itself."""
        return self.patience(self.most_rounds // 8)

    def patience(self, rounds: int) -> int:
        """How long to wait for a gain after one at this round. A longer descent is flatter."""
        return self._stretched(_PATIENCE) + rounds // 6

    def stop_early(
        self, add_round: Callable[[], object], predict: Callable[[], Floats], loss: Callable[[Floats], float]
    ) -> tuple[Floats, int]:
        """The validation rows' output at the best round, and its number."""
        stride = self._stretched(_STRIDE)
        best, best_loss, best_round = np.empty(0), math.inf, 0
        gain_loss, gain_round = math.inf, 0
        for rounds in range(stride, self.most_rounds + 1, stride):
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
        """The rate and rounds of the final fit, from each inner fold's best round."""
        unfinished = self.most_rounds - self._stretched(2 * _STRIDE)
        needed = float(
            np.mean([each * _FOR_UNFINISHED if each >= unfinished else each for each in best_rounds])
        )
        rounds = (
            needed
            if self.given_rate is not None
            else min(self.slowing * needed, _MAX_SLOW_ROUNDS * self.length)
        )
        rate = self.given_rate or round(self.rate * needed / rounds, 4)
        return rate, math.ceil(rounds * _FOR_MORE_ROWS)

    def _stretched(self, rounds: int) -> int:
        return round(rounds * min(max(self.quick_rate / self.rate, 1), _MAX_STRETCH))
