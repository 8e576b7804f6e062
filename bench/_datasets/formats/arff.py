"""Weka's ARFF, dense or sparse. SciPy's reader stumbles over quoted levels, `?` and sparse rows."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench._datasets import limits
from bench._datasets.cells import Cells, Remarks, as_seen, counted, listed
from bench._datasets.formats.rows import Rows
from bench._datasets.numbers import PLAIN_NUMBER, matches
from bench._errors import InputError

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
    lines = (line.strip().lower() for line in head.splitlines())
    return next((line for line in lines if line and line[0] != "%"), "").startswith(
        ("@relation", "@attribute")
    )


def read_arff(path: Path, origin: str, encoding: str, remarks: Remarks) -> Cells:
    with path.open(encoding=encoding) as file:
        bare = (_COMMENT.sub(r"\1", text) if "%" in text else text for text in file)
        lines = ((number, text.strip()) for number, text in enumerate(bare, 1) if text.strip("\x1a \t\n"))
        attributes = _read_header(lines, origin)
        omitted = [each.levels[0] if each.levels else "0" if each.numeric else "" for each in attributes]
        chunks: list[list[pa.Array]] = [[] for _ in attributes]
        numbers: list[int] = []
        while batch := list(islice(lines, 1 + _BATCH_CELLS // len(attributes))):
            numbers += [number for number, _ in batch]
            if len(numbers) * len(attributes) > limits.CODED_CELLS:
                raise InputError(f"{origin} has more than {limits.CODED_CELLS:,} cells, the limit.")
            values = [_read_row(text, omitted, f"{origin}, line {number}") for number, text in batch]
            rows = Rows.of(values, numbers[-len(batch) :], keep_blank=True)
            for position, attribute in enumerate(attributes):
                chunks[position].append(_checked(rows, position, attribute, origin))
    if not numbers:
        raise InputError(f"{origin} has no rows of data.")
    remarks.notes.append("Format: ARFF.")
    return Cells(
        origin,
        [attribute.name for attribute in attributes],
        [pa.chunked_array(column) for column in chunks],
        np.array(numbers, dtype=np.int64),
        nominal=frozenset(index for index, attribute in enumerate(attributes) if not attribute.numeric),
    )


def _read_header(lines: Iterator[tuple[int, str]], origin: str) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, text in lines:
        place = f"{origin}, line {number}"
        if text.lower() == "@data" and attributes:
            return attributes
        if text.lower().startswith("@relation"):
            continue
        declared = _ATTRIBUTE.fullmatch(text)
        if declared is None:
            raise InputError(f"{place}: expected `@attribute NAME TYPE`, but found {listed([text])}.")
        name, kind = as_seen(_unquote(declared[1])), declared[2]
        if kind[0] == "{" and kind[-1] == "}":
            attributes.append(_Attribute(name, False, tuple(_split(kind[1:-1], place))))
        elif known := re.match(r"(?i)(?:(numeric|real|integer)|string|date)\b", kind):
            attributes.append(_Attribute(name, numeric=bool(known[1])))
        else:
            raise InputError(
                f"{place}: {name!r} has the type {listed([kind])}. benchgrid reads numeric, real, integer, "
                "string, date, and {a, b} on one line."
            )
    raise InputError(f"{origin} has no @data line. The file may be cut off.")


def _read_row(text: str, omitted: list[str], place: str) -> list[str]:
    if re.search(r",\s*\{[\d.\s]+\}$", text[-40:]):
        raise InputError(f"{place}: the row has a weight, and benchgrid weighs all rows alike. Remove it.")
    if text[0] == "{":
        return _read_sparse_row(text, omitted, place)
    row = _split(text, place)
    if len(row) == 1:
        # Weka also takes tabs and spaces between values.
        row = [_unquote(value) for value in re.findall(rf"{_QUOTED}|\S+", text)]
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
                f"{place}: expected an index from 0 to {len(row) - 1} and a value at {listed([inner[at:]])}."
            )
        row[int(pair[1])], at = _unquote(pair[2]), pair.end()
    return row


def _split(text: str, place: str) -> list[str]:
    # Most rows have no comma inside quotes, and splitting them is much quicker than scanning them.
    pieces = [piece.strip() for piece in text.split(",")]
    quoted = [index for index, piece in enumerate(pieces) if piece.startswith(("'", '"'))]
    if all(re.fullmatch(_QUOTED, pieces[index]) for index in quoted):
        for index in quoted:
            pieces[index] = _unquote(pieces[index])
        return pieces
    if "," not in re.sub(_QUOTED, "", text) and not _VALUE.fullmatch(text):
        return [text]
    values, at = [], 0
    while value := _VALUE.match(text, at):
        values.append(_unquote(value[1]))
        if not value[2]:
            return values
        at = value.end()
    raise InputError(
        f"{place}: the quote at {listed([text[at:].strip()])} does not close where its value ends."
    )


def _unquote(text: str) -> str:
    if re.fullmatch(_QUOTED, text):
        text = re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text[1:-1])
    return text.strip()


def _checked(rows: Rows, position: int, attribute: _Attribute, origin: str) -> pa.Array:
    cells = rows.column(position)
    if attribute.numeric:
        missing = matches(cells, r"(?i)^(\??|na|nan|null)$")
        valid, expected = missing | matches(cells, PLAIN_NUMBER), "a number"
    elif attribute.levels is not None:
        valid = np.asarray(pc.is_in(cells, pa.array([*attribute.levels, "?", ""])), dtype=bool)
        expected = f"one of {listed(attribute.levels)}"
    else:
        return cells
    if not valid.all():
        index = int(valid.argmin())
        raise InputError(
            f"{origin}, line {rows.lines[index]}: {attribute.name!r} is {listed([cells[index].as_py()])}, "
            f"but its @attribute line asks for {expected}. Correct either; a missing value is written ?."
        )
    return pc.if_else(missing, None, cells).cast(pa.float64()) if attribute.numeric else cells
