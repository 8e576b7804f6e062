"""What each feature column holds and how its source wrote it. A stored table knows neither."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, ConfigDict

ColumnKind = Literal["number", "integer", "category", "boolean", "date", "text"]
# The order of day, month and year in a written date.
DateOrder = Literal["ymd", "dmy", "mdy"]
# A decimal mark.
Mark = Literal["point", "comma"]


class ColumnType(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    kind: ColumnKind
    # For a date.
    date_order: DateOrder | None = None
    # For a category whose source stores numbers, so that its levels are 1 and 2 rather than "1" and "2".
    numbered: bool = False
    # For a category whose levels have an order: the levels, lowest first.
    order: tuple[str, ...] = ()


class Notation(BaseModel):
    """How a column's numbers are written."""

    model_config = ConfigDict(frozen=True)

    decimal: Mark = "point"
    # The other mark separates thousands.
    grouped: bool = False
    # A currency or percent sign. None if that is not known.
    unit: str | None = ""
    # The scale has ends such as 3+ and <1.
    open_ended: bool = False
    # All lie between -1 and 1, so that 90% can only mean 0.9.
    fractions: bool = False


class SourceLayout(BaseModel):
    """What must be remembered of a data set's source in order to read further rows like it."""

    model_config = ConfigDict(frozen=True)

    # All of them, in the source's order: the target and dropped ones too.
    columns: tuple[str, ...]
    target: str
    # False if the columns were known only by their places.
    has_header: bool
    missing: tuple[str, ...]
    letters: tuple[str, ...]
    encoding: str | None
    decimal: Mark | None
    # The ids whose rows stay together in splits.
    group_columns: tuple[str, ...] = ()
    # For each column of numbers.
    notations: dict[str, Notation] = {}
