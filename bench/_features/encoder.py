"""Learns every encoding that a table's columns call for, and gives each learner the features that suit it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bench._arrays import Floats
from bench._columns.base import EncodingName, Levels
from bench._columns.category import Category
from bench._columns.number import Number
from bench._columns.schema import Column, Schema
from bench._datasets.table import Table
from bench._datasets.table_rows import TableRows
from bench._diagnostics import Diagnostics
from bench._features.base import EVERY_FORM, Encoding, Form, Learned, TrainingRows
from bench._features.dates import learn_dates
from bench._features.target_encoding import learn_levels
from bench._features.text import learn_text
from bench._formats.raw_table import unique_names
from bench._limits import MAX_LEVELS

# In the job keys of tables with a column to encode.
REVISION = 1


@dataclass(frozen=True)
class _Layout:
    """The table that one form of learner gets."""

    schema: Schema
    # The positions of the source's columns that pass as they are, and the indices of the new features.
    passed: list[int]
    made: list[int]
    made_levels: tuple[Levels | None, ...]


@dataclass(frozen=True, eq=False)
class FeatureEncoder:
    schema: Schema
    encodings: list[Encoding]
    # For each of the source's columns, the forms that get it as it is.
    passed_to: list[tuple[Form, ...]]

    @classmethod
    def learn(cls, training: TrainingRows) -> tuple[FeatureEncoder, list[Floats]]:
        """Return the encoder, and the new features of the training rows."""
        learned = [each for each in _learn_all(training) if each is not None]
        rows = training.rows
        passed_to = [_passed_to(rows, position) for position in range(len(rows.table.levels))]
        encoder = cls(rows.table.schema, [each.encoding for each in learned], passed_to)
        return encoder, [values for each in learned for values in each.training_values]

    def apply(self, rows: TableRows, form: Form) -> TableRows:
        """Encode rows that were not trained on."""
        memo = {} if rows.memo is None else rows.memo
        if self not in memo:
            memo[self] = [values for each in self.encodings for values in each.apply(rows)]
        return self.joined(rows, memo[self], form)

    def joined(self, rows: TableRows, made: Sequence[Floats], form: Form) -> TableRows:
        """Put the columns that pass as they are beside the new features."""
        layout = self._layouts[form]
        columns = [*(rows.values[:, each] for each in layout.passed), *(made[each] for each in layout.made)]
        levels = (*(rows.table.levels[each] for each in layout.passed), *layout.made_levels)
        values = np.array(columns or [np.zeros(len(rows))]).T
        return TableRows(Table(values, layout.schema, levels or (None,), np.zeros(len(rows)), ()))

    def made_count(self, form: Form) -> int:
        """Count the new features of this form. They are its last columns."""
        return len(self._layouts[form].made)

    @cached_property
    def _layouts(self) -> dict[Form, _Layout]:
        features = [feature for each in self.encodings for feature in each.features]
        layouts = {}
        for form in EVERY_FORM:
            passed = [position for position, forms in enumerate(self.passed_to) if form in forms]
            made = [index for index, feature in enumerate(features) if form in feature.forms]
            names = [*(self.schema.names[each] for each in passed), *(features[each].name for each in made)]
            types = [self.schema.types[each] for each in passed]
            types += [Number() if features[each].levels is None else Category() for each in made]
            # Where no column tells anything, a learner still needs one.
            pairs = zip(unique_names(names, Diagnostics()) or ["constant"], types or [Number()], strict=True)
            schema = Schema(columns=tuple(Column(name=name, type=each) for name, each in pairs))
            layouts[form] = _Layout(schema, passed, made, tuple(features[each].levels for each in made))
        return layouts

    def __getstate__(self) -> dict[str, object]:
        return vars(replace(self))


def _learn_all(training: TrainingRows) -> Iterator[Learned | None]:
    types = training.rows.table.schema.types

    def positions(encoding: EncodingName) -> list[int]:
        return [position for position, each in enumerate(types) if encoding in each.encodings]

    yield from learn_dates(training, positions("date"), positions("clock"))
    for position in positions("levels"):
        yield learn_levels(training, position, is_number=False)
    for position in positions("code"):
        yield learn_levels(training, position, is_number=True)
    yield learn_text(training, positions("text"))


def _passed_to(rows: TableRows, position: int) -> tuple[Form, ...]:
    column_type = rows.table.schema.types[position]
    if not column_type.is_feature_itself:
        return ()
    if "levels" in column_type.encodings and len(np.unique(rows.values[:, position])) > MAX_LEVELS:
        return ("trees", "sparse")
    return EVERY_FORM
