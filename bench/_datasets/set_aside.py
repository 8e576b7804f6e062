"""From a fold, group, time or holdout column to the whole numbers that splits are made from."""

from __future__ import annotations

import re

import numpy as np

from bench._arrays import Array, Ints
from bench._datasets.cells import Cells
from bench._datasets.column import Column
from bench._datasets.column_types import DateOrder
from bench._datasets.dates import parse_dates, readings_of
from bench._datasets.labels import find_label
from bench._datasets.split_columns import HELD_OUT, TIME, HoldoutColumn, SplitColumn, TimeColumn
from bench._errors import InputError, unknown_name

_QUARTER_OR_WEEK = re.compile(r"(?i)(\d{4})[- ]?[QW](\d\d?)")
# 03.2024 is a month, but 3.1415 is a number.
_MONTH_WITH_A_POINT = re.compile(r"(0?[1-9]|1[0-2])\.(19|20)\d\d")


def set_aside_codes(
    wanted: SplitColumn, column: Column, cells: Cells, date_order: DateOrder | None
) -> tuple[str, Ints]:
    """The key in `Table.set_aside`, and a number for each row."""
    if isinstance(wanted, TimeColumn):
        column = _complete(column.among_numbers, cells, "a time")
        return TIME, _times(wanted, column, cells, date_order)[column.codes]
    column = _complete(column.as_labels(), cells, "a fold or group")
    if isinstance(wanted, HoldoutColumn):
        return HELD_OUT, _held_out(wanted, column, cells)[column.codes]
    return wanted, _ranks(column)[column.codes]


def _complete(column: Column, cells: Cells, needed: str) -> Column:
    if (column.codes < 0).any():
        raise InputError(
            f"{cells.place(int(column.codes.argmin()))}: column {column.name!r} is empty, but every row "
            f"needs {needed}. Fill it in, or remove the row."
        )
    return column


def _ranks(column: Column) -> Ints:
    ranks = column.levels()[1]
    numbers = column.parsed.under(column.parsed.evident_mark or "point")
    if not np.isnan(numbers).any():
        # 10 comes after 9. The codes 01 and 1, and ids too long for a float, still stay apart.
        ranks = np.argsort(np.lexsort((ranks, numbers)))
    return np.asarray(ranks, dtype=np.int64)


def _held_out(wanted: HoldoutColumn, column: Column, cells: Cells) -> Ints:
    levels, meanings = column.levels()
    tested = []
    for typed in wanted.test:
        label = find_label(typed, levels)
        if label is None:
            raise InputError(
                f"{cells.origin}: resampling: test: column {column.name!r}: "
                f"{unknown_name('value', typed, levels)}"
            )
        # Test and test are one part of the data.
        tested += [place for place, level in enumerate(levels) if level.casefold() == label.casefold()]
    return np.isin(meanings, tested).astype(np.int64)


def _times(wanted: TimeColumn, column: Column, cells: Cells, date_order: DateOrder | None) -> Ints:
    times = _sortable(column, cells, date_order)
    if not wanted.as_duration:
        return np.unique(times, return_inverse=True)[1].astype(np.int64)
    if times.dtype.kind != "M":
        raise InputError(
            f"{cells.origin}: `gap` is a duration, but column {column.name!r} holds no dates. "
            "Give `gap` as a number of rows."
        )
    return np.asarray((times - times.min()).astype("timedelta64[us]").astype(np.int64))


def _sortable(column: Column, cells: Cells, date_order: DateOrder | None) -> Array:
    """Per distinct value, a moment or a number that rises with time."""
    if not column.is_text:
        return np.asarray(column.distinct.to_numpy())
    texts = column.texts()
    numbers = column.parsed.under(column.parsed.evident_mark or "point")
    if all(map(_MONTH_WITH_A_POINT.fullmatch, texts)):
        return dates_of(column, cells, date_order)
    if not np.isnan(numbers).any():
        return numbers
    periods = [match for text in texts if (match := _QUARTER_OR_WEEK.fullmatch(text))]
    if len(periods) == len(texts):
        return np.array([100 * int(period[1]) + int(period[2]) for period in periods])
    if np.isnan(numbers).mean() < 0.5:
        raise _no_time(*column.first(np.isnan(numbers)), column, cells)
    return dates_of(column, cells, date_order)


def dates_of(column: Column, cells: Cells, date_order: DateOrder | None) -> Array:
    """Per distinct value, its moment."""
    texts = column.texts()
    readings = readings_of(texts, date_order)
    if len(readings) == 1:
        return next(iter(readings.values()))
    if readings:
        first, second, *_ = readings.values()
        row, text = column.first(first != second)
        raise InputError(
            f"{cells.place(row)}: the date {text!r} in column {column.name!r} can be read in several ways. "
            f"Set {' or '.join(f'`date_order: {order}`' for order in readings)}."
        )
    orders: tuple[DateOrder, ...] = (date_order,) if date_order else ("ymd", "dmy", "mdy")
    # The order that gets furthest points to the cell at fault.
    raise _no_time(*max(column.first(np.isnat(parse_dates(texts, order))) for order in orders), column, cells)


def _no_time(row: int, text: str, column: Column, cells: Cells) -> InputError:
    return InputError(
        f"{cells.place(row)}: {text!r} in column {column.name!r} is no time of the expected kind. Write "
        "dates such as 2024-12-31, with day, month and year in one order, and do not mix them with numbers."
    )
