"""The two rows under the header of Orange's files: each column's type, and its role."""

from __future__ import annotations

import re

from bench._datasets.cells import Cells, as_seen
from bench._errors import InputError

_TYPE_WORD = "continuous|numeric|discrete|categorical|string|text|time"
# A category may list its levels in place of a type.
_TYPE = re.compile(rf"{_TYPE_WORD}|[cndst]?|\S+( \S+)+")
_ROLES = re.compile(r"((class|meta|ignore|weight|[cmiw]|\S+=(\\ |\S)*)( +|$))*+")


def declaration_rows(head: list[list[str]], lines: list[int]) -> list[list[str]]:
    """The row of types and the row of roles, which may be blank. Neither, if the file is not Orange's."""
    if len(head) < 3 or not all(map(_TYPE.fullmatch, head[1])):
        return []
    # A row of single letters may well be data.
    if all(map(_ROLES.fullmatch, head[2])) and {"", "class", "meta"} & {*head[2]}:
        return head[1:3]
    words = [cell for cell in head[1] if re.fullmatch(f"{_TYPE_WORD}|[cds]", cell)]
    is_new = not any(cell == above for row in head[2:] for cell, above in zip(row, head[1], strict=False))
    if words and is_new and (lines[2] > lines[1] + 1 or (len(words) == len(head[1]) and len(words[0]) > 1)):
        return head[1:2]
    return []


def apply_declarations(cells: Cells, names: list[str], rows: list[list[str]]) -> None:
    types, roles = (dict(zip(map(as_seen, names), row, strict=False)) for row in [*rows, [], []][:2])
    for position, name in enumerate(cells.names):
        kind, role = types.get(name, ""), set(roles.get(name, "").split())
        if role & {"weight", "w"}:
            raise InputError(
                f"{cells.origin}: {name!r} holds weights, and benchgrid weighs all rows alike. Remove it."
            )
        if kind in ("discrete", "categorical", "d") or " " in kind:
            cells.nominal |= {position}
        if role & {"class", "c"}:
            cells.targets |= {position}
        elif role & {"meta", "m", "ignore", "i"} or kind in ("string", "text", "s"):
            cells.ignored |= {position}
