"""XGBoost, through its native interface, so that a fold is binned once and we control early stopping."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from itertools import count
from typing import Any

import numpy as np

from bench._arrays import Floats
from bench._methods.base import Shape
from bench._methods.cache import Scope
from bench._methods.learners.boosting.model import Binned, BoostedTrees, EncodedRows
from bench._methods.learners.boosting.preset import BoostingPreset, boosting_seconds
from bench._methods.learners.boosting.schedule import Schedule
from bench._methods.ranges import Range

_DEFAULT_ROUNDS = 100
_OBJECTIVES = {"squared": "reg:squarederror", "absolute": "reg:absoluteerror", "poisson": "count:poisson"}


class XGBoostTrees(BoostedTrees):
    """Boosted trees by XGBoost."""

    rounds_name = "n_estimators"
    bins_name = "max_bin"

    def _train(self, parameters: dict[str, Any], train: EncodedRows) -> None:
        import xgboost

        self._booster = xgboost.train(
            self._library_parameters(parameters, train),
            self._matrix(train.values, train.target, train.categories, train.weights),
            parameters.get("n_estimators", _DEFAULT_ROUNDS),
        )

    def _output_of(self, values: Floats) -> Floats:
        output = self._as_output(self._booster.predict(self._matrix(values, None, self._encoder.categories)))
        # XGBoost computes in 32 bits, so its probabilities do not quite sum to 1.
        return output if self._context.objective else output / output.sum(axis=1, keepdims=True)

    def _stop_early(
        self,
        parameters: dict[str, Any],
        train: EncodedRows,
        validation: EncodedRows,
        schedule: Schedule,
        shared: Scope,
    ) -> tuple[Floats, int]:
        import xgboost

        def make_bins() -> Binned:
            """Build the fold's matrices. A matrix keeps the bins that its first booster makes."""
            return Binned(
                self._matrix(train.values, train.target, train.categories, train.weights),
                self._matrix(validation.values, None, train.categories),
                10 * (train.values.size + validation.values.size),
            )

        binned = shared.get(("bins", parameters.get("max_bin"), parameters.get("tree_method")), make_bins)
        # The booster keeps running sums for the matrices that are named here.
        booster = xgboost.Booster(
            self._library_parameters(parameters, train), [binned.train, binned.validation]
        )
        rounds = count()
        weights = np.ones(train.classes)
        if train.classes == 2:
            weights[1] = parameters.get("scale_pos_weight") or 1.0
        return schedule.stop_early(
            lambda: booster.update(binned.train, next(rounds)),
            lambda: self._as_output(booster.predict(binned.validation, validate_features=False)),
            self._stopping_loss(validation, weights if train.classes else None),
        )

    def _matrix(
        self, values: Floats, target: Any, categories: list[int], weights: Floats | None = None
    ) -> Any:
        """Build a DMatrix, with the categories marked as such."""
        import xgboost

        kinds = np.full(values.shape[1], "q")
        kinds[categories] = "c"
        return xgboost.DMatrix(
            values,
            target,
            weight=weights,
            # The kinds are read again at every round, so they are left out where they say nothing.
            feature_types=kinds.tolist() if categories else None,
            enable_categorical=True,
            nthread=self._context.cores,
        )

    def _library_parameters(self, parameters: dict[str, Any], train: EncodedRows) -> dict[str, Any]:
        """Translate the parameters of XGBoost's scikit-learn class for its native interface."""
        settings: dict[str, Any] = {"random_state": self._context.seed, "n_jobs": self._context.cores}
        if isinstance(self._loss, float):
            settings |= {"objective": "reg:quantileerror", "quantile_alpha": self._loss}
        elif train.classes <= 2:
            settings["objective"] = "binary:logistic" if train.classes else _OBJECTIVES[self._loss]
        else:
            settings |= {"objective": "multi:softprob", "num_class": train.classes}
        settings |= {name: value for name, value in parameters.items() if value is not None}
        for name in ("n_estimators", "importance_type", "enable_categorical"):
            settings.pop(name, None)
        return settings


def _fit_seconds(shape: Shape, parameters: Mapping[str, Any]) -> float:
    return boosting_seconds(shape, parameters, per_tree=2e-4, per_column=5e-6, per_entry=4e-9)


METHOD = BoostingPreset(
    id="bench.presets.xgboost",
    revision=1,
    estimator="xgboost.XGBClassifier",
    extra="boosting",
    trees=XGBoostTrees,
    fixed={"subsample": 0.85, "max_cat_to_onehot": 16},
    space={
        "max_depth": Range(low=1, high=12, log=True),
        "colsample_bylevel": Range(low=0.1, high=1.0),
        "min_child_weight": Range(low=0.02, high=30.0, log=True),
        "reg_lambda": Range(low=0.01, high=50.0, log=True),
    },
    natural_limits={"max_depth": (1,), "colsample_bylevel": (1.0,)},
    initial_values={"max_depth": 3, "colsample_bylevel": 0.5, "min_child_weight": 0.5, "reg_lambda": 1.0},
    aliases={"learning_rate": ("eta",), "reg_lambda": ("lambda",), "random_state": ("seed",)},
    reserved=(
        *("objective", "num_class", "eval_metric", "early_stopping_rounds", "callbacks"),
        *("feature_types", "feature_weights", "missing"),
    ),
    fit_seconds=_fit_seconds,
    warm_up=lambda: import_module("xgboost"),
).with_regressor("xgboost.XGBRegressor")
