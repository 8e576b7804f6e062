"""What a job calls to fit a learner and to hear its answers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bench._arrays import Array, Floats
from bench._methods.cache import Scope
from bench._methods.features import Features, small_example
from bench._methods.metrics.base import Metric
from bench._methods.metrics.of_labels import ERROR
from bench._task.base import Predictions, Task, require_finite
from bench._task.classification import Classification


@dataclass(frozen=True)
class Validation:
    #: None if the validation rows leave the metric undefined.
    loss: float | None
    #: What the model said of the validation rows, in the data set's terms, if the loss came from that.
    output: Floats | None = None
    #: What the final fit may want to know, such as the best number of rounds.
    findings: Mapping[str, Any] = field(default_factory=dict)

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
    truth: Array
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
        return self.task.coded(self.truth)

    def judge_predictions(self, predicted: Array) -> Validation:
        said = Predictions(
            self.task, self.truth, self.task.decoded(predicted), weights=self.validation_weights
        )
        return Validation(self.metric.loss_of(said))

    def judge_output(self, output: Floats, findings: Mapping[str, Any] | None = None) -> Validation:
        decoded = self.task.decoded_output(output)
        said = self.task.predictions(self.truth, decoded, self.validation_weights)
        return Validation(self.metric.loss_of(said), decoded, findings or {})

    def judge_ranking(self, decision_values: Floats) -> Validation:
        return Validation(self.judge_output(decision_values).loss)


class Model:
    """The hooks start with `_` because our public classifiers inherit them.

    A target of classes counts from 0, and each of its `classes` has a training row. One of numbers has 0
    classes. A model that cannot weigh rows passes over their weights, and its Learner says so.
    """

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


def fit_small_example(model: Model) -> None:
    """A warm-up: it reaches the model's kernels."""
    features, target = small_example()
    task, _ = Classification(("a", "b")).for_training(target)
    model._validate(Fold(features, target, features, target, task, ERROR, Scope()))


def softmax(scores: Floats) -> Floats:
    """Rows by classes, from log scores. scipy's costs more in overhead than small fits do."""
    shares = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))
