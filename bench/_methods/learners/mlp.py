"""A multilayer perceptron for tables: the average of a few small networks with two hidden layers."""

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
from bench._methods.learners.model import Fold, Validation, fit_small_example, softmax, stopping_loss
from bench._methods.ranges import Range
from bench._methods.standalone import integer_seed
from bench._methods.tuners.compass import quick_tuning

_BATCH = 64
_RATE = 0.01
# The steps without a search, and the most that a search allows on a small table.
_DEFAULT_STEPS = 500
_MAX_STEPS = 4000
_MAX_EPOCHS = 40
# The final fit goes further than the inner folds did, since it has more rows.
_FOR_MORE_ROWS = 1.4
# For each block of parameters, the factors on the learning rate and on the weight decay. The scales of the
# inputs move fast, so that a useless column fades early.
_RATE_FACTORS = (3, 1, 1, 0.5, 1, 0.5, 1)
_DECAY_FACTORS = (2, 1, 0, 1, 0, 1, 0)


@dataclass(frozen=True)
class _Inputs:
    """The encoding of a network's inputs.

    Numeric features have their tails compressed by arcsinh, and are then standardised. Categories are one-hot
    coded and centred.
    """

    median: Floats
    reach: Floats
    mean: Floats
    scale: Floats

    @classmethod
    def learn(cls, features: Features, tails: float) -> _Inputs:
        median = np.median(features.numbers, axis=1, keepdims=True)
        deviation = np.abs(features.numbers - median).mean(axis=1, keepdims=True)
        unscaled = cls(median, tails * np.where(deviation > 0, deviation, 1), np.zeros(1), np.ones(1))
        mean, scale = standardising(unscaled.apply(features).T.astype(np.float64))
        is_number = np.repeat(features.is_numeric, np.maximum(features.levels, 1))
        return replace(unscaled, mean=mean, scale=np.where(is_number[:, None], scale, 0.5))

    def apply(self, features: Features) -> Array:
        values = features.values.copy()
        values[features.is_numeric] = np.arcsinh((features.numbers - self.median) / self.reach)
        columns = Features(values, features.levels).one_hot()
        return np.ascontiguousarray(((columns - self.mean) * self.scale).T, np.float32)


class _Perceptron(Estimator):
    """`networks` networks with `units` units a layer, each trained by `steps` AdamW steps on 64 rows.

    A value is compressed where it lies more than `tails` mean deviations from its feature's median.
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
        self.dropout = dropout
        self.weight_decay = weight_decay
        self.tails = tails
        self.units = units
        self.steps = steps
        self.networks = networks
        self.random_state = random_state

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
        inputs = self._inputs.apply(features)
        random = np.random.default_rng(integer_seed(self.random_state))
        steps = self.steps or max(_DEFAULT_STEPS, 10 * len(target) // _BATCH)
        self._networks = []
        for _ in range(self.networks):
            training = _Training(self, inputs, target, classes, weights, random)
            self._networks.append(training.advance(steps))

    def _output(self, features: Features) -> Floats:
        inputs = self._inputs.apply(features).astype(np.float64)
        return np.asarray(np.mean([self._forward(network, inputs) for network in self._networks], axis=0))

    def _forward(self, network: list[Array], inputs: Array) -> Floats:
        """Compute one network's output, as the training kernel does but without dropout."""
        scales, first, first_biases, second, second_biases, last, last_biases = network
        sums = (inputs * scales) @ first + first_biases
        sums = _squareplus(sums) @ second + second_biases
        scores = np.asarray(_squareplus(sums) @ last + last_biases, np.float64)
        if scores.shape[1] > 1:
            return softmax(scores)
        return np.exp(scores.clip(max=20)) if self._loss == "poisson" else scores

    def _validate(self, fold: Fold) -> Validation:
        """Train a single network with early stopping, checking it at growing intervals."""
        if self.steps is not None:
            return super()._validate(fold)

        def both_inputs() -> tuple[Array, Array]:
            inputs = _Inputs.learn(fold.train, self.tails)
            return inputs.apply(fold.train), inputs.apply(fold.validation)

        train, validation = fold.shared.get(("inputs", self.tails), both_inputs)
        random = np.random.default_rng(integer_seed(self.random_state))
        training = _Training(self, train, fold.target, fold.class_count, fold.weights, random)
        loss = stopping_loss(fold.validation_target, fold.validation_weights, fold.class_count, self._loss)
        max_steps = max(_MAX_STEPS, _MAX_EPOCHS * len(train) // _BATCH) * (1 if fold.class_count else 2)
        best, best_loss, best_steps = np.empty(0), math.inf, 0
        while training.steps < min(max_steps, 1.5 * best_steps + 60 + len(train) // _BATCH):
            output = self._forward(training.advance(max(10, training.steps // 6)), validation)
            current = loss(output)
            if current < best_loss or not best_steps:
                best, best_loss, best_steps = output, current, training.steps
        return fold.score_output(best, {"steps": best_steps})


def _squareplus(sums: Array) -> Array:
    return np.asarray((sums + np.sqrt(sums * sums + 1)) / 2)


class _Training:
    """The state of one network during training."""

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

        rows, width = inputs.shape
        units = model.units
        outputs = max(classes, 1)
        weights = np.ones(rows) if weights is None else weights / weights.mean()
        # The input scales, then each layer's weights and biases. The output starts at the class priors.
        parts = [
            np.ones(width),
            random.normal(0, width**-0.5, (width, units)),
            random.normal(0, 0.5, units),
            random.normal(0, units**-0.5, (units, units)),
            np.zeros(units),
            np.zeros((units, outputs)),
            np.log(np.bincount(target, weights) / rows + 1e-6) if classes else np.zeros(1),
        ]
        self._shapes = [part.shape for part in parts]
        sizes = [part.size for part in parts]
        start = np.concatenate([part.ravel() for part in parts], dtype=np.float32)
        self._train = perceptron.train
        self._random = random
        self.steps = 0
        self._noise = random.random(2**15 + _BATCH * units, np.float32)
        loss, tilt = (
            ("absolute", 1 - 2 * model._loss) if isinstance(model._loss, float) else (model._loss, 0.0)
        )
        self._state = perceptron.Training(
            inputs=inputs,
            y_true=np.ascontiguousarray(
                target[:, None] == np.arange(classes) if classes else target[:, None], np.float32
            ),
            weights=weights.astype(np.float32),
            parameters=start,
            rates=np.repeat(np.array(_RATE_FACTORS, np.float32), sizes),
            decays=np.repeat(np.array(_DECAY_FACTORS, np.float32) * np.float32(model.weight_decay), sizes),
            momentum=np.zeros_like(start),
            variance=np.zeros_like(start),
            average=start.copy(),
            units=int(units),
            loss=perceptron.LOG_LOSS if classes else perceptron.REGRESSION_LOSSES[loss],
            tilt=tilt,
            dropout=float(model.dropout),
        )

    def advance(self, steps: int) -> list[Array]:
        """Take this many more steps, and return the moving average of the parameters, block by block."""
        rows = len(self._state.inputs)
        epochs = [self._random.permutation(rows) for _ in range(steps * _BATCH // rows + 1)]
        batches = np.concatenate(epochs)[: steps * _BATCH].reshape(steps, _BATCH)
        offsets = self._random.integers(2**15, size=(steps, 2))
        self._train(self._state, batches, self.steps, _RATE, self._noise, offsets)
        self.steps += steps
        ends = np.cumsum([math.prod(shape) for shape in self._shapes])
        parts = np.split(self._state.average.copy(), ends[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=True)]


class PerceptronClassifier(_Perceptron, Classifier):
    """The multilayer perceptron under the log loss."""


class PerceptronRegressor(_Perceptron, Regressor):
    """The multilayer perceptron under the squared, absolute or Poisson loss."""


class _Preset(Learner):
    """The learner whose final fit takes its number of steps from early stopping on the inner folds."""

    def final_parameters(
        self, best: Mapping[str, Any], fit_info: Sequence[Mapping[str, Any]]
    ) -> dict[str, Any]:
        steps = [fold["steps"] for fold in fit_info if fold]
        return {**best, "steps": math.ceil(_FOR_MORE_ROWS * np.mean(steps))} if steps else dict(best)


_CLASSIFIER = _Preset(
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
METHOD = _CLASSIFIER.with_regressor(
    f"{__name__}.PerceptronRegressor", initial_values={"dropout": 0.0, "weight_decay": 0.03, "tails": 2.0}
)
