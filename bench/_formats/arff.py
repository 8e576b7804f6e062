"""Weka's ARFF and KEEL's form of it. SciPy's reader stumbles over quoted levels, `?` and sparse rows."""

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
    name: str
    numeric: bool
    # None where any text is allowed.
    levels: tuple[str, ...] | None = None


def is_arff(head: str) -> bool:
    return bool(re.match(r"(?i)(?:\s|%.*)*+@(relation|attribute)", head))


def read_arff(file: TextIO, origin: str, missing: Sequence[str], diagnostics: Diagnostics) -> RawTable:
    bare = (_COMMENT.sub(r"\1", text) if "%" in text else text for text in file)
    lines = ((number, text.strip()) for number, text in enumerate(bare, 1) if text.strip("\x1a \t\n"))
    attributes, roles = _read_header(lines, origin)
    omitted = [each.levels[0] if each.levels else "0" if each.numeric else "" for each in attributes]
    chunks: list[list[pa.Array]] = [[] for _ in attributes]
    numbers: list[int] = []
    while batch := dict(islice(lines, 1 + _BATCH_CELLS // len(attributes))):
        numbers += batch
        limits.require_cells(len(numbers), len(attributes), origin)
        rows = [_read_row(text, omitted, f"{origin}, line {number}") for number, text in batch.items()]
        for at, cells in enumerate(text_columns(rows, len(attributes))):
            chunks[at].append(_checked(cells, attributes[at], missing, list(batch), origin))
    if not numbers:
        raise InputError(f"{origin} has no rows of data.")
    diagnostics.format.append("Format: KEEL." if roles else "Format: ARFF.")
    names, columns = [attribute.name for attribute in attributes], list(map(pa.chunked_array, chunks))
    table = RawTable(origin, names, columns, np.array(numbers, dtype=np.int64))
    table.nominal = frozenset(index for index, attribute in enumerate(attributes) if not attribute.numeric)
    table.targets = table.find_present(roles.get("output", []))
    # Published files misspell inputs now and then, and no feature is to be lost by that.
    inputs = table.find_present(roles.get("input", names))
    if table.targets and len(inputs) == len(roles.get("input", names)):
        table.ignored = frozenset(range(len(names))) - inputs - table.targets
    return table


def _read_header(
    lines: Iterator[tuple[int, str]], origin: str
) -> tuple[list[_Attribute], dict[str, list[str]]]:
    """The attributes, and those that KEEL lists as input and output."""
    attributes: list[_Attribute] = []
    roles: dict[str, list[str]] = {}
    for number, text in lines:
        place = f"{origin}, line {number}"
        if text.lower() == "@data" and attributes:
            return attributes, roles
        if role := re.fullmatch(r"(?i)@(input|output)s?\s+(.*)", text):
            roles[role[1].lower()] = _split(role[2], place)
        if role or text.lower().startswith("@relation"):
            continue
        declared = _ATTRIBUTE.fullmatch(text)
        if declared is None:
            raise InputError(f"{place}: expected `@attribute NAME TYPE`, but found {quoted([text])}.")
        name, kind = normalise_text(unquote(declared[1])), declared[2]
        if kind[0] == "{" and kind[-1] == "}":
            attributes.append(_Attribute(name, False, tuple(_split(kind[1:-1], place))))
        elif known := re.match(r"(?i)(?:(numeric|real|integer)|string|date)\b", kind):
            attributes.append(_Attribute(name, numeric=bool(known[1])))
        else:
            raise InputError(
                f"{place}: {name!r} has the type {quoted([kind])}. benchgrid reads numeric, real, integer, "
                "string, date, and {a, b} on one line."
            )
    raise InputError(f"{origin} has no @data line. The file may be cut off.")


def _read_row(text: str, omitted: list[str], place: str) -> list[str]:
    if re.search(r",\s*\{[\d.\s]+\}$", text[-40:]):
        raise InputError(f"{place}: the row has a weight in braces. Make it a column, and set `weights`.")
    if text[0] == "{":
        return _read_sparse_row(text, omitted, place)
    row = _split(text, place)
    if len(row) == 1:
        # Weka also takes tabs and spaces between values.
        row = [unquote(value) for value in re.findall(rf"{_QUOTED}|\S+", text)]
    if len(row) == len(omitted) + 1 and text.endswith(","):
        row.pop()
    if len(row) != len(omitted):
        raise InputError(
            f"{place}: {counted(len(row), 'value')} for {len(omitted)} attributes. "
            "Quote values that hold a comma, and check that the file is not cut off."
        )
    return row


def _read_sparse_row(text: str, omitted: list[str], place: str) -> list[str]:
    row, inner, at = list(omitted), text[1:-1].strip(), 0
    if text[-1] != "}":
        raise InputError(f"{place}: the sparse row has no closing brace. The file may be cut off.")
    while at < len(inner):
        pair = _SPARSE_VALUE.match(inner, at)
        if pair is None or int(pair[1]) >= len(row):
            raise InputError(
                f"{place}: expected an index from 0 to {len(row) - 1} and a value at {quoted([inner[at:]])}."
            )
        row[int(pair[1])], at = unquote(pair[2]), pair.end()
    return row


def _split(text: str, place: str) -> list[str]:
    # Most rows have no comma inside quotes, and splitting them is much quicker than scanning them.
    pieces = [piece.strip() for piece in text.split(",")]
    in_quotes = [index for index, piece in enumerate(pieces) if piece.startswith(("'", '"'))]
    if all(re.fullmatch(_QUOTED, pieces[index]) for index in in_quotes):
        for index in in_quotes:
            pieces[index] = unquote(pieces[index])
        return pieces
    if "," not in re.sub(_QUOTED, "", text) and not _VALUE.fullmatch(text):
        return [text]
    values, at = [], 0
    while value := _VALUE.match(text, at):
        values.append(unquote(value[1]))
        if not value[2]:
            return values
        at = value.end()
    raise InputError(
        f"{place}: the quote at {quoted([text[at:].strip()])} does not close where its value ends."
    )


def unquote(text: str) -> str:
    if re.fullmatch(_QUOTED, text):
        text = re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text[1:-1])
    return text.strip()


def _checked(
    cells: pa.Array, attribute: _Attribute, missing: Sequence[str], lines: list[int], origin: str
) -> pa.Array:
    blank = pc.is_in(cells, pa.array(["", "?", "<null>", *missing]))
    if attribute.numeric:
        blank = pc.or_(blank, pc.is_in(pc.ascii_lower(cells), pa.array(MISSING_AMONG_NUMBERS)))
        valid, expected = pc.match_substring_regex(cells, PLAIN_NUMBER), "a number"
    elif attribute.levels is not None:
        valid, expected = pc.is_in(cells, pa.array(attribute.levels)), f"one of {quoted(attribute.levels)}"
    else:
        return pc.if_else(blank, None, cells)
    if (index := pc.index(pc.or_(blank, valid), False).as_py()) >= 0:
        raise InputError(
            f"{origin}, line {lines[index]}: {attribute.name!r} is {quoted([cells[index].as_py()])}, but its "
            f"@attribute line asks for {expected}. Correct either, or list it under `missing`."
        )
    return pc.if_else(blank, None, cells).cast(pa.float64() if attribute.numeric else pa.string())
