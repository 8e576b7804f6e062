"""Free text: strings that are mostly new in each row, and have several words."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, Self

from bench._arrays import Floats, Ints
from bench._columns.base import ColumnValues, Declaration, Levels, Outliers, ReadContext, TreeColumn, share_of
from bench._columns.levelled import LevelledType, shared_settings, strings_of
from bench._formats.raw_column import RawColumn

if TYPE_CHECKING:
    import pandas as pd

_MIN_LEVELS, _MIN_VARIETY, _MIN_WORDS = 10, 0.2, 4
# Among more strings than this, such as names or remarks, a new one is no news.
_FEW_LEVELS = 50


class Text(LevelledType):
    kind: Literal["text"] = "text"

    @classmethod
    def recognise(cls, raw: RawColumn, declared: Declaration, context: ReadContext) -> Self | None:
        if declared.kind == "category":
            return None
        found = cls(**shared_settings(raw, declared, context))
        if declared.kind == "text":
            return found
        levels = found.learn_levels(raw)
        is_varied = len(levels) >= _MIN_LEVELS and len(levels) > _MIN_VARIETY * raw.as_labels.counts.sum()
        return (
            found
            if is_varied and share_of(levels, lambda text: text.count(" ") >= _MIN_WORDS - 1) > 0.5
            else None
        )

    def _typed_series(self, codes: Ints, levels: Levels) -> pd.Series:
        import pandas as pd

        return pd.Series(strings_of(codes, levels), dtype="str")

    def _typed_for_trees(self, values: Floats, levels: Levels) -> TreeColumn:
        """It is a category of the texts that repeat."""
        return TreeColumn(values, levels, min_rows=2)

    def outliers(self, column: ColumnValues, levels: Levels | None) -> Outliers | None:
        return super().outliers(column, levels) if len(levels or ()) <= _FEW_LEVELS else None
