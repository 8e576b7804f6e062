"""Ids: columns with a value of their own in each row, and with the name of an id or nothing to learn.

An id says nothing about a new row, yet it can leak the target through the order of rows.
"""

from __future__ import annotations

import re

import numpy as np

from bench._columns.base import ColumnValues
from bench._datasets.inspection import names
from bench._datasets.inspection.quick_model import MIN_ROWS, Sample, analysis_of_variance, ranks, standardised
from bench._level_effects import LevelEffects

_MIN_VARIETY = 0.9
# Whole numbers that fill this share of their range were counted up, and not measured.
_MIN_DENSITY = 0.5
# Below this p-value there is something to learn.
_LEVEL = 0.01
# A column is called a code only on clear evidence.
_LEVEL_OF_A_CODE, _CORRELATION_OF_A_CODE, _ROUGHNESS_OF_A_CODE = 1e-8, 0.1, 0.55
_MIN_Z = 2.5
_BINS = 8


def why_an_id(column: ColumnValues, sample: Sample) -> str | None:
    """Give the reason to drop a column as an id, or None."""
    if not can_identify(column):
        return None
    # Files that were joined end to end count from the start more than once.
    is_counted = column.levels is None and (np.diff(column.values()) == 1).mean() > 0.9
    if is_counted and column.cardinality >= MIN_ROWS and names.names_the_row_number(column.name):
        return "it numbers the rows"
    if column.variety <= _MIN_VARIETY:
        return None
    if names.names_an_id(column.name):
        return "it is an id, with a value of its own in each row"
    if column.cardinality < MIN_ROWS or column.type.kind == "text":
        return None
    if column.levels is None:
        is_useless = _looks_counted(column) and not _numbers_predict(column, sample)
    else:
        is_useless = not _strings_predict(column, sample)
    return "it has a value of its own in each row, and nothing can be learned from it" if is_useless else None


def can_identify(column: ColumnValues) -> bool:
    """Whether it holds strings or plain whole numbers, and no dates or measurements."""
    if column.type.kind in ("category", "text"):
        return True
    return column.type.is_plain_number and bool((column.meanings % 1 == 0).all())


def _looks_counted(column: ColumnValues) -> bool:
    numbers = np.sort(column.meanings)
    step = np.gcd.reduce(np.diff(numbers).astype(np.int64)) or 1
    is_dense = len(numbers) >= _MIN_DENSITY * (np.ptp(numbers) / step + 1)
    return is_dense or names.may_name_an_id(column.name) or bool((np.diff(column.values()) > 0).all())


def _numbers_predict(column: ColumnValues, sample: Sample) -> bool:
    order = ranks(column.values(sample.rows))
    return any(
        analysis_of_variance(sample.outcomes, (order * bins).astype(np.int64))[1] < _LEVEL
        for bins in (2, _BINS)
    )


def _strings_predict(column: ColumnValues, sample: Sample) -> bool:
    """Cross-validate a ridge regression on pieces of the strings. Digits tell only the order of rows."""
    from sklearn.feature_extraction.text import HashingVectorizer
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import cross_val_predict

    levels = column.levels or ()
    texts = [
        "" if np.isnan(code) else re.sub(r"\d+", "0", levels[int(code)])
        for code in column.values(sample.rows)
    ]
    if len(set(texts)) == 1:
        return False
    pieces = HashingVectorizer(analyzer="char_wb", ngram_range=(2, 4), n_features=2**16).transform(texts)
    outcomes = standardised(sample.outcomes)
    predicted = cross_val_predict(Ridge(3, solver="lsqr"), pieces, outcomes, cv=sample.random_folds())
    products = (predicted.reshape(outcomes.shape) * outcomes).sum(axis=1)
    return bool(products.sum() > _MIN_Z * np.sqrt(np.square(products).sum()))


def is_code(column: ColumnValues, sample: Sample) -> bool:
    """Whether whole numbers clearly name kinds.

    This is for the user's eyes: each fit decides by its own rows.
    """
    values = column.values(sample.rows)
    is_known = ~np.isnan(values)
    if "code" not in column.type.encodings or not is_known.any():
        return False
    numbers, levels = np.unique(values[is_known], return_inverse=True)
    outcomes = standardised(sample.outcomes[is_known])
    effects = LevelEffects.fit(levels, len(numbers), outcomes, np.ones(len(levels)))
    correlation, p = analysis_of_variance(outcomes, levels)
    return (
        effects.are_rough(_ROUGHNESS_OF_A_CODE)
        and correlation > _CORRELATION_OF_A_CODE
        and p < _LEVEL_OF_A_CODE
    )
