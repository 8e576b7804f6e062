"""Data alarms: every new or changed row of a table, and its shape, against what earlier runs had.

Three versions take part. The *reference* is that of the first or the last accepted run, and says what usual
values are. The *checked* one is the newest that had no data alarm. All that the *current* one has beyond it
is judged again in each run, so an alarm stays until its rows are repaired, accepted, or too old to be used.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from math import sqrt
from typing import Literal, NamedTuple

import numpy as np

from bench._arrays import Array, Bools, Ints
from bench._monitoring import drift
from bench._monitoring.profile import Profile
from bench._monitoring.versions import TableVersion, is_absent_from, occurrence_numbers
from bench._monitoring.windows import Window, finished_periods, new_windows, periods_in, rows_between
from bench._study.resampling import Span
from bench._study.time_splits import periods_of
from bench._wording import counted, moment_text, percent, quoted, wait_text

# The chance of a false alarm in one window, which all columns and tests share (Bonferroni).
_FALSE_ALARMS = 0.005
_TESTS_OF_A_COLUMN = 4
_DAY = 86_400 * 10**6
# Lost, overwritten or repeated rows matter from this many, and from this share of the table or of a period.
_MIN_ROWS, _SHARE_OF_TABLE, _SHARE_OF_PERIOD = 10, 0.1, 0.25
# A table that drops its oldest rows as new ones come keeps at least this share of its size.
_ROLLING = 0.8
_FEW_ROWS = 0.5
# Features identify a table's rows if this share of them has features of its own.
_IDENTIFIED = 0.95
# Where the reference's newest rows lack more labels than this, labels come late by their nature.
_PROMPT_LABELS = 0.05

Kind = Literal[
    drift.Kind,
    "column_removed",
    "column_renamed",
    "column_added",
    "other_type",
    "rows_lost",
    "rows_repeated",
    "rows_overwritten",
    "few_rows",
    "stopped_growing",
]


class DataAlarm(NamedTuple):
    kind: Kind
    feature: str | None
    message: str
    # When the first rows that it concerns lie, in microseconds since 1970.
    began: int | None = None
    # For rows that were overwritten, their number.
    rows: int | None = None


def stalled_growth(reference: Profile, current: Profile) -> Iterator[DataAlarm]:
    is_accepted = reference.is_overdue and reference.grown_at == current.grown_at
    if current.is_overdue and not is_accepted:
        since = wait_text(current.taken_at - current.grown_at)
        message = (
            f"The table has stopped growing: it has had the same {current.table_rows:,} rows for {since}."
        )
        yield DataAlarm("stopped_growing", None, message)


def data_alarms(
    reference: TableVersion, checked: TableVersion, current: TableVersion, usually_overwritten: int = 0
) -> list[DataAlarm]:
    """Find what is amiss in the current version: for each kind and column, its earliest case."""
    versions = reference, checked, current
    if len({each.profile.time_column for each in versions}) > 1:
        reference, checked, current = (replace(each, times=None) for each in versions)
    delay = current.profile.label_delay
    reference, checked, current = (each.without_young_labels(delay) for each in (reference, checked, current))
    found: dict[tuple[str, str | None], DataAlarm] = {}
    for alarm in _Comparison(reference, checked, current, usually_overwritten).alarms():
        found.setdefault((alarm.kind, alarm.feature), alarm)
    return list(found.values())


class _Comparison:
    def __init__(
        self, reference: TableVersion, checked: TableVersion, current: TableVersion, usually_overwritten: int
    ) -> None:
        self._reference, self._checked, self._current = reference, checked, current
        self._usually_overwritten = usually_overwritten
        self._target = current.profile.target_name
        self._shared = [
            name
            for name, values in current.columns.items()
            if name in checked.columns and (values.levels is None) == (checked.columns[name].levels is None)
        ]
        self._level = _FALSE_ALARMS / (_TESTS_OF_A_COLUMN * len(self._shared) + 1)
        self._hashes, self._old_hashes = current.row_hashes(self._shared), checked.row_hashes(self._shared)
        self._is_new = is_absent_from(self._hashes, self._old_hashes) & self._is_used(current)
        self._is_gone = is_absent_from(self._old_hashes, self._hashes) & self._is_used(checked)

    def alarms(self) -> Iterator[DataAlarm]:
        yield from self._about_columns()
        about_rows = [*self._lost_rows(), *self._repeated_rows(), *self._overwritten_rows()]
        yield from about_rows
        yield from self._sparse_periods()
        drifting = list(self._drift_of_new_rows())
        if not about_rows:
            drifting += self._drift_of_revised_rows()
        yield from drifting
        yield from self._late_labels()
        # A column that has shifted as a whole has extreme values too.
        yield from self._extreme_values({alarm.feature for alarm in drifting})

    def _is_used(self, version: TableVersion) -> Bools:
        start = self._current.profile.used_from
        if version.times is None or start is None:
            return np.ones(len(version), bool)
        return np.asarray(version.times >= start)

    # The table's shape.

    def _about_columns(self) -> Iterator[DataAlarm]:
        before, now = self._checked, self._current
        has, dropped = now.profile.source_columns, now.profile.dropped_columns
        # Format 3 knew only the features.
        had = {*(before.profile.source_columns or set(has) - now.columns.keys()), *before.columns}
        added = [name for name in has if name not in (*had, *dropped, now.profile.time_column)]
        missing = [name for name in before.columns if name not in now.columns and name not in dropped]
        for name in missing:
            if name in now.profile.empty_columns:
                yield DataAlarm("blank", name, f"Column {name!r} is blank in the whole table.")
            elif name in has:
                yield DataAlarm(
                    "other_type", name, f"Column {name!r} is no longer a feature, as it was before."
                )
            elif successor := self._successor_of(name, added):
                added.remove(successor)
                yield DataAlarm(
                    "column_renamed", name, f"Column {name!r} seems to be called {successor!r} now."
                )
            else:
                yield DataAlarm("column_removed", name, f"Column {name!r} has been removed.")
        for name in added:
            yield DataAlarm("column_added", name, f"Column {name!r} has been added.")
        for name in before.columns:
            if name in now.columns and name not in self._shared:
                was, holds = ("text" if each.columns[name].levels else "numbers" for each in (before, now))
                yield DataAlarm("other_type", name, f"Column {name!r} holds {holds}, and held {was} before.")
        if now.profile.unlabelled_problem and not before.profile.unlabelled_problem:
            message = (
                f"The rows without a label cannot be read as the others: {now.profile.unlabelled_problem}"
            )
            yield DataAlarm("other_type", None, message)
        if now.profile.contradiction and not before.profile.contradiction:
            yield DataAlarm("other_type", self._target, now.profile.contradiction)

    def _successor_of(self, name: str, added: list[str]) -> str | None:
        """The added column that has this one's values in most of the old rows."""
        old = self._old_hashes + self._checked.columns[name].hashes(name)
        for each in filter(self._current.columns.__contains__, added):
            if np.isin(old, self._hashes + self._current.columns[each].hashes(name)).mean() > 0.5:
                return each
        return None

    @cached_property
    def _many_rows(self) -> float:
        period, least = self._current.profile.period, _SHARE_OF_TABLE * len(self._checked)
        if period and self._checked.times is not None:
            least = min(
                least, _SHARE_OF_PERIOD * np.median([p.rows for p in periods_in(self._checked, period)])
            )
        return float(max(_MIN_ROWS, least))

    @cached_property
    def _is_lost(self) -> Bools:
        """For each checked row, whether it is gone, and no other row of its day has taken its place."""
        before, now = self._checked, self._current
        if before.times is None or now.times is None:
            return np.arange(len(before)) >= len(now)
        is_lost = is_absent_from(before.times // _DAY, now.times // _DAY) & self._is_used(before)
        is_rolling = now.times[-1] > before.times[-1] and len(now) >= _ROLLING * len(before)
        return is_lost & (before.times // _DAY > now.times[0] // _DAY) if is_rolling else is_lost

    def _lost_rows(self) -> Iterator[DataAlarm]:
        if (count := int(self._is_lost.sum())) >= self._many_rows:
            dates, began = _dates_of(self._checked, self._is_lost)
            message = (
                f"The table has lost {count:,} of its {len(self._checked):,} rows{dates and ','}{dates}."
            )
            yield DataAlarm("rows_lost", None, message, began)

    def _repeated_rows(self) -> Iterator[DataAlarm]:
        is_repeat, new = self._is_new & (occurrence_numbers(self._hashes) > 0), int(self._is_new.sum())
        copies = np.unique(self._old_hashes, return_counts=True)[1]
        # In a table of few values, as many new rows equal another by chance.
        usual, count = copies[copies > 1].sum() / len(self._old_hashes), int(is_repeat.sum())
        if count >= _MIN_ROWS and count / new - 2 * usual >= _SHARE_OF_TABLE:
            dates, began = _dates_of(self._current, is_repeat)
            message = (
                f"{count:,} of the {new:,} new rows{dates} repeat other rows, as if they were loaded twice."
            )
            yield DataAlarm("rows_repeated", None, message, began)

    def _overwritten_rows(self) -> Iterator[DataAlarm]:
        before, now = self._checked, self._current
        if before.times is None or now.times is None:
            yield from self._overwritten_labels()
            return
        # A row that gets its label is not overwritten.
        is_changed = self._is_gone & before.is_labelled & (before.times >= now.times[0])
        count = int(is_changed.sum() - (self._is_lost & (before.times >= now.times[0])).sum())
        if count < max(self._many_rows, 2 * self._usually_overwritten):
            return
        columns = []
        for name in self._shared:
            old = (self._old_hashes - before.columns[name].hashes(name))[is_changed]
            if np.isin(old, (self._hashes - now.columns[name].hashes(name))[self._is_new]).sum() > count / 10:
                columns.append(name)
        dates, began = _dates_of(before, is_changed)
        where = f"column {quoted(columns)}" if columns else "several columns"
        message = f"{counted(count, 'old row')}{dates} have been overwritten, in {where}."
        yield DataAlarm("rows_overwritten", columns[0] if len(columns) == 1 else None, message, began, count)

    def _overwritten_labels(self) -> Iterator[DataAlarm]:
        """A table without dates may be replaced as a whole.

        But a row that its features identify keeps its label.
        """
        if self._target not in self._shared:
            return
        before, now = self._checked, self._current
        old_features = self._old_hashes - before.target.hashes(self._target)
        new_features = self._hashes - now.target.hashes(self._target)
        identifying, counts = np.unique(old_features, return_counts=True)
        identifying = identifying[counts == 1]
        # Where features repeat, a new sample meets them again by chance.
        if len(identifying) < _IDENTIFIED * len(before):
            return
        is_changed = self._is_gone & before.is_labelled & np.isin(old_features, identifying)
        count = int(np.isin(old_features[is_changed], new_features[self._is_new]).sum())
        if count >= max(self._many_rows, 2 * self._usually_overwritten):
            message = f"{counted(count, 'old row')} have been overwritten, in column {self._target!r}."
            yield DataAlarm("rows_overwritten", self._target, message, None, count)

    def _sparse_periods(self) -> Iterator[DataAlarm]:
        before, now, period = self._checked, self._current, self._current.profile.period
        if before.times is None or now.times is None or period is None:
            sizes, earlier = now.profile.sizes, self._reference.profile.sizes
            if now.is_ordered and len(sizes) > 2 and len(now) > len(before):
                usual = np.diff(earlier[-2:] if len(earlier) > 1 else sizes[:2])[0]
                if _are_few(arrived := len(now) - len(before), usual):
                    yield DataAlarm(
                        "few_rows", None, f"Only {arrived:,} new rows came, against {usual:,} before."
                    )
            return
        earlier_periods = finished_periods(self._reference, period)
        counts = [each.rows for each in earlier_periods]
        # A count that has come twice is usual, as on the days of a weekend.
        usual = min(counts[-1], sorted(counts)[:2][-1])
        has_pauses = any(a.end != b.start for a, b in pairwise(earlier_periods))
        periods, first = periods_in(now, period), max(before.times[-1], now.profile.used_from or 0)
        was_unfinished = periods_in(before, period)[-1].is_unfinished
        for previous, each in pairwise(periods):
            if each.start > max(previous.end, first) and not has_pauses and _are_few(0, usual):
                message = f"No row is dated from {moment_text(previous.end)} until {moment_text(each.start)}."
                yield DataAlarm("few_rows", None, message, previous.end)
            is_new = each.start > first or (was_unfinished and each.end > first)
            if is_new and not each.is_unfinished and _are_few(each.rows, usual):
                message = (
                    f"The period from {moment_text(each.start)} has only {counted(each.rows, 'row')}, "
                    f"against {usual:,} in the reference."
                )
                yield DataAlarm("few_rows", None, message, each.start)

    # The rows' values.

    def _drift_of_new_rows(self) -> Iterator[DataAlarm]:
        reference, checked, current = self._reference, self._checked, self._current
        features = [name for name in self._shared if name != self._target and name in reference.columns]
        gone = int((self._is_gone & checked.is_labelled).sum())
        for window in new_windows(reference, checked, current, self._is_new, gone):
            yield from self._drift_in(window, reference, current, features)
            yield from self._missing_labels(window)
        if self._target in self._shared:
            # Labels may come later than their rows, so they have windows of their own.
            versions = [each.labels_only() for each in (reference, checked, current)]
            is_new = self._is_new[current.is_labelled]
            for window in new_windows(versions[0], versions[1], versions[2], is_new, gone):
                yield from self._drift_in(window, versions[0], versions[2], [self._target])

    def _missing_labels(self, window: Window) -> Iterator[DataAlarm]:
        is_missing = ~self._reference.is_labelled
        usual, now = is_missing[window.history[-1]], ~self._current.is_labelled[window.rows]
        newest = is_missing[-len(usual) :] if self._reference.is_ordered else usual
        if newest.mean() < _PROMPT_LABELS and drift.has_risen(usual, now, self._level):
            message = (
                f"The target {self._target!r} is missing in {percent(now.mean())} of {window.name}, against "
                f"{percent(usual.mean())} in the reference."
            )
            yield DataAlarm("blank", self._target, message, window.start)

    def _late_labels(self) -> Iterator[DataAlarm]:
        """Where labels usually come late, their lag shows that they have stopped coming."""
        now, usual = self._current, self._reference.label_lag
        period = Span.of(now.profile.period or "7d")
        slack = period.microseconds + period.months * 31 * _DAY
        if now.times is not None and now.label_lag > 2 * usual + slack:
            newest = int(now.times[-1]) - now.label_lag
            message = (
                f"The target {self._target!r} is missing in all rows after {moment_text(newest)}: labels lag "
                f"by {wait_text(now.label_lag / 1e6)}, against {wait_text(usual / 1e6)} in the reference."
            )
            yield DataAlarm("blank", self._target, message, newest)

    def _drift_of_revised_rows(self) -> Iterator[DataAlarm]:
        """Old periods that have gained or changed rows, against what they were."""
        before, now = self._checked, self._current
        if before.times is None or now.times is None:
            return
        revised = now.times[self._is_new & (now.times < before.times[-1])]
        if not len(revised):
            return
        span = now.profile.period and Span.of(now.profile.period)
        bounds = [each[:2] for each in periods_of(revised, span)] if span else [(revised[0], revised[-1] + 1)]
        for start, end in bounds:
            old, new = (rows_between(each, start, min(end, before.times[-1] + 1)) for each in (before, now))
            if len(old):
                window = Window(new, [old], None, f"the revised rows from {moment_text(start)}", start)
                yield from self._drift_in(window, before, now, self._shared)

    def _drift_in(
        self, window: Window, reference: TableVersion, current: TableVersion, names: list[str]
    ) -> Iterator[DataAlarm]:
        for name in names:
            old, new = reference.columns[name], current.columns[name]
            if (old.levels is None) != (new.levels is None):
                continue
            test = drift.ColumnTest(
                self._level,
                window.name,
                is_date=name in current.profile.date_columns,
                is_class=name == self._target and new.levels is not None,
            )
            usual = drift.usual_distribution([old.take(rows) for rows in window.history])
            judged = drift.distribution(new.take(window.rows))
            found = test.compare(usual, judged)
            if found and window.tail is not None:
                tail = drift.distribution(old.take(window.tail))
                # If the reference ended in this very change, it has been accepted.
                if test.compare(usual, tail) and not test.compare(tail, judged):
                    continue
            if found:
                feature = None if found.kind == "class_share" else name
                yield DataAlarm(found.kind, feature, self._sentence(name, found), window.start)

    def _extreme_values(self, named: set[str | None]) -> Iterator[DataAlarm]:
        rows: Ints = np.flatnonzero(self._is_new)
        for name in self._shared:
            old, new = self._checked.columns[name], self._current.columns[name].take(rows)
            if name in named or new.levels is not None:
                continue
            is_extreme, found = drift.extreme_values(
                old.cells, new.cells, self._level, self._checked.is_ordered
            )
            if found is not None:
                dates, began = _dates_of(self._current.take(rows), is_extreme)
                yield DataAlarm(
                    found.kind, name, self._sentence(name, found._replace(text=found.text + dates)), began
                )

    def _sentence(self, name: str, found: drift.Drift) -> str:
        if found.kind == "class_share":
            return f"The class {found.text}."
        return f"{'The target' if name == self._target else 'Column'} {name!r} {found.text}."


def _are_few(rows: int, usual: int) -> bool:
    """Counts vary by about their square root."""
    return bool(rows < _FEW_ROWS * usual and usual - rows > 4 * sqrt(usual + rows))


def _dates_of(version: TableVersion, rows: Array) -> tuple[str, int | None]:
    """Such as " dated 2026-03-16 to 2026-03-18", and the first of those moments. Empty without dates."""
    if version.times is None:
        return "", None
    first, last = int(version.times[rows].min()), int(version.times[rows].max())
    until = "" if first == last else f" to {moment_text(last)}"
    return f" dated {moment_text(first)}{until}", first
