"""Codes such as the versions 2.1 and 2.10, which a source stores as text and which are equal as numbers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from bench._diagnostics import Diagnostics
from bench._formats.numbers import parse
from bench._formats.options import ReadOptions
from bench._formats.raw_column import RawColumn
from bench._formats.raw_table import RawTable

_FIRST_LOOK = 100


def keep_codes_apart(parts: Sequence[RawTable], options: ReadOptions, diagnostics: Diagnostics) -> None:
    """Declare as categories, in place, the text columns in which distinct values would become one number.

    The parts have the same columns in the same order.
    """
    first = parts[0]
    stated = first.find_all(options.drop, "drop") | first.ignored | first.nominal | first.strings
    for setting in ("numeric", "categorical", "text", "letters", "ordered"):
        stated |= first.find_all(getattr(options, setting), setting)
    stated |= first.find_all(filter(None, [options.weights]), "weights")
    target = first.find_all(filter(None, [options.target]), "target")
    if options.task or options.classes:
        stated |= target
    for index in sorted({index for part in parts for index in part.stored_as_text} - stated):
        chunks = [
            chunk for part in parts if index in part.stored_as_text for chunk in part.columns[index].chunks
        ]
        name = first.names[index]
        pair = _equal_as_numbers(RawColumn.of(name, pa.chunked_array(chunks), options.missing), options)
        if pair is None:
            continue
        setting = "task: regression" if index in target else f"numeric: [{name}]"
        diagnostics.notes.append(
            f"Column {name!r} is stored as text, and is read as categories, since {pair[0]!r} and "
            f"{pair[1]!r} would be one number. If it holds numbers, set `{setting}`."
        )
        for part in parts:
            if index in target:
                part.nominal |= {index}
            else:
                # In a declared category, 250 and 250.0 would still be spellings of one level.
                part.strings |= {index}


def _equal_as_numbers(column: RawColumn, options: ReadOptions) -> list[str] | None:
    """Return two distinct texts that are one number, if the column would be read as numbers."""
    column = column.among_numbers
    # Most columns of text show at once that they hold no numbers.
    if not parse(column.distinct[:_FIRST_LOOK], known_numeric=True).is_number.all():
        return None
    # With a currency or percent sign they are no codes.
    if not column.parsed.is_number.all() or column.parsed.units:
        return None
    numbers = column.parsed.with_mark(options.decimal or column.parsed.evident_mark or "point")
    distinct, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if not (counts > 1).any():
        return None
    return sorted(column.distinct.filter(numbers == distinct[counts > 1][0]).to_pylist())[:2]
