"""The interface through which a job fits a learner, validates it and predicts with it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from bench._arrays import Array, Floats
from bench._methods.cache import Scope
from bench._methods.features import Features, small_example
from bench._methods.metrics.base import Metric
from bench._methods.metrics.of_labels import ERROR
from bench._task.base import Objective, Predictions, Task, require_finite
from bench._task.classification import Classification
from bench._task.regression import Regression, pinball_losses, relative_weights

# The loss that a regressor minimises, once its target is scaled and its rows are weighted for the objective.
# A number stands for the pinball loss of that quantile.
RegressionLoss = Literal["squared", "absolute", "poisson"] | float
_LOSSES: dict[Objective, RegressionLoss] = {
    "squared": "squared",
    "log": "squared",
    "absolute": "absolute",
    "relative": "absolute",
    "poisson": "poisson",
}


@dataclass(frozen=True)
class Validation:
    """The result of one trial on one inner fold."""

    #: None if the validation rows leave the metric undefined.
    loss: float | None
    #: The decoded output for the validation rows, if the loss was computed from one.
    output: Floats | None = None
    #: What the final fit may want to know, such as the best number of rounds.
    fit_info: Mapping[str, Any] = field(default_factory=dict)

    @property
    def nbytes(self) -> int:
        return 0 if self.output is None else self.output.nbytes


class InnerResults(NamedTuple):
    """What the inner folds gave, in a model that validates itself."""

    #: Each training row's output from the fold that left it out. NaN where none did.
    out_of_fold: Floats
    #: Its members' weights, by their names.
    weights: dict[str, float]

    def decoded(self, task: Task) -> InnerResults:
        is_scored = ~np.isnan(self.out_of_fold[:, 0])
        scored = task.decoded_output(self.out_of_fold[is_scored])
        output = np.full((len(is_scored), scored.shape[1]), np.nan)
        output[is_scored] = scored
        return InnerResults(output, self.weights)


class Fold(NamedTuple):
    """An inner fold after the steps. A learner that takes frames finds frames in place of the features."""

    train: Features
    #: The training rows' target, as `task` encodes it.
    target: Array
    validation: Features
    #: The validation rows' target, not encoded.
    y_true: Array
    task: Task
    metric: Metric
    #: The cache for work that other trials can use. It belongs to these rows and this learner's fixed
    #: settings.
    shared: Scope
    weights: Floats | None = None
    validation_weights: Floats | None = None

    @property
    def class_count(self) -> int:
        return len(self.task.trained)

    @property
    def validation_target(self) -> Array:
        return self.task.coded(self.y_true)

    def score_labels(self, predicted: Array) -> Validation:
        """Score the classes that a model predicts for the validation rows."""
        predictions = Predictions(
            self.task, self.y_true, self.task.decoded(predicted), weights=self.validation_weights
        )
        return Validation(self.metric.loss_of(predictions))

    def score_output(self, output: Floats, fit_info: Mapping[str, Any] | None = None) -> Validation:
        """Score a model's output for the validation rows, and keep it."""
        decoded = self.task.decoded_output(output)
        predictions = self.task.predictions(self.y_true, decoded, self.validation_weights)
        return Validation(self.metric.loss_of(predictions), decoded, fit_info or {})

    def score_ranking(self, decision_values: Floats) -> Validation:
        """Score decision values. They are not kept, since they are no probabilities."""
        return Validation(self.score_output(decision_values).loss)


class Model:
    """A learner with its hyperparameters, as a job uses it.

    The hooks start with `_` because our public classifiers inherit them.

    Classes are numbered from 0, and each of the `classes` has a training row. For regression, `classes` is 0.
    A model that takes no sample weights ignores them, and its Learner says so.
    """

    _loss: RegressionLoss = "squared"

    def _fit(self, features: Features, target: Array, classes: int, weights: Floats | None = None) -> None:
        raise NotImplementedError

    def _finish(self, features: Features, target: Array, classes: int) -> None:
        """Do the work that only probabilities need, such as calibration. It follows `_fit`, untimed."""

    def _output(self, features: Features) -> Floats | None:
        """Return probabilities (rows by classes) or one column of values. None if it gives only labels."""
        raise NotImplementedError

    def _predict(self, features: Features) -> Array:
        """Return each row's class or value."""
        output = self._output(features)
        assert output is not None
        return np.asarray(require_finite(output).argmax(axis=1) if output.shape[1] > 1 else output[:, 0])

    def _decision_values(self, features: Features) -> Floats | None:
        """Return the scores that AUC ranks by, where those are not the probabilities."""
        return None

    def _pop_inner_results(self) -> InnerResults | None:
        """Hand over what the inner folds gave, if it validates itself. The model does not keep that."""
        return None

    def _validate(self, fold: Fold) -> Validation:
        """Fit on an inner fold and score it. An override may take a short cut to the same loss."""
        self._fit(fold.train, fold.target, fold.class_count, fold.weights)
        return self._score_on(fold)

    def _score_on(self, fold: Fold) -> Validation:
        """Score the fitted model on a fold, from the cheapest kind of prediction that the metric takes."""
        if fold.metric.needs == "labels" and fold.class_count:
            return fold.score_labels(self._predict(fold.validation))
        values = self._decision_values(fold.validation) if fold.metric.needs == "ranking" else None
        if values is not None:
            return fold.score_ranking(values)
        self._finish(fold.train, fold.target, fold.class_count)
        output = self._output(fold.validation)
        if output is None:
            raise ValueError(f"{fold.metric.name} needs predict_proba or decision_function")
        return fold.score_output(output)


class ScaledTarget(Model):
    """Wraps one of our regressors, and scales the target and weights the rows for the objective.

    The regressor then need not know the target's unit or the metric.
    """

    def __init__(self, model: Model, objective: Objective) -> None:
        self.model = model
        self.objective = objective
        model._loss = training_loss(objective)

    def _fit(self, features: Features, target: Array, classes: int, weights: Floats | None = None) -> None:
        self.scaling = self._scaling_for(target, weights)
        self.model._fit(features, self.scaling.coded(target), 0, self._weights_for(target, weights))

    def _finish(self, features: Features, target: Array, classes: int) -> None:
        self.model._finish(features, self.scaling.coded(target), 0)

    def _output(self, features: Features) -> Floats:
        return self.scaling.decoded(self.model._predict(features))[:, None]

    def _pop_inner_results(self) -> InnerResults | None:
        results = self.model._pop_inner_results()
        return results and results.decoded(self.scaling)

    def _validate(self, fold: Fold) -> Validation:
        scaling = self._scaling_for(fold.target, fold.weights)
        scaled = fold._replace(
            task=scaling,
            target=scaling.coded(fold.target),
            weights=self._weights_for(fold.target, fold.weights),
            validation_weights=self._weights_for(fold.y_true, fold.validation_weights),
        )
        result = self.model._validate(scaled)
        assert result.output is not None
        if self.objective == "relative":
            # The metric is scored with the rows' own weights, not with those of the objective.
            return fold.score_output(result.output, result.fit_info)
        return result

    def _scaling_for(self, target: Floats, weights: Floats | None) -> Regression:
        return Regression.scaled(target, weights, self.objective)

    def _weights_for(self, target: Floats, weights: Floats | None) -> Floats | None:
        return relative_weights(target, weights) if self.objective == "relative" else weights


def training_loss(objective: Objective) -> RegressionLoss:
    return objective if isinstance(objective, float) else _LOSSES[objective]


def stopping_loss(
    target: Array, weights: Floats | None, classes: int, loss: RegressionLoss
) -> Callable[[Floats], float]:
    """Return the function of a model's output that early stopping monitors.

    It is the training loss, whatever the study's metric, because that is smooth. A row of a class without
    training rows (-1) does not count.
    """
    rows = np.flatnonzero(target >= 0) if classes else np.arange(len(target))
    y_true = target[rows]
    shares = np.ones(len(rows)) if weights is None else weights[rows]
    shares = shares / (shares.sum() or 1)
    if classes:
        return lambda output: -float(shares @ np.log(output[rows, y_true] + 1e-15))
    if isinstance(loss, float):
        return lambda output: float(shares @ pinball_losses(y_true - output[:, 0], loss))
    if loss == "poisson":
        saturated = y_true * np.log(y_true + 1e-15) - y_true
        return lambda output: float(
            shares @ (saturated + output[:, 0] - y_true * np.log(output[:, 0] + 1e-15))
        )
    return lambda output: float(shares @ np.abs(output[:, 0] - y_true) ** (2 if loss == "squared" else 1))


def fit_small_example(model: Model) -> None:
    """Fit the model on a tiny table, so that its kernels are compiled."""
    features, target = small_example()
    task, _ = Classification(("a", "b")).for_training(target)
    model._validate(Fold(features, target, features, target, task, ERROR, Scope()))


def softmax(scores: Floats) -> Floats:
    """Turn log scores (rows by classes) into probabilities. scipy's overhead exceeds a small fit."""
    shares = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))
