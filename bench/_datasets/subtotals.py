"""Rows of subtotals, as a report or a pivot table has them between its rows of data."""

from __future__ import annotations

import numpy as np

from bench._arrays import Bools, Floats
from bench._diagnostics import Diagnostics
from bench._formats.numbers import matches
from bench._formats.options import ReadOptions
from bench._formats.raw_column import TOTAL_WORDS, RawColumn
from bench._formats.raw_table import RawTable
from bench._questions import Answer, Question
from bench._wording import counted, quoted

# Such tables are made for people to read.
_MAX_ROWS, _MAX_COLUMNS = 50_000, 12
# Columns of few values add up by chance.
_MIN_DISTINCT = 8
_MIN_UNNAMED_SUBTOTALS = 3


def without_subtotals(raw: RawTable, options: ReadOptions, diagnostics: Diagnostics) -> RawTable:
    """Leave out the rows that sum up others. Unless `subtotals` says what they are, that is a question."""
    if (
        options.subtotals == "keep"
        or raw.splits
        or (len(raw.lines) > _MAX_ROWS and options.subtotals is None)
    ):
        return raw
    is_subtotal = _subtotal_rows(raw, options)
    if not is_subtotal.any():
        return raw
    rows = f"{counted(int(is_subtotal.sum()), 'row')} ({raw.unit} {quoted(raw.lines[is_subtotal].tolist())})"
    if options.subtotals == "drop":
        diagnostics.notes.append(f"Left out {rows} of subtotals.")
    else:
        diagnostics.questions.append(
            Question(
                f"{raw.origin}: the numbers of {rows} are the sums of the rows beside them. Are they "
                f"subtotals?",
                (
                    Answer("they are", "subtotals", "drop"),
                    Answer("they are rows of data", "subtotals", "keep"),
                ),
            )
        )
    return raw.filter_rows(~is_subtotal)


def _subtotal_rows(raw: RawTable, options: ReadOptions) -> Bools:
    is_named, numbers = np.zeros(len(raw.lines), bool), []
    # Labels tend to come first, and amounts last.
    half = _MAX_COLUMNS // 2
    for index in sorted({*range(len(raw.names))[:half], *range(len(raw.names))[-half:]}):
        column = RawColumn.of(raw.names[index], raw.columns[index], options.missing).among_numbers
        if column.is_text:
            is_named |= column.per_row(matches(column.distinct, rf"(?i)\b({TOTAL_WORDS})\b")) == 1
        if column.parsed.is_number.sum() >= _MIN_DISTINCT:
            numbers.append(
                np.nan_to_num(column.per_row(column.parsed.with_mark(column.parsed.evident_mark or "point")))
            )
    if not numbers:
        return np.zeros(len(raw.lines), bool)
    # Codes such as 1E999 pass for infinite numbers.
    values = np.column_stack(numbers).clip(-1e100, 1e100)
    # Subtotals stand under their rows, or over them.
    for order in (slice(None), slice(None, None, -1)):
        is_sum = _running_sums(values[order], is_named[order])[order]
        if (is_sum & is_named).any():
            return _with_last_mean(values, is_sum | is_named)
        is_grand_total = is_sum[order][-1] and len(values) > _MIN_DISTINCT
        if is_sum.sum() >= _MIN_UNNAMED_SUBTOTALS or is_grand_total:
            return is_sum
    return np.zeros(len(raw.lines), bool)


def _with_last_mean(values: Floats, is_total: Bools) -> Bools:
    """Add a last row under the total that holds the means of the rows of data."""
    if is_total[-2] and not is_total[:-1].all():
        means = values[:-1][~is_total[:-1]].mean(axis=0)
        is_total[-1] |= (np.isclose(values[-1], means, rtol=0.01) & (means != 0)).any()
    return is_total


def _running_sums(values: Floats, is_named: Bools) -> Bools:
    """Find each row that sums up those since the last such row: in two columns, or in one if it says so."""
    is_sum = np.zeros(len(values), bool)
    before = np.cumsum(values, axis=0) - values
    start, reach = 0, 64
    while start + 2 < len(values):
        rows = slice(start + 2, start + reach)
        agree = np.isclose(before[rows] - before[start], values[rows], rtol=1e-3, atol=0) & (
            values[rows] != 0
        )
        found = np.flatnonzero(agree.sum(axis=1) + is_named[rows] >= 2)
        if len(found):
            is_sum[rows.start + found[0]] = True
            start, reach = rows.start + int(found[0]) + 1, 64
        elif start + reach >= len(values):
            break
        else:
            reach *= 4
    return is_sum
