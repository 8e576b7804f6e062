"""A model of boosted trees, whatever the library."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bench._arrays import Array, Floats
from bench._methods.cache import Scope
from bench._methods.encoder import Encoder
from bench._methods.features import Features
from bench._methods.learners.boosting.schedule import Schedule
from bench._methods.learners.model import Fold, Model, Validation, stopping_loss
from bench._methods.third_party import Context

# On few rows, most of a round goes into scanning bins, and fine ones fit no better.
_FEW_ROWS = 2000
_COARSE_BINS = 63
# A continuous target has less noise than classes do, and gains from this many times the rounds.
_REGRESSION_ROUNDS_FACTOR = 3


@dataclass(frozen=True)
class EncodedRows:
    """Rows in the form that the boosting libraries take, with their target and weights."""

    values: Floats
    #: The indices of the columns that are categories.
    categories: list[int]
    #: Classes count from 0. Among validation rows, -1 is a class without training rows.
    target: Array
    #: 0 for regression.
    classes: int
    #: Of mean 1, or None if all rows count alike.
    weights: Floats | None

    def of_known_classes(self) -> EncodedRows:
        """Drop the rows of classes that have no training row."""
        known = self.target >= (0 if self.classes else -np.inf)
        weights = None if self.weights is None else self.weights[known]
        return EncodedRows(self.values[known], self.categories, self.target[known], self.classes, weights)

    def combined_weights(self, class_weights: Floats | None) -> Floats | None:
        """Multiply the sample weights by the weights of the rows' classes."""
        if class_weights is None:
            return self.weights
        return np.asarray(class_weights[self.target] * (1 if self.weights is None else self.weights))


class BoostedTrees(Model):
    """The base of the boosting presets.

    A subclass trains, stops early and predicts with one library, which it imports only then.
    """

    #: The library's names for the number of rounds and of bins.
    rounds_name: ClassVar[str]
    bins_name: ClassVar[str]
    #: The learning rate of the search, and how many times smaller that of the final fit is.
    quick_rate: ClassVar[float] = 0.25
    slowing: ClassVar[int] = 10

    def __init__(self, parameters: Mapping[str, Any], context: Context, *, stops_early: bool) -> None:
        self._parameters = dict(parameters)
        self._context = context
        self._stops_early = stops_early and self.rounds_name not in parameters

    def _max_levels(self, parameters: Mapping[str, Any]) -> int | None:
        """Return the library's limit on a category's levels, if any. The rarest levels are then merged."""
        return None

    def _train(self, parameters: dict[str, Any], train: EncodedRows) -> None:
        raise NotImplementedError

    def _output_of(self, values: Floats) -> Floats:
        raise NotImplementedError

    def _stop_early(
        self,
        parameters: dict[str, Any],
        train: EncodedRows,
        validation: EncodedRows,
        schedule: Schedule,
        shared: Scope,
    ) -> tuple[Floats, int]:
        """Train with early stopping. Returns the validation output at the best round, and that round."""
        raise NotImplementedError

    def _as_output(self, predicted: Floats) -> Floats:
        """Copy a library's predictions into an output. For two classes it gives only the second's column."""
        if predicted.ndim == 2 or self._context.objective:
            return np.array(predicted, np.float64).reshape(len(predicted), -1)
        both = np.empty((len(predicted), 2))
        both[:, 1] = predicted
        both[:, 0] = 1 - both[:, 1]
        return both

    def _stopping_loss(
        self, validation: EncodedRows, class_weights: Floats | None
    ) -> Callable[[Floats], float]:
        """Return the validation loss, weighted as in training, or stopping would come at the first round."""
        return stopping_loss(
            validation.target, validation.combined_weights(class_weights), validation.classes, self._loss
        )

    def _fit(self, features: Features, target: Array, classes: int, weights: Floats | None = None) -> None:
        self._encoder = Encoder.to_native(features, self._max_levels(self._parameters))
        values = self._encoder.apply(features)
        train = EncodedRows(values, self._encoder.categories, target, classes, _of_mean_one(weights))
        self._train(self._parameters, train)

    def _output(self, features: Features) -> Floats:
        return self._output_of(self._encoder.apply(features))

    def _validate(self, fold: Fold) -> Validation:
        """Find the best number of rounds by early stopping, and score the fold at that round."""
        if not self._stops_early:
            return super()._validate(fold)
        schedule = Schedule(
            self.quick_rate,
            self.slowing,
            self._parameters.get("learning_rate"),
            1 if fold.class_count else _REGRESSION_ROUNDS_FACTOR,
        )
        is_coarse = (
            fold.class_count and len(fold.target) < _FEW_ROWS and self.bins_name not in self._parameters
        )
        bins = {self.bins_name: _COARSE_BINS} if is_coarse else {}
        parameters = self._parameters | bins | {"learning_rate": schedule.rate}
        max_levels = self._max_levels(parameters)
        train, validation = fold.shared.get(("encoded", max_levels), lambda: _encoded_fold(fold, max_levels))
        output, rounds = self._stop_early(parameters, train, validation, schedule, fold.shared)
        fit_info = {"rounds": rounds, "schedule": schedule, "bins": bins}
        return fold.score_output(output, fit_info)


def _encoded_fold(fold: Fold, max_levels: int | None) -> tuple[EncodedRows, EncodedRows]:
    """Encode a fold's training rows and its validation rows."""
    encoder = Encoder.to_native(fold.train, max_levels)
    return (
        EncodedRows(
            encoder.apply(fold.train),
            encoder.categories,
            fold.target,
            fold.class_count,
            _of_mean_one(fold.weights),
        ),
        EncodedRows(
            encoder.apply(fold.validation),
            encoder.categories,
            fold.validation_target,
            fold.class_count,
            _of_mean_one(fold.validation_weights),
        ),
    )


def _of_mean_one(weights: Floats | None) -> Floats | None:
    return None if weights is None else weights / (weights.mean() or 1)


@dataclass(frozen=True)
class Binned:
    """A fold in a library's own form, which all trials share. `nbytes` tells the cache its size."""

    train: Any
    validation: Any
    nbytes: int
