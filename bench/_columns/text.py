"""Text: strings that are often new in a row, and have several words or are long."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, Self

from bench._arrays import Floats, Ints
from bench._columns.base import (
    ColumnValues,
    Declaration,
    EncodingName,
    Levels,
    Outliers,
    ReadContext,
    TreeColumn,
    share_of,
)
from bench._columns.levelled import MANY_LEVELS, LevelledType, shared_settings, strings_of
from bench._formats.raw_column import RawColumn

if TYPE_CHECKING:
    import pandas as pd

_MIN_LEVELS, _MIN_VARIETY, _MIN_WORDS = 10, 0.2, 4
# Scripts such as Chinese have no spaces.
_MIN_UNSPACED_LENGTH = 15
# With more distinct texts than this share of the rows, it is of no use as a category.
_VARIETY_OF_PROSE = 0.9


class Text(LevelledType):
    kind: Literal["text"] = "text"
    # Texts repeat, so that it is a category too.
    repeats: bool = True

    @classmethod
    def recognise(cls, raw: RawColumn, declared: Declaration, context: ReadContext) -> Self | None:
        if declared.kind == "category":
            return None
        found = cls(**shared_settings(raw, declared, context))
        levels, rows = found.learn_levels(raw), raw.as_labels.counts.sum()
        is_varied = len(levels) >= _MIN_LEVELS and len(levels) > _MIN_VARIETY * rows
        if declared.kind == "text" or (is_varied and share_of(levels, _is_long) > 0.5):
            return found.model_copy(update={"repeats": bool(len(levels) <= _VARIETY_OF_PROSE * rows)})
        return None

    @property
    def encodings(self) -> tuple[EncodingName, ...]:
        return ("levels", "text") if self.repeats else ("text",)

    @property
    def is_feature_itself(self) -> bool:
        return self.repeats

    def _typed_series(self, codes: Ints, levels: Levels) -> pd.Series:
        import pandas as pd

        return pd.Series(strings_of(codes, levels), dtype="str")

    def _typed_for_trees(self, values: Floats, levels: Levels) -> TreeColumn:
        """It is a category of the texts that repeat."""
        return TreeColumn(values, levels, min_rows=2)

    def outliers(self, column: ColumnValues, levels: Levels | None) -> Outliers | None:
        """Among many texts, such as names or remarks, a new one is no news."""
        return super().outliers(column, levels) if len(levels or ()) <= MANY_LEVELS and self.repeats else None


def _is_long(text: str) -> bool:
    return text.count(" ") >= _MIN_WORDS - 1 or (len(text) >= _MIN_UNSPACED_LENGTH and not text.isascii())
