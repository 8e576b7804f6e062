"""The only list of the kinds of column, and type inference, which tries them in turn."""

from __future__ import annotations

from collections.abc import Iterable

from bench._columns.base import ColumnType, ColumnValues, Declaration, ReadContext
from bench._columns.boolean import Boolean
from bench._columns.category import Category
from bench._columns.clock import Clock
from bench._columns.date import Date
from bench._columns.number import Number
from bench._columns.quantity import Quantity
from bench._columns.text import Text
from bench._diagnostics import Diagnostics
from bench._formats.options import DateOrder, DecimalMark
from bench._formats.raw_column import RawColumn
from bench._formats.raw_table import RawTable

# The first that recognises a column takes it.
KINDS: tuple[type[ColumnType], ...] = (Quantity, Number, Boolean, Clock, Date, Text, Category)


def type_from_json(given: object) -> object:
    if not isinstance(given, dict):
        return given
    # Some types share a `kind`. The one with the fewest fields that has all of these is meant.
    fitting = [
        each
        for each in KINDS
        if each.model_fields["kind"].default == given["kind"] and given.keys() <= each.model_fields.keys()
    ]
    kind = min(fitting, key=lambda each: len(each.model_fields))
    return kind.model_validate(given)


def training_context(
    table: RawTable,
    columns: Iterable[RawColumn],
    diagnostics: Diagnostics,
    decimal: DecimalMark | None = None,
    date_order: DateOrder | None = None,
) -> ReadContext:
    """Prepare to infer the types of a file's columns. Those that may hold numbers share a decimal mark."""
    marks = {mark for column in columns if (mark := column.among_numbers.parsed.evident_mark)}
    context = ReadContext(table, diagnostics, decimal, date_order, marks)
    if context.file_mark == "comma":
        diagnostics.format.append("Decimal mark: comma.")
    return context


def infer_and_read(raw: RawColumn, declared: Declaration, context: ReadContext) -> ColumnValues:
    """Infer a training column's type, and read it as new rows will be read."""
    found = next(each for kind in KINDS if (each := kind.recognise(raw, declared, context)) is not None)
    return found.read(raw, found.learn_levels(raw), context)
