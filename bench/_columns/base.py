"""What a kind of column must do: recognise, read, convert and profile its values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from bench._arrays import Array, Bools, Floats, Ints
from bench._diagnostics import Diagnostics
from bench._errors import InputError
from bench._formats.options import DateOrder, DecimalMark
from bench._formats.raw_column import RawColumn
from bench._formats.raw_table import RawTable
from bench._questions import Answer, question
from bench._wording import counted, quoted

if TYPE_CHECKING:
    import pandas as pd

# A column's distinct labels, which its values index. Numbers have none.
Levels = tuple[str, ...]
# The ways in which `_features` can encode a column.
EncodingName = Literal["date", "clock", "text", "levels", "code"]
_SAMPLED_LEVELS = 200
_MAX_STRAY_WORDS, _MAX_WORD_LENGTH = 20, 60


@dataclass(frozen=True)
class Declaration:
    """What the study, or the file itself, says of a column."""

    kind: Literal["number", "category", "text", "date"] | None = None
    # A category's levels, lowest first.
    order: Sequence[str] | None = None
    # Spellings such as Oslo and oslo stay apart.
    keeps_spellings: bool = False
    # It is a frame's column of strings: it holds no numbers, and returns to a frame as strings.
    is_strings: bool = False
    # The study has `encode: plain`, so units and times of day are categories.
    is_plain: bool = False


@dataclass
class ReadContext:
    """The file that a column comes from, and what the user says of it."""

    table: RawTable
    diagnostics: Diagnostics
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    # For the file that the types are inferred from: the decimal marks that its columns show. None for new
    # rows.
    marks_seen: set[DecimalMark] | None = None
    # By column, the spellings that stand for a commoner one. Several kinds ask for them.
    spellings: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def is_training(self) -> bool:
        """Whether this is the file that the types are inferred from, so that nothing in it is ambiguous."""
        return self.marks_seen is not None

    @property
    def file_mark(self) -> DecimalMark | None:
        return self.decimal or ("comma" if "comma" in (self.marks_seen or ()) else None)

    def require(self, raw: RawColumn, fits: Bools, held: str, hint: str = "Correct it") -> None:
        """Refuse the first distinct value that does not fit what the column `held` in training."""
        if not fits.all():
            row, text = raw.first_occurrence(~fits)
            raise InputError(
                f"{self.table.location(row)}: column {raw.name!r} {held} in training, but has "
                f"{quoted([text])}. {hint}, or set `missing: [{quoted([text])}]` if it means no value."
            )


@dataclass(frozen=True)
class ColumnValues:
    """A column that has been read."""

    type: ColumnType
    raw: RawColumn
    # For each of the raw column's distinct values, its number or the index of its level.
    meanings: Array
    levels: Levels | None

    @property
    def name(self) -> str:
        return self.raw.name

    @cached_property
    def cardinality(self) -> int:
        return len(self.meanings if self.levels is None else self.levels)

    @property
    def variety(self) -> float:
        """Distinct values for each row that has a value."""
        return self.cardinality / int(self.raw.counts.sum())

    @property
    def coded_width(self) -> int:
        """Its columns after one-hot encoding, where a missing value is a level."""
        return 1 if self.levels is None else len(self.levels) + bool((self.raw.codes < 0).any())

    def values(self, rows: Ints | slice = slice(None)) -> Floats:
        """For each row, its number or the index of its level; NaN for a missing value."""
        return self._with_missing[self.raw.codes[rows]]

    def share(self, test: Callable[[str], object]) -> float:
        return share_of(self.levels or (), test)

    @cached_property
    def _with_missing(self) -> Floats:
        # A missing value has the code -1, and so takes the last entry.
        return np.concatenate([self.meanings, [np.nan]])


class TrainingProfile(BaseModel):
    """What a column's values were like in the training rows."""

    model_config = ConfigDict(frozen=True)

    missing_share: float = 0.0
    # The share of rows whose level occurs once. About as many new rows will have a new level.
    singleton_share: float = 1.0
    lowest: float | None = None
    highest: float | None = None


class Outliers(NamedTuple):
    """The new rows whose values lie outside of all that training had."""

    rows: int
    # The share of rows that is to be expected.
    usual_share: float
    # What follows the column's name in a sentence.
    text: str


class ColumnType(BaseModel):
    """A kind of column, with all that training has fixed about reading one.

    `registry` lists the subclasses.
    """

    model_config = ConfigDict(frozen=True)

    #: What SQL and messages call the kind.
    kind: str

    profile: TrainingProfile = TrainingProfile()

    @classmethod
    def recognise(cls, raw: RawColumn, declared: Declaration, context: ReadContext) -> Self | None:
        """Infer the type of a training column, or return None if it is of another kind."""
        raise NotImplementedError

    def learn_levels(self, raw: RawColumn) -> Levels | None:
        """The training column's levels, sorted. None for a kind whose values are numbers."""
        return None

    def read(self, raw: RawColumn, levels: Levels | None, context: ReadContext) -> ColumnValues:
        """Read training rows or new ones. Levels that `levels` lacks are appended to them.

        No other cell changes a cell's meaning. They can only show that the file is written in another way.
        """
        raise NotImplementedError

    def to_series(self, values: Floats, levels: Levels | None) -> pd.Series:
        """Convert values for a learner that takes a data frame."""
        raise NotImplementedError

    def for_trees(self, values: Floats, levels: Levels | None) -> TreeColumn:
        """Convert values for a learner that takes categories and missing values as they are."""
        return TreeColumn(values)

    @property
    def can_drift(self) -> bool:
        """False for dates, which are new by their nature."""
        return not {"date", "clock"} & set(self.encodings)

    @property
    def is_feature_itself(self) -> bool:
        """Whether learners get its values beside the features that its `encodings` make."""
        return self.can_drift

    @property
    def is_plain_number(self) -> bool:
        """Whether it holds numbers without a unit that are no dates."""
        return False

    @property
    def encodings(self) -> tuple[EncodingName, ...]:
        """The encodings that are tried on it. They must not depend on the target."""
        return ()

    def days(self, values: Floats, levels: Levels | None) -> Floats:
        """For the encodings `date` and `clock`: convert values to days since 1970, or since midnight."""
        raise NotImplementedError

    def profile_of(self, values: Floats) -> TrainingProfile:
        raise NotImplementedError

    def outliers(self, column: ColumnValues, levels: Levels | None) -> Outliers | None:
        """Find the new rows that are unlike all training rows. `levels` are those of training."""
        return None

    def identity(self) -> dict[str, Any]:
        """What a frame shows of the type, which counts in the job keys of learners that take one."""
        return {"kind": self.kind}

    @property
    def had_missing(self) -> bool:
        return self.profile.missing_share > 0


class TreeColumn(NamedTuple):
    """Numbers, or indices into `levels`. NaN is a missing value."""

    values: Floats
    levels: Sequence[Any] | None = None
    # The indices of the levels in the order in which they get their codes, if that is not their own.
    order: Callable[[], Ints] | None = None
    # A level gets a code of its own from this many training rows.
    min_rows: int = 1


def share_of(levels: Sequence[str], test: Callable[[str], object]) -> float:
    """Estimate the share of the levels that pass a test, from an even sample of them."""
    sample = levels[:: 1 + len(levels) // _SAMPLED_LEVELS]
    return sum(bool(test(level)) for level in sample) / max(1, len(sample))


def stray_words(raw: RawColumn, is_stray: Bools, held: str, context: ReadContext) -> InputError:
    """Describe the few distinct values that do not fit what the column `held`, with the settings for them."""
    row = raw.first_occurrence(is_stray)[0]
    words = [text for text, stray in zip(raw.texts, is_stray.tolist(), strict=True) if stray]
    listed = quoted(words, _MAX_STRAY_WORDS)
    header = " If this row is the real header, set `skip_rows`." if row == 0 else ""
    return question(
        f"{context.table.location(row)}: column {raw.name!r} has {held} and "
        f"{counted(raw.counts[is_stray].sum(), 'other cell')}: {listed}. If these are slips, correct the "
        f"file.{header}",
        Answer(
            "they mean no value", "missing", [each[:_MAX_WORD_LENGTH] for each in words[:_MAX_STRAY_WORDS]]
        ),
        Answer("the column holds categories", "categorical", [raw.name]),
    )
