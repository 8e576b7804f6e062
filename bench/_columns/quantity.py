"""Numbers with a unit, such as 998 CC and 2h 50m. Other units of the same dimension are converted."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Self

import numpy as np
import pyarrow as pa

from bench._arrays import Floats
from bench._columns.base import ColumnValues, Declaration, Levels, ReadContext, stray_words
from bench._columns.clock import is_time_of_day
from bench._columns.notation import notation_of
from bench._columns.number import Number, read_numbers
from bench._formats.raw_column import RawColumn
from bench._formats.units import DIMENSIONS, Term, normal_unit, terms_of
from bench._questions import Answer, question
from bench._wording import counted, quoted

_SAMPLED_VALUES = 100
# A unit that is in none of the dimensions needs this many distinct values, or 2WD and 4WD would be numbers.
_MIN_VALUES = 5
# With more distinct words than this share, the column is a category of which some levels start with digits.
_MAX_STRAY_SHARE = 0.1
# Units that cannot be converted are missing values in up to this share of the rows.
_MAX_OTHER_SHARE = 0.05
_COMMON_SHARE = 0.15


class Quantity(Number):
    # The commonest unit in training, and what each unit that can be converted is in that one.
    unit: str
    factors: dict[str, float]
    # Training's rare units of another dimension, which stand for missing values.
    other_units: tuple[str, ...] = ()

    @classmethod
    def recognise(cls, raw: RawColumn, declared: Declaration, context: ReadContext) -> Self | None:
        if declared.kind not in (None, "number") or declared.is_plain or not raw.is_text:
            return None
        raw = raw.among_numbers
        if raw.parsed.is_number.all() or not _may_have_units(raw):
            return None
        with_colon = [text for text in raw.texts if ":" in text]
        if with_colon and all(map(is_time_of_day, with_colon)):
            return None
        terms = [terms_of(text) for text in raw.texts]
        rows_by_unit: Counter[str] = Counter()
        for found, rows in zip(terms, raw.counts.tolist(), strict=True):
            rows_by_unit.update({term.unit: rows for term in found or () if term.unit or _is_nonzero(term)})
        unit = next((each for each, _ in rows_by_unit.most_common() if each), None)
        if unit is None:
            return None
        factors = _factors(unit, rows_by_unit)
        is_known = len(factors) > 1
        # Among numbers without a unit, a few with one are slips.
        is_rare = "" not in factors and rows_by_unit[""] > rows_by_unit.total() / 2
        is_stray = np.array(
            [
                found is None and normal_unit(text) not in factors
                for found, text in zip(terms, raw.texts, strict=True)
            ]
        )
        if is_rare or is_stray.mean() > _MAX_STRAY_SHARE or (not is_known and len(terms) < _MIN_VALUES):
            return None
        used = [each for each in rows_by_unit if each in factors]
        if "" not in factors and len({factors[each] for each in used}) == 1:
            factors[""] = 1.0
        others = [each for each in rows_by_unit if each not in factors]
        if not _are_plausible(raw, terms, rows_by_unit, unit, others, factors, context):
            return None
        if is_stray.any():
            raise stray_words(raw, is_stray, f"numbers in {unit}", context)
        unread = cls(unit=unit, factors=factors, other_units=tuple(others))
        notation, _ = notation_of(unread._as_numbers(raw, context)[0], context, is_open_ended=False)
        converted = [each for each in used if factors[each] != 1 and each]
        how = f", to which {quoted(converted)} {'is' if len(converted) == 1 else 'are'} converted" * bool(
            converted
        )
        context.diagnostics.format.append(f"Column {raw.name!r}: read as numbers in {unit}{how}.")
        if others:
            context.diagnostics.notes.append(
                f"In {raw.name!r}, {quoted(others)} cannot be converted to {unit}, so "
                f"{counted(sum(rows_by_unit[each] for each in others), 'value')} count as missing."
            )
        return unread.model_copy(update={"notation": notation})

    @property
    def is_plain_number(self) -> bool:
        return False

    def read(self, raw: RawColumn, levels: Levels | None, context: ReadContext) -> ColumnValues:
        raw = raw.among_numbers
        if not raw.is_text:
            context.require(
                raw, np.full(len(raw.distinct), "" in self.factors), "had several units", "Add the unit"
            )
            numbers, factors = raw, np.full(len(raw.distinct), self.factors.get("", 1.0))
        else:
            numbers, factors = self._as_numbers(raw, context)
        values = super().read(numbers, None, context)
        return replace(values, meanings=np.round(values.meanings * factors, 12))

    def _as_numbers(self, raw: RawColumn, context: ReadContext) -> tuple[RawColumn, Floats]:
        """Strip the units. Returns the column of numbers, and the factor of each of its distinct values."""
        numbers, factors, is_missing = [], [], []
        for text in raw.texts:
            terms = terms_of(text) or []
            is_missing.append(
                any(term.unit in self.other_units and _is_nonzero(term) for term in terms)
                or (not terms and normal_unit(text) in self.factors)
            )
            sizes = [self.factors.get(term.unit, np.nan if _is_nonzero(term) else 0.0) for term in terms]
            if len(terms) == 1:
                numbers.append(terms[0].number)
                factors.append(sizes[0])
            else:
                numbers.append("1")
                factors.append(_sum_of(terms, sizes))
        missing, known = np.array(is_missing, bool), ~np.isnan(factors)
        context.require(raw, known | missing, f"held numbers in {self.unit}", "Write it in that unit")
        stripped = RawColumn(raw.name, pa.array(numbers, pa.string()), raw.codes).without(missing)
        return stripped, np.array(factors)[~missing]


def read_numeric_target(raw: RawColumn, context: ReadContext) -> ColumnValues:
    """Read a continuous target, with or without units."""
    quantity = Quantity.recognise(raw, Declaration(kind="number"), context)
    if quantity is None:
        return read_numbers(raw, context)
    context.diagnostics.notes.append(f"{raw.name!r} is predicted in {quantity.unit}.")
    return quantity.read(raw, None, context)


def _may_have_units(raw: RawColumn) -> bool:
    sample = raw.distinct[:_SAMPLED_VALUES].to_pylist()
    return sum(terms_of(text) is not None for text in sample) > len(sample) / 2


def _is_nonzero(term: Term) -> bool:
    return bool(term.number.strip("-+0.,"))


def _sum_of(terms: list[Term], sizes: list[float]) -> float:
    """Add up terms such as 2h 50m, whose units must get smaller. NaN if they do not."""
    if not terms or sorted(set(sizes), reverse=True) != sizes:
        return np.nan
    try:
        return sum(
            float(term.number.replace(",", ".")) * size for term, size in zip(terms, sizes, strict=True)
        )
    except ValueError:
        return np.nan


def _factors(unit: str, rows_by_unit: Counter[str]) -> dict[str, float]:
    """Choose the dimension that covers the most rows. Where several tie, as for `m` alone, none is taken."""
    coverage = {
        index: sum(rows for each, rows in rows_by_unit.items() if each in sizes)
        for index, sizes in enumerate(DIMENSIONS)
        if unit in sizes
    }
    best = [index for index, rows in coverage.items() if rows == max(coverage.values())]
    if len(best) != 1:
        return {unit: 1.0}
    sizes = DIMENSIONS[best[0]]
    if "mo" in sizes and all(
        sizes.get(each, 0) >= sizes["d"] for each in rows_by_unit if each not in ("m", "")
    ):
        # Beside years, as in 1y 11m, an `m` is a month.
        has_years = any(sizes.get(each) == sizes["y"] for each in rows_by_unit)
        sizes = sizes | {"m": sizes["mo"]} if has_years else sizes
    return {each: size / sizes[unit] for each, size in sizes.items()}


def _are_plausible(
    raw: RawColumn,
    terms: list[list[Term] | None],
    rows_by_unit: Counter[str],
    unit: str,
    others: list[str],
    factors: dict[str, float],
    context: ReadContext,
) -> bool:
    """Tell quantities from codes such as 12A and 4x4. Refuse quantities whose units do not go together."""
    is_unreadable = [
        len(found) > 1 and np.isnan(_sum_of(found, [factors.get(term.unit, np.nan) for term in found]))
        for found in terms
        if found
    ]
    # Thousands and billions are not both common in one column. 34K beside 34B are codes.
    if any(is_unreadable) or min(rows_by_unit["k"], rows_by_unit["b"]) > _COMMON_SHARE * rows_by_unit.total():
        return False
    if sum(rows_by_unit[each] for each in others) <= _MAX_OTHER_SHARE * rows_by_unit.total():
        return True
    is_spaced = sum(" " in text for text in raw.texts) > len(terms) / 2
    are_units = all(any(each in sizes for sizes in DIMENSIONS) for each in (unit, *others))
    is_varied = len({found[0].number for found in terms if found}) >= 2 * _MIN_VALUES
    if not (is_varied and len(others) <= 3 and (is_spaced or are_units)):
        return False
    row, text = raw.first_occurrence(np.array([bool(found and found[0].unit in others) for found in terms]))
    raise question(
        f"{context.table.location(row)}: column {raw.name!r} has numbers in {unit}, and {text!r} cannot be "
        "converted to that. To use them as numbers, write them in one unit.",
        Answer("they are labels", "categorical", [raw.name]),
        Answer("the column should not be used", "drop", [raw.name]),
    )
