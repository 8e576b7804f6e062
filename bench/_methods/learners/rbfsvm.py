"""A support vector machine with a Gaussian kernel."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from bench._arrays import Array, Floats, Ints
from bench._methods.bounds import require_between
from bench._methods.collinearity import standardising
from bench._methods.features import Features
from bench._methods.kernels import gaussian, large_smo, platt, smo
from bench._methods.learners.base import Learner
from bench._methods.learners.estimators import Classifier, Regressor
from bench._methods.learners.model import Fold, Validation, fit_small_example
from bench._methods.ranges import Range
from bench._methods.tuners.compass import quick_tuning

# Up to here whole kernel matrices are kept in memory. The two solvers stop at slightly different solutions,
# so moving this limit changes results.
_MAX_ROWS_IN_MEMORY = 5000
_CALIBRATION_FOLDS = 3
# A regressor has a coefficient for at most this many rows.
_MAX_CENTRES = 1500


@dataclass(frozen=True)
class _Geometry:
    """All that a fit needs and that depends on neither C nor sigma. Points are ordered by class."""

    centre: Floats
    scale: Floats
    points: Floats
    members: list[Ints]
    distances: Array | None

    @classmethod
    def of(cls, features: Features, target: Ints, classes: int) -> _Geometry:
        centre, scale = standardising(features.numbers)
        points = _points(features, centre, scale)[np.argsort(target, kind="stable")]
        members = np.split(np.arange(features.rows), np.cumsum(np.bincount(target, minlength=classes))[:-1])
        distances = gaussian.distances_among(points) if features.rows <= _MAX_ROWS_IN_MEMORY else None
        return cls(centre, scale, points, members, distances)

    def points_of(self, features: Features) -> Floats:
        return _points(features, self.centre, self.scale)


class RBFSVM(Classifier):
    """A C-SVM with the kernel exp(-sigma * squared distance), as kernlab::ksvm.

    Numbers are standardised and classes are set one against one. Probabilities come from Platt's
    sigmoids on cross-validated decision values, coupled over the pairs. `predict` goes by the vote,
    which near a boundary can differ from the likeliest class.
    """

    def __init__(self, C: float = 1.0, sigma: float = 0.1) -> None:
        self.C = C
        self.sigma = sigma

    def _check_parameters(self) -> None:
        require_between("C", self.C, 0, above=True)
        require_between("sigma", self.sigma, 0, above=True)

    def _fit(self, features: Features, target: Ints, classes: int, weights: Floats | None = None) -> None:
        self._fit_pairs(_Geometry.of(features, target, classes))

    def _fit_pairs(self, geometry: _Geometry) -> None:
        """Fit one SVM for each pair of classes."""
        self._geometry = geometry
        self._pairs = np.array(list(combinations(range(len(geometry.members)), 2)))
        self._coefficients = np.zeros((len(geometry.points), len(self._pairs)))
        self._biases = np.empty(len(self._pairs))
        for pair in range(len(self._pairs)):
            rows, labels = self._problem(pair)
            self._coefficients[rows, pair], self._biases[pair] = self._solve(rows, labels)

    def _problem(self, pair: int) -> tuple[Ints, Floats]:
        """Return the rows of a pair's two classes, and their labels of 1 and -1."""
        first, second = (self._geometry.members[label] for label in self._pairs[pair])
        return np.concatenate([first, second]), np.repeat([1.0, -1.0], [len(first), len(second)])

    def _solve(self, rows: Ints, labels: Floats) -> tuple[Floats, float]:
        """Return the dual coefficients and the bias of an SVM on these rows."""
        geometry, cost, sigma = self._geometry, float(self.C), float(self.sigma)
        if geometry.distances is None:
            return large_smo.solve(geometry.points[rows], labels, cost, sigma)
        kernel = gaussian.kernel_among(geometry.distances, rows, sigma)
        coefficients = np.zeros(len(rows))
        bias = smo.solve(kernel, labels, cost, coefficients)
        return coefficients, bias

    def _margins(self, features: Features) -> Floats:
        """Return the decision values, as rows by pairs. They are positive for the pair's first class."""
        geometry = self._geometry
        sums = gaussian.kernel_sums(
            geometry.points_of(features), geometry.points, self._coefficients, self.sigma
        )
        return sums + self._biases

    def _validation_margins(self, fold: Fold) -> Floats:
        """Return `_margins` of a fold's validation rows, from cached distances where there are any."""
        geometry = self._geometry
        if geometry.distances is None:
            return self._margins(fold.validation)
        blocks = fold.shared.get(
            "validation distances",
            lambda: list(gaussian.distance_blocks(geometry.points_of(fold.validation), geometry.points)),
        )
        return gaussian.kernel_sums_at(blocks, self._coefficients, self.sigma) + self._biases

    def _vote(self, margins: Floats) -> Ints:
        """Return each row's class by the majority of the pairs."""
        winners = np.where(margins > 0, self._pairs[:, 0], self._pairs[:, 1])
        classes = len(self._geometry.members)
        row_and_class = winners + classes * np.arange(len(winners))[:, None]
        votes = np.bincount(row_and_class.ravel(), minlength=classes * len(winners)).reshape(-1, classes)
        return np.asarray(votes.argmax(axis=1))

    def _predict(self, features: Features) -> Ints:
        return self._vote(self._margins(features))

    def _validate(self, fold: Fold) -> Validation:
        """Fit and score, on cached distances that serve every C and sigma."""
        self._fit_pairs(
            fold.shared.get("geometry", lambda: _Geometry.of(fold.train, fold.target, fold.class_count))
        )
        if fold.metric.needs == "labels":
            return fold.score_labels(self._vote(self._validation_margins(fold)))
        if fold.metric.needs == "ranking" and fold.class_count == 2:
            # One sigmoid would leave the order of the rows as it is.
            return fold.score_ranking(self._validation_margins(fold) * [1, -1])
        return self._score_on(fold)

    def _finish(self, features: Features, target: Ints, classes: int) -> None:
        """Fit each pair's Platt sigmoid, on cross-validated decision values."""
        points = self._geometry.points
        self._sigmoids = []
        for pair in range(len(self._pairs)):
            rows, labels = self._problem(pair)
            folds = np.arange(len(rows)) % _CALIBRATION_FOLDS
            margins = np.zeros(len(rows))
            for fold in range(_CALIBRATION_FOLDS):
                train, held_out = rows[folds != fold], np.flatnonzero(folds == fold)
                if len(set(labels[folds != fold])) < 2:
                    continue
                coefficients, bias = self._solve(train, labels[folds != fold])
                margins[held_out] = bias + gaussian.kernel_sums(
                    points[rows[held_out]], points[train], coefficients, self.sigma
                )
            self._sigmoids.append(platt.fit_sigmoid(margins, labels > 0))
        # Nothing is solved after this, and the distances would be most of a saved model.
        self._geometry = replace(self._geometry, distances=None)

    def _output(self, features: Features) -> Floats:
        slopes, offsets = np.array(self._sigmoids).T
        return platt.couple(self._margins(features) * slopes + offsets, self._pairs)


class RBFRegressor(Regressor):
    """A least-squares SVM (Suykens and Vandewalle 1999) with the same kernel.

    On a long table, evenly spaced rows serve as its centres (Nyström's method). The absolute error is
    minimised by a few rounds of iteratively reweighted least squares.
    """

    def __init__(self, C: float = 10.0, sigma: float = 0.1) -> None:
        self.C = C
        self.sigma = sigma

    _check_parameters = RBFSVM._check_parameters

    def _fit(self, features: Features, target: Array, classes: int, weights: Floats | None = None) -> None:
        self._centre, self._scale = standardising(features.numbers)
        points = _points(features, self._centre, self._scale)
        self._centres = points[np.linspace(0, len(points) - 1, min(len(points), _MAX_CENTRES)).astype(int)]
        given = weights = np.ones(len(target)) if weights is None else weights / weights.mean()
        self._mean = float(np.average(target, weights=given))
        centre_kernel = self._kernel(self._centres)
        level = self._loss if isinstance(self._loss, float) else 0.5
        for _ in range(8 if isinstance(self._loss, float) else 4 if self._loss == "absolute" else 0):
            self._coefficients = self._solve(points, centre_kernel, target - self._mean, weights)
            residuals = target - self._values(points)
            errors = np.abs(residuals)
            weights = (
                given
                * 2
                * np.where(residuals > 0, level, 1 - level)
                / np.maximum(errors / (errors.mean() or 1), 0.2)
            )
        self._coefficients = self._solve(points, centre_kernel, target - self._mean, weights)

    def _solve(self, points: Floats, centre_kernel: Floats, target: Floats, weights: Floats) -> Floats:
        """Solve weighted kernel ridge regression: exactly, or in Nyström's form if centres are fewer."""
        if len(points) == len(centre_kernel):
            system = centre_kernel + np.diag(1 / (self.C * np.maximum(weights, 1e-12)))
            right = target
        else:
            system = centre_kernel / self.C + 1e-9 * len(points) * np.eye(len(centre_kernel))
            right = np.zeros(len(centre_kernel))
            for rows in np.array_split(np.arange(len(points)), len(points) // _MAX_CENTRES):
                block = self._kernel(points[rows]) * np.sqrt(weights[rows, None])
                system += block.T @ block
                right += block.T @ (target[rows] * np.sqrt(weights[rows]))
        return np.asarray(cho_solve(cho_factor(system, overwrite_a=True, check_finite=False), right))

    def _kernel(self, points: Floats) -> Floats:
        """Compute the kernel between points and the centres."""
        distances = np.square(points).sum(axis=1)[:, None] - 2 * points @ self._centres.T
        distances += np.square(self._centres).sum(axis=1)
        # Tiny values would lead to subnormal products, which are slow.
        return np.asarray(np.exp(np.clip(-self.sigma * distances, -50, 0, out=distances), out=distances))

    def _values(self, points: Floats) -> Floats:
        blocks = np.array_split(points, len(points) // _MAX_CENTRES + 1)
        return np.concatenate([self._kernel(block) @ self._coefficients for block in blocks]) + self._mean

    def _output(self, features: Features) -> Floats:
        return self._values(_points(features, self._centre, self._scale))[:, None]


def _points(features: Features, centre: Floats, scale: Floats) -> Floats:
    """Return the rows as points: numeric features standardised, and categories dummy coded."""
    values = features.values.copy()
    values[features.is_numeric] = (features.numbers - centre) * scale
    return np.ascontiguousarray(Features(values, features.levels).dummies(intercept=False).T)


_RANGE = Range(low=2.0**-10, high=2.0**10, log=True)

_AS_IN_THE_PAPER = Learner(
    id="bench.learners.RBFSVM",
    revision=1,
    libraries=("numba",),
    estimator="bench.learners.RBFSVM",
    space={"C": _RANGE, "sigma": _RANGE},
    similar=("sklearn.svm.SVC", "sklearn.svm.NuSVC"),
    fit_seconds=lambda shape, parameters: (
        1e-4 * shape.classes + shape.rows**2 * (1.5e-8 + 2e-11 * shape.width)
    ),
    warm_up=lambda: fit_small_example(RBFSVM()),
    warm_up_beyond=(_MAX_ROWS_IN_MEMORY, large_smo.warm_up),
)
_QUICK = replace(
    _AS_IN_THE_PAPER,
    space={"C": Range(low=0.03, high=3000.0, log=True), "sigma": Range(low=0.0003, high=3.0, log=True)},
    initial_values={"sigma": 0.02, "C": 3.0},
    tuning=quick_tuning(6),
)
METHOD = replace(_AS_IN_THE_PAPER, preset=_QUICK).with_regressor(
    f"{__name__}.RBFRegressor",
    space=_QUICK.space,
    initial_values={"sigma": 0.1, "C": 10.0},
    tuning=quick_tuning(6),
    fit_seconds=lambda shape, parameters: 1e-3 + 4e-8 * shape.rows * min(shape.rows, _MAX_CENTRES),
    libraries=(),
    warm_up=None,
    warm_up_beyond=None,
)
