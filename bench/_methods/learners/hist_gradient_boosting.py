"""scikit-learn's histogram gradient boosting, which needs no extra."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from bench._arrays import Floats
from bench._methods.base import Shape
from bench._methods.cache import Scope
from bench._methods.learners.boosting.model import BoostedTrees, EncodedRows
from bench._methods.learners.boosting.preset import BoostingPreset, boosting_seconds
from bench._methods.learners.boosting.schedule import Schedule
from bench._methods.ranges import Range
from bench._methods.third_party import adapt
from bench._methods.tuners.compass import quick_tuning

_OBJECTIVES = {"squared": "squared_error", "absolute": "absolute_error", "poisson": "poisson"}


class HistogramTrees(BoostedTrees):
    """Boosted trees by scikit-learn's HistGradientBoosting estimators."""

    rounds_name = "max_iter"
    bins_name = "max_bins"
    # Each round runs through Python, so a long final fit would cost more than the search.
    slowing = 4

    def _max_levels(self, parameters: Mapping[str, Any]) -> int:
        """Return the number of bins, since each level needs one."""
        return int(parameters.get("max_bins", 255))

    def _train(self, parameters: dict[str, Any], train: EncodedRows) -> None:
        self._trees = self._unfitted(parameters, train).fit(
            _without_empty_columns(train), train.target, train.weights
        )

    def _output_of(self, values: Floats) -> Floats:
        return self._as_output(
            self._trees.predict(values) if self._context.objective else self._trees.predict_proba(values)
        )

    def _stop_early(
        self,
        parameters: dict[str, Any],
        train: EncodedRows,
        validation: EncodedRows,
        schedule: Schedule,
        shared: Scope,
    ) -> tuple[Floats, int]:
        stopping = {
            "early_stopping": True,
            "max_iter": schedule.max_rounds,
            "n_iter_no_change": schedule.fixed_patience,
        }
        known = validation.of_known_classes()
        trees = self._unfitted(parameters | stopping, train)
        # scikit-learn weighs the classes of the training rows, but not those of the validation rows.
        class_weights = None
        if given := getattr(trees, "class_weight", None):
            class_weights = compute_class_weight(given, classes=np.arange(train.classes), y=train.target)
        trees.fit(
            _without_empty_columns(train),
            train.target,
            train.weights,
            X_val=known.values,
            y_val=known.target,
            sample_weight_val=known.combined_weights(class_weights),
        )
        # The first score is that of no tree at all.
        best = int(trees.validation_score_[1:].argmax())
        staged_predict = trees.staged_predict_proba if train.classes else trees.staged_predict
        stages = staged_predict(validation.values)
        return self._as_output(next(islice(stages, best, None))), best + 1

    def _unfitted(self, parameters: dict[str, Any], train: EncodedRows) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        given = {"categorical_features": train.categories or None} | parameters
        if train.classes:
            return adapt(HistGradientBoostingClassifier(**given), self._context)
        if isinstance(self._loss, float):
            loss: dict[str, object] = {"loss": "quantile", "quantile": self._loss}
        else:
            loss = {"loss": _OBJECTIVES[self._loss]}
        return adapt(HistGradientBoostingRegressor(**loss | given), self._context)


def _without_empty_columns(train: EncodedRows) -> Floats:
    """Fill columns that are all missing with a constant, since scikit-learn cannot bin them."""
    return np.where(np.isnan(train.values).all(axis=0), 0.0, train.values)


def _fit_seconds(shape: Shape, parameters: Mapping[str, Any]) -> float:
    return boosting_seconds(shape, parameters, per_tree=7e-4, per_column=8e-6, per_entry=6e-9)


METHOD = BoostingPreset(
    id="bench.presets.hist_gradient_boosting",
    revision=1,
    estimator="sklearn.ensemble.HistGradientBoostingClassifier",
    trees=HistogramTrees,
    # Left on, it would hold rows back from the final fit of a large table.
    fixed={"early_stopping": False},
    space={
        "max_leaf_nodes": Range(low=2, high=128, log=True),
        "max_features": Range(low=0.1, high=1.0),
        "min_samples_leaf": Range(low=2, high=64, log=True),
        "l2_regularization": Range(low=0.001, high=30.0, log=True),
    },
    # Its rounds cost several times LightGBM's, so it gets fewer trials.
    tuning=quick_tuning(2),
    natural_limits={"max_leaf_nodes": (2,), "max_features": (1.0,)},
    initial_values={
        "max_leaf_nodes": 9,
        "max_features": 0.5,
        "min_samples_leaf": 11,
        "l2_regularization": 0.3,
    },
    reserved=("categorical_features", "early_stopping", "n_iter_no_change", "scoring", "validation_fraction"),
    loss_names=("loss",),
    fit_seconds=_fit_seconds,
).with_regressor("sklearn.ensemble.HistGradientBoostingRegressor")
