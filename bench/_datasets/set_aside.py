"""The columns that are no features: folds, groups, times and weights; and a publisher's own splits."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._columns.base import ReadContext
from bench._columns.labels import find_label
from bench._columns.number import read_numbers
from bench._datasets.table import HELD_OUT, TEST, TIME, TRAINING, UNUSED
from bench._errors import InputError, unknown_name
from bench._formats.dates import date_interpretations, parse_dates, require_one_kind_of_time
from bench._formats.options import DateOrder
from bench._formats.raw_column import RawColumn
from bench._formats.raw_table import RawTable
from bench._sources.requirements import SplitRequirements
from bench._wording import number_text, percent

_FEW_ROWS = 30
_QUARTER_OR_WEEK = re.compile(r"(?i)(\d{4})[- ]?[QW](\d\d?)")
_DAY_AS_DIGITS = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)")
# 03.2024 is a month, but 3.1415 is a number.
_MONTH_WITH_A_POINT = re.compile(r"(0?[1-9]|1[0-2])\.(19|20)\d\d")


def set_aside_codes(
    requirements: SplitRequirements,
    columns: Mapping[str, RawColumn],
    raw: RawTable,
    date_order: DateOrder | None,
) -> dict[str, Ints]:
    """Code the columns that splits are made from. `columns` has those that `requirements` names."""
    codes = {}
    if requirements.time is not None:
        column = _complete(columns[requirements.time].among_numbers, raw, "a time")
        codes[TIME] = _times(requirements, column, raw, date_order)[column.codes]
    for name in filter(None, (requirements.folds, requirements.groups)):
        column = _complete(columns[name].as_labels, raw, "a fold or group")
        if name == requirements.folds and requirements.test:
            codes[HELD_OUT] = _held_out(requirements, column, raw)[column.codes]
        else:
            codes[name] = _ranks(column)[column.codes]
    return codes


def row_weights(column: RawColumn, context: ReadContext) -> Floats:
    raw, diagnostics = context.table, context.diagnostics
    feature = read_numbers(_complete(column.among_numbers, raw, "a weight"), context)
    if (feature.meanings < 0).any():
        row, text = feature.raw.first_occurrence(feature.meanings < 0)
        raise InputError(f"{raw.location(row)}: the weight {text} in column {column.name!r} is negative.")
    if not feature.meanings.any():
        raise InputError(f"{raw.origin}: every weight in column {column.name!r} is zero.")
    weights = feature.values()
    shares = weights / weights.sum()
    # So many rows of equal weight would give a mean that is as precise.
    effective_rows = 1 / (shares @ shares)
    if effective_rows < min(_FEW_ROWS, len(weights) / 10):
        diagnostics.warnings.append(
            f"The weights in {column.name!r} are so uneven that the {len(weights):,} rows tell no more than "
            f"{effective_rows:.0f} of equal weight would. The heaviest, {number_text(weights.max())}, is "
            f"{percent(shares.max())} of their sum."
        )
    return weights


def official_roles(raw: RawTable) -> Array:
    """Splits by rows: whether a row is `UNUSED`, for `TRAINING` or for the `TEST`."""
    rows = len(raw.lines)
    roles = np.full((len(raw.splits), rows), UNUSED, np.int8)
    for number, (train, test) in enumerate(raw.splits):
        used = np.concatenate([train, test])
        if len(used) and (used.min() < 0 or used.max() >= rows):
            raise InputError(f"{raw.origin} has {rows:,} rows, but its split {number + 1} names others.")
        if len(np.unique(used)) < len(used):
            raise InputError(
                f"{raw.origin}: split {number + 1} uses a row twice, as a bootstrap sample does. "
                "Set `splits: study`."
            )
        roles[number, train], roles[number, test] = TRAINING, TEST
    return roles


def _complete(column: RawColumn, raw: RawTable, needed: str) -> RawColumn:
    if (column.codes < 0).any():
        raise InputError(
            f"{raw.location(int(column.codes.argmin()))}: column {column.name!r} is empty, but every row "
            f"needs {needed}. Fill it in, or remove the row."
        )
    return column


def _ranks(column: RawColumn) -> Ints:
    ranks = column.levels()[1]
    numbers = column.parsed.with_mark(column.parsed.evident_mark or "point")
    if not np.isnan(numbers).any():
        # 10 comes after 9. The codes 01 and 1, and ids too long for a float, still stay apart.
        ranks = np.argsort(np.lexsort((ranks, numbers)))
    return np.asarray(ranks, dtype=np.int64)


def _held_out(requirements: SplitRequirements, column: RawColumn, raw: RawTable) -> Ints:
    levels, meanings = column.levels()
    tested = []
    for typed in requirements.test:
        label = find_label(typed, levels)
        if label is None:
            raise InputError(
                f"{raw.origin}: resampling: test: column {column.name!r}: "
                f"{unknown_name('value', typed, levels)}"
            )
        # Test and test are one part of the data.
        tested += [index for index, level in enumerate(levels) if level.casefold() == label.casefold()]
    return np.isin(meanings, tested).astype(np.int64)


def _times(
    requirements: SplitRequirements, column: RawColumn, raw: RawTable, date_order: DateOrder | None
) -> Ints:
    times = _sortable(column, raw, date_order)
    if requirements.time_scale == "order":
        return np.unique(times, return_inverse=True)[1].astype(np.int64)
    moments = _as_moments(times, column)
    if moments is None:
        hint = (
            "Give `gap` as a number of rows"
            if requirements.time_scale == "duration"
            else "Or remove `period`"
        )
        raise InputError(
            f"{raw.origin}: the splits go by a duration, but column {column.name!r} holds no dates such as "
            f"2024-12-31. {hint}."
        )
    start = moments.min() if requirements.time_scale == "duration" else np.datetime64(0, "us")
    return np.asarray((moments - start).astype("timedelta64[us]").astype(np.int64))


def moments_of_rows(column: RawColumn, raw: RawTable, date_order: DateOrder | None) -> Array | None:
    """Each row's date, or NaT where it has none. None if the column does not hold dates."""
    column = column.among_numbers
    try:
        moments = _as_moments(_sortable(column, raw, date_order), column)
    except InputError:
        return None
    return None if moments is None else np.append(moments, np.datetime64("NaT", "us"))[column.codes]


def _as_moments(times: Array, column: RawColumn) -> Array | None:
    if times.dtype.kind != "M" and all(days := list(map(_DAY_AS_DIGITS.fullmatch, column.texts))):
        times = parse_dates(["-".join(day.groups()) for day in days if day], "ymd")
    return times if times.dtype.kind == "M" and not np.isnat(times).any() else None


def _sortable(column: RawColumn, raw: RawTable, date_order: DateOrder | None) -> Array:
    """Per distinct value, a moment or a number that rises with time."""
    if not column.is_text:
        return np.asarray(column.distinct.to_numpy())
    texts = column.texts
    numbers = column.parsed.with_mark(column.parsed.evident_mark or "point")
    if all(map(_MONTH_WITH_A_POINT.fullmatch, texts)):
        return dates_of(column, raw, date_order)
    if not np.isnan(numbers).any():
        return numbers
    periods = [match for text in texts if (match := _QUARTER_OR_WEEK.fullmatch(text))]
    if len(periods) == len(texts):
        return np.array([100 * int(period[1]) + int(period[2]) for period in periods])
    if np.isnan(numbers).mean() < 0.5:
        raise _no_time(*column.first_occurrence(np.isnan(numbers)), column, raw)
    return dates_of(column, raw, date_order)


def dates_of(column: RawColumn, raw: RawTable, date_order: DateOrder | None) -> Array:
    """Per distinct value, its moment."""
    texts = column.texts
    interpretations = date_interpretations(texts, date_order)
    if len(interpretations) == 1:
        require_one_kind_of_time(texts, f"{raw.origin}: column {column.name!r}")
        return next(iter(interpretations.values()))
    if interpretations:
        first, second, *_ = interpretations.values()
        row, text = column.first_occurrence(first != second)
        raise InputError(
            f"{raw.location(row)}: the date {text!r} in column {column.name!r} can be read in several "
            f"ways. Set {' or '.join(f'`date_order: {order}`' for order in interpretations)}."
        )
    orders: tuple[DateOrder, ...] = (date_order,) if date_order else ("ymd", "dmy", "mdy")
    # The order that gets furthest points to the cell at fault.
    raise _no_time(
        *max(column.first_occurrence(np.isnat(parse_dates(texts, order))) for order in orders), column, raw
    )


def _no_time(row: int, text: str, column: RawColumn, raw: RawTable) -> InputError:
    return InputError(
        f"{raw.location(row)}: {text!r} in column {column.name!r} is no time of the expected kind. Write "
        "dates such as 2024-12-31, with day, month and year in one order, and do not mix them with numbers."
    )
