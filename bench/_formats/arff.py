"""The reader of Weka's ARFF and of KEEL's dialect. SciPy's fails on quoted levels, `?` and sparse rows."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench import _limits as limits
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.numbers import PLAIN_NUMBER
from bench._formats.raw_column import MISSING_AMONG_NUMBERS
from bench._formats.raw_table import RawTable, normalise_text, text_columns
from bench._wording import counted, quoted

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_VALUE = re.compile(rf"""\s*({_QUOTED}|(?![\s'"])[^,]*)\s*(,|$)""")
_SPARSE_VALUE = re.compile(rf"""\s*(\d{{1,9}})\s+({_QUOTED}|(?![\s'"])[^,]*)\s*(,|$)""")
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)")
_COMMENT = re.compile(rf"({_QUOTED})|(?:^|\s)%.*")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_BATCH_CELLS = 500_000


@dataclass(frozen=True)
class _Attribute:
    """A column, as its @attribute line declares it."""

    name: str
    numeric: bool
    # None where any text is allowed.
    levels: tuple[str, ...] | None = None


def is_arff(head: str) -> bool:
    return bool(re.match(r"(?i)(?:\s|%.*)*+@(relation|attribute)", head))


def read_arff(file: TextIO, origin: str, missing: Sequence[str], diagnostics: Diagnostics) -> RawTable:
    """Read dense or sparse rows, and check each value against its attribute's type."""
    lines = _content_lines(file)
    attributes, roles = _read_header(lines, origin)
    defaults = [_sparse_default(attribute) for attribute in attributes]
    chunks: list[list[pa.Array]] = [[] for _ in attributes]
    numbers: list[int] = []
    while batch := dict(islice(lines, 1 + _BATCH_CELLS // len(attributes))):
        numbers += batch
        limits.require_cells(len(numbers), len(attributes), origin)
        rows = [_read_row(text, defaults, f"{origin}, line {number}") for number, text in batch.items()]
        for index, cells in enumerate(text_columns(rows, len(attributes))):
            chunks[index].append(_validated_column(cells, attributes[index], missing, list(batch), origin))
    if not numbers:
        raise InputError(f"{origin} has no rows of data.")
    diagnostics.format.append("Format: KEEL." if roles else "Format: ARFF.")
    names = [attribute.name for attribute in attributes]
    table = RawTable(origin, names, list(map(pa.chunked_array, chunks)), np.array(numbers, dtype=np.int64))
    table.nominal = frozenset(index for index, attribute in enumerate(attributes) if not attribute.numeric)
    table.targets = table.find_present(roles.get("output", []))
    # Published files misspell inputs now and then, and no feature is to be lost by that.
    inputs = table.find_present(roles.get("input", names))
    if table.targets and len(inputs) == len(roles.get("input", names)):
        table.ignored = frozenset(range(len(names))) - inputs - table.targets
    # By Weka's convention, it is the last attribute, unless one is called class.
    table.targets = table.targets or table.find_present(["class"]) or frozenset([len(names) - 1])
    return table


def _content_lines(file: TextIO) -> Iterator[tuple[int, str]]:
    """Yield each line with its number, without comments and blank lines."""
    for number, line in enumerate(file, 1):
        text = _COMMENT.sub(r"\1", line) if "%" in line else line
        if text.strip("\x1a \t\n"):
            yield number, text.strip()


def _sparse_default(attribute: _Attribute) -> str:
    """Return the value of an attribute that a sparse row omits."""
    if attribute.levels:
        return attribute.levels[0]
    return "0" if attribute.numeric else ""


def _read_header(
    lines: Iterator[tuple[int, str]], origin: str
) -> tuple[list[_Attribute], dict[str, list[str]]]:
    """Read up to @data. Returns the attributes, and the names that KEEL lists as input and output."""
    attributes: list[_Attribute] = []
    roles: dict[str, list[str]] = {}
    for number, text in lines:
        location = f"{origin}, line {number}"
        if text.lower() == "@data" and attributes:
            return attributes, roles
        if role := re.fullmatch(r"(?i)@(input|output)s?\s+(.*)", text):
            roles[role[1].lower()] = _split(role[2], location)
        if role or text.lower().startswith("@relation"):
            continue
        declared = _ATTRIBUTE.fullmatch(text)
        if declared is None:
            raise InputError(f"{location}: expected `@attribute NAME TYPE`, but found {quoted([text])}.")
        name, kind = normalise_text(unquote(declared[1])), declared[2]
        if kind[0] == "{" and kind[-1] == "}":
            attributes.append(_Attribute(name, False, tuple(_split(kind[1:-1], location))))
        elif known := re.match(r"(?i)(?:(numeric|real|integer)|string|date)\b", kind):
            attributes.append(_Attribute(name, numeric=bool(known[1])))
        else:
            raise InputError(
                f"{location}: {name!r} has the type {quoted([kind])}. benchgrid reads numeric, real, "
                f"integer, "
                "string, date, and {a, b} on one line."
            )
    raise InputError(f"{origin} has no @data line. The file may be cut off.")


def _read_row(text: str, defaults: list[str], location: str) -> list[str]:
    """Split a dense or sparse row into one value for each attribute."""
    if re.search(r",\s*\{[\d.\s]+\}$", text[-40:]):
        raise InputError(f"{location}: the row has a weight in braces. Make it a column, and set `weights`.")
    if text[0] == "{":
        return _read_sparse_row(text, defaults, location)
    row = _split(text, location)
    if len(row) == 1:
        # Weka also takes tabs and spaces between values.
        row = [unquote(value) for value in re.findall(rf"{_QUOTED}|\S+", text)]
    if len(row) == len(defaults) + 1 and text.endswith(","):
        row.pop()
    if len(row) != len(defaults):
        raise InputError(
            f"{location}: {counted(len(row), 'value')} for {len(defaults)} attributes. "
            "Quote values that hold a comma, and check that the file is not cut off."
        )
    return row


def _read_sparse_row(text: str, defaults: list[str], location: str) -> list[str]:
    """Expand a row such as `{0 1.5, 3 a}`."""
    row = list(defaults)
    inner = text[1:-1].strip()
    position = 0
    if text[-1] != "}":
        raise InputError(f"{location}: the sparse row has no closing brace. The file may be cut off.")
    while position < len(inner):
        pair = _SPARSE_VALUE.match(inner, position)
        if pair is None or int(pair[1]) >= len(row):
            raise InputError(
                f"{location}: expected an index from 0 to {len(row) - 1} and a value at "
                f"{quoted([inner[position:]])}."
            )
        row[int(pair[1])] = unquote(pair[2])
        position = pair.end()
    return row


def _split(text: str, location: str) -> list[str]:
    """Split text at the commas outside quotes, and unquote the values."""
    # Most rows have no comma inside quotes, and splitting them is much quicker than scanning them.
    pieces = [piece.strip() for piece in text.split(",")]
    in_quotes = [index for index, piece in enumerate(pieces) if piece.startswith(("'", '"'))]
    if all(re.fullmatch(_QUOTED, pieces[index]) for index in in_quotes):
        for index in in_quotes:
            pieces[index] = unquote(pieces[index])
        return pieces
    if "," not in re.sub(_QUOTED, "", text) and not _VALUE.fullmatch(text):
        return [text]
    values = []
    position = 0
    while value := _VALUE.match(text, position):
        values.append(unquote(value[1]))
        if not value[2]:
            return values
        position = value.end()
    raise InputError(
        f"{location}: the quote at {quoted([text[position:].strip()])} does not close where its value ends."
    )


def unquote(text: str) -> str:
    """Strip a value's quotes, if it has any, and resolve its backslash escapes."""
    if re.fullmatch(_QUOTED, text):
        text = re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text[1:-1])
    return text.strip()


def _validated_column(
    cells: pa.Array, attribute: _Attribute, missing: Sequence[str], lines: list[int], origin: str
) -> pa.Array:
    """Convert a column to its attribute's type, with null for missing values. Refuses any other value."""
    is_missing = pc.is_in(cells, pa.array(["", "?", "<null>", *missing]))
    if attribute.numeric:
        is_missing = pc.or_(is_missing, pc.is_in(pc.ascii_lower(cells), pa.array(MISSING_AMONG_NUMBERS)))
        valid = pc.match_substring_regex(cells, PLAIN_NUMBER)
        expected = "a number"
    elif attribute.levels is not None:
        valid = pc.is_in(cells, pa.array(attribute.levels))
        expected = f"one of {quoted(attribute.levels)}"
    else:
        return pc.if_else(is_missing, None, cells)
    index = pc.index(pc.or_(is_missing, valid), False).as_py()
    if index >= 0:
        raise InputError(
            f"{origin}, line {lines[index]}: {attribute.name!r} is {quoted([cells[index].as_py()])}, but its "
            f"@attribute line asks for {expected}. Correct either, or list it under `missing`."
        )
    return pc.if_else(is_missing, None, cells).cast(pa.float64() if attribute.numeric else pa.string())
