"""The columns that a study's splits ask of a table. They are set aside, and are no features."""

from __future__ import annotations

from typing import NamedTuple

# Keys of `Table.set_aside`. A fold or group column stands there under its own name.
TIME = "(time)"
HELD_OUT = "(held out)"
COPIES = "(copies)"


class TimeColumn(NamedTuple):
    name: str
    # Microseconds since the earliest row are wanted, where otherwise the order of the times is enough.
    as_duration: bool = False


class HoldoutColumn(NamedTuple):
    name: str
    # The values that mark a test row.
    test: tuple[str, ...]


# A plain name is a fold or group column.
SplitColumn = str | TimeColumn | HoldoutColumn


def name_of(column: SplitColumn) -> str:
    return column if isinstance(column, str) else column.name
