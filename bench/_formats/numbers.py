"""Numbers as people write them: a decimal point or comma, thousands separators, a currency or percent."""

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
_GAPS = " \u00a0\u2009\u202f'\u2019"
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
    """Per text, its value under each decimal mark; NaN where it is no number under that mark."""

    point: Floats
    comma: Floats
    # The currency or percent signs that were set aside.
    units: tuple[str, ...] = ()

    @property
    def is_number(self) -> Bools:
        return ~(np.isnan(self.point) & np.isnan(self.comma))

    def with_mark(self, mark: str) -> Floats:
        return self.point if mark == "point" else self.comma

    @property
    def evident_mark(self) -> DecimalMark | None:
        """The mark under which all are numbers, if there is just one."""
        marks: list[DecimalMark] = [
            mark for mark in get_args(DecimalMark) if not np.isnan(self.with_mark(mark)).any()
        ]
        return marks[0] if len(marks) == 1 else None


def matches(texts: pa.Array, pattern: str) -> Bools:
    return np.asarray(pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False), dtype=bool)


def open_end(text: str) -> tuple[int, str] | None:
    """For the top (1) or bottom (-1) of a scale, the nearest number that it covers: 3 for 3+, 21 for >20."""
    for pattern, side, is_beyond in _OPEN_ENDS:
        if found := pattern.fullmatch(text):
            bound = Decimal(found["bound"].replace(",", "."))
            step = Decimal(side * is_beyond).scaleb(int(bound.as_tuple().exponent))
            return side, f"{bound + step:f}".replace(".", "," if "," in text else ".")
    return None


def parse(texts: pa.Array, *, known_numeric: bool = False) -> Parsed:
    """`known_numeric` says that the column is known to hold numbers."""
    if matches(texts, PLAIN_NUMBER).all():
        point = np.asarray(pc.cast(texts, pa.float64()).to_numpy())
        dotted = pc.match_substring(texts, ".").to_numpy(zero_copy_only=False)
        if not dotted.any():
            return Parsed(point, point)
        # One text such as 0.5 settles the column, and spares parsing it a second time.
        if not matches(texts.take(np.flatnonzero(dotted)[:100]), r"^[-+]?[1-9]\d{0,2}\.\d{3}$").all():
            return Parsed(point, np.where(dotted, np.nan, point))
    if matches(texts, "[\u2212\uff0b-\uff19]").any():
        texts = pa.array([text.translate(_TO_ASCII) for text in texts.to_pylist()], pa.string())
    # Where every text has this form, they are rather codes or open ranges.
    if known_numeric or not matches(texts, _ACCOUNTING_MINUS).all():
        texts = pc.replace_substring_regex(texts, _ACCOUNTING_MINUS, r"-\1\2")
    bare = pc.replace_substring_regex(texts, rf"^([-+]?)[{UNITS}][{_GAPS}]?|[{_GAPS}]?[{UNITS}]$", r"\1")
    bare = pc.replace_substring_regex(bare, r"^(?i)([-+]?)inf(inity)?$", r"\11e999")
    parsed = Parsed(_values(bare, ".", ","), _values(bare, ",", "."))
    numbers = texts.filter(parsed.is_number)
    units = tuple(unit for unit in UNITS if pc.any(pc.match_substring(numbers, unit)).as_py())
    return Parsed(parsed.point, parsed.comma, units)


def _values(texts: pa.Array, decimal: str, group: str) -> Floats:
    # The last alternative is India's 12,34,567.
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}{_GAPS}]\d{{3}})+|[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}})"
    valid = matches(texts, rf"^[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$")
    digits = pc.replace_substring_regex(texts.filter(valid), f"[{group}{_GAPS}]", "")
    values = np.full(len(texts), np.nan)
    values[valid] = pc.cast(pc.replace_substring(digits, decimal, "."), pa.float64()).to_numpy()
    return values
