"""What a new cell means, by what training fixed for its column. No other cell has a say.

Other cells can only bring a refusal, where they show that the file is written in another way than it is read.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
import pyarrow as pa

from bench._arrays import Array, Bools, Floats
from bench._datasets.cells import Cells, Remarks, fold
from bench._datasets.column import Column
from bench._datasets.column_types import ColumnType, DateOrder, Mark, Notation
from bench._datasets.dates import has_zone, parse_dates
from bench._datasets.numbers import UNITS, matches, open_end, parse
from bench._errors import InputError
from bench._wording import counted, quoted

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
# Spreadsheets count days from here. The counts of 1927 to 2119 are too large for years or months.
_SERIAL_START = np.datetime64("1899-12-30", "us")
_SERIAL_RANGE = (10_000, 80_000)


@dataclass(frozen=True)
class ValueReader:
    cells: Cells
    remarks: Remarks
    # What the user says of this file.
    decimal: Mark | None = None
    date_order: DateOrder | None = None

    def numbers(self, column: Column, notation: Notation) -> Floats:
        """Per distinct value."""
        if not column.is_text:
            numbers, units = column.parsed.point, np.full(len(column.distinct), "")
        else:
            texts = pa.array([_as_number(text, notation) for text in column.texts()], pa.string())
            numbers = self._by_their_mark(column, texts, notation)
            units = np.select([matches(texts, f"[{unit}]") for unit in UNITS], list(UNITS), "")
        self._require(column, np.isfinite(numbers), "held numbers")
        if notation.unit is None:
            return numbers
        if notation.unit == "%":
            # A spreadsheet stores 90% as 0.9.
            is_plain = (units == "") & (np.abs(numbers) > 1) & (not self.cells.stores_numbers)
            is_clear = (units == "%") | (numbers == 0) | is_plain
            self._require(column, is_clear, "held percentages", "Write it with its % sign")
        elif notation.unit:
            self._require(
                column, np.isin(units, ["", notation.unit]), f"was in {notation.unit}", "Convert it"
            )
        elif notation.fractions or self.cells.stores_numbers:
            return np.where(units == "%", [float(f"{each!r}e-2") for each in numbers.tolist()], numbers)
        else:
            self._require(column, units != "%", "had no % signs", "Write it as in training")
        return numbers

    def _by_their_mark(self, column: Column, texts: pa.Array, notation: Notation) -> Floats:
        parsed = parse(texts, are_amounts=True)
        if self.decimal:
            return parsed.under(self.decimal)
        mark = "point" if self.cells.stores_numbers else notation.decimal
        usual, other = parsed.under(mark), parsed.under("comma" if mark == "point" else "point")
        is_ambiguous = ~np.isnan(usual) & ~np.isnan(other) & (usual != other)
        has_other_mark = (np.isnan(usual) & ~np.isnan(other)).any() and not self.cells.stores_numbers
        has_thousands = matches(texts, "," if mark == "point" else r"\.")
        is_grouped = notation.grouped and mark == notation.decimal
        if (unclear := is_ambiguous & (has_other_mark | (has_thousands & (not is_grouped)))).any():
            row, text = column.first(unclear)
            raise InputError(
                f"{self.cells.place(row)}: {text!r} in column {column.name!r} may have decimals or a "
                f"thousands separator, and training had a decimal {notation.decimal}. Set `decimal: point` "
                "or `decimal: comma` for this file."
            )
        return np.where(np.isnan(usual), other, usual)

    def levels(
        self, column: Column, column_type: ColumnType, levels: tuple[str, ...]
    ) -> tuple[Floats, tuple[str, ...]]:
        """Per distinct value the index of its level, and the levels with the unseen ones added."""
        if column_type.kind == "date":
            texts = self._dates(column, column_type.date_order or "ymd", levels)
        elif column_type.kind == "boolean":
            texts = [_TRUTHS.get(_meaning(text), "") for text in column.texts()]
            self._require(column, np.array(list(map(bool, texts)), bool), "held true or false")
        else:
            texts = _as_levels(column.texts(), levels)
        if column_type.numbered:
            are_numbers = [
                text.lstrip("-").isdecimal() or isinstance(_meaning(text), float) for text in texts
            ]
            self._require(column, np.array(are_numbers, bool), "held numbers")
        indices = {level: index for index, level in enumerate(dict.fromkeys([*levels, *texts]))}
        found = np.array([indices[text] for text in texts], dtype=np.float64)
        unseen = list(indices)[len(levels) :]
        if unseen and (
            column_type.kind == "category" or (column_type.kind == "text" and len(levels) <= _FEW_LEVELS)
        ):
            rows = counted(int(column.counts[found >= len(levels)].sum()), "row")
            self.remarks.warnings.append(
                f"Column {column.name!r} has levels that training did not have, in {rows}: {quoted(unseen)}."
            )
        return found, tuple(indices)

    def _dates(self, column: Column, trained: DateOrder, levels: Sequence[str]) -> list[str]:
        """A moment that training had keeps its spelling, since to a matrix a date is a category."""
        texts = column.texts()
        if not self.date_order and set(levels).issuperset(texts):
            return texts
        is_zoned = next((zone for zone in map(has_zone, levels) if zone is not None), False)
        self._require(
            column,
            np.array([has_zone(text) in (None, is_zoned) for text in texts], bool),
            f"held times {'with' if is_zoned else 'without'} a zone",
            "Write it in the same way",
        )
        moments = self._moments(column, texts, self.date_order or trained)
        spellings = dict(zip(parse_dates(levels, trained).tolist(), levels, strict=True))
        return [spellings.get(moment, moment.isoformat(" ")) for moment in moments.tolist()]

    def _moments(self, column: Column, texts: list[str], order: DateOrder) -> Array:
        days = np.fmin(column.parsed.point, column.parsed.comma)
        is_serial = (days >= _SERIAL_RANGE[0]) & (days <= _SERIAL_RANGE[1])
        moments = np.full(len(texts), np.datetime64("NaT", "us"))
        moments[is_serial] = _SERIAL_START + np.round(days[is_serial] * 86400).astype("timedelta64[s]")
        if is_serial.any():
            self.remarks.warnings.append(
                f"Column {column.name!r} has numbers such as {column.first(is_serial)[1]}, which are read as "
                f"a spreadsheet's dates: {moments[is_serial][0].astype('datetime64[D]')}."
            )
        written = np.array(texts, dtype=object)
        moments[~is_serial] = parse_dates(written[~is_serial].tolist(), order, every=True)
        if order == "ymd" and not self.date_order:
            # Training showed no order of day and month, so a date must show its own, as 25/12/2024 does.
            rest = np.flatnonzero(np.isnat(moments))
            first, second = (
                parse_dates(written[rest].tolist(), each, every=True) for each in get_args(DateOrder)[1:]
            )
            is_clear = np.isnat(first) | np.isnat(second) | (first == second)
            moments[rest[is_clear]] = np.fmin(first, second)[is_clear]
        held = f"held dates in the order {order}"
        self._require(column, ~np.isnat(moments), held, "Correct it, or set `date_order` for this file")
        return moments

    def _require(self, column: Column, fitting: Bools, held: str, mend: str = "Correct it") -> None:
        if not fitting.all():
            row, text = column.first(~fitting)
            raise InputError(
                f"{self.cells.place(row)}: column {column.name!r} {held} in training, but has "
                f"{quoted([text])}. {mend}, or set `missing: [{quoted([text])}]` if it means no value."
            )


def word_for_gaps(levels: Sequence[str]) -> list[str]:
    return [word for word in _WORDS_FOR_GAPS if word in levels]


def _as_number(text: str, notation: Notation) -> str:
    # A frame can hold as booleans what the training file held as 0 and 1.
    if text.lower() in ("true", "false"):
        return str(int(text.lower() == "true"))
    return end[1] if notation.open_ended and (end := open_end(text)) else text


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
