"""Whether a column holds numbers or categories, and of what type. In doubt, the user is asked."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench._arrays import Array, Floats, Ints
from bench._datasets.cells import Cells, Remarks
from bench._datasets.column import Column
from bench._datasets.column_types import ColumnType, Mark, Notation
from bench._datasets.dates import readings_of, require_one_kind_of_time
from bench._datasets.labels import find_label, usual_spellings
from bench._datasets.numbers import matches, open_end
from bench._datasets.reading import Reading
from bench._errors import InputError
from bench._wording import counted, quoted

# Beyond this, a float no longer holds every whole number.
_LARGEST_EXACT = 2**53
_SAMPLED_LEVELS = 200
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
    notation: Notation | None = None

    @property
    def name(self) -> str:
        return self.column.name

    @cached_property
    def count(self) -> int:
        """Of its distinct values."""
        return len(self.meanings if self.levels is None else self.levels)

    @property
    def variety(self) -> float:
        """Distinct values per filled cell."""
        return self.count / int(self.column.counts.sum())

    @property
    def is_free_text(self) -> bool:
        return self.count >= 10 and self.variety > 0.2 and self.share(lambda text: text.count(" ") >= 3) > 0.5

    @property
    def coded_width(self) -> int:
        return 1 if self.levels is None else len(self.levels) + bool((self.column.codes < 0).any())

    def values(self, rows: Ints | None = None) -> Floats:
        """Per row, its number or the index of its level; NaN for a missing cell."""
        codes = self.column.codes if rows is None else self.column.codes[rows]
        return np.where(codes < 0, np.nan, self.meanings[codes])

    def share(self, test: Callable[[str], object]) -> float:
        """Of the levels, those that pass the test. Numbers have none."""
        sample = (self.levels or ())[:: 1 + self.count // _SAMPLED_LEVELS]
        return sum(bool(test(level)) for level in sample) / max(1, len(sample))

    def respelt(self, remarks: Remarks) -> Feature:
        """With one level for spellings such as Oslo and oslo. Among ids, letter case counts."""
        if not self.levels or self.variety > 0.9:
            return self
        counts = np.bincount(self.meanings, self.column.counts).astype(int).tolist()
        usual = usual_spellings(self.levels, counts)
        if not usual:
            return self
        text = next(iter(usual))
        remarks.decisions.append(
            f"In {self.name!r}, spellings such as {text!r} and {usual[text]!r} are one level. To keep them "
            f"apart, set `keep: [{self.name}]`."
        )
        ranks = {level: rank for rank, level in enumerate(each for each in self.levels if each not in usual)}
        moved = np.array([ranks[usual.get(level, level)] for level in self.levels])
        return Feature(self.column, moved[self.meanings], tuple(ranks))


def as_category(column: Column) -> Feature:
    column = column.as_labels()
    levels, meanings = column.levels()
    return Feature(column, meanings, levels)


def split_letters(column: Column, cells: Cells) -> list[Column]:
    texts = column.texts()
    uneven = np.array([len(text) != len(texts[0]) for text in texts], dtype=bool)
    if uneven.any():
        row, text = column.first(uneven)
        raise InputError(
            f"{cells.place(row)}: column {column.name!r} has {len(text)} letters here "
            f"and {len(texts[0])} above. `letters` needs strings of one length."
        )
    strings = pa.array(texts, pa.string()).take(pa.array(column.codes, mask=column.codes < 0))
    return [
        Column.of(
            f"{column.name}{at + 1}", pa.chunked_array([pc.utf8_slice_codeunits(strings, at, at + 1)]), ()
        )
        for at in range(len(texts[0]) if texts else 0)
    ]


def column_type_of(
    feature: Feature,
    is_category: bool,
    is_text: bool,
    order: Sequence[str] | None,
    reading: Reading,
    remarks: Remarks,
) -> ColumnType:
    """The second to fourth argument are what the study or the file declares."""
    name, levels = feature.name, feature.levels
    if levels is None:
        numbers = feature.meanings
        is_whole = ((numbers == np.round(numbers)) & (np.abs(numbers) <= _LARGEST_EXACT)).all()
        is_stored_as_float = pa.types.is_floating(feature.column.distinct.type)
        return ColumnType(name=name, kind="integer" if is_whole and not is_stored_as_float else "number")
    if is_text:
        return ColumnType(name=name, kind="text")
    if is_category:
        ranked = tuple(dict.fromkeys(find_label(each, levels) or each for each in order or ()))
        if order is not None and (absent := sorted(set(levels) - set(ranked))):
            raise InputError(
                f"ordered: {name}: the list lacks {quoted(absent)}. Name every level of the column."
            )
        return ColumnType(name=name, kind="category", numbered=not feature.column.is_text, order=ranked)
    if set(levels) <= {"False", "True"}:
        return ColumnType(name=name, kind="boolean")
    orders = list(readings_of(levels, reading.date_order))
    if len(orders) == 1:
        require_one_kind_of_time(levels, f"Column {name!r}")
        return ColumnType(name=name, kind="date", date_order=orders[0])
    if orders:
        remarks.warnings.append(
            f"Column {name!r} has dates such as {levels[0]!r}, which can be read in several ways, so they "
            f"stay categories. Set {' or '.join(f'`date_order: {order}`' for order in orders)}."
        )
    return ColumnType(name=name, kind="text" if feature.is_free_text else "category")


def _with_closed_ends(column: Column) -> Column | None:
    """The column with numbers for the ends of its scale, such as 3+ and <1, if those are its only words."""
    is_number = column.parsed.is_number
    if not is_number.any() or (~is_number).sum() > 4:
        return None
    texts, plain = column.texts(), np.fmin(column.parsed.point, column.parsed.comma)[is_number]
    for index in np.flatnonzero(~is_number):
        if (end := open_end(texts[index])) is None:
            return None
        side, texts[index] = end
        if side * float(texts[index].replace(",", ".")) < (side * plain).max():
            return None
    return replace(column, distinct=pa.array(texts, pa.string()))


def _has_many_codes(column: Column) -> bool:
    words = ~column.parsed.is_number & ~matches(column.distinct, _SPOILT_AMOUNT)
    with_digits = words & matches(column.distinct, r"\d")
    are_common = column.counts[with_digits].sum() >= _FEW_CODES_SHARE * column.counts.sum()
    return bool(words.sum() >= _CODE_WORDS or (with_digits.sum() >= _FEW_CODE_WORDS and are_common))


class Interpreter:
    """Reads the columns of one file, which share their decimal mark."""

    def __init__(
        self, cells: Cells, columns: Sequence[Column], decimal: Mark | None, remarks: Remarks
    ) -> None:
        self._cells = cells
        self._decimal = decimal
        self._remarks = remarks
        self._marks_seen = {column.among_numbers.parsed.evident_mark for column in columns} - {None}
        self.file_mark: Mark | None = decimal or ("comma" if "comma" in self._marks_seen else None)
        if self.file_mark == "comma":
            remarks.notes.append("Decimal mark: comma.")

    def feature(self, column: Column, *, numeric: bool) -> Feature:
        """`numeric` is the user's word that the column holds numbers."""
        rest = column.among_numbers
        is_number = rest.parsed.is_number
        if is_number.all():
            if not numeric and self._holds_codes(rest):
                return as_category(column)
            return self._amounts(rest, open_ended=False)
        if (closed := _with_closed_ends(rest)) is not None:
            ends = np.flatnonzero(~is_number).tolist()
            read = " and ".join(f"{rest.distinct[at].as_py()!r} as {closed.distinct[at]}" for at in ends)
            self._remarks.decisions.append(
                f"{column.name!r} is a scale of numbers, with {read}. For categories, set "
                f"`categorical: [{column.name}]`."
            )
            return self._amounts(closed, open_ended=True)
        number_rows, word_rows = rest.counts[is_number].sum(), rest.counts[~is_number]
        mostly_numbers = number_rows >= word_rows.sum() or is_number.sum() > len(word_rows)
        common = max(_SCALE_WORD_ROWS, _SCALE_WORD_SHARE * len(column.codes))
        is_scale = len(is_number) <= _SCALE_VALUES and word_rows.min() >= common
        row, word = rest.first(~is_number)
        if not numeric and is_number.any() and _has_many_codes(rest):
            self._remarks.warnings.append(
                f"Column {column.name!r} mixes numbers with codes such as {quoted([word])} and is read as "
                "categories."
            )
            return as_category(column)
        if numeric or (mostly_numbers and not is_scale):
            raise InputError(
                f"{self._cells.place(row)}: column {column.name!r} has {counted(number_rows, 'number')} and "
                f"{counted(word_rows.sum(), 'other cell')}, such as {quoted([word])}. Correct the file, or "
                f"set `missing: [{quoted([word])}]` if that means no value, or "
                f"`categorical: [{column.name}]` if the column holds categories."
                + (" If this row is the real header, set `skip_rows`." if row == 0 else "")
            )
        if is_number.any():
            self._remarks.warnings.append(
                f"Column {column.name!r} mixes numbers with words such as {quoted([word])} and is read as "
                "categories. If the words mean no value, list them under `missing`."
            )
        return as_category(column)

    def _amounts(self, column: Column, *, open_ended: bool) -> Feature:
        values, mark = self.numbers(column), self._mark(column)
        notation = Notation(
            # Whole numbers show no mark of their own.
            decimal=mark
            if column.is_text and (column.parsed.point != column.parsed.comma).any()
            else self.file_mark or "point",
            grouped=column.is_text
            and bool(matches(column.distinct, "," if mark == "point" else r"\.").any()),
            unit="".join(column.parsed.units),
            open_ended=open_ended,
            fractions=bool((np.abs(values) <= 1).all()),
        )
        return Feature(column, values, None, notation)

    def _mark(self, column: Column) -> Mark:
        stated = self._decimal if column.is_text else None
        return stated or column.parsed.evident_mark or self._settle_mark(column)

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
        parsed, mark = column.parsed, self._mark(column)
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
                f"{self._cells.place(row)}: column {column.name!r} mixes the units {quoted(parsed.units)}, "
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

    def _settle_mark(self, column: Column) -> Mark:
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
