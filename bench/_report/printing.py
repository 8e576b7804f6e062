"""Cuts a wide table into bands of columns, since a printed page cannot scroll."""

from __future__ import annotations

from typing import Any

from bench._report.parts import ReportTable, TableColumn

# In characters: what an A4 page holds, what lies between two columns, and from where a browser wraps text.
_PAGE_WIDTH = 98
_SPACING = 2
_MAX_COLUMN_WIDTH = 16


def printed_bands(table: ReportTable[Any]) -> list[list[TableColumn[Any]]]:
    """Return bands that each fit a printed page. The key columns are in every one."""

    def width(column: TableColumn[Any]) -> int:
        texts = [*column.heading.split(), *map(column.text, table.rows[: table.max_rows])]
        return min(max(map(len, texts), default=0), _MAX_COLUMN_WIDTH) + _SPACING

    keys = table.columns[: table.key_columns]
    bands, room = [keys.copy()], _PAGE_WIDTH - sum(map(width, keys))
    left = room
    for column in table.columns[table.key_columns :]:
        if width(column) > left and len(bands[-1]) > len(keys):
            bands.append(keys.copy())
            left = room
        bands[-1].append(column)
        left -= width(column)
    return bands
