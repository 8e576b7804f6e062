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

# Widths are in typographic points, for 8 pt type. Text beyond the widest cell is wrapped.
_MAX_CELL_WIDTH = 120.0
_MAX_HEADING_WORD_WIDTH = 70.0
_COLUMN_SPACING = 6.0
_WIDE_LETTERS = set("mwMW%&@#<>=+±")
_NARROW_LETTERS = set("iljtf.,:;()[]' -")
# The text block of the article class on A4, in points and in lines of small type.
_TEXT_WIDTH = 345.0
_MAX_LINES = 52
_MAX_KEY_WIDTH = 190.0
# What pylatexenc leaves as it is, though it would not print as typed in a table.
_EXTRA_ESCAPES = {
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
    conversion_rules=[UnicodeToLatexConversionRule(RULE_DICT, str.maketrans(_EXTRA_ESCAPES)), "defaults"],
    replacement_latex_protection="braces-after-macro",
    unknown_char_warning=False,
)


def as_csv(table: ReportTable[Any]) -> bytes:
    """Format a table as CSV, with all digits. A last column names the test, if there is one."""
    columns = list(table.columns)
    if table.test:
        columns.append(TableColumn("Test", lambda row: table.test))
    headings = [f"{column.heading} ({column.unit})" if column.unit else column.heading for column in columns]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(escape_formula, headings))
    writer.writerows([escape_formula(column.value(row)) for column in columns] for row in table.rows)
    content = text.getvalue()
    # Excel needs the byte order mark to read UTF-8, but it trips simple readers, so ASCII goes without.
    return content.encode("ascii" if content.isascii() else "utf-8-sig")


def as_latex(table: ReportTable[Any]) -> bytes:
    """Format a table as LaTeX that needs no package. One that exceeds a page becomes several tabulars."""
    columns = [column for column in table.columns if not column.is_minor]
    widths = [column_width(column, table.rows) for column in columns]
    key_widths = widths[: table.key_columns]
    shrink = min(1.0, _MAX_KEY_WIDTH / max(1.0, sum(key_widths)))
    widths[: table.key_columns] = [width * shrink for width in key_widths]
    lines = [
        f"% {_latex(table.title)}",
        rf"\begingroup\footnotesize\setlength{{\tabcolsep}}{{{_COLUMN_SPACING / 2:g}pt}}",
    ]
    for band in bands(widths, table.key_columns, _TEXT_WIDTH):
        lines += _tabulars([(columns[index], widths[index]) for index in band], table.rows)
    if table.test:
        lines.append(rf"\noindent\parbox{{\linewidth}}{{\raggedright Test: {_latex(table.test)}.}}\par")
    return "\n".join([*lines, r"\endgroup", ""]).encode()


def _tabulars(columns: list[tuple[TableColumn[Any], float]], rows: Sequence[Any]) -> Iterator[str]:
    """Yield the lines of one band of columns, each given with its width, as a tabular for each page."""
    alignment = "".join(_alignment(column) for column, _ in columns)
    head = " & ".join(_fitted(column.heading, column, width, "b") for column, width in columns)
    pages: list[list[str]] = [[]]
    height = 0
    for row in rows:
        cells = []
        lines = 1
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
        yield rf"\noindent\begin{{tabular}}{{{alignment}}}"
        yield r"\hline"
        yield head + r" \\"
        yield r"\hline"
        yield from body
        yield r"\hline"
        yield r"\end{tabular}\par\medskip"


def _alignment(column: TableColumn[Any]) -> str:
    if column.is_text:
        return "l"
    return "c" if column.centred else "r"


def _fitted(text: str, column: TableColumn[Any], width: float, anchor: str) -> str:
    """Escape text, and wrap it in a box if it is wider than its column. A long word may break anywhere."""
    if _text_width(text) <= width + 1e-6:
        return _latex(text)
    words = [
        _latex(word)
        if _text_width(word) <= width
        else r"\allowbreak{}".join(map(_latex, re.findall("(?s).{1,3}", word)))
        for word in text.split()
    ]
    align = {"l": r"\raggedright", "c": r"\centering", "r": r"\raggedleft"}[_alignment(column)]
    return rf"\parbox[{anchor}]{{{width:.1f}pt}}{{{align}\strut {' '.join(words)}\strut}}"


@lru_cache(maxsize=2**14)
def _latex(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return str(_ENCODER.unicode_to_latex(printable))


@lru_cache(maxsize=2**14)
def _text_width(text: str) -> float:
    """Estimate the width of text, erring on the wide side."""
    return sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    if letter in _NARROW_LETTERS:
        return 3.3
    if letter in _WIDE_LETTERS or ord(letter) > 0x2000:
        return 8.5
    return 6.7 if letter.isupper() else 4.7


def column_width(column: TableColumn[Any], rows: Sequence[Any]) -> float:
    """Estimate the width that a column needs. Headings break between words, and within a very long one."""
    heading = min(max(map(_text_width, column.heading.split()), default=0.0), _MAX_HEADING_WORD_WIDTH)
    cells = max(map(_text_width, {column.text(row) for row in rows}), default=0.0)
    if column.is_bold:
        cells *= 1.1
    return max(heading, min(cells, _MAX_CELL_WIDTH))


def bands(widths: Sequence[float], key_columns: int, page_width: float) -> list[list[int]]:
    """Cut the columns' indices into bands that fit the page. The key columns are in every band."""
    keys = list(range(key_columns))
    result = [keys.copy()]
    for index in range(key_columns, len(widths)):
        needed = sum(widths[column] + _COLUMN_SPACING for column in (*result[-1], index))
        if needed > page_width and len(result[-1]) > key_columns:
            result.append(keys.copy())
        result[-1].append(index)
    return result
