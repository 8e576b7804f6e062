"""Finding a new cell among the levels of training, though another program may have spelt it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from bench._arrays import Array, Floats
from bench._datasets.cells import Cells, Remarks, counted, fold, listed
from bench._datasets.column import Column
from bench._datasets.column_types import ColumnType, DateOrder
from bench._datasets.dates import parse_dates, readings_of
from bench._datasets.set_aside import dates_of
from bench._errors import InputError

# We read these as levels, and pandas.read_csv as gaps.
_WORDS_FOR_GAPS = ("NA", "N/A", "n/a", "#N/A", "None", "NULL", "null", "NaN", "nan", "<NA>")
# Among more strings than this, such as names or remarks, a new one is no news.
_FEW_LEVELS = 50
_TRUTHS: dict[Hashable, str] = {
    "false": "False",
    "no": "False",
    0.0: "False",
    "true": "True",
    "yes": "True",
    1.0: "True",
}


def match_levels(
    column: Column,
    column_type: ColumnType,
    levels: tuple[str, ...],
    cells: Cells,
    remarks: Remarks,
    *,
    had_gaps: bool,
    date_order: DateOrder | None,
) -> tuple[Floats, tuple[str, ...]]:
    """Per row the place of its level, and the levels with the unseen ones added."""
    gap_words = [word for word in _WORDS_FOR_GAPS if word in levels]
    if not gap_words and column_type.kind != "text":
        column = column.among_numbers
    if column_type.kind == "date":
        texts = _as_dates(column, column_type, levels, cells, date_order)
    elif column_type.kind == "boolean":
        texts = _as_truths(column, cells)
    else:
        texts = _as_levels(column.texts(), levels)
    if column_type.numbered:
        _require_numbers(column, texts, cells)
    places = {level: place for place, level in enumerate(dict.fromkeys([*levels, *texts]))}
    values = column.spread(np.array([places[text] for text in texts], dtype=np.float64))
    if len(gap_words) == 1 and not had_gaps:
        values[np.isnan(values)] = places[gap_words[0]]
    unseen = list(places)[len(levels) :]
    if unseen and (
        column_type.kind == "category" or (column_type.kind == "text" and len(levels) <= _FEW_LEVELS)
    ):
        rows = counted(int((values >= len(levels)).sum()), "row")
        remarks.warnings.append(
            f"Column {column.name!r} has levels that training did not have, in {rows}: {listed(unseen)}."
        )
    return values, tuple(places)


def _as_levels(texts: list[str], levels: Sequence[str]) -> list[str]:
    """A frame or a spreadsheet turns the code 007 into 7, and people type Basic for basic."""
    known = set(levels)
    if known.issuperset(texts):
        return texts
    meanings = [_meaning(level) for level in levels]
    uses = Counter(meanings)
    by_meaning = {
        meaning: level for meaning, level in zip(meanings, levels, strict=True) if uses[meaning] == 1
    }
    return [text if text in known else by_meaning.get(_meaning(text), text) for text in texts]


def _meaning(text: str) -> Hashable:
    try:
        number = float(text)
    except ValueError:
        return fold(text)
    # Long codes that differ in their last digits are one float.
    return number if abs(number) < 2**53 else text


def _as_truths(column: Column, cells: Cells) -> list[str]:
    truths = [_TRUTHS.get(_meaning(text), "") for text in column.texts()]
    require_fitting(column, np.array([bool(truth) for truth in truths], bool), "true or false", cells)
    return truths


def _require_numbers(column: Column, texts: list[str], cells: Cells) -> None:
    are_numbers = [text.lstrip("-").isdecimal() or isinstance(_meaning(text), float) for text in texts]
    require_fitting(column, np.array(are_numbers, bool), "numbers", cells)


def require_fitting(column: Column, fitting: Array, kind: str, cells: Cells) -> None:
    if not fitting.all():
        row, text = column.first(~fitting)
        raise InputError(
            f"{cells.place(row)}: column {column.name!r} held {kind} in training, but has {listed([text])}. "
            f"Correct it, or set `missing: [{listed([text])}]` if it means no value."
        )


def _as_dates(
    column: Column, column_type: ColumnType, levels: Sequence[str], cells: Cells, stated: DateOrder | None
) -> list[str]:
    """A moment that training had keeps its spelling, since to a matrix a date is a category."""
    texts = column.texts()
    if not stated and set(levels).issuperset(texts):
        return texts
    order = column_type.date_order or "ymd"
    # The order of training settles what these dates leave open, unless they or the user contradict it.
    moments = None if stated else readings_of(texts, order).get(order)
    if moments is None:
        moments = dates_of(column, cells, stated)
    spellings = dict(zip(parse_dates(levels, order).tolist(), levels, strict=True))
    return [spellings.get(moment, moment.isoformat(" ")) for moment in moments.tolist()]
