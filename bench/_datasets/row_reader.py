"""New rows, from a file or a frame, read by the schema of training whatever their own cells look like."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from bench._arrays import Array
from bench._columns.base import ColumnValues, Declaration, Levels, ReadContext
from bench._columns.levelled import indexed
from bench._columns.number import Number
from bench._columns.registry import infer_and_read, training_context
from bench._columns.schema import Schema
from bench._datasets.batch_checks import check_batch
from bench._datasets.duplicates import with_duplicates_handled
from bench._datasets.inspection.groups import group_codes
from bench._datasets.set_aside import row_weights, set_aside_codes
from bench._datasets.table import GROUPS, Table, joined
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.options import NewRowsOptions, ReadOptions
from bench._formats.raw_column import RawColumn, has_totals_row, split_letters
from bench._formats.raw_table import RawTable, are_numbered, normalise_name, normalise_text, unique_names
from bench._sources.requirements import SplitRequirements
from bench._wording import counted, quoted

FRAME = "The frame"
AS_IN_TRAINING = ReadOptions()


@dataclass(frozen=True)
class RowReader:
    schema: Schema
    # For each input, the levels of training.
    levels: tuple[Levels | None, ...]

    @classmethod
    def of(cls, table: Table) -> RowReader:
        # A model needs no texts that are no categories, and should not hold them.
        levels = tuple(
            None
            if each is None
            else indexed(() if table.schema.encodings.get(position) == ("text",) else each)
            for position, each in enumerate(table.levels)
        )
        return cls(table.schema.profiled(table.values), levels)

    def read(self, raw: RawTable, diagnostics: Diagnostics, given: ReadOptions = AS_IN_TRAINING) -> Table:
        """Read a table without a target. Levels that training did not have follow those that it had."""
        return next(self.batches(raw, diagnostics, given, len(raw.lines)))

    def batches(
        self, raw: RawTable, diagnostics: Diagnostics, given: ReadOptions, rows: int, *, force: bool = True
    ) -> Iterator[Table]:
        """Read tables of so many rows. Every cell has been checked when the first one comes.

        Without `force`, a column that has gone blank or been recoded is an error.
        """
        schema, found = self.schema, self._columns(raw, given.missing)
        context = ReadContext(raw, diagnostics, given.decimal, given.date_order)
        columns: list[ColumnValues] = [
            each.read(found[name], levels, context)
            for name, each, levels in zip(schema.names, schema.types, self.levels, strict=True)
        ]
        check_batch(columns, self.levels, raw.origin, diagnostics, force=force)
        levels = tuple(each.levels for each in columns)
        for start in range(0, len(raw.lines), rows):
            values = np.array([each.values(slice(start, start + rows)) for each in columns]).T
            yield Table(values, schema, levels, np.zeros(len(values), np.int64), ())

    def training_table(
        self,
        frame: Any,
        target: Array,
        classes: tuple[str, ...],
        requirements: SplitRequirements,
        options: ReadOptions,
    ) -> Table:
        """Read other rows to train on. The frame also has the columns of groups, times and weights."""
        # Inner folds heed groups and time, but not a column of outer folds.
        requirements = requirements._replace(folds=None, test=())
        ids = [name for name in self.schema.with_role("group") if name != requirements.groups]
        raw = self.read_frame(frame, (*requirements.columns, *filter(None, [options.weights]), *ids))
        if len(target) != len(raw.lines):
            raise InputError(
                f"y needs one value for each of the {len(raw.lines):,} rows, and has {len(target):,}."
            )

        def column(name: str) -> RawColumn:
            index = raw.find_one(name, "the study's group, time or weight column")
            return RawColumn.of(name, raw.columns[index], self.schema.missing)

        context = training_context(raw, [], Diagnostics(), self.schema.decimal)
        named = {name: column(name) for name in requirements.columns}
        set_aside = set_aside_codes(requirements, named, raw, options.date_order)
        for index in raw.find_present(ids):
            as_typed = Declaration("category", keeps_spellings=True)
            groups = group_codes(infer_and_read(column(raw.names[index]), as_typed, context))
            set_aside[GROUPS] = joined(groups, set_aside.get(GROUPS, groups))
        weights = None if options.weights is None else row_weights(column(options.weights), context)
        table = replace(
            self.read(raw, Diagnostics()),
            target=target,
            classes=classes,
            set_aside=set_aside,
            weights=weights,
        )
        table = replace(table, schema=table.schema.profiled(table.values))
        return with_duplicates_handled(table, options.duplicates or "auto", Diagnostics())[0]

    def read_frame(self, frame: Any, also: Sequence[str] = ()) -> RawTable:
        """Take the model's columns and those in `also`. An array has just the model's, in order."""
        import pandas as pd

        from bench._formats.frames import read_frame

        needed = self.schema.needed
        if isinstance(frame, np.ndarray | list) and not (len(frame) and isinstance(frame[0], dict)):
            if np.ndim(frame) != 2 or np.shape(frame)[1] != len(needed):
                raise InputError(
                    f"Expected a data frame, or an array with {len(needed)} columns in the order of "
                    f"`feature_names_in_`, but got the shape {np.shape(frame)}."
                )
            frame = pd.DataFrame(frame, columns=needed).infer_objects()
        elif isinstance(frame, list):
            frame = pd.DataFrame(frame)

        def wanted(names: list[str]) -> list[int]:
            positions = set(self._find(names, FRAME).values())
            extra = {normalise_name(name) for name in also}
            return [
                at
                for at, name in enumerate(names)
                if at in positions or (extra and normalise_name(name) in extra)
            ]

        return read_frame(frame, FRAME, wanted)

    def file_cells(self, path: Path, given: ReadOptions, diagnostics: Diagnostics) -> RawTable:
        """Parse a file, which may have another format or layout than the training file."""
        from bench._formats.detect import read_file

        schema = self.schema
        shows_percent = any(isinstance(each, Number) and each.notation.unit == "%" for each in schema.types)

        def read(options: ReadOptions, diagnostics: Diagnostics) -> RawTable:
            return read_file(path, NewRowsOptions(**dict(options), shows_percent=shows_percent), diagnostics)

        def attempt(options: ReadOptions) -> RawTable | None:
            try:
                return read(options, Diagnostics())
            except InputError:
                return None

        # A name that the header must hold tells it from title lines and from rows of data.
        landmark = schema.needed[0] if schema.has_header else None
        options = ReadOptions(target=landmark, missing=schema.missing).overridden_by(given)
        if schema.encoding and not given.encoding:
            as_in_training = options.overridden_by(ReadOptions(encoding=schema.encoding))
            options = as_in_training if attempt(as_in_training) else options
        is_named = schema.has_header or given.columns or given.header
        raw = read(options, diagnostics) if is_named else attempt(options)
        if raw is None or not (is_named or are_numbered(raw.names) or raw.find_present(schema.needed)):
            raw = read(options.overridden_by(ReadOptions(header=False)), diagnostics)
        if not is_named and are_numbered(raw.names):
            raw.names = self._names_by_position(raw)
        if has_totals_row(raw):
            raise InputError(
                f"{raw.location(-1)}: this row sums up the others, and is nothing to predict. Remove it, or "
                "set `skip_footer: 1`."
            )
        return raw

    def _names_by_position(self, raw: RawTable) -> list[str]:
        """A file without a header has the training file's columns, with or without the target."""
        every, target = list(self.schema.source_names), self.schema.with_role("target")
        for names in (every, [name for name in every if name not in target]):
            if len(names) == len(raw.names):
                return names
        raise InputError(
            f"{raw.origin} has {len(raw.names)} columns and no header. It needs the {len(every)} columns "
            "of the training file in their order, of which only the target may be left out."
        )

    def _find(self, names: Sequence[str], origin: str) -> dict[str, int]:
        """Find each needed column. Letter case and spaces count only where they tell two apart."""
        names = unique_names([normalise_text(name) for name in names], Diagnostics())
        exact = {name: index for index, name in enumerate(names)}
        others = set(names) - set(self.schema.source_names)
        loose = {normalise_name(name): index for name, index in exact.items() if name in others}
        found = {
            name: exact[name] if name in exact else loose.get(normalise_name(name), -1)
            for name in self.schema.needed
        }
        if absent := [name for name, index in found.items() if index < 0]:
            nearest = get_close_matches(absent[0], others, n=1)
            raise InputError(
                f"{origin} lacks {counted(len(absent), 'column')} that the model needs: {quoted(absent, 10)}."
                + (f" If {nearest[0]!r} is {absent[0]!r}, rename it." if nearest else "")
            )
        return found

    def _columns(self, raw: RawTable, markers: tuple[str, ...]) -> dict[str, RawColumn]:
        found = {
            name: RawColumn.of(name, raw.columns[index], self.schema.missing + markers)
            for name, index in self._find(raw.names, raw.origin).items()
        }
        letters = [each for each in self.schema.inputs if each.part_of]
        for name in dict.fromkeys(str(each.part_of) for each in letters):
            found |= {letter.name: letter for letter in split_letters(found[name], raw)}
        for letter in (each for each in letters if each.name not in found):
            strings = found[str(letter.part_of)]
            if len(strings.distinct):
                raise InputError(
                    f"{raw.origin}: the strings are shorter than in training, and lack {letter.name!r}."
                )
            found[letter.name] = replace(strings, name=letter.name)
        return found
