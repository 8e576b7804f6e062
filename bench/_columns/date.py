"""Dates, with or without a time of day. A table keeps them as they are spelled in the training rows."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._columns.base import (
    ColumnValues,
    Declaration,
    EncodingName,
    Levels,
    Outliers,
    ReadContext,
    TreeColumn,
    share_of,
    stray_words,
)
from bench._columns.levelled import LevelIndex, LevelledType, per_level, shared_settings
from bench._formats.dates import (
    ORDER_NAMES,
    date_interpretations,
    has_zone,
    looks_like_date,
    parse_dates,
    require_one_kind_of_time,
)
from bench._formats.options import DateOrder
from bench._formats.raw_column import RawColumn
from bench._formats.raw_table import words_of
from bench._questions import Answer, question
from bench._wording import counted, quoted

if TYPE_CHECKING:
    import pandas as pd

# Spreadsheets count days from here. The counts of 1927 to 2119 are too large for years or months.
_SERIAL_START = np.datetime64("1899-12-30", "us")
_SERIAL_RANGE = (10_000, 80_000)
_MICROSECONDS_A_DAY = 86_400e6
# Among at least so many distinct dates, this share of other values are slips.
_MIN_DATES, _MAX_STRAY_SHARE = 10, 0.1
_NO_DATE = np.datetime64("NaT", "us")
# The start of a date that does not begin with a year of four digits.
_SHORT_START = re.compile(r"\d\d?[-/.]\d\d?[-/.]")
# A new date may lie this far from those of training, or as far as they span.
_MIN_REACH = np.timedelta64(20 * 365, "D")
_VERSION, _VERSION_WORDS = re.compile(r"\d\d?\.\d\d?\.\d\d?"), {"version", "ver", "build", "firmware"}


class Date(LevelledType):
    kind: Literal["date"] = "date"
    date_order: DateOrder

    @classmethod
    def recognise(cls, raw: RawColumn, declared: Declaration, context: ReadContext) -> Self | None:
        if declared.kind not in (None, "date"):
            return None
        raw, settings = raw.among_numbers, shared_settings(raw, declared, context)
        labels = raw.labels
        if declared.kind is None and _are_versions(raw.name, labels):
            return None
        orders = list(date_interpretations(labels, context.date_order))
        if declared.is_strings and len({has_zone(label) for label in labels} - {None}) > 1:
            return None
        if len(orders) == 1:
            require_one_kind_of_time(labels, f"Column {raw.name!r}")
            return cls(date_order=orders[0], **settings)
        if orders:
            text = f"Column {raw.name!r} has dates such as {min(labels)!r}, which can be read in several ways"
            if not declared.is_plain:
                raise question(
                    f"{context.table.origin}: {text}.",
                    *(Answer(ORDER_NAMES[each], "date_order", each) for each in orders),
                    Answer("they are no dates", "categorical", [raw.name]),
                )
            ways = " or ".join(f"`date_order: {order}`" for order in orders)
            context.diagnostics.notes.append(f"{text}, so they stay categories. Set {ways}.")
        elif declared.kind == "date" or (not declared.is_plain and _are_mostly_dates(labels)):
            tried = [context.date_order] if context.date_order else get_args(DateOrder)
            is_stray = min((np.isnat(parse_dates(labels, each, every=True)) for each in tried), key=np.sum)
            if declared.kind == "date" or is_stray.mean() <= _MAX_STRAY_SHARE:
                raise stray_words(raw, is_stray, counted(raw.counts[~is_stray].sum(), "date"), context)
        return None

    def learn_levels(self, raw: RawColumn) -> Levels:
        return super().learn_levels(raw.among_numbers)

    @property
    def encodings(self) -> tuple[EncodingName, ...]:
        return ("date",)

    def moments(self, levels: Levels) -> Array:
        """Parse the levels, and append NaT for a missing value."""
        moments = per_level(levels, "moments", lambda labels: parse_dates(labels, self.date_order))
        return np.append(moments, _NO_DATE)

    def days(self, values: Floats, levels: Levels | None) -> Floats:
        moments = self.moments(levels or ())[np.fmax(values, -1).astype(np.int64)]
        return np.where(np.isnat(moments), np.nan, moments.astype(np.int64) / _MICROSECONDS_A_DAY)

    def _matched(
        self, raw: RawColumn, labels: list[str], known: LevelIndex, context: ReadContext
    ) -> list[str]:
        """A moment that training had keeps that spelling, and any other is written as in ISO 8601."""
        if context.is_training:
            return labels
        is_zoned = next((zone for zone in map(has_zone, known) if zone is not None), False)
        context.require(
            raw,
            np.array([has_zone(text) in (None, is_zoned) for text in labels], bool),
            f"held times {'with' if is_zoned else 'without'} a zone",
            "Write it in the same way",
        )
        if "spellings" not in known.memo:
            known.memo["spellings"] = dict(zip(self.moments(known).tolist(), known, strict=False))
        moments = self._parse(raw, labels, known, context).tolist()
        return [known.memo["spellings"].get(moment, moment.isoformat(" ")) for moment in moments]

    def _parse(self, raw: RawColumn, labels: list[str], known: Levels, context: ReadContext) -> Array:
        order, written = context.date_order or self.date_order, np.array(labels, dtype=object)
        moments = _serial_dates(raw, context)
        is_written = np.isnat(moments)
        if order == "ymd" and not context.date_order and not (known and _SHORT_START.match(known[0])):
            # Training showed no order for a date such as 25/12/24, so it must fit only one.
            is_open = is_written & np.array([bool(_SHORT_START.match(each)) for each in labels], bool)
            readings = [
                parse_dates(written[is_open].tolist(), each, every=True) for each in get_args(DateOrder)
            ]
            first, last = np.fmin.reduce(readings), np.fmax.reduce(readings)
            moments[is_open] = np.where(first == last, first, _NO_DATE)
            is_written &= ~is_open
        moments[is_written] = parse_dates(written[is_written].tolist(), order, every=True)
        hint = "Correct it, or set `date_order` for this file"
        context.require(raw, ~np.isnat(moments), f"held dates in the order {order}", hint)
        return moments

    def _typed_series(self, codes: Ints, levels: Levels) -> pd.Series:
        import pandas as pd

        return pd.Series(self.moments(levels)[codes])

    def _typed_for_trees(self, values: Floats, levels: Levels) -> TreeColumn:
        return TreeColumn(self.days(values, levels))

    def outliers(self, column: ColumnValues, levels: Levels | None) -> Outliers | None:
        """New rows have new dates. Find those that lie absurdly far off, as the stand-in 1900-01-01 does."""
        trained = self.moments(levels or ())[:-1]
        if not len(trained):
            return None
        first, last = trained.min(), trained.max()
        reach = max(last - first, _MIN_REACH)
        moments = self.moments(column.levels or ())[np.fmax(column.meanings, -1).astype(np.int64)]
        is_far = (moments < first - reach) | (moments > last + reach)
        if not is_far.any():
            return None
        rows = int(column.raw.counts[is_far].sum())
        known = " to ".join(str(each.astype("datetime64[D]")) for each in (first, last))
        example = quoted([column.raw.first_occurrence(is_far)[1]])
        return Outliers(
            rows, 0.0, f"has {counted(rows, 'date')} far outside training's {known}, such as {example}"
        )

    def _typed_identity(self) -> dict[str, Any]:
        return {"kind": self.kind, "date_order": self.date_order}


def _are_versions(name: str, labels: list[str]) -> bool:
    """Whether values such as 2.12.22, which may be dates or versions, are named as versions."""
    return bool(_VERSION_WORDS & set(words_of(name))) and all(map(_VERSION.fullmatch, labels))


def _are_mostly_dates(labels: list[str]) -> bool:
    return len(labels) >= _MIN_DATES and share_of(labels, looks_like_date) >= 1 - _MAX_STRAY_SHARE


def _serial_dates(raw: RawColumn, context: ReadContext) -> Array:
    """Read the values that are a spreadsheet's count of days. The others are NaT."""
    days = np.fmin(raw.parsed.point, raw.parsed.comma)
    is_serial = (days >= _SERIAL_RANGE[0]) & (days <= _SERIAL_RANGE[1])
    moments = np.full(len(days), _NO_DATE)
    if is_serial.any():
        moments[is_serial] = _SERIAL_START + np.round(days[is_serial] * 86400).astype("timedelta64[s]")
        context.diagnostics.warnings.append(
            f"Column {raw.name!r} has numbers such as {raw.first_occurrence(is_serial)[1]}, which are read "
            f"as a spreadsheet's dates: {moments[is_serial][0].astype('datetime64[D]')}."
        )
    return moments
