"""Dates, with or without a time of day. A table keeps them as they are spelled in the training rows."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, Self, get_args

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._columns.base import ColumnValues, Declaration, Levels, ReadContext, TreeColumn
from bench._columns.levelled import LevelIndex, LevelledType, indexed, shared_settings
from bench._formats.dates import date_interpretations, has_zone, parse_dates, require_one_kind_of_time
from bench._formats.options import DateOrder
from bench._formats.raw_column import RawColumn

if TYPE_CHECKING:
    import pandas as pd

# Spreadsheets count days from here. The counts of 1927 to 2119 are too large for years or months.
_SERIAL_START = np.datetime64("1899-12-30", "us")
_SERIAL_RANGE = (10_000, 80_000)
_MICROSECONDS_A_DAY = 86_400e6
_NO_DATE = np.datetime64("NaT", "us")


class Date(LevelledType):
    kind: Literal["date"] = "date"
    can_drift = False
    date_order: DateOrder

    @classmethod
    def recognise(cls, raw: RawColumn, declared: Declaration, context: ReadContext) -> Self | None:
        if declared.kind is not None:
            return None
        settings, labels = shared_settings(raw, declared, context), raw.as_labels.labels
        orders = list(date_interpretations(labels, context.date_order))
        if declared.is_strings and len({has_zone(label) for label in labels} - {None}) > 1:
            return None
        if len(orders) == 1:
            require_one_kind_of_time(labels, f"Column {raw.name!r}")
            return cls(date_order=orders[0], **settings)
        if orders:
            context.diagnostics.notes.append(
                f"Column {raw.name!r} has dates such as {min(labels)!r}, which can be read in several ways, "
                f"so they stay categories. Set {' or '.join(f'`date_order: {order}`' for order in orders)}."
            )
        return None

    def moments(self, levels: Levels) -> Array:
        """Parse the levels, and append NaT for a missing value."""
        memo = indexed(levels).memo
        if "moments" not in memo:
            memo["moments"] = np.append(parse_dates(levels, self.date_order), _NO_DATE)
        return np.asarray(memo["moments"])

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
        moments = self._parse(raw, labels, context).tolist()
        return [known.memo["spellings"].get(moment, moment.isoformat(" ")) for moment in moments]

    def _parse(self, raw: RawColumn, labels: list[str], context: ReadContext) -> Array:
        order, written = context.date_order or self.date_order, np.array(labels, dtype=object)
        moments = _serial_dates(raw, context)
        is_written = np.isnat(moments)
        moments[is_written] = parse_dates(written[is_written].tolist(), order, every=True)
        if order == "ymd" and not context.date_order and len(rest := np.flatnonzero(np.isnat(moments))):
            # Training showed no order of day and month, so a date must show its own, as 25/12/2024 does.
            first, second = (
                parse_dates(written[rest].tolist(), each, every=True) for each in get_args(DateOrder)[1:]
            )
            is_clear = np.isnat(first) | np.isnat(second) | (first == second)
            moments[rest[is_clear]] = np.fmin(first, second)[is_clear]
        hint = "Correct it, or set `date_order` for this file"
        context.require(raw, ~np.isnat(moments), f"held dates in the order {order}", hint)
        return moments

    def _typed_series(self, codes: Ints, levels: Levels) -> pd.Series:
        import pandas as pd

        return pd.Series(self.moments(levels)[codes])

    def _typed_for_trees(self, values: Floats, levels: Levels) -> TreeColumn:
        """It is the number of days since 1970."""
        moments = self.moments(levels)[np.fmax(values, -1).astype(np.int64)]
        return TreeColumn(np.where(np.isnat(moments), np.nan, moments.astype(np.int64) / _MICROSECONDS_A_DAY))

    def outliers(self, column: ColumnValues, levels: Levels | None) -> None:
        """New rows have new dates."""

    def _typed_identity(self) -> dict[str, Any]:
        return {"kind": self.kind, "date_order": self.date_order}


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
