"""Tables as CSV and as LaTeX, and cut into bands of columns that fit on paper."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from pylatexenc.latexencode import RULE_DICT, UnicodeToLatexConversionRule, UnicodeToLatexEncoder

from bench._report.parts import ReportTable, TableColumn
from bench._wording import escape_formula

# Widths are points of an 8 pt type. Text beyond the widest cell is wrapped.
_WIDEST_CELL = 120.0
_WIDEST_HEADING_WORD = 70.0
_COLUMN_GAP = 6.0
_WIDE_LETTERS = set("mwMW%&@#<>=+±")
_NARROW_LETTERS = set("iljtf.,:;()[]' -")
# The text block of the article class on A4, in points and in lines of small type.
_TEXT_WIDTH = 345.0
_MAX_LINES = 52
_WIDEST_NAMES = 190.0
# What pylatexenc leaves as it is, though it would not print as typed in a table.
_OWN_ESCAPES = {
    "|": r"\textbar{}",
    # At the start of a row, these would be read as options of the \\ before it.
    "[": "{[}",
    "*": "{*}",
    # These would join their neighbours in ligatures.
    "-": "-{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\texttt{\char34}",
}
_ENCODER = UnicodeToLatexEncoder(
    conversion_rules=[UnicodeToLatexConversionRule(RULE_DICT, str.maketrans(_OWN_ESCAPES)), "defaults"],
    replacement_latex_protection="braces-after-macro",
    unknown_char_warning=False,
)


def as_csv(table: ReportTable[Any]) -> bytes:
    """Numbers keep all their digits. A last column names the test, if there is one."""
    columns = [*table.columns, TableColumn("Test", lambda row: table.test)] if table.test else table.columns
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(
        escape_formula(f"{each.heading} ({each.unit})" if each.unit else each.heading) for each in columns
    )
    writer.writerows([escape_formula(column.value(row)) for column in columns] for row in table.rows)
    content = text.getvalue()
    # Excel needs the byte order mark to read UTF-8, but it trips simple readers, so ASCII goes without.
    return content.encode("ascii" if content.isascii() else "utf-8-sig")


def as_latex(table: ReportTable[Any]) -> bytes:
    """Tabulars that need no package. A table that is wider or longer than a page becomes several."""
    columns = [column for column in table.columns if not column.is_minor]
    widths = [column_width(column, table.rows) for column in columns]
    squeeze = min(1.0, _WIDEST_NAMES / max(1.0, sum(widths[: table.naming_columns])))
    widths[: table.naming_columns] = [width * squeeze for width in widths[: table.naming_columns]]
    lines = [
        f"% {_latex(table.title)}",
        rf"\begingroup\footnotesize\setlength{{\tabcolsep}}{{{_COLUMN_GAP / 2:g}pt}}",
    ]
    for band in bands(widths, table.naming_columns, _TEXT_WIDTH):
        lines += _tabulars([(columns[place], widths[place]) for place in band], table.rows)
    if table.test:
        lines.append(rf"\noindent\parbox{{\linewidth}}{{\raggedright Test: {_latex(table.test)}.}}\par")
    return "\n".join([*lines, r"\endgroup", ""]).encode()


def _tabulars(columns: list[tuple[TableColumn[Any], float]], rows: Sequence[Any]) -> Iterator[str]:
    alignment = "".join("l" if column.is_text else "c" if column.centred else "r" for column, _ in columns)
    head = " & ".join(_fitted(column.heading, column, width, "b") for column, width in columns)
    pages: list[list[str]] = [[]]
    height = 0
    for row in rows:
        cells, lines = [], 1
        for column, width in columns:
            text = column.text(row)
            cell = _fitted(text, column, width, "t")
            cells.append(rf"\textbf{{{cell}}}" if column.is_bold and column.is_bold(row) else cell)
            if column.is_text:
                lines = max(lines, math.ceil(_text_width(text) / max(width, 1.0) - 1e-9))
        height += lines
        if height > _MAX_LINES and pages[-1]:
            pages.append([])
            height = lines
        pages[-1].append(" & ".join(cells) + r" \\")
    for body in pages:
        yield from (rf"\noindent\begin{{tabular}}{{{alignment}}}", r"\hline", head + r" \\", r"\hline", *body)
        yield from (r"\hline", r"\end{tabular}\par\medskip")


def _fitted(text: str, column: TableColumn[Any], width: float, anchor: str) -> str:
    """Text that is wider than its column goes into a box, where it may break even within a long word."""
    if _text_width(text) <= width + 1e-6:
        return _latex(text)
    words = [
        _latex(word)
        if _text_width(word) <= width
        else r"\allowbreak{}".join(map(_latex, re.findall("(?s).{1,3}", word)))
        for word in text.split()
    ]
    align = r"\raggedright" if column.is_text else r"\centering" if column.centred else r"\raggedleft"
    return rf"\parbox[{anchor}]{{{width:.1f}pt}}{{{align}\strut {' '.join(words)}\strut}}"


@lru_cache(maxsize=2**14)
def _latex(text: str) -> str:
    return str(_ENCODER.unicode_to_latex("".join(each if each.isprintable() else " " for each in text)))


@lru_cache(maxsize=2**14)
def _text_width(text: str) -> float:
    """An estimate on the safe side."""
    return sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    if letter in _NARROW_LETTERS:
        return 3.3
    if letter in _WIDE_LETTERS or ord(letter) > 0x2000:
        return 8.5
    return 6.7 if letter.isupper() else 4.7


def column_width(column: TableColumn[Any], rows: Sequence[Any]) -> float:
    """Headings break between words, and within a very long one."""
    heading = min(max(map(_text_width, column.heading.split()), default=0.0), _WIDEST_HEADING_WORD)
    cells = max(map(_text_width, {column.text(row) for row in rows}), default=0.0)
    if column.is_bold:
        cells *= 1.1
    return max(heading, min(cells, _WIDEST_CELL))


def bands(widths: Sequence[float], naming_columns: int, room: float) -> list[list[int]]:
    """The places of each band's columns. Those that name the rows are in every band."""
    names = list(range(naming_columns))
    found = [names.copy()]
    for place in range(naming_columns, len(widths)):
        needed = sum(widths[each] + _COLUMN_GAP for each in (*found[-1], place))
        if needed > room and len(found[-1]) > naming_columns:
            found.append(names.copy())
        found[-1].append(place)
    return found
