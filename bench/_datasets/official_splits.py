"""The splits that a publisher ships with a data set."""

from __future__ import annotations

import numpy as np

from bench._arrays import Array
from bench._datasets.cells import Cells
from bench._errors import InputError

UNUSED, TRAINING, TEST = 0, 1, 2


def roles_in_splits(cells: Cells) -> Array:
    """Splits by rows: whether a row is `UNUSED`, for `TRAINING` or for the `TEST`."""
    rows = len(cells.lines)
    roles = np.full((len(cells.splits), rows), UNUSED, np.int8)
    for number, (train, test) in enumerate(cells.splits):
        used = np.concatenate([train, test])
        if len(used) and (used.min() < 0 or used.max() >= rows):
            raise InputError(f"{cells.origin} has {rows:,} rows, but its split {number + 1} names others.")
        if len(np.unique(used)) < len(used):
            raise InputError(
                f"{cells.origin}: split {number + 1} uses a row twice, as a bootstrap sample does. "
                "Use the data set without its official splits."
            )
        roles[number, train], roles[number, test] = TRAINING, TEST
    return roles
