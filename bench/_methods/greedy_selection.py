"""The weights of an ensemble's members, by greedy selection with replacement (Caruana et al. 2004)."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from bench._arrays import Floats

_ROUNDS = 40
# The pseudo-count of a uniform prior on the weights, at so many rows. It falls with their root.
_PRIOR_ROUNDS, _PRIOR_AT_ROWS = 10, 1000


def greedy_weights(
    outputs: Floats, loss: Callable[[Floats], float], perfect: float = 0.0, prior: float = _PRIOR_ROUNDS
) -> tuple[Floats, float | None]:
    """Find the weights of `outputs` (members, rows, columns), and their loss. It is infinite if undefined.

    On few rows the selection fits their noise, so it starts from an even mix of the members that are near
    the best. That goes by the distance from a `perfect` loss, since an R² of 0.9 is not near one of 0.99.
    """
    single_losses = np.array([loss(each) for each in outputs])
    if np.isinf(single_losses).all():
        return np.full(len(outputs), 1 / len(outputs)), None
    is_near = single_losses <= single_losses.min() + 0.1 * abs(single_losses.min() - perfect)
    counts = is_near / is_near.sum() * prior * (_PRIOR_AT_ROWS / outputs.shape[1]) ** 0.5
    total = np.tensordot(counts, outputs, 1)
    for _ in range(_ROUNDS):
        best = int(np.argmin([loss((total + each) / (counts.sum() + 1)) for each in outputs]))
        counts[best] += 1
        total += outputs[best]
    return counts / counts.sum(), loss(total / counts.sum())
