"""Parsing numbers as people write them: a decimal point or comma, thousands separators, a unit sign."""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench._arrays import Bools, Floats
from bench._formats.options import DecimalMark

# Space, no-break space, thin spaces and apostrophes group digits under either decimal mark.
_GROUPING_MARKS = " \u00a0\u2009\u202f'\u2019"
UNITS = "%$€£¥₹"
# The typographic minus, and the full-width signs and digits of East Asian keyboards.
_TO_ASCII = {0x2212: ord("-")} | {wide: wide - 0xFEE0 for wide in range(0xFF0B, 0xFF1A)}
# Accountants write -5 as (5) or 5-.
_ACCOUNTING_MINUS = r"^\((.+)\)$|^(.+)-$"
_BOUND = r"(?P<bound>-?\d+(?:[.,]\d+)?)"
_OPEN_ENDS = [
    (re.compile(pattern.format(_BOUND), re.IGNORECASE), side, is_beyond)
    for pattern, side, is_beyond in (
        (r"{} ?(\+|or more|and over|and above)", 1, False),
        (r"(>=|≥) ?{}", 1, False),
        (r"(>|over|more than) ?{}", 1, True),
        (r"{} (or less|or fewer|and under)", -1, False),
        (r"(<=|≤) ?{}", -1, False),
        (r"(<|under|less than) ?{}", -1, True),
    )
]
PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


@dataclass(frozen=True)
class Parsed:
    """Each text's value under each decimal mark. NaN where it is no number under that mark."""

    point: Floats
    comma: Floats
    # The currency or percent signs that were set aside.
    units: tuple[str, ...] = ()

    @property
    def is_number(self) -> Bools:
        return ~(np.isnan(self.point) & np.isnan(self.comma))

    def with_mark(self, mark: str) -> Floats:
        """Return the values under the decimal mark "point" or "comma"."""
        return self.point if mark == "point" else self.comma

    @property
    def evident_mark(self) -> DecimalMark | None:
        """The decimal mark under which all texts are numbers, if there is just one."""
        marks: list[DecimalMark] = [
            mark for mark in get_args(DecimalMark) if not np.isnan(self.with_mark(mark)).any()
        ]
        return marks[0] if len(marks) == 1 else None


def matches(texts: pa.Array, pattern: str) -> Bools:
    """Mark the texts in which a regular expression matches."""
    return np.asarray(pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False), dtype=bool)


def open_end(text: str) -> tuple[int, str] | None:
    """Parse the open end of a scale, such as "3+" or ">20", or return None.

    Returns 1 for the top or -1 for the bottom, and the nearest number that it covers: here 3 and 21.
    """
    for pattern, side, is_beyond in _OPEN_ENDS:
        if match := pattern.fullmatch(text):
            bound = Decimal(match["bound"].replace(",", "."))
            step = Decimal(side * is_beyond).scaleb(int(bound.as_tuple().exponent))
            return side, f"{bound + step:f}".replace(".", "," if "," in text else ".")
    return None


def parse(texts: pa.Array, *, known_numeric: bool = False) -> Parsed:
    """Parse texts under both decimal marks. `known_numeric` says that the column holds numbers."""
    if matches(texts, PLAIN_NUMBER).all():
        point = np.asarray(pc.cast(texts, pa.float64()).to_numpy())
        has_point = pc.match_substring(texts, ".").to_numpy(zero_copy_only=False)
        if not has_point.any():
            return Parsed(point, point)
        # One text such as 0.5 settles the column, and spares parsing it a second time.
        if not matches(texts.take(np.flatnonzero(has_point)[:100]), r"^[-+]?[1-9]\d{0,2}\.\d{3}$").all():
            return Parsed(point, np.where(has_point, np.nan, point))
    if matches(texts, "[\u2212\uff0b-\uff19]").any():
        texts = pa.array([text.translate(_TO_ASCII) for text in texts.to_pylist()], pa.string())
    # Where every text has this form, they are rather codes or open ranges.
    if known_numeric or not matches(texts, _ACCOUNTING_MINUS).all():
        texts = pc.replace_substring_regex(texts, _ACCOUNTING_MINUS, r"-\1\2")
    unitless = pc.replace_substring_regex(
        texts, rf"^([-+]?)[{UNITS}][{_GROUPING_MARKS}]?|[{_GROUPING_MARKS}]?[{UNITS}]$", r"\1"
    )
    unitless = pc.replace_substring_regex(unitless, r"^(?i)([-+]?)inf(inity)?$", r"\11e999")
    parsed = Parsed(_parse_with_marks(unitless, ".", ","), _parse_with_marks(unitless, ",", "."))
    numbers = texts.filter(parsed.is_number)
    units = tuple(unit for unit in UNITS if pc.any(pc.match_substring(numbers, unit)).as_py())
    return Parsed(parsed.point, parsed.comma, units)


def _parse_with_marks(texts: pa.Array, decimal: str, thousands: str) -> Floats:
    """Parse texts with this decimal mark and thousands separator. NaN where they do not fit."""
    in_threes = rf"[1-9]\d{{0,2}}([{thousands}{_GROUPING_MARKS}]\d{{3}})+"
    # Such as 12,34,567.
    as_in_india = rf"[1-9]\d?([{thousands}]\d\d)+[{thousands}]\d{{3}}"
    whole = rf"(\d+|{in_threes}|{as_in_india})"
    valid = matches(texts, rf"^[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$")
    digits = pc.replace_substring_regex(texts.filter(valid), f"[{thousands}{_GROUPING_MARKS}]", "")
    values = np.full(len(texts), np.nan)
    values[valid] = pc.cast(pc.replace_substring(digits, decimal, "."), pa.float64()).to_numpy()
    return values
