"""A perceptron for tables: a few small networks with two hidden layers, averaged."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bench._arrays import Array, Floats
from bench._methods.bounds import require_between
from bench._methods.collinearity import standardising
from bench._methods.features import Features
from bench._methods.learners.base import Learner
from bench._methods.learners.estimators import Classifier, Estimator, Regressor
from bench._methods.learners.model import Fold, Validation, fit_small_example, softmax, watched_loss
from bench._methods.ranges import Range
from bench._methods.standalone import integer_seed
from bench._methods.tuners.compass import quick_tuning

_BATCH, _RATE = 64, 0.01
# Without a search, and the most that a search allows on a small table.
_USUAL_STEPS, _MAX_STEPS = 500, 4000
_MAX_EPOCHS = 40
# The final fit goes further than the inner folds did, since it has more rows.
_FOR_MORE_ROWS = 1.4
# By part of the parameters: its share of the rate, and of the weight decay. The scales of the inputs move
# fast, so that a useless column fades early.
_RATES, _DECAYS = (3, 1, 1, 0.5, 1, 0.5, 1), (2, 1, 0, 1, 0, 1, 0)


@dataclass(frozen=True)
class _Inputs:
    """Numbers with their tails drawn in and then standardised, and categories one-hot coded and centred."""

    median: Floats
    reach: Floats
    mean: Floats
    scale: Floats

    @classmethod
    def learn(cls, features: Features, tails: float) -> _Inputs:
        median = np.median(features.numbers, axis=1, keepdims=True)
        deviation = np.abs(features.numbers - median).mean(axis=1, keepdims=True)
        drawn_in = cls(median, tails * np.where(deviation > 0, deviation, 1), np.zeros(1), np.ones(1))
        mean, scale = standardising(drawn_in.apply(features).T.astype(np.float64))
        is_number = np.repeat(features.is_numeric, np.maximum(features.levels, 1))
        return replace(drawn_in, mean=mean, scale=np.where(is_number[:, None], scale, 0.5))

    def apply(self, features: Features) -> Array:
        values = features.values.copy()
        values[features.is_numeric] = np.arcsinh((features.numbers - self.median) / self.reach)
        columns = Features(values, features.levels).one_hot()
        return np.ascontiguousarray(((columns - self.mean) * self.scale).T, np.float32)


class _Perceptron(Estimator):
    """`networks` networks of `units` units a layer take `steps` steps of AdamW, each on 64 rows.

    A number is drawn in where it lies more than `tails` mean deviations from its median.
    """

    _takes_weights = True

    def __init__(
        self,
        dropout: float = 0.1,
        weight_decay: float = 0.1,
        tails: float = 2.0,
        units: int = 64,
        steps: int | None = None,
        networks: int = 5,
        random_state: Any = None,
    ) -> None:
        self.dropout, self.weight_decay, self.tails = dropout, weight_decay, tails
        self.units, self.steps, self.networks, self.random_state = units, steps, networks, random_state

    def _check_parameters(self) -> None:
        require_between("dropout", self.dropout, 0, 0.9)
        require_between("weight_decay", self.weight_decay, 0, 10)
        require_between("tails", self.tails, 0, above=True)
        require_between("units", self.units, 1, 2048, integer=True)
        require_between("networks", self.networks, 1, integer=True)
        if self.steps is not None:
            require_between("steps", self.steps, 1, integer=True)

    def _fit(self, features: Features, target: Array, classes: int, weights: Floats | None = None) -> None:
        self._inputs = _Inputs.learn(features, self.tails)
        inputs, random = self._inputs.apply(features), np.random.default_rng(integer_seed(self.random_state))
        steps, self._networks = self.steps or max(_USUAL_STEPS, 10 * len(target) // _BATCH), []
        for _ in range(self.networks):
            training = _Training(self, inputs, target, classes, weights, random)
            self._networks.append(training.advance(steps))

    def _output(self, features: Features) -> Floats:
        inputs = self._inputs.apply(features).astype(np.float64)
        return np.asarray(np.mean([self._forward(network, inputs) for network in self._networks], axis=0))

    def _forward(self, network: list[Array], inputs: Array) -> Floats:
        scales, first, first_biases, second, second_biases, last, last_biases = network
        sums = (inputs * scales) @ first + first_biases
        sums = (sums + np.sqrt(sums * sums + 1)) / 2 @ second + second_biases
        scores = np.asarray((sums + np.sqrt(sums * sums + 1)) / 2 @ last + last_biases, np.float64)
        if scores.shape[1] > 1:
            return softmax(scores)
        return np.exp(scores.clip(max=20)) if self._loss == "poisson" else scores

    def _validate(self, fold: Fold) -> Validation:
        """One network stands for all. It is looked at ever less often, and scored at its best."""
        if self.steps is not None:
            return super()._validate(fold)

        def both_inputs() -> tuple[Array, Array]:
            inputs = _Inputs.learn(fold.train, self.tails)
            return inputs.apply(fold.train), inputs.apply(fold.validation)

        train, validation = fold.shared.get(("inputs", self.tails), both_inputs)
        random = np.random.default_rng(integer_seed(self.random_state))
        training = _Training(self, train, fold.target, fold.class_count, fold.weights, random)
        loss = watched_loss(fold.validation_target, fold.validation_weights, fold.class_count, self._loss)
        most = max(_MAX_STEPS, _MAX_EPOCHS * len(train) // _BATCH) * (1 if fold.class_count else 2)
        best, best_loss, best_steps = np.empty(0), math.inf, 0
        while training.steps < min(most, 1.5 * best_steps + 60 + len(train) // _BATCH):
            output = self._forward(training.advance(max(10, training.steps // 6)), validation)
            if (current := loss(output)) < best_loss or not best_steps:
                best, best_loss, best_steps = output, current, training.steps
        return fold.judge_output(best, {"steps": best_steps})


class _Training:
    """One network on its way."""

    def __init__(
        self,
        model: _Perceptron,
        inputs: Array,
        target: Array,
        classes: int,
        weights: Floats | None,
        random: np.random.Generator,
    ) -> None:
        # Imported here, so that a fitted model predicts without numba.
        from bench._methods.kernels import perceptron

        (rows, width), units, outputs = inputs.shape, model.units, max(classes, 1)
        weights = np.ones(rows) if weights is None else weights / weights.mean()
        parts = [
            np.ones(width),
            random.normal(0, width**-0.5, (width, units)),
            random.normal(0, 0.5, units),
            random.normal(0, units**-0.5, (units, units)),
            np.zeros(units),
            np.zeros((units, outputs)),
            np.log(np.bincount(target, weights) / rows + 1e-6) if classes else np.zeros(1),
        ]
        self._shapes, sizes = [part.shape for part in parts], [part.size for part in parts]
        start = np.concatenate([part.ravel() for part in parts], dtype=np.float32)
        self._train, self._random, self.steps = perceptron.train, random, 0
        self._noise = random.random(2**15 + _BATCH * units, np.float32)
        self._state = perceptron.Training(
            inputs=inputs,
            y_true=np.ascontiguousarray(
                target[:, None] == np.arange(classes) if classes else target[:, None], np.float32
            ),
            weights=weights.astype(np.float32),
            parameters=start,
            rates=np.repeat(np.array(_RATES, np.float32), sizes),
            decays=np.repeat(np.array(_DECAYS, np.float32) * np.float32(model.weight_decay), sizes),
            momentum=np.zeros_like(start),
            variance=np.zeros_like(start),
            average=start.copy(),
            units=int(units),
            loss=perceptron.LOG_LOSS if classes else perceptron.REGRESSION_LOSSES[model._loss],
            dropout=float(model.dropout),
        )

    def advance(self, steps: int) -> list[Array]:
        """The network after so many more steps."""
        rows, random = len(self._state.inputs), self._random
        order = np.concatenate([random.permutation(rows) for _ in range(steps * _BATCH // rows + 1)])
        batches, offsets = (
            order[: steps * _BATCH].reshape(steps, _BATCH),
            random.integers(2**15, size=(steps, 2)),
        )
        self._train(self._state, batches, self.steps, _RATE, self._noise, offsets)
        self.steps += steps
        parts = np.split(
            self._state.average.copy(), np.cumsum([math.prod(each) for each in self._shapes])[:-1]
        )
        return [part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=True)]


class PerceptronClassifier(_Perceptron, Classifier):
    pass


class PerceptronRegressor(_Perceptron, Regressor):
    pass


class _Preset(Learner):
    def final_parameters(
        self, best: Mapping[str, Any], findings: Sequence[Mapping[str, Any]]
    ) -> dict[str, Any]:
        steps = [each["steps"] for each in findings if each]
        return {**best, "steps": math.ceil(_FOR_MORE_ROWS * np.mean(steps))} if steps else dict(best)


_FOR_CLASSES = _Preset(
    id="bench.presets.mlp",
    revision=1,
    libraries=("numba",),
    estimator=f"{__name__}.PerceptronClassifier",
    space={
        "dropout": Range(low=0.0, high=0.6),
        "tails": Range(low=0.2, high=20.0, log=True),
        "weight_decay": Range(low=0.003, high=1.0, log=True),
    },
    initial_values={"tails": 2.0, "dropout": 0.18, "weight_decay": 0.1},
    natural_limits={"dropout": (0.0,)},
    tuning=quick_tuning(3),
    fit_seconds=lambda shape, parameters: (
        (400 + shape.rows / 4) * (4e-5 + 4e-7 * (shape.width + shape.classes))
    ),
    warm_up=lambda: fit_small_example(PerceptronClassifier(steps=1, networks=1)),
)
METHOD = _FOR_CLASSES.with_regressor(
    f"{__name__}.PerceptronRegressor", initial_values={"dropout": 0.0, "weight_decay": 0.03, "tails": 2.0}
)
