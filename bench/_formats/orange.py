"""The header of Orange's .tab files, whose second and third rows give each column's type and role."""

from __future__ import annotations

import re

from bench._formats.raw_table import RawTable, normalise_text

_TYPE_WORD = "continuous|numeric|discrete|categorical|string|text|time"
# A category may list its levels in place of a type.
_TYPE = re.compile(rf"{_TYPE_WORD}|[cndst]?|\S+( \S+)+")
_ROLES = re.compile(r"((class|meta|ignore|weight|[cmiw]|\S+=(\\ |\S)*)( +|$))*+")


def declaration_rows(head: list[list[str]], lines: list[int]) -> list[list[str]]:
    """Return the row of types and the row of roles, if any. A file that is not Orange's has neither."""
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


def apply_declarations(raw: RawTable, names: list[str], rows: list[list[str]]) -> None:
    """Mark the table's categories, targets and ignored columns, as `declaration_rows` state them."""
    names = [normalise_text(name) for name in names]
    types = dict(zip(names, rows[0], strict=False)) if rows else {}
    roles = dict(zip(names, rows[1], strict=False)) if len(rows) > 1 else {}
    for position, name in enumerate(raw.names):
        kind = types.get(name, "")
        role = set(roles.get(name, "").split())
        if kind in ("discrete", "categorical", "d") or " " in kind:
            raw.nominal |= {position}
        if role & {"class", "c"}:
            raw.targets |= {position}
        elif role & {"meta", "m", "ignore", "i", "weight", "w"} or kind in ("string", "text", "s"):
            raw.ignored |= {position}
