"""LightGBM, through its native interface, so that a fold is binned once and we control early stopping."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np

from bench._arrays import Floats
from bench._methods.base import Shape
from bench._methods.cache import Scope
from bench._methods.learners.boosting.model import Binned, BoostedTrees, EncodedRows
from bench._methods.learners.boosting.preset import BoostingPreset, boosting_seconds
from bench._methods.learners.boosting.schedule import Schedule
from bench._methods.ranges import Range
from bench._methods.third_party import by_trained_class

_DEFAULT_ROUNDS = 100
_OBJECTIVES = {"squared": "l2", "absolute": "l1", "poisson": "poisson"}
# These do not affect the binning. Trials that differ in any other parameter get bins of their own.
_TREE_PARAMETERS = frozenset(
    {
        *("num_leaves", "max_depth", "extra_trees", "min_child_samples", "min_child_weight", "path_smooth"),
        *("colsample_bytree", "subsample", "reg_alpha", "reg_lambda", "min_split_gain", "learning_rate"),
    }
)


class LightGBMTrees(BoostedTrees):
    """Boosted trees by LightGBM."""

    rounds_name = "n_estimators"
    bins_name = "max_bin"

    def _train(self, parameters: dict[str, Any], train: EncodedRows) -> None:
        import lightgbm

        self._booster = lightgbm.Booster(
            self._library_parameters(parameters, train), self._dataset(parameters, train)
        )
        for _ in range(parameters.get("n_estimators", _DEFAULT_ROUNDS)):
            self._booster.update()
        self._booster.free_dataset()

    def _output_of(self, values: Floats) -> Floats:
        return self._as_output(self._booster.predict(values, num_threads=self._context.cores))

    def _stop_early(
        self,
        parameters: dict[str, Any],
        train: EncodedRows,
        validation: EncodedRows,
        schedule: Schedule,
        shared: Scope,
    ) -> tuple[Floats, int]:
        import lightgbm

        bin_parameters = {name: value for name, value in parameters.items() if name not in _TREE_PARAMETERS}

        def make_bins() -> Binned:
            dataset = self._dataset(bin_parameters, train).construct()
            # The loss is computed here, so LightGBM needs no true labels.
            held_out = dataset.create_valid(
                validation.values, np.zeros(len(validation.target)), params=dataset.params
            )
            return Binned(dataset, held_out.construct(), 2 * (train.values.size + validation.values.size))

        binned = shared.get(("bins", repr(bin_parameters)), make_bins)
        booster = lightgbm.Booster(self._library_parameters(parameters, train), binned.train)
        booster.add_valid(binned.validation, "validation")

        def predict() -> Floats:
            """Read the running predictions through a custom metric.

            `Booster.predict` would walk every tree.
            """
            outputs = []

            def keep(output: Floats, dataset: Any) -> list[Any]:
                outputs.append(self._as_output(output))
                return []

            booster.eval_valid(keep)
            return outputs[0]

        weights = self._class_weights(parameters, train)
        if weights is not None:
            weights = weights * _builtin_class_weights(parameters, train)
        return schedule.stop_early(booster.update, predict, self._stopping_loss(validation, weights))

    def _dataset(self, parameters: dict[str, Any], train: EncodedRows) -> Any:
        import lightgbm

        return lightgbm.Dataset(
            train.values,
            train.target,
            weight=train.combined_weights(self._class_weights(parameters, train)),
            categorical_feature=train.categories,
            params=self._library_parameters(parameters, train),
        )

    def _library_parameters(self, parameters: dict[str, Any], train: EncodedRows) -> dict[str, Any]:
        """Translate the parameters of LightGBM's scikit-learn class for its native interface."""
        objective = "quantile" if isinstance(self._loss, float) else _OBJECTIVES[self._loss]
        if train.classes:
            objective = "binary" if train.classes == 2 else "multiclass"
        settings = {
            **({"alpha": self._loss} if objective == "quantile" else {}),
            "objective": objective,
            "num_class": 1 if train.classes <= 2 else train.classes,
            "metric": "None",
            "verbose": -1,
            "random_state": self._context.seed % 2**31,
            "n_jobs": self._context.cores,
            "feature_pre_filter": False,
            "deterministic": True,
            # By default LightGBM times both ways of summing and takes the quicker, and they round
            # differently.
            "force_col_wise": not parameters.get("force_row_wise", False),
        }
        settings |= {name: value for name, value in parameters.items() if value is not None}
        if "goss" in (settings.get("boosting_type"), settings.get("data_sample_strategy")):
            # GOSS samples rows in its own way, and refuses bagging.
            settings["subsample_freq"] = 0
        for name in ("n_estimators", "class_weight", "importance_type"):
            settings.pop(name, None)
        return settings

    def _class_weights(self, parameters: dict[str, Any], train: EncodedRows) -> Floats | None:
        """Turn `class_weight` into a weight for each class. None for regression."""
        if not train.classes:
            return None
        given = parameters.get("class_weight") or {}
        if given == "balanced":
            return np.asarray(len(train.target) / (train.classes * np.bincount(train.target)))
        weights = by_trained_class(given, self._context)
        return np.array([weights.get(label, 1.0) for label in range(train.classes)], np.float64)


def _builtin_class_weights(parameters: dict[str, Any], train: EncodedRows) -> Floats:
    """Return the class weights that LightGBM applies itself, for `is_unbalance` or `scale_pos_weight`."""
    if train.classes > 2:
        return np.ones(train.classes)
    if parameters.get("is_unbalance"):
        return np.asarray(1 / np.bincount(train.target))
    return np.array([1.0, parameters.get("scale_pos_weight", 1.0)])


def _fit_seconds(shape: Shape, parameters: Mapping[str, Any]) -> float:
    return boosting_seconds(shape, parameters, per_tree=3e-5, per_column=5e-6, per_entry=7e-9)


METHOD = BoostingPreset(
    id="bench.presets.lightgbm",
    revision=1,
    estimator="lightgbm.LGBMClassifier",
    trees=LightGBMTrees,
    fixed={
        "subsample": 0.85,
        "subsample_freq": 1,
        "path_smooth": 5,
        "max_cat_to_onehot": 16,
        "min_data_per_group": 10,
    },
    space={
        "num_leaves": Range(low=2, high=128, log=True),
        "extra_trees": Range(values=(False, True)),
        "colsample_bytree": Range(low=0.2, high=1.0),
        "min_child_samples": Range(low=2, high=64, log=True),
        "reg_lambda": Range(low=0.001, high=30.0, log=True),
    },
    natural_limits={"num_leaves": (2,), "colsample_bytree": (1.0,)},
    initial_values={
        "num_leaves": 9,
        "extra_trees": False,
        "colsample_bytree": 0.64,
        "min_child_samples": 11,
        "reg_lambda": 0.3,
    },
    aliases={
        "n_estimators": (
            *("num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_round"),
            *("num_rounds", "nrounds", "num_boost_round", "max_iter"),
        ),
        "learning_rate": ("eta", "shrinkage_rate"),
        "num_leaves": ("num_leaf", "max_leaves", "max_leaf", "max_leaf_nodes"),
        "extra_trees": ("extra_tree",),
        "colsample_bytree": ("feature_fraction", "sub_feature"),
        "min_child_samples": ("min_data_in_leaf", "min_data_per_leaf", "min_data", "min_samples_leaf"),
        "reg_lambda": ("lambda_l2", "lambda", "l2_regularization"),
        "subsample": ("bagging_fraction", "sub_row", "bagging"),
        "subsample_freq": ("bagging_freq",),
        "max_bin": ("max_bins",),
        "boosting_type": ("boosting", "boost"),
        "is_unbalance": ("unbalance", "unbalanced_sets"),
        "random_state": ("seed", "random_seed"),
        "verbose": ("verbosity",),
        "objective": ("objective_type", "app", "application", "loss"),
        "num_class": ("num_classes",),
        "metric": ("metrics", "metric_types"),
        "categorical_feature": ("categorical_features", "cat_feature", "categorical_column", "cat_column"),
    },
    reserved=(
        *("objective", "num_class", "metric", "categorical_feature"),
        *("early_stopping", "early_stopping_round", "early_stopping_rounds", "n_iter_no_change"),
    ),
    fit_seconds=_fit_seconds,
    warm_up=lambda: import_module("lightgbm"),
).with_regressor("lightgbm.LGBMRegressor")
