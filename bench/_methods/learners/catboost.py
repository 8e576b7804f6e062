"""CatBoost, which cannot be stepped a round at a time, and so does its own early stopping."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np

from bench._arrays import Floats
from bench._methods.base import Shape
from bench._methods.cache import Scope
from bench._methods.foreign import adapt
from bench._methods.learners.boosting.model import BoostedTrees, Examples
from bench._methods.learners.boosting.preset import BoostingPreset, boosting_seconds
from bench._methods.learners.boosting.schedule import Schedule
from bench._methods.ranges import Range
from bench._methods.tuners.compass import quick_tuning


class CatBoostTrees(BoostedTrees):
    rounds_name, bins_name = "iterations", "border_count"
    # Its symmetric trees learn about half as much in a round as the other libraries' do.
    quick_rate, slowing = 0.5, 6

    def _train(self, parameters: dict[str, Any], train: Examples) -> None:
        self._classifier = self._unfitted(parameters).fit(
            self._pool(train.cells, train.target, train.categories)
        )

    def _output_of(self, cells: Floats) -> Floats:
        return self._predicted(self._classifier, self._pool(cells, None, self._encoder.categories))

    def _stop_early(
        self,
        parameters: dict[str, Any],
        train: Examples,
        validation: Examples,
        schedule: Schedule,
        shared: Scope,
    ) -> tuple[Floats, int]:
        known, categories = validation.of_known_classes(), train.categories
        classifier = self._unfitted(parameters | {"iterations": schedule.most_rounds}).fit(
            self._pool(train.cells, train.target, categories),
            eval_set=self._pool(known.cells, known.target, categories),
            early_stopping_rounds=schedule.fixed_patience,
            use_best_model=True,
        )
        return self._predicted(
            classifier, self._pool(validation.cells, None, categories)
        ), classifier.tree_count_

    def _unfitted(self, parameters: dict[str, Any]) -> Any:
        import catboost

        return adapt(catboost.CatBoostClassifier(**parameters), self._context)

    def _predicted(self, classifier: Any, pool: Any) -> Floats:
        return np.asarray(classifier.predict_proba(pool, thread_count=self._context.cores), np.float64)

    def _pool(self, cells: Floats, target: Any, categories: list[int]) -> Any:
        """CatBoost takes levels only as whole numbers."""
        import catboost
        import pandas as pd

        columns = dict(enumerate(cells.T))
        for place in categories:
            columns[place] = columns[place].astype(np.int64)
        return catboost.Pool(pd.DataFrame(columns), target, categories, thread_count=self._context.cores)


def _fit_seconds(shape: Shape, parameters: Mapping[str, Any]) -> float:
    if "max_ctr_complexity" in parameters:
        return boosting_seconds(shape, parameters, per_tree=3e-4, per_column=2e-5, per_cell=1.5e-8)
    # The library's defaults are many more rounds, each of them dearer.
    parameters = {"iterations": 1000, **parameters}
    return boosting_seconds(shape, parameters, per_tree=1e-3, per_column=6e-5, per_cell=4e-8)


METHOD = BoostingPreset(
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
    # Its rounds cost several times LightGBM's, so it gets fewer points.
    tuning=quick_tuning(2),
    natural_limits={"rsm": (1.0,)},
    first_point={"depth": 4, "l2_leaf_reg": 1.0, "rsm": 0.6},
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
    fit_seconds=_fit_seconds,
    warm_up=lambda: import_module("catboost"),
)
