"""The step `ro`, which drops each class's outliers from the training rows, by robust MCD distances."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from bench._arrays import Bools, Floats, Ints
from bench._methods.base import Shape
from bench._methods.bounds import require_between
from bench._methods.cache import Scope
from bench._methods.collinearity import independent_variables, standardising
from bench._methods.features import Features, small_example
from bench._methods.kernels import mcd, screening
from bench._methods.ranges import Range
from bench._methods.standalone import InputCoding, coded_target, integer_seed
from bench._methods.steps.base import Rows, Step, StepResult
from bench._methods.third_party import Context

# The small-sample factors hold for this quantile, so reweighting uses it whatever the final cut is.
PAPER_QUANTILE = 0.975
# The C-steps of one Fast MCD search, for the cost model.
_CONCENTRATION_STEPS = 1500
_STEPS_AFTER_SCREEN = 30


@dataclass(frozen=True)
class _ClassRows:
    """The training rows of one class, prepared for Fast MCD."""

    rows: Ints
    # Rows by independent variables, standardised.
    points: Floats
    # The most rows that share a value in one variable.
    largest_tie: int

    @classmethod
    def of(cls, numbers: Floats, rows: Ints) -> _ClassRows:
        values = numbers[:, rows]
        values = values[independent_variables(values)]
        mean, inverse_deviation = standardising(values)
        ties = [int(np.unique(variable, return_counts=True)[1].max()) for variable in values]
        return cls(rows, np.ascontiguousarray(((values - mean) * inverse_deviation).T), max(ties, default=0))

    def inliers(self, alpha: float, quantile: float, seed: int, shared: Scope) -> Bools | None:
        """Mark the inliers under the reweighted MCD estimate, or return None if the class is degenerate."""
        n, p = self.points.shape
        if p == 0 or n <= p + 1:
            return None
        h = mcd.subset_size(alpha, n, p)
        raw_share = reweighted_share = 1.0
        if h < n:
            raw_share = mcd.small_sample_share(p, n, alpha, reweighted=False)
            reweighted_share = mcd.small_sample_share(p, n, alpha, reweighted=True)
        if self.largest_tie >= h or min(raw_share, reweighted_share) <= 0:
            return None
        raw = shared.get(h, lambda: mcd.raw_distances(self.points, h, seed, shared))
        if raw is None:
            return None
        central = raw < mcd.chi_square_cut(p, PAPER_QUANTILE) * mcd.consistency_factor(p, h / n) / raw_share
        count = int(np.count_nonzero(central))
        reweighted = shared.get(
            (h, count), lambda: mcd.classical_distances(self.points, self.points[central])
        )
        if reweighted is None:
            return None
        factor = mcd.consistency_factor(p, count / n) / reweighted_share if count < n else 1.0
        kept = reweighted < mcd.chi_square_cut(p, quantile) * factor
        return kept if kept.any() else None


def inliers(
    features: Features, target: Ints, classes: int, alpha: float, quantile: float, seed: int, shared: Scope
) -> tuple[Bools, list[int]]:
    """Return a mask of the rows to keep, and the degenerate classes, which keep all their rows."""
    kept = np.ones(features.rows, bool)
    degenerate = []
    if not features.is_numeric.any():
        return kept, []
    groups = shared.get(
        "classes",
        lambda: [
            _ClassRows.of(features.numbers, np.flatnonzero(target == label)) for label in range(classes)
        ],
    )
    for label, group in enumerate(groups):
        inside = group.inliers(alpha, quantile, seed, shared.within(label))
        if inside is None:
            degenerate.append(label)
        else:
            kept[group.rows] = inside
    return kept, degenerate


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
        self.inliers_, degenerate = inliers(
            features, target, len(classes), self.alpha, self.quantile, seed, Scope()
        )
        self.whole_classes_ = classes[degenerate]
        return self

    def fit_predict(self, X: Any, y: Any) -> Ints:
        """1 for a row to keep, -1 for a row to drop."""
        return np.where(self.fit(X, y).inliers_, 1, -1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags


class _RemoveOutliers(Step):
    """The step. Test rows are never dropped."""

    def learn(self, rows: Rows, parameters: Mapping[str, Any], context: Context) -> StepResult:
        alpha, quantile = parameters["alpha"], parameters["quantile"]
        shared = rows.shared
        kept, degenerate = inliers(
            rows.data,
            rows.target,
            len(context.trained),
            alpha,
            quantile,
            context.seed,
            shared.within(self.id),
        )
        names = ", ".join(context.labels[context.trained[label]] for label in degenerate)
        notes = (f"ro left degenerate classes whole: {names}",) if degenerate else ()
        if kept.all():
            return StepResult(rows, notes=notes)
        # Many alphas keep the same rows, and then share all later work.
        shared = shared.within("rows", np.packbits(kept).tobytes())
        features, target = shared.get("kept", lambda: (rows.data.take_rows(kept), rows.target[kept]))
        return StepResult(Rows(features, target, shared), origins=np.flatnonzero(kept), notes=notes)

    def check(self, parameters: Mapping[str, Any]) -> None:
        for name, value in parameters.items():
            require_between(name, value, 0.5, 1)

    def seconds(self, shape: Shape) -> float:
        n, p = _class_rows(shape), shape.numeric
        if n <= p + 1:
            return 0.0
        # A large class is searched in groups of about this many rows.
        searched = min(n, max(400, 5 * p))
        plain_step = 1e-6 + searched * (1e-8 + 2e-10 * p**2)
        if not screening.is_worthwhile(n, p):
            return shape.classes * _CONCENTRATION_STEPS * plain_step
        left_out = (n - p) / 4
        screened_step = 5e-5 + 2e-10 * n * left_out**2
        return shape.classes * (_CONCENTRATION_STEPS * screened_step + _STEPS_AFTER_SCREEN * plain_step)

    def outcomes(self, shape: Shape, tuned: Collection[str]) -> float:
        has_work = shape.numeric > 0 and _class_rows(shape) > shape.numeric + 1
        # Near alphas keep the same rows, and the search stays near its best.
        return 1.2 * math.sqrt(shape.rows) if has_work and "alpha" in tuned else 1

    def overlap(self, shape: Shape, tuned: Collection[str]) -> float:
        # With few rows for each variable, reweighting brings no row back, so every subset size keeps other
        # rows. There are then hundreds of row sets, and two searches seldom meet the same one.
        is_wide = screening.is_worthwhile(_class_rows(shape), shape.numeric)
        return 0.2 if is_wide and "alpha" in tuned else 1.0


def _class_rows(shape: Shape) -> float:
    return shape.rows / max(shape.classes, 1)


METHOD = _RemoveOutliers(
    id="ro",
    needs_classes=True,
    revision=1,
    libraries=("numba",),
    estimator="bench.steps.OutlierRemoval",
    fixed={"quantile": PAPER_QUANTILE},
    ranges={"alpha": Range(low=0.5, high=1.0), "quantile": Range(low=0.9, high=1.0)},
    natural_limits={"alpha": (0.5, 1.0), "quantile": (1.0,)},
    warm_up=lambda: inliers(*small_example(), 2, 0.75, PAPER_QUANTILE, 0, Scope()),
)
