"""Times of day without a date, such as 18:30 or 6:30 pm. A table keeps them as they are spelled."""

from __future__ import annotations

import re
from typing import Literal, Self

import numpy as np

from bench._arrays import Floats
from bench._columns.base import ColumnValues, Declaration, EncodingName, Levels, ReadContext
from bench._columns.category import Category
from bench._columns.levelled import LevelIndex, per_level, shared_settings
from bench._formats.raw_column import RawColumn

_CLOCK = re.compile(r"(?i)([01]?\d|2[0-4]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?:([ap])\.?m\.?)?")


class Clock(Category):
    """A data frame has it as a category."""

    kind: Literal["date"] = "date"  # type: ignore[assignment]
    is_clock: Literal[True] = True

    @classmethod
    def recognise(cls, raw: RawColumn, declared: Declaration, context: ReadContext) -> Self | None:  # type: ignore[override]
        if declared.kind not in (None, "date") or declared.is_plain or not raw.is_text:
            return None
        labels = raw.among_numbers.labels
        if not labels or not all(map(_CLOCK.fullmatch, labels)):
            return None
        return cls(**shared_settings(raw, declared, context))

    def learn_levels(self, raw: RawColumn) -> Levels:
        return super().learn_levels(raw.among_numbers)

    @property
    def encodings(self) -> tuple[EncodingName, ...]:
        return ("clock",)

    def _matched(
        self, raw: RawColumn, labels: list[str], known: LevelIndex, context: ReadContext
    ) -> list[str]:
        context.require(raw, np.array([bool(_CLOCK.fullmatch(each)) for each in labels]), "held times of day")
        return labels

    def days(self, values: Floats, levels: Levels | None) -> Floats:
        by_level = per_level(
            levels, "days", lambda labels: np.array([_share_of_day(each) for each in labels])
        )
        return np.asarray(np.append(by_level, np.nan)[np.fmax(values, -1).astype(np.int64)])

    def outliers(self, column: ColumnValues, levels: Levels | None) -> None:
        """Any time of day is understood."""

    def _typed_identity(self) -> dict[str, object]:
        return {"kind": "category"}


def is_time_of_day(text: str) -> bool:
    return bool(_CLOCK.fullmatch(text))


def _share_of_day(text: str) -> float:
    found = _CLOCK.fullmatch(text)
    assert found is not None
    hours, minutes, seconds = (float(each or 0) for each in found.groups()[:3])
    if found[4]:
        hours = hours % 12 + (12 if found[4].lower() == "p" else 0)
    return (hours + minutes / 60 + seconds / 3600) / 24
