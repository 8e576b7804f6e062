"""Numbers, with a decimal point or comma, thousands separators, and a currency or percent sign."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pyarrow as pa

from bench._arrays import Floats
from bench._columns.base import (
    ColumnType,
    ColumnValues,
    Declaration,
    EncodingName,
    Levels,
    Outliers,
    ReadContext,
    TrainingProfile,
    stray_words,
)
from bench._columns.notation import Notation, notation_of
from bench._errors import InputError
from bench._formats.dates import DateFormat, date_format_of, numbers_as_days
from bench._formats.numbers import UNITS, Parsed, matches, open_end, parse
from bench._formats.raw_column import RawColumn
from bench._formats.raw_table import words_of
from bench._level_effects import MIN_CODES
from bench._wording import counted, number_text, quoted

if TYPE_CHECKING:
    import pandas as pd

# Beyond this, a float no longer holds every whole number.
_MAX_EXACT = 2**53
# A scale such as 2, 3, 4, 5more: few values, and its words are about as common as its numbers.
_SCALE_VALUES = 7
_SCALE_WORD_SHARE = 0.15
_SCALE_WORD_ROWS = 3
_MAX_OPEN_ENDS = 4
# Only its name tells a spreadsheet's days, or Unix times, from other numbers. They must lie in 1990 to 2049.
_DATE_WORDS = {"date", "day", "datum", "fecha", "datetime", "time", "timestamp", "ts"}
# These name Unix times only, as in `created_at`. A spreadsheet's days look like any amount.
_UNIX_WORDS = {"at", "on", "created", "updated", "modified", "epoch", "unix", "utc", "when"}
_MIN_UNIX_TIME = 1e8
_RECENT_DAYS = (7305, 29220)
# Codes such as ticket numbers: more different words than slips and marks for "unknown" would explain.
_CODE_WORDS = 10
_FEW_CODE_WORDS = 3
_FEW_CODES_SHARE = 0.1
# "<5", "12 kg", "7*" and "3-Jan" are damaged numbers, not codes.
_DAMAGED_NUMBER = r"^[<>≤≥~]|^[-+]?[\d.,]+([ -]?[\pL°/]*\p{Ll}.*|\*+)$"


class Number(ColumnType):
    kind: Literal["number"] = "number"
    # All are whole, and the source does not store them as floats.
    is_integer: bool = False
    notation: Notation = Notation()
    # Whole numbers that repeat may name a kind, such as a store. Each fit finds out from its training rows.
    may_be_code: bool = False
    # How the numbers count time, if they are dates.
    date_format: DateFormat | None = None

    @classmethod
    def recognise(cls, raw: RawColumn, declared: Declaration, context: ReadContext) -> Self | None:
        """Where a few words stand among numbers, only the user knows what they mean, so that is an error."""
        if declared.kind not in (None, "number", "date") or declared.is_strings:
            return None
        raw, is_stated = raw.among_numbers, declared.kind == "number"
        if raw.parsed.is_number.all():
            if declared.kind is None and _has_leading_zeros(raw, context):
                return None
            found = cls._of(raw, context)
            return found if is_stated or declared.is_plain else found._with_meaning(raw, declared, context)
        if declared.kind == "date":
            return None
        if (closed := _with_closed_ends(raw, context)) is not None:
            return cls._of(closed, context, is_open_ended=True)
        _require_categories(raw, context, is_stated=is_stated)
        return None

    @classmethod
    def _of(cls, raw: RawColumn, context: ReadContext, *, is_open_ended: bool = False) -> Self:
        notation, numbers = notation_of(raw, context, is_open_ended=is_open_ended)
        is_whole = ((numbers == np.round(numbers)) & (np.abs(numbers) <= _MAX_EXACT)).all()
        return cls(is_integer=is_whole and not pa.types.is_floating(raw.distinct.type), notation=notation)

    def _with_meaning(self, raw: RawColumn, declared: Declaration, context: ReadContext) -> Self:
        """Find out whether the numbers are dates, or may be codes."""
        numbers = raw.parsed.with_mark(self.notation.decimal)
        date_format = date_format_of(numbers, is_stated=declared.kind == "date")
        words = _DATE_WORDS | (_UNIX_WORDS if len(numbers) and numbers.min() > _MIN_UNIX_TIME else set())
        if date_format is None and words & set(words_of(raw.name)):
            date_format = _recent_date_format(numbers)
            if date_format is not None:
                context.diagnostics.notes.append(
                    f"The numbers in {raw.name!r} are read as dates, from "
                    f"{np.datetime64(int(numbers_as_days(numbers, date_format).min()), 'D')} on. If they are "
                    f"none, set `numeric: [{raw.name}]`."
                )
        if declared.kind == "date" and date_format is None:
            raise InputError(
                f"{context.table.origin}: dates: the numbers in column {raw.name!r} are neither like "
                f"20241231, nor a spreadsheet's days, nor Unix times."
            )
        repeats = len(numbers) >= MIN_CODES and raw.counts.sum() >= 2 * len(numbers)
        may_be_code = repeats and not (date_format or self.notation.unit) and (numbers % 1 == 0).all()
        return self.model_copy(update={"date_format": date_format, "may_be_code": bool(may_be_code)})

    @property
    def is_plain_number(self) -> bool:
        return not (self.date_format or self.notation.unit)

    @property
    def encodings(self) -> tuple[EncodingName, ...]:
        if self.date_format:
            return ("date",)
        return ("code",) if self.may_be_code else ()

    def days(self, values: Floats, levels: Levels | None) -> Floats:
        assert self.date_format is not None
        return numbers_as_days(values, self.date_format)

    def read(self, raw: RawColumn, levels: Levels | None, context: ReadContext) -> ColumnValues:
        raw = raw.among_numbers
        if raw.is_text:
            texts, parsed = self._parsed(raw)
            numbers = self._under_its_mark(raw, texts, parsed, context)
        else:
            texts, parsed, numbers = raw.distinct, raw.parsed, raw.parsed.point
        context.require(raw, np.isfinite(numbers), "held numbers")
        if self.date_format is not None:
            context.require(raw, np.isfinite(self.days(numbers, None)), "held dates")
        if self.notation.unit is not None and (self.notation.unit or parsed.units):
            numbers = self._in_its_unit(raw, texts, parsed, numbers, context)
        return ColumnValues(self, raw, numbers, None)

    def _parsed(self, raw: RawColumn) -> tuple[pa.Array, Parsed]:
        """Parse the texts, with numbers for booleans and for the open ends of a scale."""
        if raw.parsed.is_number.all():
            return raw.distinct, raw.parsed
        texts = pa.array([self._as_number(text) for text in raw.texts], pa.string())
        return texts, parse(texts, known_numeric=True)

    def _as_number(self, text: str) -> str:
        # A frame can hold as booleans what the training file held as 0 and 1.
        if text.lower() in ("true", "false"):
            return str(int(text.lower() == "true"))
        return end[1] if self.notation.open_ended and (end := open_end(text)) else text

    def _under_its_mark(
        self, raw: RawColumn, texts: pa.Array, parsed: Parsed, context: ReadContext
    ) -> Floats:
        notation, stores_numbers = self.notation, context.table.stores_numbers
        if context.decimal or context.is_training:
            return parsed.with_mark(context.decimal or notation.decimal)
        mark = "point" if stores_numbers else notation.decimal
        usual, other = parsed.with_mark(mark), parsed.with_mark("comma" if mark == "point" else "point")
        is_ambiguous = ~np.isnan(usual) & ~np.isnan(other) & (usual != other)
        if is_ambiguous.any():
            has_other_mark = (np.isnan(usual) & ~np.isnan(other)).any() and not stores_numbers
            has_thousands = matches(texts, "," if mark == "point" else r"\.")
            is_grouped = notation.grouped and mark == notation.decimal
            if (unclear := is_ambiguous & (has_other_mark | (has_thousands & (not is_grouped)))).any():
                row, text = raw.first_occurrence(unclear)
                raise InputError(
                    f"{context.table.location(row)}: {text!r} in column {raw.name!r} may have decimals or a "
                    f"thousands separator, and training had a decimal {notation.decimal}. Set `decimal: "
                    f"point` or `decimal: comma` for this file."
                )
        return np.where(np.isnan(usual), other, usual)

    def _in_its_unit(
        self, raw: RawColumn, texts: pa.Array, parsed: Parsed, numbers: Floats, context: ReadContext
    ) -> Floats:
        unit, stores_numbers = self.notation.unit, context.table.stores_numbers
        signs = np.full(len(numbers), "")
        for each in (each for each in UNITS if each in parsed.units):
            signs[matches(texts, f"[{each}]")] = each
        if unit == "%":
            # A spreadsheet stores 90% as 0.9.
            is_plain = (signs == "") & (np.abs(numbers) > 1) & (not stores_numbers)
            is_clear = (signs == "%") | (numbers == 0) | is_plain
            context.require(raw, is_clear, "held percentages", "Write it with its % sign")
        elif unit:
            context.require(raw, np.isin(signs, ["", unit]), f"was in {unit}", "Convert it")
        elif self.notation.fractions or stores_numbers:
            return np.where(signs == "%", [float(f"{each!r}e-2") for each in numbers.tolist()], numbers)
        else:
            context.require(raw, signs != "%", "had no % signs", "Write it as in training")
        return numbers

    def to_series(self, values: Floats, levels: Levels | None) -> pd.Series:
        """Integers with missing values, here or in training, are floats, which every learner understands."""
        import pandas as pd

        is_integer = self.is_integer and not self.had_missing and (values == np.round(values)).all()
        return pd.Series(values.astype(np.int64 if is_integer else np.float64))

    def profile_of(self, values: Floats) -> TrainingProfile:
        known = values[~np.isnan(values)]
        if not len(known):
            return TrainingProfile(missing_share=1)
        missing_share = 1 - len(known) / len(values)
        return TrainingProfile(missing_share=missing_share, lowest=known.min(), highest=known.max())

    def outliers(self, column: ColumnValues, levels: Levels | None) -> Outliers | None:
        """They are further from the training range than that is wide.

        A constant had no effect on the model.
        """
        lowest, highest, numbers = self.profile.lowest, self.profile.highest, column.meanings
        if lowest is None or highest is None or lowest == highest or self.date_format:
            return None
        is_far = np.abs(numbers - (lowest + highest) / 2) > 1.5 * (highest - lowest)
        if not is_far.any():
            return None
        rows, furthest = int(column.raw.counts[is_far].sum()), numbers[np.abs(numbers - lowest).argmax()]
        text = (
            f"is far outside its training range of {number_text(lowest)} to {number_text(highest)} in "
            f"{counted(rows, 'row')}, as with {number_text(furthest)}"
        )
        return Outliers(rows, 0.0, text)

    def identity(self) -> dict[str, Any]:
        return {"kind": "integer" if self.is_integer else "number"}


def read_numbers(raw: RawColumn, context: ReadContext) -> ColumnValues:
    """Read a column that must hold numbers, such as a target or weights."""
    found = Number.recognise(raw, Declaration("number"), context)
    assert found is not None
    return found.read(raw, None, context)


def _recent_date_format(numbers: Floats) -> DateFormat | None:
    """Tell how numbers count time, if they are all dates of recent decades in that way."""
    date_format = date_format_of(numbers, is_stated=True)
    if date_format is None:
        return None
    days = numbers_as_days(numbers, date_format)
    return date_format if _RECENT_DAYS[0] <= days.min() and days.max() <= _RECENT_DAYS[1] else None


def _has_leading_zeros(raw: RawColumn, context: ReadContext) -> bool:
    if not raw.is_text or (raw.parsed.point != np.round(raw.parsed.point)).any():
        return False
    is_padded = matches(raw.distinct, r"^0\d+$")
    if not (is_padded.any() and matches(raw.distinct, r"^\d+$").all()):
        return False
    context.diagnostics.notes.append(
        f"Column {raw.name!r} has leading zeros, as in {raw.first_occurrence(is_padded)[1]!r}, and is read "
        f"as categories. If it holds numbers, set `numeric: [{raw.name}]`."
    )
    return True


def _with_closed_ends(raw: RawColumn, context: ReadContext) -> RawColumn | None:
    """Put numbers for the ends of a scale, such as 3+ and <1. None unless those are its only words."""
    is_number = raw.parsed.is_number
    words = np.flatnonzero(~is_number).tolist()
    if not is_number.any() or len(words) > _MAX_OPEN_ENDS:
        return None
    texts, plain = list(raw.texts), np.fmin(raw.parsed.point, raw.parsed.comma)[is_number]
    for index in words:
        if (end := open_end(texts[index])) is None:
            return None
        side, texts[index] = end
        if side * float(texts[index].replace(",", ".")) < (side * plain).max():
            return None
    ends = " and ".join(f"{raw.distinct[index].as_py()!r} as {texts[index]}" for index in words)
    context.diagnostics.notes.append(
        f"{raw.name!r} is a scale of numbers, with {ends}. For categories, set `categorical: [{raw.name}]`."
    )
    return replace(raw, distinct=pa.array(texts, pa.string()))


def _require_categories(raw: RawColumn, context: ReadContext, *, is_stated: bool) -> None:
    """A column with words among its numbers must be a plausible category. `is_stated` rules that out."""
    is_number, notes = raw.parsed.is_number, context.diagnostics.notes
    word = raw.first_occurrence(~is_number)[1]
    if not is_stated and is_number.any() and _has_many_codes(raw):
        if raw.counts[is_number].sum() >= _FEW_CODES_SHARE * raw.counts.sum():
            notes.append(
                f"Column {raw.name!r} mixes numbers with codes such as {quoted([word])} and is read as "
                f"categories."
            )
        return
    number_rows, word_rows = raw.counts[is_number].sum(), raw.counts[~is_number]
    is_mostly_numbers = number_rows >= word_rows.sum() or is_number.sum() > len(word_rows)
    common = max(_SCALE_WORD_ROWS, _SCALE_WORD_SHARE * len(raw.codes))
    is_scale = len(is_number) <= _SCALE_VALUES and word_rows.min() >= common
    if is_stated or (is_mostly_numbers and not is_scale):
        raise stray_words(raw, ~is_number, counted(number_rows, "number"), context)
    if is_number.any():
        notes.append(
            f"Column {raw.name!r} mixes numbers with words such as {quoted([word])} and is read as "
            "categories. If the words mean no value, list them under `missing`."
        )


def _has_many_codes(raw: RawColumn) -> bool:
    words = ~raw.parsed.is_number & ~matches(raw.distinct, _DAMAGED_NUMBER)
    with_digits = words & matches(raw.distinct, r"\d")
    are_common = raw.counts[with_digits].sum() >= _FEW_CODES_SHARE * raw.counts.sum()
    return bool(words.sum() >= _CODE_WORDS or (with_digits.sum() >= _FEW_CODE_WORDS and are_common))
