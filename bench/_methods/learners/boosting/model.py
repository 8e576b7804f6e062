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
from bench._methods.learners.model import Fold, Model, Validation, watched_loss
from bench._methods.third_party import Context

# On few rows, most of a round goes into scanning bins, and fine ones fit no better.
_FEW_ROWS, _COARSE_BINS = 2000, 63
# A target of numbers has less noise than one of classes, and gains from this many times the rounds.
_FOR_NUMBERS = 3


@dataclass(frozen=True)
class Examples:
    cells: Floats
    #: The places of the columns that are categories.
    categories: list[int]
    #: Counts from 0. Among validation rows, -1 is a class without training rows.
    target: Array
    #: 0 for a target of numbers.
    classes: int
    #: Of mean 1, or None if all rows count alike.
    weights: Floats | None

    def of_known_classes(self) -> Examples:
        known = self.target >= (0 if self.classes else -np.inf)
        weights = None if self.weights is None else self.weights[known]
        return Examples(self.cells[known], self.categories, self.target[known], self.classes, weights)

    def weighed(self, class_weights: Floats | None) -> Floats | None:
        """The rows' weights, times those of their classes."""
        if class_weights is None:
            return self.weights
        return np.asarray(class_weights[self.target] * (1 if self.weights is None else self.weights))


class BoostedTrees(Model):
    """A subclass trains, stops early and predicts with one library, which it imports only then."""

    #: The library's names for the number of rounds and of bins.
    rounds_name: ClassVar[str]
    bins_name: ClassVar[str]
    #: The learning rate of the search, and how many times smaller that of the final fit is.
    quick_rate: ClassVar[float] = 0.25
    slowing: ClassVar[int] = 10

    def __init__(self, parameters: Mapping[str, Any], context: Context, *, stops_early: bool) -> None:
        self._parameters, self._context = dict(parameters), context
        self._stops_early = stops_early and self.rounds_name not in parameters

    def _max_levels(self, parameters: Mapping[str, Any]) -> int | None:
        """The library's limit for one category, if it has one. The rarest levels are then merged."""
        return None

    def _train(self, parameters: dict[str, Any], train: Examples) -> None:
        raise NotImplementedError

    def _output_of(self, cells: Floats) -> Floats:
        raise NotImplementedError

    def _stop_early(
        self,
        parameters: dict[str, Any],
        train: Examples,
        validation: Examples,
        schedule: Schedule,
        shared: Scope,
    ) -> tuple[Floats, int]:
        """The validation rows' output at the best round, and its number."""
        raise NotImplementedError

    def _shaped(self, said: Floats) -> Floats:
        """A new array of the output. For two classes, the libraries give only the second's probability."""
        if said.ndim == 2 or self._context.objective:
            return np.array(said, np.float64).reshape(len(said), -1)
        both = np.empty((len(said), 2))
        both[:, 1] = said
        both[:, 0] = 1 - both[:, 1]
        return both

    def _watched(self, validation: Examples, class_weights: Floats | None) -> Callable[[Floats], float]:
        """A stop that ignored the weights of training would come at the first round."""
        return watched_loss(
            validation.target, validation.weighed(class_weights), validation.classes, self._loss
        )

    def _fit(self, features: Features, target: Array, classes: int, weights: Floats | None = None) -> None:
        self._encoder = Encoder.to_native(features, self._max_levels(self._parameters))
        self._train(
            self._parameters,
            Examples(
                self._encoder.apply(features),
                self._encoder.categories,
                target,
                classes,
                _of_mean_one(weights),
            ),
        )

    def _output(self, features: Features) -> Floats:
        return self._output_of(self._encoder.apply(features))

    def _validate(self, fold: Fold) -> Validation:
        if not self._stops_early:
            return super()._validate(fold)
        schedule = Schedule(
            self.quick_rate,
            self.slowing,
            self._parameters.get("learning_rate"),
            1 if fold.class_count else _FOR_NUMBERS,
        )
        is_coarse = (
            fold.class_count and len(fold.target) < _FEW_ROWS and self.bins_name not in self._parameters
        )
        bins = {self.bins_name: _COARSE_BINS} if is_coarse else {}
        parameters = self._parameters | bins | {"learning_rate": schedule.rate}
        max_levels = self._max_levels(parameters)
        train, validation = fold.shared.get(("examples", max_levels), lambda: _examples(fold, max_levels))
        output, rounds = self._stop_early(parameters, train, validation, schedule, fold.shared)
        findings = {"rounds": rounds, "schedule": schedule, "bins": bins}
        return fold.judge_output(output, findings)


def _examples(fold: Fold, max_levels: int | None) -> tuple[Examples, Examples]:
    encoder = Encoder.to_native(fold.train, max_levels)
    return (
        Examples(
            encoder.apply(fold.train),
            encoder.categories,
            fold.target,
            fold.class_count,
            _of_mean_one(fold.weights),
        ),
        Examples(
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
    """A fold in a library's own form, which all points share. It tells the cache its size."""

    train: Any
    validation: Any
    nbytes: int
