"""What the kinds share whose values are labels: categories, booleans, dates and text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench._arrays import Array, Floats, Ints
from bench._columns.base import (
    ColumnType,
    ColumnValues,
    Declaration,
    Levels,
    Outliers,
    ReadContext,
    TrainingProfile,
    TreeColumn,
)
from bench._columns.labels import usual_spellings
from bench._errors import InputError
from bench._formats.raw_column import MISSING_AMONG_NUMBERS, RawColumn
from bench._formats.raw_table import normalise_name
from bench._limits import MAX_CELL_LENGTH
from bench._wording import counted, quoted

if TYPE_CHECKING:
    import pandas as pd

# We read these as levels, and pandas.read_csv as missing values.
_PANDAS_MISSING = ("NA", "N/A", "n/a", "#N/A", "None", "NULL", "null", "NaN", "nan", "<NA>")
# With more distinct values than this share of the rows, a column is like an id, in which letter case counts.
_MAX_VARIETY_TO_MERGE = 0.9
# Unseen levels matter if they are twice as common as is usual, and less likely than this.
_CHANCE = 0.01
# A category with more levels gets target and frequency encodings.
MANY_LEVELS = 30


class LevelIndex(tuple[str, ...]):
    """Levels with their look-up tables, so that reading one row takes no longer for many levels."""

    #: For the levels of new rows: those of training, which come first.
    base: LevelIndex | None = None

    def extended(self, unseen: Sequence[str]) -> LevelIndex:
        longer = LevelIndex((*self, *unseen))
        longer.base = self
        return longer

    @cached_property
    def positions(self) -> dict[str, int]:
        return {level: position for position, level in enumerate(self)}

    @cached_property
    def by_meaning(self) -> dict[Hashable, str]:
        """The levels by their number or their normalised text, where just one level has that."""
        meanings = [meaning_of(level) for level in self]
        uses = Counter(meanings)
        return {meaning: level for meaning, level in zip(meanings, self, strict=True) if uses[meaning] == 1}

    @cached_property
    def lost_in_pandas(self) -> list[str]:
        return [word for word in _PANDAS_MISSING if word in self.positions]

    @cached_property
    def has_missing_word(self) -> bool:
        """Such as Na for sodium, or None for no insurance."""
        return bool(self.lost_in_pandas) or any(level.lower() in MISSING_AMONG_NUMBERS for level in self)

    @cached_property
    def memo(self) -> dict[Hashable, Any]:
        """For what a kind derives from the levels, such as their dates."""
        return {}

    def __reduce__(self) -> tuple[Any, ...]:
        return LevelIndex, (tuple(self),)


def indexed(levels: Levels | None) -> LevelIndex:
    return levels if isinstance(levels, LevelIndex) else LevelIndex(levels or ())


def per_level(levels: Levels | None, key: str, compute: Callable[[Levels], Array]) -> Array:
    """Compute a value for each level. Those of the training levels are computed only once."""
    index = indexed(levels)
    if key not in index.memo:
        if index.base is None:
            index.memo[key] = compute(index)
        else:
            index.memo[key] = np.append(
                per_level(index.base, key, compute), compute(index[len(index.base) :])
            )
    return np.asarray(index.memo[key])


class LevelledType(ColumnType):
    # The spellings that stand for a commoner one, as oslo for Oslo.
    spellings: dict[str, str] = {}  # noqa: RUF012
    # It came as a frame's column of strings, and a learner that takes a frame gets it as such.
    is_strings: bool = False

    def learn_levels(self, raw: RawColumn) -> Levels:
        return LevelIndex(sorted({self.spellings.get(label, label) for label in raw.as_labels.labels}))

    def read(self, raw: RawColumn, levels: Levels | None, context: ReadContext) -> ColumnValues:
        _require_short(raw, context)
        known = indexed(levels)
        if not known.has_missing_word:
            raw = raw.among_numbers
        elif len(known.lost_in_pandas) == 1 and not self.had_missing and not context.is_training:
            raw = _with_missing_as(raw, known.lost_in_pandas[0])
        labels = [self.spellings.get(label, label) for label in raw.labels] if self.spellings else raw.labels
        positions = known.positions
        if context.date_order or not all(label in positions for label in labels):
            labels = self._matched(raw, labels, known, context)
        unseen = [label for label in dict.fromkeys(labels) if label not in positions]
        later = {label: len(known) + number for number, label in enumerate(unseen)}
        meanings = np.array([positions.get(label, later.get(label)) for label in labels], np.int64)
        return ColumnValues(self, raw, meanings, known.extended(unseen) if unseen else known)

    def _matched(
        self, raw: RawColumn, labels: list[str], known: LevelIndex, context: ReadContext
    ) -> list[str]:
        """Find the level that each label means.

        A spreadsheet turns 007 into 7, and people type Basic for basic.
        """
        return [
            label if label in known.positions else known.by_meaning.get(meaning_of(label), label)
            for label in labels
        ]

    def to_series(self, values: Floats, levels: Levels | None) -> pd.Series:
        import pandas as pd

        codes = np.where(np.isnan(values), -1, values).astype(np.int64)
        if self.is_strings:
            return pd.Series(strings_of(codes, levels or ()), dtype="str")
        return self._typed_series(codes, levels or ())

    def _typed_series(self, codes: Ints, levels: Levels) -> pd.Series:
        """A missing value has the code -1."""
        raise NotImplementedError

    def for_trees(self, values: Floats, levels: Levels | None) -> TreeColumn:
        if self.is_strings:
            return TreeColumn(values, levels, min_rows=2)
        return self._typed_for_trees(values, levels or ())

    def _typed_for_trees(self, values: Floats, levels: Levels) -> TreeColumn:
        raise NotImplementedError

    def profile_of(self, values: Floats) -> TrainingProfile:
        known = values[~np.isnan(values)].astype(np.int64)
        singletons = (np.bincount(known) == 1).sum() / len(known) if len(known) else 1.0
        return TrainingProfile(missing_share=1 - len(known) / len(values), singleton_share=singletons)

    def outliers(self, column: ColumnValues, levels: Levels | None) -> Outliers | None:
        """Find unseen levels. Among many, only more than training's rare levels foretell (Good-Turing)."""
        trained, usual = len(levels or ()), self.profile.singleton_share
        if len(column.levels or ()) == trained:
            return None
        rows, total = int(column.raw.counts[column.meanings >= trained].sum()), len(column.raw.codes)
        # A profile from before format 3 does not know its rare levels, and has the share 1.
        is_expected = rows <= 2 * usual * total or usual**rows > _CHANCE
        if is_expected and usual < 1 and trained > MANY_LEVELS:
            return None
        unseen = (column.levels or ())[trained:]
        text = f"has levels that training did not have, in {counted(rows, 'row')}: {quoted(unseen)}"
        return Outliers(rows, self.profile.singleton_share, text)

    def identity(self) -> dict[str, Any]:
        return {"kind": "text"} if self.is_strings else self._typed_identity()

    def _typed_identity(self) -> dict[str, Any]:
        return {"kind": self.kind}


def shared_settings(raw: RawColumn, declared: Declaration, context: ReadContext) -> dict[str, Any]:
    """Infer the fields of a `LevelledType`, and note the spellings that are merged."""
    if raw.name not in context.spellings:
        labels = raw.as_labels
        is_like_id = len(set(labels.labels)) > _MAX_VARIETY_TO_MERGE * labels.counts.sum()
        usual = {}
        if not (declared.keeps_spellings or is_like_id):
            order = sorted(range(len(labels.labels)), key=labels.labels.__getitem__)
            usual = usual_spellings([labels.labels[at] for at in order], labels.counts[order].tolist())
        for text in list(usual)[:1]:
            context.diagnostics.notes.append(
                f"In {raw.name!r}, spellings such as {text!r} and {usual[text]!r} are one level. To keep "
                f"them apart, set `keep: [{raw.name}]`."
            )
        context.spellings[raw.name] = usual
    return {"spellings": context.spellings[raw.name], "is_strings": declared.is_strings}


def strings_of(codes: Ints, levels: Sequence[str]) -> list[str | None]:
    return [None if code < 0 else levels[code] for code in codes.tolist()]


def meaning_of(text: str) -> Hashable:
    """A label's number, or else its text without case and spacing."""
    try:
        number = float(text)
    except ValueError:
        return normalise_name(text)
    # Long codes that differ in their last digits are one float.
    return number if abs(number) < 2**53 else text


def _with_missing_as(raw: RawColumn, level: str) -> RawColumn:
    """Training had no missing value, but a level that pandas would have read as one."""
    if raw.codes.min(initial=0) >= 0:
        return raw
    distinct = pa.array([*raw.labels, level], pa.string())
    return replace(raw, distinct=distinct, codes=np.where(raw.codes < 0, len(raw.labels), raw.codes))


def _require_short(raw: RawColumn, context: ReadContext) -> None:
    if not raw.is_text or raw.distinct.nbytes <= MAX_CELL_LENGTH:
        return
    is_long = np.asarray(pc.utf8_length(raw.distinct)) > MAX_CELL_LENGTH
    if is_long.any():
        raise InputError(
            f"{context.table.location(raw.first_occurrence(is_long)[0])}: the cell in column {raw.name!r} "
            f"has more than {MAX_CELL_LENGTH:,} characters, the limit. Shorten it, or look for a quote that "
            f"is not closed."
        )
