"""Arrays and data frames that users hand to a learner or a step on its own."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, column_or_1d, validate_data

from bench._arrays import Array, Floats, Ints
from bench._methods.features import Coding, Features

_NUMERIC_KINDS = "iuf"


@dataclass(frozen=True)
class InputCoding:
    """Columns of a data frame that are not numeric count as categories; an array holds numbers."""

    labels: dict[int, dict[str, int]]
    coding: Coding
    # For an array whose categories are one-hot coded: each variable's number of levels.
    one_hot_levels: Ints | None = None

    @classmethod
    def learn(
        cls, estimator: Any, X: Any, one_hot_levels: Ints | None = None
    ) -> tuple[InputCoding, Features]:
        labels = {}
        for column, dtype in enumerate(X.dtypes if hasattr(X, "iloc") else ()):
            if dtype.kind not in _NUMERIC_KINDS:
                seen = sorted({str(label) for label in X.iloc[:, column].dropna()})
                labels[column] = {label: code for code, label in enumerate(seen)}
        cells = _cells(estimator, X, labels, reset=True)
        coding = Coding.learn(cells, np.isin(np.arange(cells.shape[1]), list(labels)))
        if one_hot_levels is not None and not labels and _is_one_hot(cells, one_hot_levels):
            return cls(labels, coding, one_hot_levels), Features.from_matrix(cells, one_hot_levels)
        return cls(labels, coding), coding.apply(cells)

    def apply(self, estimator: Any, X: Any) -> Features:
        cells = _cells(estimator, X, self.labels, reset=False)
        if self.one_hot_levels is not None:
            return Features.from_matrix(cells, self.one_hot_levels)
        return self.coding.apply(cells)


def _is_one_hot(cells: Floats, levels: Ints) -> bool:
    """A subclass may have changed the columns before it passed them on."""
    if not levels.any() or cells.shape[1] != np.maximum(levels, 1).sum():
        return False
    return np.array_equal(Features.from_matrix(cells, levels).matrix(), cells)


def _cells(estimator: Any, X: Any, labels: dict[int, dict[str, int]], *, reset: bool) -> Floats:
    if labels:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        X = X.copy()
        for column, codes in labels.items():
            given = X.iloc[:, column]
            coded = np.array([codes.get(str(label), -1) for label in given], np.float64)
            X.isetitem(column, np.where(given.isna(), np.nan, coded))
    return np.asarray(
        validate_data(estimator, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")
    )


def coded_target(y: Any, features: Features) -> tuple[Array, Ints]:
    """The sorted labels, and each row's place among them."""
    if y is None:
        raise ValueError("this estimator requires y to be passed, but the target y is None")
    y = column_or_1d(y, warn=True)
    check_consistent_length(features.values.T, y)
    check_classification_targets(y)
    classes, target = np.unique(y, return_inverse=True)
    return classes, target.astype(np.int64)


def integer_seed(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    source = np.random.RandomState() if random_state is None else random_state
    return int(source.randint(2**31))
