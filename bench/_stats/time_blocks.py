"""Blocks of consecutive rows, which are nearly independent where single rows are autocorrelated."""

from __future__ import annotations

import numpy as np

from bench._arrays import Ints

# Over all periods. Fewer and longer blocks hold more of the autocorrelation, but give a weaker test.
_BLOCKS = 20
_MIN_BLOCKS_PER_PERIOD, _MAX_BLOCKS_PER_PERIOD = 2, 10


def blocks_per_period(periods: int) -> int:
    return min(max(_BLOCKS // periods, _MIN_BLOCKS_PER_PERIOD), _MAX_BLOCKS_PER_PERIOD)


def blocks_in_time(times: Ints, n_blocks: int) -> Ints:
    """Number each row's block. Rows of one time stay together, unless that leaves a single block."""
    blocks = np.searchsorted(np.sort(times), times) * n_blocks // len(times)
    if not blocks.any():
        blocks = np.arange(len(times)) * n_blocks // len(times)
    return np.asarray(blocks)
