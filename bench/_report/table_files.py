"""A report's tables as CSV."""

from __future__ import annotations

import csv
import io
from typing import Any

from bench._report.parts import ReportTable, TableColumn
from bench._wording import escape_formula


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
