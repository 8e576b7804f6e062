"""Categories: labels without a meaning of their own, which may have an order."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from bench._arrays import Floats, Ints
from bench._columns.base import Declaration, EncodingName, Levels, ReadContext, TreeColumn
from bench._columns.labels import find_label
from bench._columns.levelled import (
    MANY_LEVELS,
    LevelIndex,
    LevelledType,
    indexed,
    meaning_of,
    shared_settings,
)
from bench._errors import InputError
from bench._formats.raw_column import RawColumn
from bench._wording import quoted

if TYPE_CHECKING:
    import pandas as pd


class Category(LevelledType):
    kind: Literal["category"] = "category"
    # Its source stores numbers, so that a frame has the levels 1 and 2 rather than "1" and "2".
    is_numbered: bool = False
    # If its levels have an order: the levels, lowest first.
    order: tuple[str, ...] = ()
    has_many_levels: bool = False

    @classmethod
    def recognise(cls, raw: RawColumn, declared: Declaration, context: ReadContext) -> Self:
        """Any column can be a category, so this kind is tried last."""
        found = cls(
            is_numbered=declared.kind == "category" and not raw.is_text,
            has_many_levels=declared.order is None and len(raw.distinct) > MANY_LEVELS,
            **shared_settings(raw, declared, context),
        )
        if declared.order is None:
            return found
        levels = found.learn_levels(raw)
        order = tuple(dict.fromkeys(find_label(each, levels) or each for each in declared.order))
        if absent := sorted(set(levels) - set(order)):
            raise InputError(
                f"ordered: {raw.name}: the list lacks {quoted(absent)}. Name every level of the column."
            )
        return found.model_copy(update={"order": order})

    @property
    def encodings(self) -> tuple[EncodingName, ...]:
        if not self.has_many_levels:
            return ()
        return ("levels",) if self.is_numbered else ("levels", "text")

    def _matched(
        self, raw: RawColumn, labels: list[str], known: LevelIndex, context: ReadContext
    ) -> list[str]:
        labels = super()._matched(raw, labels, known, context)
        if self.is_numbered:
            are_numbers = [
                text in known.positions or text.lstrip("-").isdecimal() or isinstance(meaning_of(text), float)
                for text in labels
            ]
            context.require(raw, np.array(are_numbers, bool), "held numbers")
        return labels

    def _typed_series(self, codes: Ints, levels: Levels) -> pd.Series:
        import pandas as pd

        categorical = pd.Categorical.from_codes(codes, list(levels))
        if self.order:
            categorical = categorical.set_categories(self._in_order(levels), ordered=True)
        if self.is_numbered:
            categorical = categorical.rename_categories(pd.to_numeric(categorical.categories))
            if not self.order:
                categorical = categorical.reorder_categories(categorical.categories.sort_values())
        return pd.Series(categorical)

    def _typed_for_trees(self, values: Floats, levels: Levels) -> TreeColumn:
        index = indexed(levels)
        if self.is_numbered and "numbers" not in index.memo:
            index.memo["numbers"] = [
                int(each) if each.lstrip("-").isdecimal() else float(each) for each in levels
            ]
        names = index.memo["numbers"] if self.is_numbered else levels

        def order() -> Ints:
            if self.order:
                return np.array(
                    [index.positions[each] for each in self._in_order(levels) if each in index.positions]
                )
            return np.array(sorted(range(len(names)), key=names.__getitem__), np.int64)

        return TreeColumn(values, names, order if self.order or self.is_numbered else None)

    def _in_order(self, levels: Levels) -> list[str]:
        """New rows can bring levels that the order lacks."""
        return list(dict.fromkeys([*self.order, *levels]))

    def _typed_identity(self) -> dict[str, Any]:
        stated = {"numbered": self.is_numbered, "order": self.order}
        return {"kind": self.kind} | {name: value for name, value in stated.items() if value}
