"""Some rows of a table before anything is learned from them, in the forms that learners take."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from bench._arrays import Floats, Ints
from bench._columns.base import TreeColumn
from bench._datasets.table import Table

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class TableRows:
    """Each form is made when it is first asked for."""

    table: Table
    #: If these are some rows of others: those, and the positions among them.
    part_of: tuple[TableRows, Ints] | None = None
    #: Where several pipelines predict these rows at once: the features that they share, by their encoder.
    memo: dict[object, list[Floats]] | None = None
    #: Rows of an inner fold are not timed, so they may use work that was done for the whole table.
    is_validation: bool = False

    def take(self, rows: Ints) -> TableRows:
        return replace(self, part_of=(self, rows))

    def __len__(self) -> int:
        return len(self.table.values if self.part_of is None else self.part_of[1])

    @property
    def nbytes(self) -> int:
        """What a cache holds for them. The table is not its own."""
        return 8 * len(self) * len(self.table.levels)

    @cached_property
    def values(self) -> Floats:
        return self.table.values if self.part_of is None else self.part_of[0].values[self.part_of[1]]

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The rows with their columns' names and dtypes, numbered from 0."""
        if self.part_of is not None:
            return self.part_of[0].frame.iloc[self.part_of[1]].reset_index(drop=True)
        import pandas as pd

        schema = self.table.schema
        columns = zip(schema.names, schema.types, self.values.T, self.table.levels, strict=True)
        return pd.DataFrame({name: each.to_series(values, levels) for name, each, values, levels in columns})

    def days(self, position: int) -> Floats:
        return self.table.schema.types[position].days(self.values[:, position], self.table.levels[position])

    def for_trees(self) -> list[TreeColumn]:
        columns = zip(self.table.schema.types, self.values.T, self.table.levels, strict=True)
        return [each.for_trees(values, levels) for each, values, levels in columns]
