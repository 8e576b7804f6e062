"""64-bit hashes of cells, from which those of rows are summed."""

from __future__ import annotations

import numpy as np

from bench._arrays import Array, Floats, Ints


def cell_hashes(values: Floats | Ints, salt: int) -> Array:
    """Hash each value with SplitMix64's finaliser.

    A row's hash is the sum of its cells' hashes, so one column can be subtracted again.
    """
    # NaN and zero each have several bit patterns.
    bits = np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)
    bits = bits + np.uint64((salt * 0x9E3779B97F4A7C15) % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(bits ^ (bits >> np.uint64(31)))
