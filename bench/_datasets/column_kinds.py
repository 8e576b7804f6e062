"""Decide what a feature column holds, for learners that take a frame."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pyarrow as pa

from bench._datasets.cells import Remarks, listed
from bench._datasets.column_types import ColumnType, DateOrder
from bench._datasets.dates import readings_of
from bench._datasets.features import Feature
from bench._datasets.labels import find_label
from bench._datasets.pitfalls import holds_free_text
from bench._errors import InputError

# Beyond this, a float no longer holds every whole number.
_LARGEST_EXACT = 2**53


def column_types_of(
    features: Sequence[Feature],
    remarks: Remarks,
    date_order: DateOrder | None,
    *,
    categories: Collection[str],
    texts: Collection[str],
    orders: Mapping[str, Sequence[str]],
) -> tuple[ColumnType, ...]:
    """The keywords name the columns whose kind the study or the file declares."""

    def type_of(feature: Feature) -> ColumnType:
        name = feature.column.name
        if feature.levels is None or name not in categories:
            return _detected(feature, remarks, date_order)
        if name in texts:
            return ColumnType(name=name, kind="text")
        order = _order(name, orders[name], feature.levels) if name in orders else ()
        return ColumnType(name=name, kind="category", numbered=not feature.column.is_text, order=order)

    return tuple(map(type_of, features))


def _order(name: str, typed: Sequence[str], levels: Sequence[str]) -> tuple[str, ...]:
    order = tuple(dict.fromkeys(find_label(each, levels) or each for each in typed))
    if absent := sorted(set(levels) - set(order)):
        raise InputError(f"ordered: {name}: the list lacks {listed(absent)}. Name every level of the column.")
    return order


def _detected(feature: Feature, remarks: Remarks, date_order: DateOrder | None) -> ColumnType:
    name, levels = feature.column.name, feature.levels
    if levels is None:
        numbers = feature.meanings
        is_whole = ((numbers == np.round(numbers)) & (np.abs(numbers) <= _LARGEST_EXACT)).all()
        is_stored_as_float = pa.types.is_floating(feature.column.distinct.type)
        return ColumnType(name=name, kind="integer" if is_whole and not is_stored_as_float else "number")
    if set(levels) <= {"False", "True"}:
        return ColumnType(name=name, kind="boolean")
    orders = list(readings_of(levels, date_order))
    if len(orders) == 1:
        return ColumnType(name=name, kind="date", date_order=orders[0])
    if orders:
        remarks.warnings.append(
            f"Column {name!r} has dates such as {levels[0]!r}, which can be read in several ways, so they "
            f"stay categories. Set {' or '.join(f'`date_order: {order}`' for order in orders)}."
        )
    return ColumnType(name=name, kind="text" if holds_free_text(feature) else "category")
