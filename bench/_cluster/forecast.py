"""A job's CPU time, modelled from the data's shape and corrected by stored times.

The constants are seconds on one 2.6 GHz core. tests/speed/forecast.py checks them on other data sets.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from bench._datasets.summary import DatasetSummary
from bench._study.builtin_methods import steps_of
from bench._study.protocol import Pipeline, Tuning
from bench._study.resampling import Resampling


@dataclass(frozen=True)
class _Shape:
    rows: float
    variables: int
    width: int
    classes: int

    @property
    def cells(self) -> float:
        return self.rows * self.width

    @property
    def sorting(self) -> float:
        return self.rows * math.log2(self.rows + 1)

    @property
    def tree(self) -> float:
        """One of our own forest's trees."""
        return 5.5e-9 * self.sorting * (1 + math.sqrt(self.variables))

    @property
    def outputs(self) -> int:
        return self.classes if self.classes > 2 else 1


def _scikit_forest(per_cell: float) -> Callable[[_Shape, dict[str, Any]], float]:
    return lambda s, p: p.get("n_estimators", 100) * (1.2e-3 + per_cell * s.sorting * math.sqrt(s.width))


# One fit and prediction, by the class's name.
_FIT_SECONDS: dict[str, Callable[[_Shape, dict[str, Any]], float]] = {
    "LDA": lambda s, p: 2e-4 + s.cells * (1e-8 + 1e-10 * s.width) + 1e-7 * s.width**2,
    "QDA": lambda s, p: 3e-4 + s.cells * (2e-8 + 1e-10 * s.width),
    "NaiveBayes": lambda s, p: 2e-4 + 1.5e-8 * s.cells,
    "Multinom": lambda s, p: 1e-4 + 3e-8 * s.rows * (s.width + 10) * (s.classes - 1),
    "NNet": lambda s, p: 3e-4 + 1.2e-7 * s.rows * (s.width + 25 + 8 * s.outputs),
    "RBFSVM": lambda s, p: 1e-4 * s.classes + s.rows**2 * (1.5e-8 + 2e-11 * s.width),
    "RPart": lambda s, p: 2e-4 + 5e-9 * s.sorting * s.variables,
    "RandomForest": lambda s, p: 2e-4 + p.get("ntree", 500) * s.tree,
    "GaussianNB": lambda s, p: 1.2e-3 + 1.5e-8 * s.cells,
    "DummyClassifier": lambda s, p: 3e-4,
    "LinearDiscriminantAnalysis": lambda s, p: 1.5e-3 + s.cells * (6e-8 + 2e-10 * s.width),
    "KNeighborsClassifier": lambda s, p: 2e-3 + 2e-6 * s.rows + s.rows**2 * (5e-10 + 2e-11 * s.width),
    "DecisionTreeClassifier": lambda s, p: 1e-3 + 1.5e-8 * s.sorting * s.width,
    "RandomForestClassifier": _scikit_forest(1.2e-8),
    "ExtraTreesClassifier": _scikit_forest(6e-9),
    "AdaBoostClassifier": lambda s, p: p.get("n_estimators", 50) * (1.5e-3 + 3e-9 * s.sorting * s.width),
    "GradientBoostingClassifier": lambda s, p: (
        p.get("n_estimators", 100) * s.outputs * (8e-4 + 5e-9 * s.sorting * s.width)
    ),
    "HistGradientBoostingClassifier": lambda s, p: (
        p.get("max_iter", 100) * s.outputs * (1e-3 + 1e-8 * s.cells)
    ),
    "LogisticRegression": lambda s, p: 5e-3 + 1e-7 * s.cells * s.outputs,
    "SethiaLogistic": lambda s, p: 5e-3 + 5e-7 * s.cells * s.outputs,
    "LinearSVC": lambda s, p: 5e-3 + 3e-7 * s.cells * s.outputs,
    "SVC": lambda s, p: 2e-3 + s.rows**2 * (2e-8 + 5e-10 * s.width),
    "MLPClassifier": lambda s, p: 0.05 + 1e-6 * s.rows * (s.width + 100),
}
_JOB_SECONDS = 0.006
_STEP_SECONDS = {"kriging": 6e-4, "skopt": 0.2, "random": 5e-5}
_FILTER_TREES = 1000
_MCD_STEPS = 1500


def modelled_seconds(
    dataset: DatasetSummary, pipeline: Pipeline, resampling: Resampling, tuning: Tuning, sharers: int
) -> float:
    """`sharers` is the number of learners among which the steps' work is divided."""
    held_out = resampling.test_fraction if resampling.kind == "subsample" else 1 / resampling.folds
    variables = max(dataset.numeric + dataset.categorical, 1)
    outer = _Shape(max(dataset.rows, 10) * (1 - held_out), variables, dataset.coded_width, dataset.classes)
    inner = replace(outer, rows=outer.rows * (1 - 1 / tuning.folds))
    name = pipeline.estimator.rpartition(".")[2]
    fit = _FIT_SECONDS.get(name, _FIT_SECONDS["RandomForestClassifier"])
    numbers = {key: value for key, value in pipeline.fixed.items() if isinstance(value, int)}
    typical = numbers | {
        key: sum(each.bounds) / 2 for key, each in pipeline.space.items() if each.values is None
    }

    seconds = 0.0
    for variant in pipeline.candidates:
        steps, space = steps_of(variant), pipeline.space_of(variant)
        searches_rows = (
            "ro.alpha" in space and inner.rows / dataset.classes > dataset.numeric + 1 and dataset.numeric
        )
        budget = len(space) * (tuning.initial_per_parameter + tuning.steps_per_parameter)
        points = min(budget, math.prod(each.size for each in space.values()))
        # Near alphas keep the same rows, and the search stays near its best.
        row_sets = min(points, 1.2 * math.sqrt(inner.rows)) if searches_rows else 1
        inputs = min(points, row_sets * (1 + 0.3 * variables if "fil.percentage" in space else 1))
        own = [key for key in space if "." not in key]
        # A forest's votes serve every ntree.
        fits = inputs * 1.3 if own == ["ntree"] else points if own else inputs
        per_fold = fits * fit(inner, typical) + points * (2e-5 + 3e-5 * dataset.classes * ("ro" in steps))
        per_fold += (
            ("fil" in steps)
            * bool(points)
            * row_sets
            * 1.3
            * _FILTER_TREES
            * inner.tree
            * 1.6
            / (sharers + 1)
        )
        per_fold += bool(searches_rows) * row_sets * _mcd_seconds(inner, dataset.numeric) / (sharers + 1)
        seconds += tuning.folds * per_fold + points * _STEP_SECONDS[tuning.tuner]

    final = fit(outer, typical) + 2e-8 * outer.cells + 3e-4
    final += ("fil" in steps) * _FILTER_TREES * outer.tree + ("ro" in steps) * _mcd_seconds(
        outer, dataset.numeric
    )
    # Short fits are timed several times.
    return _JOB_SECONDS + seconds + final * (3.5 if final < 0.1 else 1)


def _mcd_seconds(shape: _Shape, numeric: int) -> float:
    rows = min(shape.rows / max(shape.classes, 1), 400)
    return (rows > numeric + 1) * shape.classes * _MCD_STEPS * (1e-6 + rows * (1e-8 + 2e-10 * numeric**2))


class Correction:
    """How measured times have related to the model: for this very shape, or else for this method."""

    def __init__(self, measured: Iterable[tuple[str, float, float, int]]) -> None:
        """Rows of method, modelled seconds, and the sum and count of the measured seconds."""
        self._sums: dict[object, list[float]] = defaultdict(lambda: [0.0, 0.0])
        for method, modelled, seconds, count in measured:
            for key in ((method, modelled), method):
                self._sums[key][0] += seconds
                self._sums[key][1] += modelled * count

    def apply(self, method: str, modelled: float) -> float:
        for key in ((method, modelled), method):
            if key in self._sums:
                return modelled * self._sums[key][0] / self._sums[key][1]
        return modelled
