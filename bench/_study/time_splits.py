"""Splits that go forward in time: each trains on all that came before its test rows."""

from __future__ import annotations

import numpy as np

from bench._arrays import Ints
from bench._datasets.table import TIME, Table
from bench._study.resampling import Resampling


def in_time_order(table: Table, rows: Ints) -> Ints:
    return rows[np.lexsort((rows, _times(table)[rows]))]


def forward_splits(table: Table, resampling: Resampling, rows: Ints, count: int) -> list[tuple[Ints, Ints]]:
    """Training rows in time order, and test rows. Where no two times are equal, this is `TimeSeriesSplit`.

    Too few distinct times give fewer splits than `count`, and a wide gap can leave training rows empty.
    """
    rows = in_time_order(table, rows)
    times = _times(table)[rows]
    starts = _test_starts(times, count)
    splits = []
    for start, end in zip(starts, [*starts[1:], len(rows)], strict=False):
        if resampling.gap_seconds is None:
            first_unused = times[max(start - int(resampling.gap), 0)]
        else:
            first_unused = times[start] - round(resampling.gap_seconds * 1e6)
        splits.append((rows[: np.searchsorted(times, first_unused)], np.sort(rows[start:end])))
    return splits


def _times(table: Table) -> Ints:
    return table.set_aside[TIME] if TIME in table.set_aside else np.arange(len(table.target))


def _test_starts(times: Ints, count: int) -> list[int]:
    """Where each test set begins: at the change of time that is nearest to an even division."""
    changes = np.flatnonzero(np.diff(times)) + 1
    count = min(count, len(changes))
    test_rows = len(times) // (count + 1)
    starts, earliest = [], 0
    for left in range(count, 0, -1):
        # Each of the later test sets needs a change of its own.
        allowed = changes[earliest : len(changes) - left + 1]
        nearest = int(np.abs(allowed - (len(times) - left * test_rows)).argmin())
        starts.append(int(allowed[nearest]))
        earliest += nearest + 1
    return starts
