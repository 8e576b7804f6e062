"""The two rows under the header of Orange's files: each column's type, and its role."""

from __future__ import annotations

import re

from bench._datasets.cells import Cells, as_seen

_TYPE_WORD = "continuous|numeric|discrete|categorical|string|text|time"
# A category may list its levels in place of a type.
_TYPE = re.compile(rf"{_TYPE_WORD}|[cndst]?|\S+( \S+)+")
_ROLES = re.compile(r"((class|meta|ignore|weight|[cmiw]|\S+=(\\ |\S)*)( +|$))*+")


def declaration_rows(head: list[list[str]], lines: list[int]) -> list[list[str]]:
    """The row of types and the row of roles, which may be blank. Neither, if the file is not Orange's."""
    if len(head) < 3 or not all(map(_TYPE.fullmatch, head[1])):
        return []
    has_roles = all(map(_ROLES.fullmatch, head[2]))
    if has_roles and {"class", "meta"} & set(" ".join(head[2]).split()):
        return head[1:3]
    # Single letters may well be data, and then they recur in their columns.
    recurs = any(cell == above != "" for row in head[3:] for cell, above in zip(row, head[1], strict=False))
    if recurs or not any(re.fullmatch(f"{_TYPE_WORD}|[cds]", cell) for cell in head[1]):
        return []
    if has_roles:
        return head[1:3]
    are_words = all(re.fullmatch(_TYPE_WORD, cell) for cell in head[1])
    return head[1:2] if are_words or lines[2] > lines[1] + 1 else []


def apply_declarations(cells: Cells, names: list[str], rows: list[list[str]]) -> None:
    types, roles = (dict(zip(map(as_seen, names), row, strict=False)) for row in [*rows, [], []][:2])
    for position, name in enumerate(cells.names):
        kind, role = types.get(name, ""), set(roles.get(name, "").split())
        if kind in ("discrete", "categorical", "d") or " " in kind:
            cells.nominal |= {position}
        if role & {"class", "c"}:
            cells.targets |= {position}
        elif role & {"meta", "m", "ignore", "i", "weight", "w"} or kind in ("string", "text", "s"):
            cells.ignored |= {position}
