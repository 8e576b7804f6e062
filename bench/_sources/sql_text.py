"""Splitting SQL into tokens, and checking that it is a single query.

Databases differ in where a string or a comment ends. sqlparse has one rule for all of them, under which the
semicolon after PostgreSQL's `escape '\\'` may be inside a string.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from bench._errors import InputError

# FROM, PIVOT and UNPIVOT start queries in DuckDB, and SEL does in Teradata.
_QUERY_VERBS = {"select", "values", "table", "from", "pivot", "unpivot", "sel"}
_WRITING_VERBS = {"insert", "update", "delete", "merge", "replace"}
_ONE_QUERY = "`sql` takes one query, such as SELECT or WITH"


class Dialect(NamedTuple):
    """How a database's SQL differs from the standard in its strings and comments."""

    has_backslash_escapes: bool = False
    # What starts a comment that runs to the end of its line, as a regular expression.
    line_comment: str = "--"


STANDARD = Dialect()
LIKE_MYSQL = Dialect(has_backslash_escapes=True, line_comment="--|[#]")


class Token(NamedTuple):
    """A word, a quoted name, a string or a sign."""

    text: str
    start: int
    # The number of brackets around it. A bracket is outside of itself.
    depth: int

    @property
    def word(self) -> str:
        """The text in lower case. With its quotes, a quoted name is never taken for a keyword."""
        return self.text.casefold()

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def tokenise(sql: str, dialect: Dialect = STANDARD) -> list[Token]:
    """Split SQL into tokens, without its spaces and comments."""
    if dialect.has_backslash_escapes:
        quoted = r"""'(?:\\.|''|[^'\\])*+'|"(?:\\.|""|[^"\\])*+" """
    else:
        quoted = r"""[eE]'(?:\\.|''|[^'\\])*+'|'(?:''|[^'])*+'|"(?:""|[^"])*+" """
    pattern = rf"""(?sx)
        (?P<ignored> [\s\ufeff]+ | (?:{dialect.line_comment})[^\n]* | /\*.*?(?:\*/|\Z) )
        | {quoted} | `[^`]*` | \[[^][';"]*\] | (?P<tag>\$\w*\$).*?(?P=tag) | \w[\w$]* | .
    """
    tokens, depth = [], 0
    for match in re.finditer(pattern, sql):
        if match["ignored"] is None:
            depth -= match[0] in (")", "]")
            tokens.append(Token(match[0], match.start(), depth))
            depth += match[0] in ("(", "[")
    return tokens


def single_query(sql: str, dialect: Dialect) -> str:
    """Return the one query in `sql`, without its semicolon. Raises InputError for anything else."""
    runs = groupby(tokenise(sql, dialect), lambda token: token.text == ";")
    statements = [list(tokens) for is_semicolon, tokens in runs if not is_semicolon]
    if not statements:
        raise InputError(f"{_ONE_QUERY}, but is empty.")
    if len(statements) > 1:
        second = " ".join(sql[statements[1][0].start : statements[1][-1].end].split())
        raise InputError(
            f"{_ONE_QUERY}, but has {len(statements)} statements, of which the second is {second[:60]!r}. "
            "None was run. Put earlier steps in a WITH clause, and settings in the connection's options."
        )
    [tokens] = statements
    if verb := _other_verb(tokens):
        raise InputError(f"{_ONE_QUERY}, and only reads. This is {verb.upper()}, which was not run.")
    # A comment before it stays, since some teams label their queries in that way.
    start = max((token.end for token in tokenise(sql[: tokens[0].start], dialect)), default=0)
    return sql[start : tokens[-1].end]


def _other_verb(tokens: Sequence[Token]) -> str | None:
    """Return what a statement does, if that is anything but to give rows."""
    words = [token.word for token in tokens]
    first = next((token for token in tokens if token.text != "("), tokens[0])
    verb = first.word
    if verb == "with":
        # The statement proper follows the bracket that closes the last named query.
        after_brackets = (
            token.word
            for before, token in zip(words, tokens[1:], strict=False)
            if before == ")" and token.depth == first.depth
        )
        verb = next((word for word in after_brackets if word in _QUERY_VERBS | _WRITING_VERBS), "select")
    if verb not in _QUERY_VERBS:
        return verb
    is_into = any(word == "into" and before != "." for before, word in pairwise(words))
    return "select into" if is_into and verb == "select" else None
