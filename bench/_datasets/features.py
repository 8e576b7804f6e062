"""Whether a column holds numbers or categories. Where that is in doubt, the user is asked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bench._arrays import Array, Floats
from bench._datasets.cells import Cells, Remarks, counted, listed
from bench._datasets.column import Column
from bench._datasets.numbers import matches
from bench._errors import InputError

# A scale such as 2, 3, 4, 5more: few values, and its words are about as common as its numbers.
_SCALE_VALUES = 7
_SCALE_WORD_SHARE = 0.15
_SCALE_WORD_ROWS = 3
# Codes such as ticket numbers: more different words than slips and marks for "unknown" would explain.
_CODE_WORDS = 10
_FEW_CODE_WORDS = 3
_FEW_CODES_SHARE = 0.1
# "<5", "12 kg", "7*" and "3-Jan" are amounts that were spoilt, not codes.
_SPOILT_AMOUNT = r"^[<>≤≥~]|^[-+]?[\d.,]+([ -]?[\pL°/]*\p{Ll}.*|\*+)$"


@dataclass(frozen=True)
class Feature:
    column: Column
    # Per distinct value, its number or the index of its level.
    meanings: Array
    levels: tuple[str, ...] | None

    @property
    def coded_width(self) -> int:
        return 1 if self.levels is None else len(self.levels) + bool((self.column.codes < 0).any())


def as_category(column: Column) -> Feature:
    column = column.as_labels()
    levels, meanings = column.levels()
    return Feature(column, meanings, levels)


def _has_many_codes(column: Column) -> bool:
    words = ~column.parsed.is_number & ~matches(column.distinct, _SPOILT_AMOUNT)
    with_digits = words & matches(column.distinct, r"\d")
    are_common = column.counts[with_digits].sum() >= _FEW_CODES_SHARE * column.counts.sum()
    return bool(words.sum() >= _CODE_WORDS or (with_digits.sum() >= _FEW_CODE_WORDS and are_common))


class Interpreter:
    """Reads the columns of one file, which share their decimal mark."""

    def __init__(
        self, cells: Cells, columns: Sequence[Column], decimal: str | None, remarks: Remarks
    ) -> None:
        self._cells = cells
        self._decimal = decimal
        self._remarks = remarks
        self._marks_seen = {column.among_numbers.parsed.evident_mark for column in columns} - {None}
        if "comma" in ({decimal} if decimal else self._marks_seen):
            remarks.notes.append("Decimal mark: comma.")

    def feature(self, column: Column, *, numeric: bool) -> Feature:
        """`numeric` is the user's word that the column holds numbers."""
        rest = column.among_numbers
        is_number = rest.parsed.is_number
        if is_number.all():
            if not numeric and self._holds_codes(rest):
                return as_category(column)
            return Feature(rest, self.numbers(rest), None)
        number_rows, word_rows = rest.counts[is_number].sum(), rest.counts[~is_number]
        mostly_numbers = number_rows >= word_rows.sum() or is_number.sum() > len(word_rows)
        common = max(_SCALE_WORD_ROWS, _SCALE_WORD_SHARE * len(column.codes))
        is_scale = len(is_number) <= _SCALE_VALUES and word_rows.min() >= common
        row, word = rest.first(~is_number)
        if not numeric and is_number.any() and _has_many_codes(rest):
            self._remarks.warnings.append(
                f"Column {column.name!r} mixes numbers with codes such as {listed([word])} and is read as "
                "categories."
            )
            return as_category(column)
        if numeric or (mostly_numbers and not is_scale):
            raise InputError(
                f"{self._cells.place(row)}: column {column.name!r} has {counted(number_rows, 'number')} and "
                f"{counted(word_rows.sum(), 'other cell')}, such as {listed([word])}. Correct the file, or "
                f"set `missing: [{listed([word])}]` if that means no value, or "
                f"`categorical: [{column.name}]` if the column holds categories."
                + (" If this row is the real header, set `skip_rows`." if row == 0 else "")
            )
        if is_number.any():
            self._remarks.warnings.append(
                f"Column {column.name!r} mixes numbers with words such as {listed([word])} and is read as "
                "categories. If the words mean no value, list them under `missing`."
            )
        return as_category(column)

    def _holds_codes(self, column: Column) -> bool:
        if not column.is_text or (column.parsed.point != np.round(column.parsed.point)).any():
            return False
        padded = matches(column.distinct, r"^0\d+$")
        if not (padded.any() and matches(column.distinct, r"^\d+$").all()):
            return False
        self._remarks.warnings.append(
            f"Column {column.name!r} has leading zeros, as in {column.first(padded)[1]!r}, and is read as "
            f"categories. If it holds amounts, set `numeric: [{column.name}]`."
        )
        return True

    def numbers(self, column: Column) -> Floats:
        """Per distinct value of a column of numbers, its value."""
        parsed = column.parsed
        mark = (self._decimal if column.is_text else None) or parsed.evident_mark or self._settle_mark(column)
        values = parsed.under(mark)
        if not np.isfinite(values).all():
            row, text = column.first(~np.isfinite(values))
            problem = "is infinite" if np.isinf(values[column.codes[row]]) else f"has no decimal {mark}"
            raise InputError(
                f"{self._cells.place(row)}: {text!r} in column {column.name!r} {problem}. Correct the file, "
                f"check `decimal`, or set `missing: [{text!r}]`."
            )
        if len(parsed.units) > 1:
            row, text = column.first(matches(column.distinct, f"[{parsed.units[-1]}]"))
            raise InputError(
                f"{self._cells.place(row)}: column {column.name!r} mixes the units {listed(parsed.units)}, "
                f"as in {text!r}. Convert them to one, or set `categorical: [{column.name}]`."
            )
        if parsed.units:
            self._note_unit(column, parsed.units[0])
        return values

    def _note_unit(self, column: Column, unit: str) -> None:
        bare = ~matches(column.distinct, f"[{unit}]") & (column.parsed.point != 0)
        if unit == "%" and bare.any():
            row, text = column.first(bare)
            raise InputError(
                f"{self._cells.place(row)}: {text!r} stands among percentages in column {column.name!r}, and "
                "may be a fraction. Write the % sign in every cell or in none."
            )
        self._remarks.notes.append(f"Column {column.name!r}: read without its {unit} signs.")

    def _settle_mark(self, column: Column) -> str:
        """The decimal mark of a column that does not show it: 1,234 or 1.234 throughout, or a mixture."""
        point, comma = column.parsed.point, column.parsed.comma
        if np.array_equal(point, comma):
            return "point"
        if np.isnan(point).any():
            return "point" if np.isnan(point).sum() <= np.isnan(comma).sum() else "comma"
        row, text = column.first(point != comma)
        separator = self._cells.separator
        # Semicolons are the sign of a locale with decimal commas, so they leave the question open.
        if self._marks_seen == {"point"} or (not self._marks_seen and separator != ";" and "," not in text):
            return "point"
        if self._marks_seen == {"comma"} and ("," in text or separator in (";", "\t")):
            return "comma"
        if not self._marks_seen and separator == ",":
            self._remarks.warnings.append(
                f"In column {column.name!r}, the comma of {text!r} is taken to separate thousands. "
                "If it is a decimal mark, set `decimal: comma`."
            )
            return "point"
        raise InputError(
            f"{self._cells.place(row)}: {text!r} in column {column.name!r} may have decimals or a thousands "
            "separator. Set `decimal: point` or `decimal: comma`."
        )
