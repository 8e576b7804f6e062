"""What must be remembered of a data set's source in order to read further rows like it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict

from bench._datasets.cells import Cells
from bench._datasets.features import Feature
from bench._datasets.reading import Reading


class SourceLayout(BaseModel):
    model_config = ConfigDict(frozen=True)

    # All of them, in the source's order: the target and dropped ones too.
    columns: tuple[str, ...]
    target: str
    # False if the columns were known only by their places.
    has_header: bool
    missing: tuple[str, ...]
    letters: tuple[str, ...]
    encoding: str | None
    decimal: Literal["point", "comma"] | None

    @classmethod
    def of(
        cls, columns: Sequence[str], target: str, features: Sequence[Feature], reading: Reading, cells: Cells
    ) -> SourceLayout:
        numbers = [each.column for each in features if each.levels is None and each.column.is_text]
        has_commas = any(column.parsed.evident_mark == "comma" for column in numbers)
        return cls(
            columns=tuple(columns),
            target=target,
            has_header=not (reading.header is False or reading.columns or are_numbered(columns)),
            missing=reading.missing,
            letters=tuple(columns[place] for place in sorted(cells.find_all(reading.letters, "letters"))),
            encoding=reading.encoding,
            decimal=reading.decimal or ("comma" if has_commas else None),
        )


def are_numbered(columns: Sequence[str]) -> bool:
    """Whether these are the names that a reader gives to columns without a header."""
    return list(columns) == [f"column {place + 1}" for place in range(len(columns))]
