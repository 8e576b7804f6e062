"""What a report is made of. Parts hold plain text; each output format does its own escaping."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from operator import methodcaller
from typing import Any, Generic, TypeVar

_Row = TypeVar("_Row")
Formatter = Callable[[Any], str]


@dataclass(frozen=True)
class TableColumn(Generic[_Row]):
    """A column of a table: how to get its value from a row, and how to show it."""

    heading: str
    value: Callable[[_Row], object]
    # How a number is shown. None for text.
    number_as_text: Formatter | None = None
    # Gives what follows the number in a row, such as its spread.
    suffix: Callable[[_Row], str] | None = None
    is_bold: Callable[[_Row], bool] | None = None
    # Named in CSV files, which hold the bare numbers.
    unit: str = ""
    centred: bool = False
    # Gives a value's shade on the page: good, bad or even.
    shade: Formatter | None = None
    # Left out of LaTeX, where room is scarce.
    is_minor: bool = False

    def text(self, row: _Row) -> str:
        value = self.value(row)
        text = "" if value is None else (self.number_as_text or str)(value)
        return text + self.suffix(row) if self.suffix else text

    @property
    def is_text(self) -> bool:
        return self.number_as_text is None and not self.centred


@dataclass
class ReportTable(Generic[_Row]):
    """A table, which appears on the page and as a CSV and a LaTeX file. Its rows may be of any type."""

    # Stem of its files.
    name: str
    title: str
    caption: str
    rows: Sequence[_Row]
    _: KW_ONLY
    columns: list[TableColumn[_Row]] = field(default_factory=list)
    # Which rows stand out.
    highlight: Callable[[_Row], object] | None = None
    # The lower limit, the value and the upper limit that the page draws after the column "95% to".
    interval: Callable[[_Row], Sequence[float | None]] | None = None
    # Whether the page shows it only on a click.
    folded: bool = False
    # How many rows the page shows. The files have all.
    max_rows: int = 300
    # The test behind its verdicts, which its files name.
    test: str = ""
    # A row to hold the others against, which the page keeps under them.
    footer: _Row | None = None
    # How many of the first columns say what a row is about.
    key_columns: int = field(default=1, init=False)

    def key_column(
        self, heading: str, value: Callable[[_Row], object], number_as_text: Formatter | None = None
    ) -> None:
        """Add a column that, with all before it, says what a row is about. These repeat in each band."""
        self.column(heading, value, number_as_text)
        self.key_columns = len(self.columns)

    def column(
        self,
        heading: str,
        value: Callable[[_Row], object],
        number_as_text: Formatter | None = None,
        suffix: Callable[[_Row], str] | None = None,
        is_bold: Callable[[_Row], bool] | None = None,
        **options: Any,
    ) -> None:
        """Add a column. `options` are further fields of `TableColumn`."""
        self.columns.append(TableColumn(heading, value, number_as_text, suffix, is_bold, **options))

    def column_if_any(
        self,
        heading: str,
        value: Callable[[_Row], object],
        number_as_text: Formatter | None = None,
        **options: Any,
    ) -> None:
        """Add a column, unless it would be empty or 0 in every row."""
        if any(map(value, self.rows)):
            self.column(heading, value, number_as_text, **options)

    @property
    def sticky_column(self) -> TableColumn[_Row]:
        """The column that stays in view when the table scrolls sideways."""
        names = self.columns[: self.key_columns]
        return next((column for column in names if column.heading == "Pipeline"), names[-1])


@dataclass(frozen=True)
class Figure:
    """A figure that is drawn only when its files are needed."""

    # Stem of its files.
    name: str
    title: str
    # Gives a matplotlib figure. Its arguments are plain data, and all that the drawing depends on.
    plot: partial[Any]
    caption: str = ""
    # Its font is then embedded in the quicker way.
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
    max_unfolded: int = 12


@dataclass(frozen=True)
class Paragraph:
    """Text between the tables and figures of a section."""

    text: str
    # Whether it stands out, as a limit of what follows. Warnings stand in the answer instead.
    is_caveat: bool = False


@dataclass(frozen=True)
class Listing:
    """Preformatted text, shown on a click."""

    title: str
    text: str


Part = ReportTable[Any] | Figure | Gallery | Paragraph | Listing


def crosstab(
    name: str,
    title: str,
    caption: str,
    corner: str,
    entries: Iterable[tuple[str, str, object]],
    **options: Any,
) -> ReportTable[dict[str | None, object]]:
    """Pivot entries of (row name, column name, value) to a folded table.

    `corner` heads the names of the rows. `options` go to each other column.
    """
    rows: dict[str, dict[str | None, object]] = {}
    headings: dict[str, None] = {}
    for row_name, heading, value in entries:
        rows.setdefault(row_name, {None: row_name})[heading] = value
        headings[heading] = None
    table = ReportTable(name, title, caption, list(rows.values()), folded=True)
    table.column(corner, lambda row: row[None])
    for heading in headings:
        table.column(heading, methodcaller("get", heading), **options)
    return table
