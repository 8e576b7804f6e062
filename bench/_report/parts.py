"""What a report is made of. Parts hold plain text; each output format does its own escaping."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from operator import methodcaller
from typing import Any, Generic, TypeVar

_Row = TypeVar("_Row")
_Key = TypeVar("_Key")
Formatter = Callable[[Any], str]


@dataclass(frozen=True)
class TableColumn(Generic[_Row]):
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
    tone: Formatter | None = None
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
    most_rows: int = 300
    # The test behind its verdicts, which its files name.
    test: str = ""
    # A row to hold the others against, which the page keeps under them.
    footer: _Row | None = None
    naming_columns: int = field(default=1, init=False)

    def name_by(
        self, heading: str, value: Callable[[_Row], object], number_as_text: Formatter | None = None
    ) -> None:
        """Add the last of the columns that say what a row is about. They repeat in each band."""
        self.column(heading, value, number_as_text)
        self.naming_columns = len(self.columns)

    def column(
        self,
        heading: str,
        value: Callable[[_Row], object],
        number_as_text: Formatter | None = None,
        suffix: Callable[[_Row], str] | None = None,
        is_bold: Callable[[_Row], bool] | None = None,
        **look: Any,
    ) -> None:
        self.columns.append(TableColumn(heading, value, number_as_text, suffix, is_bold, **look))

    def column_if_any(
        self,
        heading: str,
        value: Callable[[_Row], object],
        number_as_text: Formatter | None = None,
        **look: Any,
    ) -> None:
        if any(map(value, self.rows)):
            self.column(heading, value, number_as_text, **look)

    @property
    def name_column(self) -> TableColumn[_Row]:
        """The one that stays in view when the table scrolls sideways."""
        names = self.columns[: self.naming_columns]
        return next((column for column in names if column.heading == "Pipeline"), names[-1])


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    # Gives a matplotlib figure. Its arguments are plain data, and all that the drawing depends on.
    paint: partial[Any]
    caption: str = ""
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


Part = ReportTable[Any] | Figure | Gallery | Note | Listing


def grouped(rows: Iterable[_Row], key: Callable[[_Row], _Key]) -> dict[_Key, list[_Row]]:
    found: dict[_Key, list[_Row]] = {}
    for row in rows:
        found.setdefault(key(row), []).append(row)
    return found


def crosstab(
    name: str, title: str, caption: str, corner: str, cells: Iterable[tuple[str, str, object]], **look: Any
) -> ReportTable[dict[str | None, object]]:
    """A folded table of (row name, column name, value). `look` goes to each column."""
    rows: dict[str, dict[str | None, object]] = {}
    headings: dict[str, None] = {}
    for row_name, heading, value in cells:
        rows.setdefault(row_name, {None: row_name})[heading] = value
        headings[heading] = None
    table = ReportTable(name, title, caption, list(rows.values()), folded=True)
    table.column(corner, lambda row: row[None])
    for heading in headings:
        table.column(heading, methodcaller("get", heading), **look)
    return table
