"""The step `ro`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import chdtri
from sklearn.base import BaseEstimator

from bench._arrays import Bools, Floats, Ints
from bench._methods.bounds import require_between
from bench._methods.cache import Scope
from bench._methods.collinearity import independent_variables, standardising
from bench._methods.features import Features
from bench._methods.kernels import mcd
from bench._methods.standalone import InputCoding, coded_target, integer_seed

# The small-sample factors hold for this quantile, so reweighting uses it whatever the final cut is.
PAPER_QUANTILE = 0.975


@dataclass(frozen=True)
class _Class:
    rows: Ints
    # Rows by independent variables, standardised.
    points: Floats
    # The most rows that share a value in one variable.
    largest_tie: int

    @classmethod
    def of(cls, numbers: Floats, rows: Ints) -> _Class:
        values = numbers[:, rows]
        values = values[independent_variables(values)]
        mean, inverse_deviation = standardising(values)
        ties = [int(np.unique(variable, return_counts=True)[1].max()) for variable in values]
        return cls(rows, np.ascontiguousarray(((values - mean) * inverse_deviation).T), max(ties, default=0))

    def inliers(self, alpha: float, quantile: float, seed: int, shared: Scope) -> Bools | None:
        """By the reweighted estimate. None if the class is degenerate."""
        n, p = self.points.shape
        if p == 0 or n <= p + 1:
            return None
        h = mcd.subset_size(alpha, n, p)
        raw_share, reweighted_share = (
            (mcd.small_sample_share(p, n, alpha, reweighted=stage) if h < n else 1.0)
            for stage in (False, True)
        )
        if self.largest_tie >= h or min(raw_share, reweighted_share) <= 0:
            return None
        raw = shared.get(h, lambda: mcd.raw_distances(self.points, h, seed, shared))
        if raw is None:
            return None
        central = raw < chdtri(p, 1 - PAPER_QUANTILE) * mcd.consistency_factor(p, h / n) / raw_share
        count = int(np.count_nonzero(central))
        reweighted = shared.get(
            (h, count), lambda: mcd.classical_distances(self.points, self.points[central])
        )
        if reweighted is None:
            return None
        factor = mcd.consistency_factor(p, count / n) / reweighted_share if count < n else 1.0
        kept = reweighted < chdtri(p, 1 - quantile) * factor
        return kept if kept.any() else None


def inliers(
    features: Features, target: Ints, classes: int, alpha: float, quantile: float, seed: int, shared: Scope
) -> tuple[Bools, list[int]]:
    """The rows to keep, and the classes that stay whole because they are degenerate."""
    kept, whole = np.ones(features.rows, bool), []
    if not features.is_numeric.any():
        return kept, []
    groups = shared.get(
        "classes",
        lambda: [_Class.of(features.numbers, np.flatnonzero(target == label)) for label in range(classes)],
    )
    for label, group in enumerate(groups):
        inside = group.inliers(alpha, quantile, seed, shared.within(label))
        if inside is None:
            whole.append(label)
        else:
            kept[group.rows] = inside
    return kept, whole


class OutlierRemoval(BaseEstimator):
    """Find each class's outliers in the numeric columns, as robustbase::covMcd does.

    `alpha` (0.5 to 1) sets the share of rows behind the Fast MCD estimate. A row is dropped when
    its squared distance under the reweighted estimate passes the chi-square `quantile`; at 1 none
    is. A class with too few rows or an exact fit stays whole, and is listed in `whole_classes_`.
    `inliers_` marks the rows that are kept.
    """

    def __init__(
        self, alpha: float = 0.75, random_state: Any = None, *, quantile: float = PAPER_QUANTILE
    ) -> None:
        self.alpha = alpha
        self.random_state = random_state
        self.quantile = quantile

    def fit(self, X: Any, y: Any) -> Self:
        require_between("alpha", self.alpha, 0.5, 1)
        require_between("quantile", self.quantile, 0.5, 1)
        _, features = InputCoding.learn(self, X)
        classes, target = coded_target(y, features)
        seed = integer_seed(self.random_state)
        self.inliers_, whole = inliers(
            features, target, len(classes), self.alpha, self.quantile, seed, Scope()
        )
        self.whole_classes_ = classes[whole]
        return self

    def fit_predict(self, X: Any, y: Any) -> Ints:
        """1 for a row to keep, -1 for a row to drop."""
        return np.where(self.fit(X, y).inliers_, 1, -1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags
