"""A table as data alarms see it: with the rows that have no label, and with dates in place of their ranks."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bench._arrays import Array
from bench._datasets.table import TIME, Table

# The class of a row without a label. Among numbers, such a row has NaN.
UNLABELLED = -1


def snapshot_of(
    table: Table, moments: Array | None, unlabelled: Table | None, unlabelled_moments: Array | None
) -> Table:
    """`moments` are the rows' dates, where the splits go by dates."""
    if moments is not None:
        table = replace(table, set_aside=table.set_aside | {TIME: _microseconds(moments)})
    if unlabelled is None:
        return table
    count, set_aside = len(unlabelled.values), {}
    if TIME in table.set_aside:
        times = table.set_aside[TIME]
        added = np.full(count, times.max())
        if unlabelled_moments is not None:
            added = np.where(np.isnat(unlabelled_moments), added, _microseconds(unlabelled_moments))
        set_aside[TIME] = np.append(times, added)
    return Table(
        np.asfortranarray(np.vstack([table.values, unlabelled.values])),
        table.schema,
        unlabelled.levels,
        np.append(table.target, np.full(count, UNLABELLED if table.classes else np.nan)),
        table.classes,
        set_aside,
    )


def _microseconds(moments: Array) -> Array:
    return moments.astype("datetime64[us]").astype(np.int64)
