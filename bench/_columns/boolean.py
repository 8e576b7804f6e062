"""Booleans: true and false, in any letter case."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from bench._arrays import Floats, Ints
from bench._columns.base import ColumnValues, Declaration, Levels, ReadContext, TreeColumn
from bench._columns.levelled import LevelIndex, LevelledType, meaning_of
from bench._formats.raw_column import RawColumn

if TYPE_CHECKING:
    import pandas as pd

# New rows may come from a program that writes them in another way.
_LEVEL_BY_MEANING: dict[Hashable, str] = dict.fromkeys(("false", "no", 0.0), "False") | dict.fromkeys(
    ("true", "yes", 1.0), "True"
)


class Boolean(LevelledType):
    kind: Literal["boolean"] = "boolean"

    @classmethod
    def recognise(cls, raw: RawColumn, declared: Declaration, context: ReadContext) -> Self | None:
        if declared.kind is None and set(raw.as_labels.labels) <= {"False", "True"}:
            return cls(is_strings=declared.is_strings)
        return None

    def _matched(
        self, raw: RawColumn, labels: list[str], known: LevelIndex, context: ReadContext
    ) -> list[str]:
        levels = [_LEVEL_BY_MEANING.get(meaning_of(label), "") for label in labels]
        context.require(raw, np.array(list(map(bool, levels)), bool), "held true or false")
        return levels

    def _typed_series(self, codes: Ints, levels: Levels) -> pd.Series:
        """With missing values, here or in training, they are floats, which every learner understands."""
        import pandas as pd

        numbers = _numbers(levels)[codes]
        return pd.Series(numbers if self.had_missing or (codes < 0).any() else numbers.astype(bool))

    def _typed_for_trees(self, values: Floats, levels: Levels) -> TreeColumn:
        return TreeColumn(_numbers(levels)[np.fmax(values, -1).astype(np.int64)])

    def outliers(self, column: ColumnValues, levels: Levels | None) -> None:
        """Both values are understood, even if training had only one."""


def _numbers(levels: Levels) -> Floats:
    """For each level, and last for a missing value."""
    return np.array([*(level == "True" for level in levels), np.nan])
