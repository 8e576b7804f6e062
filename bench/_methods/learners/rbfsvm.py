"""A support vector machine with a Gaussian kernel."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._methods.bounds import require_between
from bench._methods.cache import Scope
from bench._methods.collinearity import standardising
from bench._methods.features import Features
from bench._methods.kernels import platt
from bench._methods.kernels.smo import TOLERANCE, solve
from bench._methods.learners.base import Learner
from bench._methods.learners.classifier import Classifier
from bench._methods.learners.model import Fold, Validation, fit_small_example
from bench._methods.ranges import Range

# Up to here whole kernel matrices fit in memory; libsvm, which computes rows on demand, takes the rest.
_MOST_ROWS_IN_MEMORY = 5000
_TEST_ROWS_AT_ONCE = 2048
_CALIBRATION_FOLDS = 3
# Below this exponent come subnormal numbers, which are slow.
_LOWEST_EXPONENT = np.float32(-80)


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
        distances = None
        if features.rows <= _MOST_ROWS_IN_MEMORY:
            distances = _squared_distances(points, points)
            np.fill_diagonal(distances, 0)
        return cls(centre, scale, points, members, distances)

    def distances_from(self, features: Features, start: int) -> Array:
        rows = np.arange(start, min(start + _TEST_ROWS_AT_ONCE, features.rows))
        return _squared_distances(_points(features.take_rows(rows), self.centre, self.scale), self.points)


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

    def _fit(self, features: Features, target: Ints, classes: int) -> None:
        self._fit_pairs(_Geometry.of(features, target, classes))

    def _fit_pairs(self, geometry: _Geometry) -> None:
        self._geometry = geometry
        self._pairs = np.array(list(combinations(range(len(geometry.members)), 2)))
        self._coefficients = np.zeros((len(geometry.points), len(self._pairs)))
        self._biases = np.empty(len(self._pairs))
        for pair in range(len(self._pairs)):
            rows, labels = self._problem(pair)
            self._coefficients[rows, pair], self._biases[pair] = self._solve(rows, labels)

    def _problem(self, pair: int) -> tuple[Ints, Floats]:
        first, second = (self._geometry.members[label] for label in self._pairs[pair])
        return np.concatenate([first, second]), np.repeat([1.0, -1.0], [len(first), len(second)])

    def _solve(self, rows: Ints, labels: Floats) -> tuple[Floats, float]:
        coefficients, distances = np.zeros(len(rows)), self._geometry.distances
        if distances is None:
            from sklearn.svm import SVC

            fitted = SVC(C=self.C, gamma=self.sigma, tol=TOLERANCE).fit(self._geometry.points[rows], labels)
            coefficients[fitted.support_] = fitted.dual_coef_[0]
            return coefficients, float(fitted.intercept_[0])
        if len(rows) < len(distances):
            distances = distances[rows].take(rows, axis=1)
        return coefficients, solve(self._kernel(distances), labels, float(self.C), coefficients)

    def _kernel(self, distances: Array) -> Array:
        exponents = distances * np.float32(-self.sigma)
        return np.asarray(np.exp(np.maximum(exponents, _LOWEST_EXPONENT, out=exponents), out=exponents))

    def _margins(self, features: Features, shared: Scope) -> Floats:
        """Rows by pairs; positive for the pair's first class."""
        blocks = []
        for start in range(0, features.rows, _TEST_ROWS_AT_ONCE):
            distances = shared.get(start, lambda: self._geometry.distances_from(features, start))  # noqa: B023
            blocks.append(self._kernel(distances).astype(np.float64) @ self._coefficients + self._biases)
        return np.concatenate(blocks)

    def _elect(self, margins: Floats) -> Ints:
        winners = np.where(margins > 0, self._pairs[:, 0], self._pairs[:, 1])
        classes = len(self._geometry.members)
        cells = winners + classes * np.arange(len(winners))[:, None]
        votes = np.bincount(cells.ravel(), minlength=classes * len(winners)).reshape(-1, classes)
        return np.asarray(votes.argmax(axis=1))

    def _predict(self, features: Features) -> Ints:
        return self._elect(self._margins(features, Scope()))

    def _validate(self, fold: Fold) -> Validation:
        """The distances serve every C and sigma."""
        self._fit_pairs(
            fold.shared.get("geometry", lambda: _Geometry.of(fold.train, fold.target, fold.class_count))
        )
        if fold.metric.needs == "labels":
            return Validation(fold.loss_of_labels(self._elect(self._margins(fold.validation, fold.shared))))
        if fold.metric.needs == "ranking" and fold.class_count == 2:
            # One sigmoid would leave the order of the rows as it is.
            return Validation(fold.loss_of_scores(self._margins(fold.validation, fold.shared) * [1, -1]))
        return self._score_on(fold)

    def _calibrate(self, features: Features, target: Ints, classes: int) -> None:
        points, self._sigmoids = self._geometry.points, []
        for pair in range(len(self._pairs)):
            rows, labels = self._problem(pair)
            folds, margins = np.arange(len(rows)) % _CALIBRATION_FOLDS, np.zeros(len(rows))
            for fold in range(_CALIBRATION_FOLDS):
                known, held_out = rows[folds != fold], np.flatnonzero(folds == fold)
                if len(set(labels[folds != fold])) < 2:
                    continue
                coefficients, bias = self._solve(known, labels[folds != fold])
                for start in range(0, len(held_out), _TEST_ROWS_AT_ONCE):
                    block = held_out[start : start + _TEST_ROWS_AT_ONCE]
                    kernel = self._kernel(_squared_distances(points[rows[block]], points[known]))
                    margins[block] = kernel @ coefficients + bias
            self._sigmoids.append(platt.fit_sigmoid(margins, labels > 0))

    def _probabilities(self, features: Features) -> Floats:
        slopes, offsets = np.array(self._sigmoids).T
        return platt.couple(self._margins(features, Scope()) * slopes + offsets, self._pairs)


def _points(features: Features, centre: Floats, scale: Floats) -> Floats:
    values = features.values.copy()
    values[features.is_numeric] = (features.numbers - centre) * scale
    return np.ascontiguousarray(Features(values, features.levels).dummies(intercept=False).T)


def _squared_distances(a: Floats, b: Floats) -> Array:
    distances = a @ b.T
    distances *= -2
    distances += np.square(a).sum(axis=1)[:, None]
    distances += np.square(b).sum(axis=1)
    return np.asarray(np.clip(distances, 0, 1e30, out=distances).astype(np.float32))


_RANGE = Range(low=2.0**-10, high=2.0**10, log=True)

METHOD = Learner(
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
)
