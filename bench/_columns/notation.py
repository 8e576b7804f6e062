"""How a column's numbers are written, as inferred from the training file."""

from __future__ import annotations

import numpy as np
from pydantic import BaseModel, ConfigDict

from bench._arrays import Floats
from bench._columns.base import ReadContext
from bench._errors import InputError
from bench._formats.numbers import matches
from bench._formats.options import DecimalMark
from bench._formats.raw_column import RawColumn
from bench._questions import Answer, question
from bench._wording import quoted


class Notation(BaseModel):
    model_config = ConfigDict(frozen=True)

    decimal: DecimalMark = "point"
    # The other mark separates thousands.
    grouped: bool = False
    # A currency or percent sign. None if that is not known.
    unit: str | None = ""
    # The scale has ends such as 3+ and <1.
    open_ended: bool = False
    # All lie between -1 and 1, so that 90% can only mean 0.9.
    fractions: bool = False


def notation_of(raw: RawColumn, context: ReadContext, *, is_open_ended: bool) -> tuple[Notation, Floats]:
    """Infer the notation of a column of numbers, and return it with the distinct values' numbers."""
    parsed = raw.parsed
    mark = (context.decimal if raw.is_text else None) or parsed.evident_mark or _settle_mark(raw, context)
    numbers = parsed.with_mark(mark)
    if not np.isfinite(numbers).all():
        row, text = raw.first_occurrence(~np.isfinite(numbers))
        problem = "is infinite" if np.isinf(numbers[raw.codes[row]]) else f"has no decimal {mark}"
        raise InputError(
            f"{context.table.location(row)}: {text!r} in column {raw.name!r} {problem}. Correct the file, "
            f"check `decimal`, or set `missing: [{text!r}]`."
        )
    _require_one_unit(raw, context)
    # Whole numbers show no mark of their own.
    shows_mark = raw.is_text and (parsed.point != parsed.comma).any()
    notation = Notation(
        decimal=mark if shows_mark else context.file_mark or "point",
        grouped=raw.is_text and bool(matches(raw.distinct, "," if mark == "point" else r"\.").any()),
        unit="".join(parsed.units),
        open_ended=is_open_ended,
        fractions=bool((np.abs(numbers) <= 1).all()),
    )
    return notation, numbers


def _require_one_unit(raw: RawColumn, context: ReadContext) -> None:
    units = raw.parsed.units
    if len(units) > 1:
        row, text = raw.first_occurrence(matches(raw.distinct, f"[{units[-1]}]"))
        raise InputError(
            f"{context.table.location(row)}: column {raw.name!r} mixes the units {quoted(units)}, "
            f"as in {text!r}. Convert them to one, or set `categorical: [{raw.name}]`."
        )
    if units == ("%",) and (is_bare := ~matches(raw.distinct, "%") & (raw.parsed.point != 0)).any():
        row, text = raw.first_occurrence(is_bare)
        raise InputError(
            f"{context.table.location(row)}: {text!r} stands among percentages in column {raw.name!r}, and "
            "may be a fraction. Write the % sign in every cell or in none."
        )
    for unit in units:
        context.diagnostics.format.append(f"Column {raw.name!r}: read without its {unit} signs.")


def _settle_mark(raw: RawColumn, context: ReadContext) -> DecimalMark:
    """Decide the decimal mark of a column that does not show it: 1,234 or 1.234 throughout, or a mixture."""
    point, comma = raw.parsed.point, raw.parsed.comma
    if np.array_equal(point, comma):
        return "point"
    if np.isnan(point).any():
        return "point" if np.isnan(point).sum() <= np.isnan(comma).sum() else "comma"
    row, text = raw.first_occurrence(point != comma)
    separator, seen = context.table.separator, context.marks_seen
    # Semicolons are the sign of a locale with decimal commas, so they leave the question open.
    # So does 937 beside 1.607: a program that writes three decimals would write them for both.
    has_bare_numbers = ((point == comma) & (np.abs(point) >= 10)).any()
    if seen == {"point"} or not (seen or separator == ";" or "," in text or has_bare_numbers):
        return "point"
    if seen == {"comma"} and ("," in text or separator in (";", "\t")):
        return "comma"
    if not seen and separator == "," and "," in text:
        context.diagnostics.notes.append(
            f"In column {raw.name!r}, the comma of {text!r} is taken to separate thousands. "
            "If it is a decimal mark, set `decimal: comma`."
        )
        return "point"
    raise question(
        f"{context.table.location(row)}: {text!r} in column {raw.name!r} may have decimals or a thousands "
        f"separator.",
        Answer("a point marks decimals, and a comma thousands", "decimal", "point"),
        Answer("a comma marks decimals, and a point thousands", "decimal", "comma"),
    )
