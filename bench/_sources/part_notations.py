"""Making the parts of a folder agree in how they write a column, or refusing them.

Types are inferred for the whole table, where one part's notation would be taken for another's.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench._columns.base import ReadContext
from bench._columns.notation import notation_of
from bench._columns.registry import training_context
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.numbers import matches
from bench._formats.options import DecimalMark, ReadOptions
from bench._formats.raw_column import RawColumn
from bench._formats.raw_table import RawTable, stack
from bench._wording import quoted

# How programs write false and true.
_BOOLEANS = (("False", "True"), ("0", "1"), ("f", "t"), ("no", "yes"), ("n", "y"))
_MAX_BOOLEAN_SPELLINGS = 16


def unify_notations(parts: Sequence[RawTable], options: ReadOptions, diagnostics: Diagnostics) -> None:
    """Rewrite the parts in place. They have the same columns in the same order."""
    first = parts[0]
    target = first.find_all(filter(None, [options.target]), "target")
    as_typed = first.find_all(options.drop, "drop") | first.ignored | (target if options.classes else set())
    for setting in ("text", "letters", "ordered"):
        as_typed |= first.find_all(getattr(options, setting), setting)
    free = [index for index in range(len(first.names)) if index not in as_typed]
    for index in free:
        _unify_booleans(parts, index, options, diagnostics)
        if index in target:
            _require_one_kind_of_label(parts, index, options)
    categories = first.find_all(options.categorical, "categorical") | first.nominal | first.strings
    categories -= first.find_all(options.numeric, "numeric")
    _unify_decimal_marks(parts, [index for index in free if index not in categories], options, diagnostics)


def _column(part: RawTable, index: int, options: ReadOptions) -> RawColumn:
    return RawColumn.of(part.names[index], part.columns[index], options.missing).among_numbers


def _unify_booleans(
    parts: Sequence[RawTable], index: int, options: ReadOptions, diagnostics: Diagnostics
) -> None:
    """Where each part holds booleans, but in other words, use the first part's words in all."""
    found = []
    for part in parts:
        column = _column(part, index, options)
        if len(column.distinct) > _MAX_BOOLEAN_SPELLINGS:
            return
        words = [text.lower().removesuffix(".0") for text in column.texts]
        pair = next((pair for pair in _BOOLEANS if set(words) <= set(map(str.lower, pair))), None)
        if pair is None:
            return
        if words:
            found.append((part, column, pair, [word == pair[1].lower() for word in words]))
    others = [each for each in found if each[2] != found[0][2]]
    # With one value in each part, they may be letters such as f and n, by which the table was split.
    if not others or all(len(set(truths)) < 2 for *_, truths in found):
        return
    first, first_column, usual, first_truths = found[0]
    spellings = dict(enumerate(usual)) | dict(zip(first_truths, first_column.texts, strict=True))
    for part, column, _, truths in others:
        _replace_values(part, index, column, pa.array([spellings[truth] for truth in truths]))
    # Notes go into the report, which names no folder.
    first_name, other_name = (PurePath(part.origin).name for part in (first, others[0][0]))
    diagnostics.notes.append(
        f"Column {first.names[index]!r} has {' and '.join(others[0][2])} in {other_name}, "
        f"which are read as the {spellings[0]} and {spellings[1]} of {first_name}."
    )


def _require_one_kind_of_label(parts: Sequence[RawTable], index: int, options: ReadOptions) -> None:
    """Refuse a target that has only numbers in one part and only words in another, as 1, 2 and cat, dog."""
    examples: dict[bool, str] = {}
    for part in parts:
        column = _column(part, index, options)
        kinds = np.unique(column.parsed.is_number)
        if len(kinds) == 1 and len(column.distinct) > 1:
            labels = quoted(column.distinct[:3].to_pylist())
            examples.setdefault(bool(kinds[0]), f"{labels} in {part.origin}")
    if len(examples) == 2:
        raise InputError(
            f"The target {parts[0].names[index]!r} has numbers such as {examples[True]}, but words such as "
            f"{examples[False]}. Write it in one way, or say with `classes` which labels are one class."
        )


def _unify_decimal_marks(
    parts: Sequence[RawTable], indices: list[int], options: ReadOptions, diagnostics: Diagnostics
) -> None:
    """Infer the decimal mark for each kind of file by itself, and write all numbers with one mark.

    Files of one kind are taken to come from one program. Parquet's 1101.5 says nothing of a CSV's 1.101.
    """
    with_text = [index for index in indices if any(_is_text(part.columns[index]) for part in parts)]
    kinds: dict[object, list[RawTable]] = defaultdict(list)
    for part in parts:
        types = tuple(_is_text(part.columns[index]) for index in with_text)
        kinds[part.separator, part.stores_numbers, types].append(part)
    if len(kinds) == 1:
        return
    wanted = options.decimal or "point"
    for alike in kinds.values():
        table = stack(alike, alike[0].origin)
        columns = {index: _column(table, index, options) for index in with_text}
        context = training_context(table, columns.values(), diagnostics, options.decimal)
        for index, column in columns.items():
            if mark := _decimal_mark(column, context):
                for part in alike:
                    _rewrite_numbers(part, index, options, mark, wanted)
    for part in parts:
        # It is a hint at the decimal mark, which is settled now.
        part.separator = None


def _decimal_mark(column: RawColumn, context: ReadContext) -> DecimalMark | None:
    """Return the mark of a column in one kind of file, or None if its values need no rewriting."""
    parsed = column.parsed
    if not column.is_text:
        # Beside text, they would be written with a point.
        return "point" if context.decimal == "comma" and (parsed.point % 1).any() else None
    if not parsed.is_number.all() or (parsed.point == parsed.comma).all():
        return None
    if context.table.stores_numbers and not matches(column.distinct, ",").any():
        return "point"
    return notation_of(column, context, is_open_ended=False)[0].decimal


def _rewrite_numbers(
    part: RawTable, index: int, options: ReadOptions, mark: DecimalMark, wanted: DecimalMark
) -> None:
    """Write a column of numbers with the `wanted` decimal mark, and without the other for thousands."""
    column = _column(part, index, options)
    texts = column.distinct if column.is_text else pa.array(column.texts, pa.string())
    texts = pc.replace_substring(texts, "," if mark == "point" else ".", "")
    texts = pc.replace_substring_regex(texts, "[.,]", "." if wanted == "point" else ",")
    _replace_values(part, index, column, texts)


def _replace_values(part: RawTable, index: int, column: RawColumn, texts: pa.Array) -> None:
    """Put `texts` in the place of the column's distinct values."""
    part.columns[index] = pa.chunked_array([texts.take(pa.array(column.codes, mask=column.codes < 0))])


def _is_text(values: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(values.type))
