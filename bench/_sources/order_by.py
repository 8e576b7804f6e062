"""A query's own ORDER BY, which counts where a study takes the order of rows for time."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from bench._sources.sql_text import LIKE_MYSQL, Token, tokenise

_AFTER_THE_KEYS = {"limit", "offset", "fetch", "for", "option", "settings", ";"}
_NAME = re.compile(r'(?s)[^\W\d].*|["`[].+')
# An expression's tokens, in lower case and without the quotes around names.
_Words = tuple[str, ...]


class SortKey(NamedTuple):
    """One expression of an ORDER BY."""

    expression: str
    is_descending: bool

    def position_in(self, sql: str, names: Sequence[str]) -> int | None:
        """Return the position of the column that this key is in the result of `sql`, if that is certain.

        `b.day` is the column `day` of `select b.*`, but not that of `select a.*`.
        """
        if self.expression.isdecimal():
            return int(self.expression) - 1 if 0 < int(self.expression) <= len(names) else None
        key = _words(_tokens(self.expression))
        named = [index for index, name in enumerate(names) if (name.casefold(),) == key[-1:]]
        by_name = named[0] if len(named) == 1 else None
        if len(key) == 1 and by_name is not None:
            return by_name
        items = _select_list(_tokens(sql))
        for index, item in enumerate(items):
            if _selects(item, key):
                return _position_of(index, items, names)
        stars = {("*",), (*key[:-1], "*")}
        return by_name if _is_column(key) and any(_words(item) in stars for item in items) else None


def sort_keys(sql: str) -> list[SortKey]:
    """Parse the outermost ORDER BY. That of a subquery or a window does not order the result."""
    tokens = _tokens(sql)
    words = _outer_words(tokens)
    starts = [index + 2 for index in range(len(words)) if words[index : index + 2] == ["order", "by"]]
    if not starts:
        return []
    # A first key may be a column called `offset`.
    ends = (index for index in range(starts[-1] + 1, len(words)) if words[index] in _AFTER_THE_KEYS)
    keys = []
    for key in _split_at_commas(tokens[starts[-1] : next(ends, None)]):
        if len(key) > 2 and key[-2].word == "nulls":
            key = key[:-2]
        direction = key.pop().word if len(key) > 1 and key[-1].word in ("asc", "desc") else None
        keys.append(SortKey(sql[key[0].start : key[-1].end], direction == "desc"))
    return keys


def _tokens(sql: str) -> list[Token]:
    """Tokenise SQL whose database is not known. A string that never ends shows that it is not standard."""
    tokens = tokenise(sql)
    return tokenise(sql, LIKE_MYSQL) if any(token.text == "'" for token in tokens) else tokens


def _select_list(tokens: list[Token]) -> list[list[Token]]:
    """Return the items between the outermost SELECT and its FROM."""
    words = _outer_words(tokens)
    if "select" not in words:
        return []
    start = words.index("select") + 1
    start += words[start] in ("distinct", "all")
    if words[start : start + 2] in (["on", "("], ["top", "("]):
        start = words.index(")", start) + 1
    elif words[start] == "top" and words[start + 1].isdecimal():
        start += 2
    # As in `a IS DISTINCT FROM b`.
    ends = (
        index
        for index in range(start, len(words))
        if words[index] == "from" and words[index - 1] != "distinct"
    )
    return _split_at_commas(tokens[start : next(ends, None)])


def _selects(item: list[Token], key: _Words) -> bool:
    """Return whether an item of the select list is this expression, under its own name or an alias."""
    expressions = [item]
    if len(item) > 1 and _NAME.fullmatch(item[-1].text) and item[-2].text != ".":
        expressions.append(item[:-2] if item[-2].word == "as" else item[:-1])
    # A column needs its table's name only where another table has one of that name.
    return any(
        words == key or (_is_column(words) and _is_column(key) and (words == key[-1:] or key == words[-1:]))
        for words in map(_words, expressions)
    )


def _position_of(index: int, items: list[list[Token]], names: Sequence[str]) -> int | None:
    """Return the position of an item's column. A star before it stands for any number of columns."""
    if not any(map(_has_star, items[:index])):
        return index
    if not any(map(_has_star, items[index:])):
        return index + len(names) - len(items)
    own_name = _words(items[index][-1:])
    named = [position for position, name in enumerate(names) if (name.casefold(),) == own_name]
    return named[0] if len(named) == 1 else None


def _has_star(item: list[Token]) -> bool:
    """Return whether an item stands for several columns, as `t.*` and DuckDB's `COLUMNS(...)` do."""
    words = [",", *_outer_words(item)]
    return "columns" in words or any(
        token.text == "*" and not token.depth and before in (",", ".")
        for before, token in zip(words, item, strict=False)
    )


def _is_column(words: _Words) -> bool:
    """Return whether an expression is a name, with or without its table's."""
    return len(words) % 2 == 1 and set(words[1::2]) <= {"."}


def _words(tokens: Sequence[Token]) -> _Words:
    return tuple(token.word[1:-1] if re.match(r'["`[].', token.word) else token.word for token in tokens)


def _outer_words(tokens: Sequence[Token]) -> list[str]:
    """Return each token's word, or "" where it cannot be a keyword of the outermost query."""
    return [
        "" if token.depth or (index and tokens[index - 1].text == ".") else token.word
        for index, token in enumerate(tokens)
    ]


def _split_at_commas(tokens: Sequence[Token]) -> list[list[Token]]:
    runs = groupby(tokens, lambda token: token.text == "," and not token.depth)
    return [list(run) for is_comma, run in runs if not is_comma]
