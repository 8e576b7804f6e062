"""The learner `portfolio`: boosted trees, networks, a Gaussian process and a forest, mixed by inner folds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bench._arrays import Array, Floats
from bench._methods.base import Shape
from bench._methods.encoder import Encoder
from bench._methods.features import Features
from bench._methods.learners.base import Learner
from bench._methods.learners.estimators import Classifier, Estimator, Regressor
from bench._methods.learners.model import InnerResults, Model, ScaledTarget
from bench._methods.learners.portfolio.base import Job, Problem, Rows
from bench._methods.learners.portfolio.columns import Columns
from bench._methods.learners.portfolio.formulas import find_formulas
from bench._methods.learners.portfolio.roster import roster
from bench._methods.learners.portfolio.training import Training
from bench._methods.row_splitter import RandomSplitter
from bench._methods.third_party import Context


class _Portfolio(Estimator):
    _takes_weights = True
    _context = Context(seed=0, cores=1, labels=(), trained=())
    _inner_results: InnerResults | None = None

    def _fit(self, features: Features, target: Array, classes: int, weights: Floats | None = None) -> None:
        context, self._encoder = self._context, Encoder.to_native(features, None)
        values = self._encoder.apply(features)
        levels = np.zeros(values.shape[1], np.int64)
        for position, known in self._encoder.levels.items():
            levels[position] = len(known) + 1
        columns = Columns.of_table(values, levels)
        weights = np.ones(len(target)) if weights is None else weights / weights.mean()
        strata = target if classes else np.zeros(len(target), np.int64)
        training = Training(
            Problem(classes, self._loss),
            columns,
            Rows(columns.inputs(values), target, weights),
            context.splitter or RandomSplitter(strata, context.seed),
            context.seed,
            context.cores,
        )
        self._mixture, out_of_fold, by_member = training.run(values.shape[1] - context.made_features)
        self._inner_results = InnerResults(out_of_fold, by_member)
        # The splitter holds the whole table, which no model file should.
        self._context = replace(context, splitter=None)

    def _output(self, features: Features) -> Floats:
        return self._mixture.output(self._encoder.apply(features))

    def _pop_inner_results(self) -> InnerResults | None:
        results, self._inner_results = self._inner_results, None
        return results


class PortfolioClassifier(_Portfolio, Classifier):
    """The portfolio under the log loss."""


class PortfolioRegressor(_Portfolio, Regressor):
    """The portfolio under the squared, absolute, pinball or Poisson loss."""


class _Preset(Learner):
    takes_table_rows = validates_itself = True

    def model(self, parameters: Mapping[str, Any], context: Context) -> Model:
        model = PortfolioClassifier() if context.objective is None else PortfolioRegressor()
        model._context = context
        return model if context.objective is None else ScaledTarget(model, context.objective)


def _fit_seconds(shape: Shape, parameters: Mapping[str, Any]) -> float:
    return float(0.5 + 4e-3 * shape.rows**0.75 * (2 + shape.variables) ** 0.5 * shape.outputs**0.5)


def _warm_up() -> None:
    """Fit and apply each kind of member on a tiny table, so that their kernels are compiled."""
    values, problem = np.random.default_rng(0).random((20, 2)), Problem(0, "squared")
    columns = Columns.of_table(values, np.zeros(2, np.int64))
    rows = Rows(columns.inputs(values), values[:, 0].copy(), np.ones(len(values)))
    find_formulas(values, [0, 1], values)
    for member in {type(each): each for each in roster(len(rows), 2, problem).others}.values():
        member.fit(Job(problem, columns.knots, rows, rows, [], 0, 1)).predictor.predict(rows.inputs)


METHOD = _Preset(
    id="bench.presets.portfolio",
    revision=2,
    libraries=("lightgbm", "numba"),
    estimator=f"{__name__}.PortfolioClassifier",
    input="frame",
    fit_seconds=_fit_seconds,
    warm_up=_warm_up,
).with_regressor(f"{__name__}.PortfolioRegressor")
