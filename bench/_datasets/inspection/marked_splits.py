"""Columns that mark a table's training and test rows."""

from __future__ import annotations

import re

import numpy as np

from bench._arrays import Bools
from bench._columns.base import ColumnValues
from bench._diagnostics import Diagnostics
from bench._wording import quoted

_PART = r"(?i)(is[ _-]?)?({})([ _-]?(set|data|row))?"
_TRAINING_PART = re.compile(_PART.format("train(ing)?"))
_TEST_PART = re.compile(_PART.format("test(ing)?|hold[ _-]?out"))
_VALIDATION_PART = re.compile(_PART.format("val(id(ation)?)?|dev|eval"))
_FLAGS = (["0", "1"], ["false", "true"], ["no", "yes"])


def is_flag(column: ColumnValues) -> bool:
    return column.cardinality == 2 and sorted(map(str.casefold, column.raw.levels()[0])) in _FLAGS


def marks_of_test_rows(column: ColumnValues) -> list[str]:
    """If the column may divide the rows into training and test rows, return the values of a test row.

    Values such as `train` and `test` leave no doubt. A flag that is called `test` does.
    """
    if not 2 <= column.cardinality <= 6:
        return []
    levels = column.raw.levels()[0]
    if is_flag(column):
        lower, higher = sorted(levels, key=str.casefold)
        if _TEST_PART.fullmatch(column.name):
            return [higher]
        return [lower] if _TRAINING_PART.fullmatch(column.name) else []
    training, validation, test = (
        list(filter(part.fullmatch, levels)) for part in (_TRAINING_PART, _VALIDATION_PART, _TEST_PART)
    )
    return (test or validation) if training and len(training + validation + test) == len(levels) else []


def marked_test_rows(column: ColumnValues, diagnostics: Diagnostics) -> Bools:
    levels, meanings = column.raw.levels()
    tested = marks_of_test_rows(column)
    is_test = column.raw.per_row(np.isin(meanings, list(map(levels.index, tested)))) == 1
    diagnostics.notes.append(
        f"The {is_test.sum():,} rows whose {column.name!r} is {quoted(tested)} are the test set, and all "
        "others train. For other splits, set `resampling`."
    )
    return np.asarray(is_test)
