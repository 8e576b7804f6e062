"""Sentinel values: numbers such as -999 that stand for a missing value."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bench._columns.base import ColumnValues
from bench._diagnostics import Diagnostics
from bench._questions import Answer, Question
from bench._wording import counted, quoted

_USUAL = [sign * (10**digits - 1) for digits in range(2, 10) for sign in (-1, 1)]
_MIN_ROWS, _MIN_OTHER_VALUES = 3, 10


def _sentinel_of(column: ColumnValues) -> tuple[int, int] | None:
    """Find a usual sentinel that lies further from the other values than they span, and count its rows."""
    if not column.type.is_plain_number or column.cardinality <= _MIN_OTHER_VALUES:
        return None
    numbers = column.meanings
    for end in (numbers.min(), numbers.max()):
        if end not in _USUAL:
            continue
        others, rows = numbers[numbers != end], int(column.raw.counts[numbers == end].sum())
        is_far = np.abs(others - end).min() > np.ptp(others) or end < 0 <= others.min()
        if is_far and rows >= _MIN_ROWS:
            return int(end), rows
    return None


def note_sentinels(features: Sequence[ColumnValues], diagnostics: Diagnostics) -> None:
    """Name the features that seem to have one. Their scores are honest, but could be better."""
    by_value: dict[int, list[str]] = {}
    for column in features:
        if found := _sentinel_of(column):
            by_value.setdefault(found[0], []).append(column.name)
    diagnostics.notes += [
        f"In {quoted(names, 10)}, {value} lies far from all other values, and counts as a number. If it "
        f"means no value, set `missing: [{value}]`."
        for value, names in by_value.items()
    ]


def ask_about_sentinel(target: ColumnValues, origin: str, diagnostics: Diagnostics) -> None:
    """Ask if the target seems to have one, which would spoil every score and prediction."""
    if found := _sentinel_of(target):
        value, rows = found
        diagnostics.questions.append(
            Question(
                f"{origin}: the target {target.name!r} is {value} in {counted(rows, 'row')}, far from its "
                "other values. Does that mean no value?",
                (
                    Answer("it does", "missing", [str(value)]),
                    Answer("it is a real value", "numeric", [target.name]),
                ),
            )
        )
