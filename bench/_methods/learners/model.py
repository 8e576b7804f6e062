"""What a job calls to fit a learner and to hear its answers."""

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
from bench._task.regression import Regression, relative_weights

# What a regressor lowers, once its target is scaled and its rows are weighed for the objective.
RegressionLoss = Literal["squared", "absolute", "poisson"]
LOSSES: dict[Objective, RegressionLoss] = {
    "squared": "squared",
    "log": "squared",
    "absolute": "absolute",
    "relative": "absolute",
    "poisson": "poisson",
}


@dataclass(frozen=True)
class Validation:
    #: None if the validation rows leave the metric undefined.
    loss: float | None
    #: What the model said of the validation rows, in the data set's terms, if the loss came from that.
    output: Floats | None = None
    #: What the final fit may want to know, such as the best number of rounds.
    fit_info: Mapping[str, Any] = field(default_factory=dict)

    @property
    def nbytes(self) -> int:
        return 0 if self.output is None else self.output.nbytes


class Fold(NamedTuple):
    """An inner fold after the steps. A learner that takes frames finds frames in place of the features."""

    train: Features
    #: In the model's terms, as `task` codes them.
    target: Array
    validation: Features
    #: The validation rows' target, in the data set's terms.
    y_true: Array
    task: Task
    metric: Metric
    #: For work that other points can use: it belongs to these rows and this learner's fixed settings.
    shared: Scope
    weights: Floats | None = None
    validation_weights: Floats | None = None

    @property
    def class_count(self) -> int:
        return len(self.task.trained)

    @property
    def validation_target(self) -> Array:
        return self.task.coded(self.y_true)

    def judge_predictions(self, predicted: Array) -> Validation:
        said = Predictions(
            self.task, self.y_true, self.task.decoded(predicted), weights=self.validation_weights
        )
        return Validation(self.metric.loss_of(said))

    def judge_output(self, output: Floats, findings: Mapping[str, Any] | None = None) -> Validation:
        decoded = self.task.decoded_output(output)
        said = self.task.predictions(self.y_true, decoded, self.validation_weights)
        return Validation(self.metric.loss_of(said), decoded, findings or {})

    def judge_ranking(self, decision_values: Floats) -> Validation:
        return Validation(self.judge_output(decision_values).loss)


class Model:
    """The hooks start with `_` because our public classifiers inherit them.

    A target of classes counts from 0, and each of its `classes` has a training row. One of numbers has 0
    classes. A model that cannot weigh rows passes over their weights, and its Learner says so.
    """

    _loss: RegressionLoss = "squared"

    def _fit(self, features: Features, target: Array, classes: int, weights: Floats | None = None) -> None:
        raise NotImplementedError

    def _finish(self, features: Features, target: Array, classes: int) -> None:
        """Work that only probabilities need. It follows `_fit`, and is not timed."""

    def _output(self, features: Features) -> Floats | None:
        """Probabilities, by rows and classes, or one column of values. None if it gives only labels."""
        raise NotImplementedError

    def _predict(self, features: Features) -> Array:
        output = self._output(features)
        assert output is not None
        return np.asarray(require_finite(output).argmax(axis=1) if output.shape[1] > 1 else output[:, 0])

    def _decision_values(self, features: Features) -> Floats | None:
        """What AUC ranks by, where that is not the probabilities."""
        return None

    def _validate(self, fold: Fold) -> Validation:
        """Fit and score. An override may take a short cut to the same loss."""
        self._fit(fold.train, fold.target, fold.class_count, fold.weights)
        return self._score_on(fold)

    def _score_on(self, fold: Fold) -> Validation:
        if fold.metric.needs == "labels" and fold.class_count:
            return fold.judge_predictions(self._predict(fold.validation))
        values = self._decision_values(fold.validation) if fold.metric.needs == "ranking" else None
        if values is not None:
            return fold.judge_ranking(values)
        self._finish(fold.train, fold.target, fold.class_count)
        output = self._output(fold.validation)
        if output is None:
            raise ValueError(f"{fold.metric.name} needs predict_proba or decision_function")
        return fold.judge_output(output)


class ScaledTarget(Model):
    """One of our regressors, which then need not care about the target's unit or the metric."""

    def __init__(self, model: Model, objective: Objective) -> None:
        self.model, self.objective = model, objective
        model._loss = LOSSES[objective]

    def _fit(self, features: Features, target: Array, classes: int, weights: Floats | None = None) -> None:
        self.scaling = self._scaling_for(target, weights)
        self.model._fit(features, self.scaling.coded(target), 0, self._weighed(target, weights))

    def _finish(self, features: Features, target: Array, classes: int) -> None:
        self.model._finish(features, self.scaling.coded(target), 0)

    def _output(self, features: Features) -> Floats:
        return self.scaling.decoded(self.model._predict(features))[:, None]

    def _validate(self, fold: Fold) -> Validation:
        scaling = self._scaling_for(fold.target, fold.weights)
        scaled = fold._replace(
            task=scaling,
            target=scaling.coded(fold.target),
            weights=self._weighed(fold.target, fold.weights),
            validation_weights=self._weighed(fold.y_true, fold.validation_weights),
        )
        found = self.model._validate(scaled)
        assert found.output is not None
        # The metric weighs the rows in its own way.
        return fold.judge_output(found.output, found.fit_info) if self.objective == "relative" else found

    def _scaling_for(self, target: Floats, weights: Floats | None) -> Regression:
        return Regression.scaled(target, weights, self.objective)

    def _weighed(self, target: Floats, weights: Floats | None) -> Floats | None:
        return relative_weights(target, weights) if self.objective == "relative" else weights


def watched_loss(
    target: Array, weights: Floats | None, classes: int, loss: RegressionLoss
) -> Callable[[Floats], float]:
    """What early stopping watches, whatever the study's metric: it is smooth, and it is what training lowers.

    It is a function of a model's output. A row of a class without training rows (-1) does not count.
    """
    rows = np.flatnonzero(target >= 0) if classes else np.arange(len(target))
    known, shares = target[rows], np.ones(len(rows)) if weights is None else weights[rows]
    shares = shares / (shares.sum() or 1)
    if classes:
        return lambda output: -float(shares @ np.log(output[rows, known] + 1e-15))
    if loss == "poisson":
        least = known * np.log(known + 1e-15) - known
        return lambda output: float(shares @ (least + output[:, 0] - known * np.log(output[:, 0] + 1e-15)))
    return lambda output: float(shares @ np.abs(output[:, 0] - known) ** (2 if loss == "squared" else 1))


def fit_small_example(model: Model) -> None:
    """A warm-up: it reaches the model's kernels."""
    features, target = small_example()
    task, _ = Classification(("a", "b")).for_training(target)
    model._validate(Fold(features, target, features, target, task, ERROR, Scope()))


def softmax(scores: Floats) -> Floats:
    """Rows by classes, from log scores. scipy's costs more in overhead than small fits do."""
    shares = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))
