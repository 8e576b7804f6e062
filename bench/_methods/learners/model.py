"""What a job calls to fit a learner and to hear its answers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bench._arrays import Floats, Ints
from bench._methods.cache import Scope
from bench._methods.features import Features, small_example
from bench._methods.metrics import error
from bench._methods.metrics.base import Classes, Metric, Predictions


class Fold(NamedTuple):
    """An inner fold after the steps. A learner that takes frames finds frames in place of the features."""

    train: Features
    target: Ints
    validation: Features
    #: The validation rows' classes, as places among all of the data set's.
    truth: Ints
    #: The places of the classes that have a training row. `target` and a model's outputs count among these.
    trained: Ints
    classes: Classes
    metric: Metric
    #: For work that other points can use: it belongs to these rows and this learner's fixed settings.
    shared: Scope

    @property
    def class_count(self) -> int:
        return len(self.trained)

    @property
    def validation_target(self) -> Ints:
        """The truth counted as `target` is, with -1 for a class that has no training row."""
        places = np.full(len(self.classes.labels), -1)
        places[self.trained] = np.arange(self.class_count)
        return places[self.truth]

    def loss_of_labels(self, predicted: Ints) -> float | None:
        """None, here and below, if the validation rows leave the metric undefined."""
        return self._loss(Predictions(self.classes, self.truth, self.trained[predicted]))

    def loss_of_scores(self, scores: Floats) -> float | None:
        """`scores` are probabilities, or decision values if the metric only ranks."""
        full = widened(scores, self.trained, len(self.classes.labels))
        return self._loss(Predictions(self.classes, self.truth, self.trained[scores.argmax(axis=1)], full))

    def _loss(self, predictions: Predictions) -> float | None:
        score = self.metric.score(predictions)
        return None if score is None else self.metric.loss(score)


@dataclass(frozen=True)
class Validation:
    loss: float | None
    #: What the final fit may want to know, such as the best number of rounds.
    findings: Mapping[str, Any] = field(default_factory=dict)
    # Spares the cache a look inside.
    nbytes = 0


class Model:
    """The hooks start with `_` because our public classifiers inherit them.

    A target counts from 0, and each of its `classes` has a training row.
    """

    def _fit(self, features: Features, target: Ints, classes: int) -> None:
        raise NotImplementedError

    def _calibrate(self, features: Features, target: Ints, classes: int) -> None:
        """Work that only probabilities need. It follows `_fit`, and is not timed."""

    def _probabilities(self, features: Features) -> Floats | None:
        """Rows by classes, or None if the learner gives none."""
        raise NotImplementedError

    def _predict(self, features: Features) -> Ints:
        probabilities = self._probabilities(features)
        assert probabilities is not None
        return np.asarray(require_finite(probabilities).argmax(axis=1))

    def _decision_values(self, features: Features) -> Floats | None:
        """What AUC ranks by, where that is not the probabilities."""
        return None

    def _validate(self, fold: Fold) -> Validation:
        """Fit and score. An override may take a short cut to the same loss."""
        self._fit(fold.train, fold.target, fold.class_count)
        return self._score_on(fold)

    def _score_on(self, fold: Fold) -> Validation:
        if fold.metric.needs == "labels":
            return Validation(fold.loss_of_labels(self._predict(fold.validation)))
        scores = self._decision_values(fold.validation) if fold.metric.needs == "ranking" else None
        if scores is None:
            self._calibrate(fold.train, fold.target, fold.class_count)
            scores = self._probabilities(fold.validation)
        if scores is None:
            raise ValueError(f"{fold.metric.name} needs predict_proba or decision_function")
        return Validation(fold.loss_of_scores(scores))


def fit_small_example(model: Model) -> None:
    """A warm-up: it reaches the model's kernels."""
    features, target = small_example()
    classes = Classes(("a", "b"))
    model._validate(Fold(features, target, features, target, np.arange(2), classes, error.METHOD, Scope()))


def widened(scores: Floats, trained: Ints, classes: int) -> Floats:
    """With a column for every class of the data set."""
    full = np.zeros((len(scores), classes))
    full[:, trained] = require_finite(scores)
    return full


def require_finite(output: Floats) -> Floats:
    if not np.isfinite(output).all():
        raise ValueError("the learner's output is not finite")
    return output


def softmax(scores: Floats) -> Floats:
    """Rows by classes, from log scores. scipy's costs more in overhead than small fits do."""
    shares = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))
