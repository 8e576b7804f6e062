"""Decide what a feature column holds, for learners that take a frame."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from bench._datasets.cells import Remarks
from bench._datasets.column_types import ColumnType, DateOrder
from bench._datasets.dates import readings_of
from bench._datasets.features import Feature
from bench._datasets.pitfalls import holds_free_text

# Beyond this, a float no longer holds every whole number.
_LARGEST_EXACT = 2**53


def type_of(
    feature: Feature, remarks: Remarks, date_order: DateOrder | None, *, is_declared_category: bool
) -> ColumnType:
    name, levels = feature.column.name, feature.levels
    if levels is None:
        numbers = feature.meanings
        is_whole = ((numbers == np.round(numbers)) & (np.abs(numbers) <= _LARGEST_EXACT)).all()
        is_stored_as_float = pa.types.is_floating(feature.column.distinct.type)
        return ColumnType(name=name, kind="integer" if is_whole and not is_stored_as_float else "number")
    if is_declared_category:
        return ColumnType(name=name, kind="category", numbered=not feature.column.is_text)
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
