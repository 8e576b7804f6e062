"""What a report is made of. Parts hold plain text; each output format does its own escaping."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from bench._analysis.names import Row, label


def decimals(value: float) -> str:
    return f"{value:z.3f}"


def significant(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def whole(value: float) -> str:
    return f"{value:,.0f}"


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
    # Gives what follows the number in a row, such as its spread.
    suffix: Callable[[Row], str] | None = None
    is_bold: Callable[[Row], bool] | None = None
    # Left out of LaTeX, where room is scarce.
    is_minor: bool = False

    def value(self, row: Row) -> Any:
        return row.get(self.source) if isinstance(self.source, str) else self.source(row)

    def text(self, row: Row) -> str:
        value = self.value(row)
        text = "" if value is None else (self.spell or str)(value)
        return text + self.suffix(row) if self.suffix else text

    @property
    def is_text(self) -> bool:
        return self.spell is None and not self.centred


PIPELINE = TableColumn("Pipeline", label)
DATASET = TableColumn("Data set", "dataset")
FAILED = TableColumn("Failed", "failures", whole)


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
    # Whether the page draws each row's interval, from score_low to score_high.
    intervals: bool = False
    # Whether the page shows it only on a click.
    folded: bool = False
    # How many rows the page shows. The files have all.
    most_rows: int = 300
    # The test behind its verdicts, which its files name.
    test: str = ""
    # A row to hold the others against, which the page keeps under them.
    footer: Row | None = None
    # How many of the first columns say what a row is about. They repeat in each band.
    naming_columns: int = 1

    @property
    def name_column(self) -> TableColumn:
        """The one that stays in view when the table scrolls sideways."""
        return PIPELINE if PIPELINE in self.columns else self.columns[self.naming_columns - 1]


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    caption: str
    # Gives a matplotlib figure. Its arguments are plain data, and all that the drawing depends on.
    paint: partial[Any]
    is_one_of_many: bool = False
    # The page shows the SVG. A PDF is for papers, and takes as long again.
    has_pdf: bool = True


@dataclass(frozen=True)
class Gallery:
    """Figures side by side, under one caption."""

    title: str
    caption: str
    figures: Sequence[Figure]
    # How many the page shows without a click.
    most_open: int = 12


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


def grouped(rows: Iterable[Row], key: str) -> dict[Any, list[Row]]:
    found: dict[Any, list[Row]] = {}
    for row in rows:
        found.setdefault(row[key], []).append(row)
    return found


def crosstab(
    corner: str, cells: Iterable[tuple[str, str, Any]], **look: Any
) -> tuple[list[TableColumn], list[Row]]:
    """The columns and rows of a table of (row name, column name, value). `look` goes to each column."""
    rows: dict[str, Row] = {}
    headings: dict[str, None] = {}
    for row_name, heading, value in cells:
        rows.setdefault(row_name, {"name": row_name, "cells": {}})["cells"][heading] = value
        headings[heading] = None

    def column(heading: str) -> TableColumn:
        return TableColumn(heading, lambda row: row["cells"].get(heading), **look)

    return [TableColumn(corner, "name"), *map(column, headings)], list(rows.values())
