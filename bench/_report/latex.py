"""Tables and text as LaTeX. pandas writes the tables, which need the packages booktabs and graphicx."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import pandas as pd
from pylatexenc.latexencode import RULE_DICT, UnicodeToLatexConversionRule, UnicodeToLatexEncoder

from bench._report.parts import ReportTable, TableColumn

# A larger table becomes several, each of which fits a page.
_MAX_ROWS, _MAX_COLUMNS = 40, 12
# A column with a longer text is wrapped.
_MAX_CELL_LENGTH = 40
# It shrinks what is wider than the text, and leaves the rest as it is.
_FIT_TO_WIDTH = r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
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


@lru_cache(maxsize=2**14)
def escaped(text: str) -> str:
    """Escape text, so that LaTeX prints it as it is."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return str(_ENCODER.unicode_to_latex(printable))


def as_latex(table: ReportTable[Any]) -> bytes:
    """Format a table of the report. Its key columns are repeated in each part of a wide one."""
    columns = [column for column in table.columns if not column.is_minor]
    keys, others = columns[: table.key_columns], columns[table.key_columns :]
    lines = [f"% {escaped(table.title)}"]
    for first_column in range(0, max(len(others), 1), _MAX_COLUMNS):
        shown = keys + others[first_column : first_column + _MAX_COLUMNS]
        for first_row in range(0, max(len(table.rows), 1), _MAX_ROWS):
            lines += [tabular(shown, table.rows[first_row : first_row + _MAX_ROWS]), r"\par\medskip"]
    if table.test:
        lines.append(rf"\noindent{{\footnotesize Test: {escaped(table.test)}.\par}}")
    return "\n".join([*lines, ""]).encode()


def tabular(columns: Sequence[TableColumn[Any]], rows: Sequence[Any], *, summary_rows: int = 0) -> str:
    """Return one booktabs table that fits the text's width. A rule sets off the last `summary_rows`."""
    cells = [[_cell(column, row) for column in columns] for row in rows]
    if summary_rows:
        cells[-summary_rows][0] = rf"\midrule {cells[-summary_rows][0]}"
    frame = pd.DataFrame(cells, columns=[_heading(column.heading) for column in columns], dtype=object)
    column_format = "".join(_alignment(column, rows) for column in columns)
    return f"{_FIT_TO_WIDTH}\n{frame.to_latex(index=False, column_format=column_format).rstrip()}}}"


def _heading(text: str) -> str:
    """Escape a heading, and set its lines one above the other."""
    lines = [escaped(line) for line in text.split("\n")]
    return lines[0] if len(lines) == 1 else r"\shortstack[r]{" + r"\\".join(lines) + r"\strut}"


def _cell(column: TableColumn[Any], row: Any) -> str:
    text = escaped(column.text(row))
    return rf"\textbf{{{text}}}" if column.is_bold and column.is_bold(row) else text


def _alignment(column: TableColumn[Any], rows: Sequence[Any]) -> str:
    if not column.is_text:
        return "c" if column.centred else "r"
    lengths = [len(word) for row in rows for word in column.text(row).split()]
    is_prose = (
        any(len(column.text(row)) > _MAX_CELL_LENGTH for row in rows) and max(lengths) <= _MAX_CELL_LENGTH
    )
    return "p{9cm}" if is_prose else "l"
