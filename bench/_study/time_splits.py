"""Splits that go forward in time: each trains on what came before its test rows."""

from __future__ import annotations

from datetime import datetime
from typing import NamedTuple

import numpy as np

from bench._arrays import Ints
from bench._datasets.table import TIME, Table
from bench._study.resampling import Resampling, Span

# Periods of days count from this Monday.
_MONDAY = np.datetime64("1970-01-05", "us").astype(np.int64)
# An unfinished period with fewer than this share of the usual rows would weigh on the answer far too much.
_MIN_SHARE = 0.25
# The newest period is compared with this many before it.
_RECENT_PERIODS = 8


class Period(NamedTuple):
    """A span of the calendar that has rows."""

    # Microseconds since 1970. The end belongs to the next period.
    start: int
    end: int
    rows: int
    is_unfinished: bool = False

    @property
    def bounds(self) -> tuple[datetime, datetime]:
        return np.datetime64(self.start, "us").item(), np.datetime64(self.end, "us").item()


def in_time_order(table: Table, rows: Ints) -> Ints:
    return rows[np.argsort(times_of(table)[rows], kind="stable")]


def times_of(table: Table) -> Ints:
    """Return each row's time, or its position if the table has no column of times."""
    return table.set_aside[TIME] if TIME in table.set_aside else np.arange(len(table.target))


def outer_time_splits(table: Table, resampling: Resampling) -> list[tuple[Ints, Ints]]:
    """Return each split's training rows, in time order, and its test rows.

    Where no two times are equal, this is `TimeSeriesSplit`. Too few distinct times give fewer splits than
    were asked for, and a wide `gap` can leave training empty.
    """
    rows = in_time_order(table, np.arange(len(table.target)))
    times = times_of(table)[rows]
    if resampling.period is not None:
        test_sets = _period_test_sets(table, resampling, times)
    else:
        test_sets = _fold_test_sets(resampling, times)
    return [
        (rows[_training(times, resampling, start, moment, is_outer=True)], np.sort(rows[start:end]))
        for start, end, moment in test_sets
    ]


def _period_test_sets(table: Table, resampling: Resampling, times: Ints) -> list[tuple[int, int, int]]:
    """Return each tested period's start and end among the sorted times, and the moment that it begins."""
    earliest = _first_tested(times, resampling)
    periods, _ = tested_periods(table, resampling)
    moments = [max(period.start, earliest or period.start) for period in periods]
    starts, ends = np.searchsorted(times, [moments, [period.end for period in periods]]).tolist()
    return list(zip(starts, ends, moments, strict=True))


def _fold_test_sets(resampling: Resampling, times: Ints) -> list[tuple[int, int, int]]:
    """Return each test fold's start and end among the sorted times, and the moment that it begins."""
    earliest = _first_tested(times, resampling)
    first = 0 if earliest is None else int(np.searchsorted(times, earliest))
    starts = _test_starts(times, resampling.folds)
    if starts and first > starts[0]:
        later = [first + start for start in _test_starts(times[first:], resampling.folds - 1)]
        starts = [first, *later]
    ends = [*starts[1:], len(times)]
    return [(start, end, times[start]) for start, end in zip(starts, ends, strict=False)]


def inner_time_splits(
    table: Table, resampling: Resampling, rows: Ints, count: int
) -> list[tuple[Ints, Ints]]:
    """Split training rows forward in time, with an expanding window, for nested cross-validation."""
    rows = in_time_order(table, rows)
    times = times_of(table)[rows]
    starts = _test_starts(times, count)
    return [
        (rows[_training(times, resampling, start, times[start], is_outer=False)], np.sort(rows[start:end]))
        for start, end in zip(starts, [*starts[1:], len(rows)], strict=False)
    ]


def newest_window(table: Table, resampling: Resampling) -> Ints:
    """Return the rows that a final model trains on, in time order."""
    rows = in_time_order(table, np.arange(len(table.target)))
    times = times_of(table)[rows]
    return rows[_window_start(times, resampling, len(rows), times[-1] + 1) :]


def without_untested_period(table: Table, resampling: Resampling) -> Table:
    """Drop the rows of a period that has only just begun. No model may train on untested rows."""
    untested = tested_periods(table, resampling)[1] if resampling.period else None
    return table if untested is None else table.only(times_of(table) < untested.start)


def without_newest_gap(table: Table, resampling: Resampling, newest_time: int) -> Table:
    """Drop the rows within `gap` of the present, as each split does before its test rows.

    Their labels may not be final. `newest_time` is that of the newest row, with or without a label.
    """
    if not resampling.gap:
        return table
    times = times_of(table)
    if resampling.gap_seconds is not None:
        return table.only(times <= newest_time - round(resampling.gap_seconds * 1e6))
    return table.only(times < np.sort(times)[-int(resampling.gap)])


def _first_tested(times: Ints, resampling: Resampling) -> int | None:
    """Return the earliest time that may be tested, or None if any may.

    `test_after` lapses while no row is newer. The fitted models that it protects then have no jobs.
    """
    first = resampling.first_tested
    return None if first is None or first > times[-1] else first


def tested_periods(table: Table, resampling: Resampling) -> tuple[list[Period], Period | None]:
    """Return the tested periods, oldest first, and the newest period if it has too few rows to be one."""
    times = np.sort(times_of(table))
    first = _first_tested(times, resampling)
    periods = periods_of(times, Span.of(str(resampling.period)))
    recent = periods[-_RECENT_PERIODS - 1 : -1]
    usual_rows = np.median([period.rows for period in recent]) if recent else 0
    has_just_begun = periods[-1].is_unfinished and periods[-1].rows < _MIN_SHARE * usual_rows
    untestable_rows = 0 if first is None else np.searchsorted(times, first)
    # The first period has nothing to train on.
    tested = [period for period in periods[1:] if np.searchsorted(times, period.end) > untestable_rows]
    # Soon after a model was trained, the few rows since then are all that there is to test.
    min_tested = 0 if first is None else 1
    untested = tested.pop() if has_just_begun and len(tested) > min_tested else None
    return tested[-resampling.last :], untested


def periods_of(times: Ints, span: Span) -> list[Period]:
    """Return the periods that have rows. `times` are sorted."""
    if span.months:
        months = times.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64)
        numbers, firsts, counts = np.unique(months // span.months, return_index=True, return_counts=True)
        starts, ends = (
            (boundary * span.months).astype("datetime64[M]").astype("datetime64[us]").astype(np.int64)
            for boundary in (numbers, numbers + 1)
        )
    else:
        steps = (times - _MONDAY) // span.microseconds
        numbers, firsts, counts = np.unique(steps, return_index=True, return_counts=True)
        starts = _MONDAY + numbers * span.microseconds
        ends = starts + span.microseconds
    periods = [
        Period(*fields) for fields in zip(starts.tolist(), ends.tolist(), counts.tolist(), strict=True)
    ]
    if len(periods) > 1:
        last_times = times[firsts + counts - 1]
        periods[-1] = periods[-1]._replace(is_unfinished=_is_newest_unfinished(starts, ends, last_times))
    return periods


def _is_newest_unfinished(starts: Ints, ends: Ints, last_times: Ints) -> bool:
    """Whether the newest period's rows stop short of where those of the periods before it did.

    A week of working days ends on Friday, so the calendar cannot tell. Months differ in length, so the rows
    must fall short as measured from the period's start as well as from its end.
    """
    remaining = (ends - last_times)[-_RECENT_PERIODS - 1 :]
    elapsed = (last_times - starts)[-_RECENT_PERIODS - 1 :]
    slack = (ends[-1] - starts[-1]) / 12
    return bool(remaining[-1] > remaining[:-1].max() + slack and elapsed[-1] < elapsed[:-1].max() - slack)


def _training(times: Ints, resampling: Resampling, start: int, moment: int, *, is_outer: bool) -> slice:
    """Return the training slice of the sorted rows, for a test that begins at row `start` and at `moment`."""
    if resampling.gap_seconds is not None:
        moment -= round(resampling.gap_seconds * 1e6)
    elif resampling.gap:
        moment = times[max(start - int(resampling.gap), 0)]
    end = int(np.searchsorted(times, moment))
    return slice(_window_start(times, resampling, end, moment) if is_outer else 0, end)


def _window_start(times: Ints, resampling: Resampling, end: int, moment: int) -> int:
    """Return the first row of the `train_window` that ends before row `end` and at `moment`."""
    window = resampling.train_window
    if not isinstance(window, str):
        return max(0, end - window) if window else 0
    span = Span.of(window)
    month = np.datetime64(int(moment), "us").astype("datetime64[M]")
    months = (month - (month - span.months).astype("datetime64[us]")).astype(np.int64)
    return int(np.searchsorted(times, moment - months - span.microseconds))


def _test_starts(times: Ints, count: int) -> list[int]:
    """Return where each test set begins: at the change of time that is nearest to an even division."""
    changes = np.flatnonzero(np.diff(times)) + 1
    count = min(count, len(changes))
    test_rows = len(times) // (count + 1)
    starts, earliest = [], 0
    for remaining in range(count, 0, -1):
        # Each of the later test sets needs a change of its own.
        allowed = changes[earliest : len(changes) - remaining + 1]
        nearest = int(np.abs(allowed - (len(times) - remaining * test_rows)).argmin())
        starts.append(int(allowed[nearest]))
        earliest += nearest + 1
    return starts
