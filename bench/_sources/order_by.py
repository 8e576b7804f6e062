"""A query's own ORDER BY, which counts where a study takes the order of rows for time."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from sqlparse import lexer, tokens

_AFTER_THE_KEYS = {"LIMIT", "OFFSET", "FETCH", "FOR", "OPTION", "SETTINGS", ";"}
_DIRECTION = re.compile(r"(?i)(\s+(?P<way>asc|desc))?(\s+nulls\s+(first|last))?$")


class SortKey(NamedTuple):
    expression: str
    is_descending: bool

    def position_in(self, names: Sequence[str]) -> int | None:
        """Of the result's column that it is, if that is certain: `b.day` may not be the column `day`."""
        if self.expression.isdecimal():
            return int(self.expression) - 1 if 0 < int(self.expression) <= len(names) else None
        name = self.expression.strip('"`[]').casefold()
        matches = [index for index, each in enumerate(names) if each.casefold() == name]
        return matches[0] if len(matches) == 1 else None


def sort_keys(sql: str) -> list[SortKey]:
    """Of the outermost query. The ORDER BY of a subquery or a window promises nothing of the result."""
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
    direction = _DIRECTION.search(key)
    assert direction is not None
    return SortKey(key[: direction.start()], (direction["way"] or "").lower() == "desc")
