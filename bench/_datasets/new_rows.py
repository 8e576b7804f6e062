"""New rows, from a file or a frame, read with the columns of training whatever their own cells look like."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bench._arrays import Array, Floats
from bench._datasets.batch_checks import MIN_BATCH_ROWS, BrokenBatchError, TrainingProfile, check_column
from bench._datasets.cells import Cells, Remarks, are_numbered, as_seen, fold, unique_names
from bench._datasets.column import MISSING_AMONG_NUMBERS, Column, totals_row
from bench._datasets.column_types import ColumnType, Notation, SourceLayout
from bench._datasets.copies import with_copies_handled
from bench._datasets.features import Interpreter, as_category, split_letters
from bench._datasets.formats.parquet import table_cells
from bench._datasets.ids import groups_of
from bench._datasets.new_values import ValueReader, word_for_gaps
from bench._datasets.reading import NewRowsReading, Reading
from bench._datasets.set_aside import row_weights, set_aside_codes
from bench._datasets.spec import Demands
from bench._datasets.table import GROUPS, Table, joined
from bench._errors import InputError
from bench._wording import counted, quoted

FRAME = "The frame"
_PLAIN = Reading()
# Up to this many rows are read quicker cell by cell than column by column.
_FEW_ROWS = 100


@dataclass(frozen=True)
class TrainedColumns:
    layout: SourceLayout
    types: tuple[ColumnType, ...]
    levels: tuple[tuple[str, ...] | None, ...]
    had_gaps: tuple[bool, ...]
    # Empty in a model file from before format 3.
    profiles: tuple[TrainingProfile, ...] = ()

    @classmethod
    def of(cls, table: Table, types: tuple[ColumnType, ...], layout: SourceLayout) -> TrainedColumns:
        profiles = tuple(
            TrainingProfile.of(values, is_numeric=levels is None)
            for values, levels in zip(table.values.T, table.levels, strict=True)
        )
        return cls(layout, types, table.levels, tuple(each.missing_share > 0 for each in profiles), profiles)

    @cached_property
    def _profiles(self) -> Sequence[TrainingProfile]:
        """Without stored ones, only a column that was never empty can be seen to have gone blank."""
        return self.profiles or [TrainingProfile(float(had_gaps), 1.0) for had_gaps in self.had_gaps]

    @property
    def needed(self) -> list[str]:
        """The source's columns that the features are made from."""
        used = {each.name for each in self.types} | set(self.layout.letters)
        return [name for name in self.layout.columns if name in used]

    def read(self, cells: Cells, remarks: Remarks, given: Reading = _PLAIN) -> Table:
        """A table without a target. Levels that training did not have follow those that it had."""
        return next(self.batches(cells, remarks, given, len(cells.lines), force=True))

    def at_a_glance(self, frame: Any) -> Table | None:
        """A short cut for a service: a few rows of a pandas frame that are spelled just as in training.

        None if any cell needs the care of `read`, which would give the same table otherwise.
        """
        import pandas as pd

        if type(frame) is not pd.DataFrame or not 0 < len(frame) <= _FEW_ROWS or self.layout.missing:
            return None
        places = {name: place for place, name in enumerate(frame.columns.tolist())}
        names = tuple(each.name for each in self.types)
        if len(places) < frame.shape[1] or not places.keys() >= set(names) or self.layout.letters:
            return None
        if any(dtype.kind == "f" and dtype.itemsize < 8 for dtype in frame.dtypes.tolist()):
            return None
        cells, values = frame.to_numpy(object), np.empty((len(frame), len(names)))
        for index, (name, codes) in enumerate(zip(names, self._level_codes, strict=True)):
            is_percent = name in self.layout.notations and self.layout.notations[name].unit == "%"
            for row, cell in enumerate(cells[:, places[name]]):
                is_gap = type(cell) is float and math.isnan(cell) and self.had_gaps[index]
                is_number = type(cell) in (int, float) and abs(cell) < 2**53
                if is_gap or (is_number and codes is None and not is_percent):
                    values[row, index] = cell
                elif codes is not None and type(cell) in (str, int, bool) and str(cell) in codes:
                    values[row, index] = codes[str(cell)]
                else:
                    return None
        is_odd = len(frame) >= MIN_BATCH_ROWS and np.isnan(values).mean(axis=0).max() >= 0.5
        if is_odd or any(each.is_far_outside(values[:, at]).any() for at, each in enumerate(self._profiles)):
            return None
        return Table(values, names, self.levels, np.zeros(len(values), np.int64), ())

    @cached_property
    def _level_codes(self) -> list[dict[str, int] | None]:
        return [
            None if levels is None else {level: code for code, level in enumerate(levels)}
            for levels in self.levels
        ]

    def batches(
        self, cells: Cells, remarks: Remarks, given: Reading, rows: int, *, force: bool = True
    ) -> Iterator[Table]:
        """As `read`, in tables of so many rows. Every cell has been checked when the first one comes.

        Without `force`, a column that has gone blank or been recoded is an error.
        """
        found = self._columns(cells, given.missing)
        reader = ValueReader(cells, remarks, given.decimal, given.date_order)
        # Per column: each row's distinct value, and what those mean, with a missing cell last.
        coded: list[tuple[Array, Floats]] = []
        all_levels, emptied = list(self.levels), []
        faults: list[str] = []
        for index, (column_type, levels) in enumerate(zip(self.types, self.levels, strict=True)):
            column, gap = found[column_type.name], np.nan
            words = word_for_gaps(levels or ())
            # Such as Na for sodium, or None for no insurance.
            is_level = any(level.lower() in MISSING_AMONG_NUMBERS for level in levels or ())
            if not (words or is_level) and column_type.kind != "text":
                column = column.among_numbers
            if levels is None:
                unknown = Notation(decimal=self.layout.decimal or "point", unit=None)
                meanings = reader.numbers(column, self.layout.notations.get(column.name, unknown))
            else:
                meanings, all_levels[index] = reader.levels(column, column_type, levels)
                if len(words) == 1 and not self.had_gaps[index]:
                    gap = levels.index(words[0])
            coded.append((column.codes, np.append(meanings, gap)))
            # Missing values that stand for the level NA count as that level.
            counts = np.append(column.counts, 0 if np.isnan(gap) else (column.codes < 0).sum())
            known = (
                None
                if levels is None
                else len(all_levels[index] or ())
                if column_type.kind == "date"
                else len(levels)
            )
            check = check_column(
                column.name, coded[-1][1], counts, len(cells.lines), self._profiles[index], known
            )
            if not (len(meanings) or self.had_gaps[index] or check.fault) and np.isnan(gap):
                emptied.append(column.name)
            faults += filter(None, [check.fault])
            remarks.warnings += filter(None, [check.warning])
        if faults and not force:
            raise BrokenBatchError(
                f"{cells.origin} looks broken, so nothing was predicted: {'; '.join(faults[:5])}. Check its "
                "source. To predict it all the same, use `--force`, or `force=True` as a parameter of the "
                "model."
            )
        if emptied:
            remarks.warnings.append(f"Empty here, but never in training: {quoted(emptied)}.")
        names = tuple(each.name for each in self.types)
        for start in range(0, len(cells.lines), rows):
            values = np.array([meanings[codes[start : start + rows]] for codes, meanings in coded]).T
            yield Table(values, names, tuple(all_levels), np.zeros(len(values), np.int64), ())

    def training_table(
        self, frame: Any, target: Array, classes: tuple[str, ...], demands: Demands, reading: Reading
    ) -> Table:
        """Other rows to train on. The frame also has the columns of groups, times and weights."""
        # Inner folds heed groups and time, but not a column of outer folds.
        demands = demands._replace(folds=None, test=())
        asked = [*demands.columns, *filter(None, [reading.weights])]
        cells = self.frame_cells(frame, (*asked, *self.layout.group_columns))
        if len(target) != len(cells.lines):
            raise InputError(
                f"y needs one value for each of the {len(cells.lines):,} rows, and has {len(target):,}."
            )

        def column(name: str) -> Column:
            index = cells.find_one(name, "the study's group, time or weight column")
            return Column.of(name, cells.columns[index], self.layout.missing)

        set_aside = set_aside_codes(
            demands, {name: column(name) for name in demands.columns}, cells, reading.date_order
        )
        for index in cells.find_present(self.layout.group_columns):
            if groups := groups_of(as_category(column(cells.names[index]))):
                set_aside[GROUPS] = joined(groups[0], set_aside.get(GROUPS, groups[0]))
        weights = None
        if reading.weights is not None:
            interpreter = Interpreter(cells, [], self.layout.decimal, Remarks())
            weights = row_weights(column(reading.weights), interpreter, cells, Remarks())
        table = replace(
            self.read(cells, Remarks()), target=target, classes=classes, set_aside=set_aside, weights=weights
        )
        return with_copies_handled(table, reading.duplicates or "auto", Remarks())[0]

    def frame_cells(self, frame: Any, also: Sequence[str] = ()) -> Cells:
        """The model's columns and those in `also`. An array has just the model's, in order."""
        import pandas as pd

        from bench._datasets.frames import as_arrow

        if isinstance(frame, np.ndarray | list) and not (len(frame) and isinstance(frame[0], dict)):
            if np.ndim(frame) != 2 or np.shape(frame)[1] != len(self.needed):
                raise InputError(
                    f"Expected a data frame, or an array with {len(self.needed)} columns in the order of "
                    f"`feature_names_in_`, but got the shape {np.shape(frame)}."
                )
            frame = pd.DataFrame(frame, columns=self.needed).infer_objects()
        elif isinstance(frame, list):
            frame = pd.DataFrame(frame)
        table, wanted = as_arrow(frame, FRAME), {fold(name) for name in (*self.needed, *also)}
        indices = [index for index, name in enumerate(table.column_names) if fold(name) in wanted]
        self._find(table.column_names, FRAME)
        return table_cells(table.select(indices).replace_schema_metadata(), FRAME, _PLAIN)

    def file_cells(self, path: Path, given: Reading, remarks: Remarks) -> Cells:
        """The file may be laid out in another way than the training file, or be in another format."""
        from bench._datasets.formats.detect import read_file

        def read(reading: Reading, remarks: Remarks) -> Cells:
            shows_percent = any(each.unit == "%" for each in self.layout.notations.values())
            return read_file(path, NewRowsReading(**dict(reading), shows_percent=shows_percent), remarks)

        def attempt(reading: Reading) -> Cells | None:
            try:
                return read(reading, Remarks())
            except InputError:
                return None

        layout = self.layout
        # A name that the header must hold tells it from title lines and from rows of data.
        landmark = self.needed[0] if layout.has_header else None
        reading = Reading(target=landmark, missing=layout.missing).amended(given)
        if layout.encoding and not given.encoding:
            as_in_training = reading.amended(Reading(encoding=layout.encoding))
            reading = as_in_training if attempt(as_in_training) else reading
        is_named = layout.has_header or given.columns or given.header
        cells = read(reading, remarks) if is_named else attempt(reading)
        if cells is None or not (is_named or are_numbered(cells.names) or cells.find_present(self.needed)):
            cells = read(reading.amended(Reading(header=False)), remarks)
        if not is_named and are_numbered(cells.names):
            cells.names = self._names_by_position(cells)
        if totals_row(cells):
            raise InputError(
                f"{cells.place(-1)}: this row sums up the others, and is nothing to predict. Remove it, or "
                "set `skip_footer: 1`."
            )
        return cells

    def _names_by_position(self, cells: Cells) -> list[str]:
        """A file without a header has the training file's columns, with or without the target."""
        every = list(self.layout.columns)
        for names in (every, [name for name in every if name != self.layout.target]):
            if len(names) == len(cells.names):
                return names
        raise InputError(
            f"{cells.origin} has {len(cells.names)} columns and no header. It needs the {len(every)} columns "
            "of the training file in their order, of which only the target may be left out."
        )

    def _find(self, names: Sequence[str], origin: str) -> dict[str, int]:
        """The position of each needed column. Letter case and spaces count only where they tell two apart."""
        names = unique_names([as_seen(name) for name in names], Remarks())
        exact = {name: index for index, name in enumerate(names)}
        others = set(names) - set(self.layout.columns)
        loose = {fold(name): index for name, index in exact.items() if name in others}
        found = {name: exact[name] if name in exact else loose.get(fold(name), -1) for name in self.needed}
        if absent := [name for name, index in found.items() if index < 0]:
            nearest = get_close_matches(absent[0], others, n=1)
            raise InputError(
                f"{origin} lacks {counted(len(absent), 'column')} that the model needs: {quoted(absent, 10)}."
                + (f" If {nearest[0]!r} is {absent[0]!r}, rename it." if nearest else "")
            )
        return found

    def _columns(self, cells: Cells, markers: tuple[str, ...]) -> dict[str, Column]:
        found = {
            name: Column.of(name, cells.columns[index], self.layout.missing + markers)
            for name, index in self._find(cells.names, cells.origin).items()
        }
        for name in self.layout.letters:
            found |= {letter.name: letter for letter in split_letters(found[name], cells)}
        for name in (each.name for each in self.types if each.name not in found):
            strings = found.get(name.rstrip("0123456789"))
            if strings is None or len(strings.distinct):
                raise InputError(
                    f"{cells.origin}: the strings are shorter than in training, and lack {name!r}."
                )
            found[name] = replace(strings, name=name)
        return found
