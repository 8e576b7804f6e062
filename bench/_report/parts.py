"""What a report is made of. Parts hold plain text; each output format does its own escaping."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from bench._analysis.names import Row, label


def decimals(value: float) -> str:
    return f"{value:z.3f}"


def score(value: float) -> str:
    """Standardised scores span many orders of magnitude, and their order should stay visible."""
    return f"{value:.0e}" if 0 < value < 0.0005 else decimals(value)


def signed(value: float) -> str:
    return f"{value:+z.3f}"


def significant(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def whole(value: int) -> str:
    return f"{value:,}"


def yes_no(value: bool) -> str:
    return "yes" if value else "no"


@dataclass(frozen=True)
class TableColumn:
    heading: str
    # A key of the stored row, or a function of the row.
    source: str | Callable[[Row], Any]
    # How a number is shown. None for text.
    spell: Callable[[Any], str] | None = None
    # Named in CSV files, which hold the bare numbers.
    unit: str = ""
    centred: bool = False
    # Gives a value's shade on the page: good, bad or even.
    tone: Callable[[Any], str] | None = None

    def value(self, row: Row) -> Any:
        return row[self.source] if isinstance(self.source, str) else self.source(row)

    def text(self, row: Row) -> str:
        value = self.value(row)
        return "" if value is None else (self.spell or str)(value)


PIPELINE = TableColumn("Pipeline", label)
DATASET = TableColumn("Data set", "dataset")


@dataclass(frozen=True)
class ReportTable:
    # Stem of its files.
    name: str
    title: str
    caption: str
    columns: Sequence[TableColumn]
    rows: Sequence[Row]
    # Key of the rows' truth value that makes them stand out.
    highlight: str | None = None
    # Whether the page draws each row's error interval.
    intervals: bool = False
    # Whether the page shows it only on a click.
    folded: bool = False
    # How many rows the page shows. The files have all.
    most_rows: int = 300


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    caption: str
    svg: str = field(repr=False)
    pdf: bytes = field(repr=False)


@dataclass(frozen=True)
class Gallery:
    """Figures side by side, under one caption."""

    title: str
    caption: str
    figures: Sequence[Figure]


@dataclass(frozen=True)
class Note:
    text: str
    is_warning: bool = False


@dataclass(frozen=True)
class Listing:
    title: str
    text: str


Part = ReportTable | Figure | Gallery | Note | Listing


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    parts: Sequence[Part]


def distinct(rows: Iterable[Row], key: str) -> list[Any]:
    """The values under `key`, in order of appearance."""
    return list(dict.fromkeys(row[key] for row in rows))


def crosstab(
    corner: str, cells: Iterable[tuple[str, str, Any]], **look: Any
) -> tuple[list[TableColumn], list[Row]]:
    """The columns and rows of a table of (row name, column name, value). `look` goes to each TableColumn."""
    rows: dict[str, Row] = {}
    headings: dict[str, None] = {}
    for row_name, heading, value in cells:
        rows.setdefault(row_name, {"name": row_name, "cells": {}})["cells"][heading] = value
        headings[heading] = None

    def column(heading: str) -> TableColumn:
        return TableColumn(heading, lambda row: row["cells"].get(heading), **look)

    return [TableColumn(corner, "name"), *map(column, headings)], list(rows.values())
