"""A query's own ORDER BY, which counts where a study takes the order of rows for time."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from sqlparse import lexer, tokens

_AFTER_THE_KEYS = {"LIMIT", "OFFSET", "FETCH", "FOR", "OPTION", "SETTINGS", ";"}
_DIRECTION = re.compile(r"(?i)(\s+(?P<direction>asc|desc))?(\s+nulls\s+(first|last))?$")


class SortKey(NamedTuple):
    """One expression of an ORDER BY."""

    expression: str
    is_descending: bool

    def position_in(self, names: Sequence[str]) -> int | None:
        """Return the position of the result column that this key is, if that is certain.

        `b.day` may not be the column `day`.
        """
        if self.expression.isdecimal():
            return int(self.expression) - 1 if 0 < int(self.expression) <= len(names) else None
        name = self.expression.strip('"`[]').casefold()
        matches = [index for index, column in enumerate(names) if column.casefold() == name]
        return matches[0] if len(matches) == 1 else None


def sort_keys(sql: str) -> list[SortKey]:
    """Parse the outermost ORDER BY. That of a subquery or a window does not order the result."""
    keys: list[str] = []
    depth = 0
    for kind, text in lexer.tokenize(sql):
        word = " ".join(text.upper().split())
        if kind in tokens.Punctuation:
            depth += (text == "(") - (text == ")")
        if depth == 0 and kind in tokens.Keyword and word == "ORDER BY":
            keys = [""]
        elif keys and depth == 0 and word in _AFTER_THE_KEYS:
            break
        elif keys and depth == 0 and text == ",":
            keys.append("")
        elif keys:
            keys[-1] += " " if kind in tokens.Comment else text
    return [_parsed(key.strip()) for key in keys]


def _parsed(key: str) -> SortKey:
    suffix = _DIRECTION.search(key)
    assert suffix is not None
    return SortKey(key[: suffix.start()], (suffix["direction"] or "").lower() == "desc")
