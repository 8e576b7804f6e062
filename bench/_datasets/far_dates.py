"""Rows whose dates lie far beyond the rest, as 2062 typed for 2026. They must move no window of time."""

from __future__ import annotations

import numpy as np

from bench._arrays import Array, Bools
from bench._datasets.set_aside import moments_of_rows
from bench._diagnostics import Diagnostics
from bench._formats.options import ReadOptions
from bench._formats.raw_column import RawColumn
from bench._formats.raw_table import RawTable
from bench._wording import counted, listed, moment_text, quoted

_DAY = 86_400 * 10**6
# A pause is long if it is this many times the longest one before it, and at least four weeks.
_TIMES_THE_LONGEST, _MIN_PAUSE = 10, 28 * _DAY
# The rows after it are strays if they are under this share of a usual week's.
_SHARE_OF_A_WEEK = 0.25
# After a pause of over a year that is longer than all the rest, they may be up to this share of the table.
_MAX_SHARE = 0.2


def without_far_dates(
    raw: RawTable, position: int, options: ReadOptions, diagnostics: Diagnostics
) -> tuple[RawTable, Array | None]:
    """Return the rows that stay, and their dates if the time column at `position` holds dates."""
    column = RawColumn.of(raw.names[position], raw.columns[position], options.missing)
    moments = moments_of_rows(column, raw, options.date_order)
    if moments is None or raw.splits or not (is_far := is_far_beyond(moments)).any():
        return raw, moments
    far = [moment_text(each) for each in np.unique(moments[is_far]).astype(np.int64)]
    last = moment_text(moments[~is_far & ~np.isnat(moments)].max().astype(np.int64))
    diagnostics.warnings.append(
        f"Left out {counted(int(is_far.sum()), 'row')} whose {column.name!r} lies far beyond the others, "
        f"which end on {last}: {listed(far)} ({raw.unit} {quoted(raw.lines[is_far].tolist())}). Correct "
        f"those dates, or remove the rows."
    )
    kept = raw.filter_rows(~is_far)
    raw.columns.clear()
    return kept, moments[~is_far]


def is_far_beyond(moments: Array) -> Bools:
    """For each row, whether it follows a long pause and is one of a few. NaT is not."""
    times = np.sort(moments[~np.isnat(moments)]).astype("datetime64[us]").astype(np.int64)
    # The oldest rows may be strays too, such as 1970-01-01 for an unknown date.
    times = times[int(_MAX_SHARE * len(times)) :]
    if len(times) < 2:
        return np.zeros(len(moments), bool)
    pauses = np.diff(times)
    before = np.arange(1, len(times))
    after, span = len(times) - before, times[:-1] - times[0]
    longest_before = np.append(0, np.maximum.accumulate(pauses)[:-1])
    is_long = (pauses > np.maximum(_TIMES_THE_LONGEST * longest_before, _MIN_PAUSE)) & (span > 0)
    rows_a_week = before * np.maximum(7 * _DAY, longest_before).astype(float) / np.maximum(span, 7 * _DAY)
    are_few = after < _SHARE_OF_A_WEEK * rows_a_week
    is_remote = pauses > np.maximum(span, 365 * _DAY)
    cuts = np.flatnonzero(is_long & (are_few | is_remote) & (after < _MAX_SHARE * len(times)))
    if not len(cuts):
        return np.zeros(len(moments), bool)
    return np.asarray(moments > np.datetime64(int(times[cuts[0]]), "us"))
