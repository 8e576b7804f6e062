"""Tables as CSV and as LaTeX."""

from __future__ import annotations

import csv
import io

from bench._report.parts import ReportTable
from bench._spreadsheets import inert

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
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


def as_csv(table: ReportTable) -> bytes:
    """Numbers keep all their digits."""
    text = io.StringIO()
    writer = csv.writer(text)
    headings = [
        f"{column.heading} ({column.unit})" if column.unit else column.heading for column in table.columns
    ]
    writer.writerow(map(inert, headings))
    writer.writerows([inert(column.value(row)) for column in table.columns] for row in table.rows)
    content = text.getvalue()
    # Excel needs the byte order mark to read UTF-8, but it trips simple readers, so ASCII goes without.
    return content.encode("ascii" if content.isascii() else "utf-8-sig")


def as_latex(table: ReportTable) -> bytes:
    """A tabular that needs no package."""
    alignment = "".join("c" if column.centred else "r" if column.spell else "l" for column in table.columns)
    cells = [[column.heading for column in table.columns]]
    cells += [[column.text(row) for column in table.columns] for row in table.rows]
    head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in cells)
    lines = [f"% {_latex(table.title)}", rf"\begin{{tabular}}{{{alignment}}}", r"\hline", head, r"\hline"]
    return "\n".join([*lines, *body, r"\hline", r"\end{tabular}", ""]).encode()


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character, character if character.isprintable() else " ") for character in text)
