"""Reading new rows with the column types of training, whatever their own cells look like."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

import numpy as np
import pyarrow as pa

from bench._arrays import Floats
from bench._datasets.build import split_letters, unique_names
from bench._datasets.cells import Cells, Remarks, as_seen, counted, fold, listed
from bench._datasets.column import Column
from bench._datasets.column_types import ColumnType, DateOrder
from bench._datasets.features import Interpreter
from bench._datasets.source_layout import SourceLayout
from bench._datasets.table import Table
from bench._errors import InputError
from bench._model.levels import match_levels, require_fitting


@dataclass(frozen=True)
class TrainedColumns:
    layout: SourceLayout
    types: tuple[ColumnType, ...]
    levels: tuple[tuple[str, ...] | None, ...]
    had_gaps: tuple[bool, ...]

    @classmethod
    def of(cls, table: Table, types: tuple[ColumnType, ...], layout: SourceLayout) -> TrainedColumns:
        return cls(
            layout, types, table.levels, tuple(bool(np.isnan(cells).any()) for cells in table.values.T)
        )

    @property
    def needed(self) -> list[str]:
        """The source's columns that the features are made from."""
        used = {each.name for each in self.types} | set(self.layout.letters)
        return [name for name in self.layout.columns if name in used]

    def require_among(self, names: Sequence[str], origin: str) -> dict[str, int]:
        """The place of each needed column. Letter case and spaces count only where they tell two apart."""
        names = unique_names([as_seen(name) for name in names], Remarks())
        exact = {name: place for place, name in enumerate(names)}
        others = set(names) - set(self.layout.columns)
        loose = {fold(name): place for name, place in exact.items() if name in others}
        places = {name: exact.get(name, loose.get(fold(name), -1)) for name in self.needed}
        if absent := [name for name, place in places.items() if place < 0]:
            nearest = get_close_matches(absent[0], others, n=1)
            raise InputError(
                f"{origin} lacks {counted(len(absent), 'column')} that the model needs: {listed(absent, 10)}."
                + (f" If {nearest[0]!r} is {absent[0]!r}, rename it." if nearest else "")
            )
        return places

    def read(
        self, cells: Cells, remarks: Remarks, decimal: str | None = None, date_order: DateOrder | None = None
    ) -> Table:
        """A table without a target. Levels that training did not have follow those that it had."""
        found = self._columns(cells)
        numbers = [
            found[each.name] for each, levels in zip(self.types, self.levels, strict=True) if not levels
        ]
        shows_its_mark = any(
            column.is_text and column.among_numbers.parsed.evident_mark for column in numbers
        )
        decimal = decimal or (None if shows_its_mark else self.layout.decimal)
        interpreter = Interpreter(cells, numbers, decimal, remarks)
        values = np.empty((len(cells.lines), len(self.types)), order="F")
        all_levels = list(self.levels)
        for place, (column_type, levels) in enumerate(zip(self.types, self.levels, strict=True)):
            column = found[column_type.name]
            if levels is None:
                values[:, place] = _numbers(column, interpreter, cells)
            else:
                values[:, place], all_levels[place] = match_levels(
                    column,
                    column_type,
                    levels,
                    cells,
                    remarks,
                    had_gaps=self.had_gaps[place],
                    date_order=date_order,
                )
        names = tuple(each.name for each in self.types)
        is_empty = np.isnan(values).all(axis=0) & ~np.array(self.had_gaps)
        if empty := [names[place] for place in np.flatnonzero(is_empty)]:
            remarks.warnings.append(f"Empty here, but never in training: {listed(empty)}.")
        return Table(values, names, tuple(all_levels), np.zeros(len(values), np.int64), ())

    def with_missing(self, markers: tuple[str, ...]) -> TrainedColumns:
        return replace(self, layout=self.layout.model_copy(update={"missing": self.layout.missing + markers}))

    def _columns(self, cells: Cells) -> dict[str, Column]:
        found = {
            name: Column.of(name, cells.columns[place], self.layout.missing)
            for name, place in self.require_among(cells.names, cells.origin).items()
        }
        for name in self.layout.letters:
            found |= {letter.name: letter for letter in split_letters(found[name], cells)}
        if absent := [each.name for each in self.types if each.name not in found]:
            raise InputError(
                f"{cells.origin}: the strings are shorter than in training, and lack {absent[0]!r}."
            )
        return found


def _numbers(column: Column, interpreter: Interpreter, cells: Cells) -> Floats:
    column = column.among_numbers
    if not len(column.distinct):
        return np.full(len(column.codes), np.nan)
    if column.is_text and {text.lower() for text in column.texts()} <= {"true", "false"}:
        # A frame can hold as booleans what the training file held as 0 and 1.
        column = replace(column, distinct=pa.array([int(text.lower() == "true") for text in column.texts()]))
    require_fitting(column, column.parsed.is_number, "numbers", cells)
    return column.spread(interpreter.numbers(column))
