"""The windows of new rows that are tested for drift, each with the reference rows that it is held against."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bench._arrays import Array, Bools, Ints
from bench._monitoring.profile import MIN_WINDOW_ROWS
from bench._monitoring.versions import TableVersion
from bench._study.resampling import Span
from bench._study.time_splits import Period, periods_of
from bench._wording import counted, moment_text

# So many earlier windows show how far a column moves by itself.
_HISTORY = 10
# A table has been appended to, and not replaced, if it has lost no more than this share of its new rows.
_APPENDED = 0.1


@dataclass(frozen=True)
class Window:
    # Rows of the current table.
    rows: Ints
    # Rows of the reference table, in windows like this one. The last is the one to compare with.
    history: list[Ints]
    # The reference's very newest rows, if they are not that last window. They may hold an accepted change.
    tail: Ints | None
    # Such as "the period from 2026-03-16".
    name: str
    start: int | None


def periods_in(version: TableVersion, period: str) -> list[Period]:
    assert version.times is not None
    return periods_of(version.times, Span.of(period))


def rows_between(version: TableVersion, start: int, end: int) -> Ints:
    assert version.times is not None
    return np.arange(*np.searchsorted(version.times, [start, end]))


def finished_periods(version: TableVersion, period: str) -> list[Period]:
    periods = periods_in(version, period)
    return (periods[:-1] if periods[-1].is_unfinished else periods)[-_HISTORY:]


def new_windows(
    reference: TableVersion, checked: TableVersion, current: TableVersion, is_new: Bools, gone: int
) -> Iterator[Window]:
    """`is_new` marks the current rows that `checked` lacks, and `gone` counts those that only it has."""
    if not (len(reference) and len(checked) and is_new.any()):
        return
    period = current.profile.period
    if current.times is not None and checked.times is not None:
        is_new = is_new & (current.times >= checked.times[-1])
        if period is not None:
            yield from _periods(reference, current, is_new, period)
            return
    elif gone > _APPENDED * is_new.sum():
        yield Window(np.arange(len(current)), [np.arange(len(reference))], None, "the table", None)
        return
    new_rows = np.flatnonzero(is_new)
    # An addition is judged apart from later ones, or enough good rows would hide a bad batch.
    additions = [size - len(checked) for size in current.profile.sizes]
    cuts = sorted({0, len(new_rows), *(each for each in additions if 0 < each < len(new_rows))})
    for start, end in pairwise(cuts):
        rows = new_rows[max(0, min(start, end - MIN_WINDOW_ROWS)) : end]
        yield _addition(reference, current, rows)


def _periods(reference: TableVersion, current: TableVersion, is_new: Bools, period: str) -> Iterator[Window]:
    """An unfinished period is held against the same part of earlier ones: a Monday against Mondays."""
    assert current.times is not None
    usual, last = finished_periods(reference, period), periods_in(reference, period)[-1]
    tail = rows_between(reference, last.start, last.end) if last.is_unfinished else None
    for each in periods_in(current, period):
        rows = rows_between(current, each.start, each.end)
        if not is_new[rows].any():
            continue
        reached = current.times[rows[-1]] + 1 - each.start
        history = [
            rows_between(reference, old.start, old.start + reached if each.is_unfinished else old.end)
            for old in usual
        ]
        if history := [old for old in history if len(old)]:
            yield Window(rows, history, tail, f"the period from {moment_text(each.start)}", each.start)


def _addition(reference: TableVersion, current: TableVersion, rows: Array) -> Window:
    count, sizes = len(reference), reference.profile.sizes
    last_added = sizes[-1] - sizes[-2] if len(sizes) > 1 else 0
    tail = np.arange(count - last_added, count) if 0 < last_added < count else None
    history = [np.arange(count)]
    if reference.is_ordered:
        size = min(count, max(MIN_WINDOW_ROWS, len(rows)))
        history = [np.arange(end - size, end) for end in reversed(range(count, size - 1, -size)[:_HISTORY])]
    if current.times is None:
        return Window(rows, history, tail, f"{counted(len(rows), 'new row')}", None)
    start = int(current.times[rows[0]])
    return Window(rows, history, tail, f"the rows from {moment_text(start)}", start)
