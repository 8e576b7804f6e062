"""What each feature column holds. A stored table has neither kinds nor names of its own."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, ConfigDict

ColumnKind = Literal["number", "integer", "category", "boolean", "date", "text"]
# The order of day, month and year in a written date.
DateOrder = Literal["ymd", "dmy", "mdy"]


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
