"""Input validation for our learners and steps, when users call them as scikit-learn estimators."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_consistent_length, column_or_1d, validate_data

from bench._arrays import Array, Floats, Ints
from bench._methods.encoder import Encoder
from bench._methods.features import Features


@dataclass(frozen=True)
class InputCoding:
    """An encoder behind scikit-learn's checks. An array holds numbers, and a frame may hold categories."""

    encoder: Encoder
    # For an array whose categories are one-hot coded: each variable's number of levels.
    one_hot_levels: Ints | None = None

    @classmethod
    def learn(
        cls, estimator: Any, X: Any, one_hot_levels: Ints | None = None
    ) -> tuple[InputCoding, Features]:
        """Validate the training rows and learn their encoding. Returns it, and the encoded rows."""
        has_categories = hasattr(X, "iloc") and any(dtype.kind not in "iuf" for dtype in X.dtypes)
        X = _validated(estimator, X, has_categories=has_categories, reset=True)
        encoder = Encoder.to_matrix(X) if has_categories else Encoder.of_values(X, np.zeros(X.shape[1], bool))
        if one_hot_levels is not None and not has_categories and _is_one_hot(X, one_hot_levels):
            return cls(encoder, one_hot_levels), Features.from_matrix(X, one_hot_levels)
        return cls(encoder), encoder.apply(X)

    def apply(self, estimator: Any, X: Any) -> Features:
        """Validate and encode new rows."""
        X = _validated(estimator, X, has_categories=bool(self.encoder.levels), reset=False)
        if self.one_hot_levels is not None:
            return Features.from_matrix(X, self.one_hot_levels)
        features: Features = self.encoder.apply(X)
        return features


def _is_one_hot(matrix: Floats, levels: Ints) -> bool:
    """Return whether the matrix is still one-hot coded, since a subclass may have changed its columns."""
    if not levels.any() or matrix.shape[1] != np.maximum(levels, 1).sum():
        return False
    return np.array_equal(Features.from_matrix(matrix, levels).matrix(), matrix)


def _validated(estimator: Any, X: Any, *, has_categories: bool, reset: bool) -> Any:
    if not has_categories:
        return validate_data(estimator, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")
    assert_all_finite(X.select_dtypes("floating").to_numpy(np.float64, na_value=np.nan), allow_nan=True)
    return validate_data(estimator, X, reset=reset, skip_check_array=True)


def coded_target(y: Any, features: Features) -> tuple[Array, Ints]:
    """Validate class labels. Returns them sorted, and each row's index among them."""
    if y is None:
        raise ValueError("this estimator requires y to be passed, but the target y is None")
    y = column_or_1d(y, warn=True)
    check_consistent_length(features.values.T, y)
    check_classification_targets(y)
    classes, target = np.unique(y, return_inverse=True)
    return classes, target.astype(np.int64)


def integer_seed(random_state: Any) -> int:
    """Turn scikit-learn's `random_state` (an integer, a generator or None) into an integer."""
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    source = np.random.RandomState() if random_state is None else random_state
    return int(source.randint(2**31))
