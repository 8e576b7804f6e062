"""CatBoost, which cannot be stepped a round at a time, and so does its own early stopping."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

import numpy as np

from bench._arrays import Floats
from bench._methods.base import Shape
from bench._methods.cache import Scope
from bench._methods.learners.boosting.custom_loss import loss_name
from bench._methods.learners.boosting.model import BoostedTrees, EncodedRows
from bench._methods.learners.boosting.preset import BoostingPreset, boosting_seconds
from bench._methods.learners.boosting.schedule import Schedule
from bench._methods.ranges import Range
from bench._methods.third_party import adapt, in_class_order
from bench._methods.tuners.compass import quick_tuning

_OBJECTIVES = {"squared": "RMSE", "absolute": "MAE", "poisson": "Poisson"}
_LOSS_NAMES = ("loss_function", "objective")
_NOT_ONE_NUMBER = (
    "RMSEWithUncertainty",
    "MultiQuantile",
    "MultiRMSE",
    "MultiRMSEWithMissingValues",
    "Cox",
    "SurvivalAft",
)


class CatBoostTrees(BoostedTrees):
    """Boosted trees by CatBoost."""

    rounds_name = "iterations"
    bins_name = "border_count"
    # Its symmetric trees learn about half as much in a round as the other libraries' do.
    quick_rate = 0.5
    slowing = 6

    def _train(self, parameters: dict[str, Any], train: EncodedRows) -> None:
        if "leaf_estimation_iterations" in parameters and "learning_rate" not in parameters:
            # With the preset's settings CatBoost takes a rate of 0.03, whatever the rows and rounds.
            rate = 0.6 * len(train.target) ** 0.43 / parameters.get("iterations", 1000)
            parameters = parameters | {"learning_rate": min(rate, self.quick_rate)}
        self._trees = self._unfitted(parameters).fit(
            self._pool(train.values, train.target, train.categories, train.weights)
        )

    def _output_of(self, values: Floats) -> Floats:
        return self._predicted(self._trees, self._pool(values, None, self._encoder.categories))

    def _stop_early(
        self,
        parameters: dict[str, Any],
        train: EncodedRows,
        validation: EncodedRows,
        schedule: Schedule,
        shared: Scope,
    ) -> tuple[Floats, int]:
        known = validation.of_known_classes()
        categories = train.categories
        trees = self._unfitted(parameters | {"iterations": schedule.max_rounds}).fit(
            self._pool(train.values, train.target, categories, train.weights),
            eval_set=self._pool(known.values, known.target, categories, known.weights),
            early_stopping_rounds=schedule.fixed_patience,
            use_best_model=True,
        )
        return self._predicted(trees, self._pool(validation.values, None, categories)), trees.tree_count_

    def _unfitted(self, parameters: dict[str, Any]) -> Any:
        import catboost

        if self._context.objective is None:
            return adapt(catboost.CatBoostClassifier(**parameters), self._context)
        if all(parameters.get(name) is None for name in _LOSS_NAMES):
            loss = (
                f"Quantile:alpha={self._loss}" if isinstance(self._loss, float) else _OBJECTIVES[self._loss]
            )
            parameters = parameters | {"loss_function": loss}
        return adapt(catboost.CatBoostRegressor(**parameters), self._context)

    def _predicted(self, trees: Any, pool: Any) -> Floats:
        """Return the fitted trees' output for a pool."""
        if self._context.objective:
            # For this loss alone, CatBoost would give the logarithm.
            is_logarithm = any(
                loss_name(self._parameters.get(name)) == "LogLinQuantile" for name in _LOSS_NAMES
            )
            kind = "Exponent" if is_logarithm else None
            return self._as_output(
                trees.predict(pool, prediction_type=kind, thread_count=self._context.cores)
            )
        return in_class_order(
            self._as_output(trees.predict_proba(pool, thread_count=self._context.cores)), trees
        )

    def _pool(self, values: Floats, target: Any, categories: list[int], weights: Floats | None = None) -> Any:
        """Build a Pool. CatBoost takes levels only as integers."""
        import catboost
        import pandas as pd

        columns = dict(enumerate(values.T))
        for index in categories:
            columns[index] = columns[index].astype(np.int64)
        return catboost.Pool(
            pd.DataFrame(columns), target, categories, weight=weights, thread_count=self._context.cores
        )


def _fit_seconds(shape: Shape, parameters: Mapping[str, Any]) -> float:
    if "max_ctr_complexity" in parameters:
        return boosting_seconds(shape, parameters, per_tree=3e-4, per_column=2e-5, per_entry=1.5e-8)
    # The library's defaults are many more rounds, each of them costlier.
    parameters = {"iterations": 1000, **parameters}
    return boosting_seconds(shape, parameters, per_tree=1e-3, per_column=6e-5, per_entry=4e-8)


class _Preset(BoostingPreset):
    """The boosting preset, with CatBoost's exceptions."""

    def search_space(self, given: Mapping[str, Any], gpus: int) -> dict[str, Range]:
        """Leave out `rsm` on a GPU, where CatBoost cannot sample columns."""
        is_on_gpu = gpus or str(given.get("task_type")).upper() == "GPU"
        return super().search_space({**given, "rsm": None} if is_on_gpu else given, gpus)

    def revisions_for(self, parameters: Mapping[str, Sequence[Any]], objective: str | None) -> dict[str, int]:
        revisions = super().revisions_for(parameters, objective)
        if self.stops_early and "iterations" in parameters and "learning_rate" not in parameters:
            return revisions | {"catboost's rate": 1}
        return revisions

    def check(self, parameter: str, value: Any) -> None:
        super().check(parameter, value)
        if parameter in _LOSS_NAMES and loss_name(value) in _NOT_ONE_NUMBER:
            raise ValueError(
                f"{parameter}: {loss_name(value)} does not predict one value of the target for each row"
            )


METHOD = _Preset(
    id="bench.presets.catboost",
    revision=1,
    estimator="catboost.CatBoostClassifier",
    extra="boosting",
    trees=CatBoostTrees,
    # Target statistics of small categories, and of pairs, take most of CatBoost's time and gain little.
    fixed={"one_hot_max_size": 16, "max_ctr_complexity": 1, "leaf_estimation_iterations": 1},
    space={
        "depth": Range(low=2, high=8),
        "l2_leaf_reg": Range(low=0.03, high=30.0, log=True),
        "rsm": Range(low=0.2, high=1.0),
    },
    # Its rounds cost several times LightGBM's, so it gets fewer trials.
    tuning=quick_tuning(2),
    natural_limits={"rsm": (1.0,)},
    initial_values={"depth": 4, "l2_leaf_reg": 1.0, "rsm": 0.6},
    aliases={
        "iterations": ("n_estimators", "num_boost_round", "num_trees"),
        "learning_rate": ("eta",),
        "depth": ("max_depth",),
        "l2_leaf_reg": ("reg_lambda",),
        "rsm": ("colsample_bylevel",),
        "border_count": ("max_bin",),
    },
    reserved=(
        *("cat_features", "text_features", "embedding_features", "eval_metric", "use_best_model"),
        *("early_stopping_rounds", "od_type", "od_wait", "od_pval"),
    ),
    loss_names=_LOSS_NAMES,
    fit_seconds=_fit_seconds,
    warm_up=lambda: import_module("catboost"),
).with_regressor("catboost.CatBoostRegressor")
