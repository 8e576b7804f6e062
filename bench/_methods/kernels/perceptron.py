"""AdamW for a perceptron with two hidden layers, in 32 bits.

The parameters are one vector: a scale for each input, then each layer's weights (inputs by units) and biases.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bench._arrays import Array
from bench._methods.kernels.compiled import vectorised

LOG_LOSS, SQUARED, ABSOLUTE, POISSON = range(4)
OF_NUMBERS = {"squared": SQUARED, "absolute": ABSOLUTE, "poisson": POISSON}
_ONE, _HALF = np.float32(1), np.float32(0.5)


class Training(NamedTuple):
    inputs: Array  # (n, p)
    truth: Array  # (n, outputs) 1 for the row's class, or its value
    weights: Array  # (n,) of mean 1
    parameters: Array
    rates: Array  # each parameter's share of the learning rate
    decays: Array  # each parameter's weight decay
    momentum: Array
    variance: Array
    average: Array  # of the parameters, over the recent steps
    units: int
    loss: int
    dropout: float


@vectorised
def _activate(sums: Array, biases: Array, slopes: Array, dropout: float, noise: Array) -> None:
    """In place: the ramp (x + sqrt(x² + 1)) / 2. A dropped unit gives 0, and the others make up for it."""
    rows, units = sums.shape
    kept = np.float32(1 / (1 - dropout))
    for row in range(rows):
        chances = noise[row * units : (row + 1) * units]
        for unit in range(units):
            total = sums[row, unit] + biases[unit]
            root = np.sqrt(total * total + _ONE)
            value = (total + root) * _HALF * (kept if chances[unit] >= np.float32(dropout) else np.float32(0))
            sums[row, unit], slopes[row, unit] = value, value / root


@vectorised
def _output_errors(scores: Array, biases: Array, truth: Array, weights: Array, loss: int) -> None:
    """In place: the gradient of the batch's mean loss."""
    rows, outputs = scores.shape
    for row in range(rows):
        top, total = np.float32(-np.inf), np.float32(0)
        for output in range(outputs):
            scores[row, output] += biases[output]
            top = max(top, scores[row, output])
        if loss == LOG_LOSS:
            for output in range(outputs):
                scores[row, output] = np.exp(scores[row, output] - top)
                total += scores[row, output]
        for output in range(outputs):
            said = scores[row, output]
            if loss == LOG_LOSS:
                said /= total
            elif loss == POISSON:
                said = np.exp(min(said, np.float32(20)))
            error = said - truth[row, output]
            scores[row, output] = (np.sign(error) if loss == ABSOLUTE else error) * weights[row] / rows


@vectorised
def _back(errors: Array, slopes: Array, sums: Array) -> None:
    """In place: through the activation. `sums` gets each column's total."""
    sums[:] = 0
    for row in range(len(errors)):
        for unit in range(len(sums)):
            errors[row, unit] *= slopes[row, unit]
            sums[unit] += errors[row, unit]


@vectorised
def train(
    state: Training, batches: Array, first_step: int, rate: float, noise: Array, offsets: Array
) -> None:
    """A step for each row of `batches`, which lists rows. `offsets` place each step's dropout in `noise`."""
    width, outputs, units, size = state.inputs.shape[1], state.truth.shape[1], state.units, batches.shape[1]
    ends = np.cumsum(np.array([width, width * units, units, units * units, units, units * outputs, outputs]))
    own, gradient = state.parameters, np.empty_like(state.parameters)
    first, second = own[ends[0] : ends[1]].reshape(width, units), own[ends[2] : ends[3]].reshape(units, units)
    last = own[ends[4] : ends[5]].reshape(units, outputs)
    given, scaled = np.empty((size, width), np.float32), np.empty((size, width), np.float32)
    truth, weights = np.empty((size, outputs), np.float32), np.empty(size, np.float32)
    slopes, ones = np.empty((2, size, units), np.float32), np.ones((size, outputs), np.float32)
    for place in range(len(batches)):
        for row in range(size):
            source = batches[place, row]
            for column in range(width):
                given[row, column] = state.inputs[source, column]
                scaled[row, column] = given[row, column] * own[column]
            for output in range(outputs):
                truth[row, output] = state.truth[source, output]
            weights[row] = state.weights[source]
        lower = np.dot(scaled, first)
        _activate(lower, own[ends[1] : ends[2]], slopes[0], state.dropout, noise[offsets[place, 0] :])
        upper = np.dot(lower, second)
        _activate(upper, own[ends[3] : ends[4]], slopes[1], state.dropout, noise[offsets[place, 1] :])
        errors = np.dot(upper, last)
        _output_errors(errors, own[ends[5] :], truth, weights, state.loss)

        _back(errors, ones, gradient[ends[5] :])
        np.dot(upper.T, errors, gradient[ends[4] : ends[5]].reshape(units, outputs))
        errors = np.dot(errors, last.T)
        _back(errors, slopes[1], gradient[ends[3] : ends[4]])
        np.dot(lower.T, errors, gradient[ends[2] : ends[3]].reshape(units, units))
        errors = np.dot(errors, second.T)
        _back(errors, slopes[0], gradient[ends[1] : ends[2]])
        np.dot(scaled.T, errors, gradient[ends[0] : ends[1]].reshape(width, units))
        _back(np.dot(errors, first.T), given, gradient[: ends[0]])

        step = first_step + place + 1
        pace = np.float32(rate * min(step / 20, 1.0))
        unbiased = np.float32(math.sqrt(1 - 0.95**step) / (1 - 0.9**step))
        # The average reaches back over about a fifth of the steps so far.
        share = np.float32(5 / (step + 4))
        momentum, variance, average, rates, decays = (
            state.momentum,
            state.variance,
            state.average,
            state.rates,
            state.decays,
        )
        for index in range(len(own)):
            slope = gradient[index]
            # The tiny terms keep a weight without a gradient clear of subnormal numbers, which are slow.
            momentum[index] += np.float32(0.1) * (slope - momentum[index]) + np.float32(1e-20)
            variance[index] += np.float32(0.05) * (slope * slope - variance[index]) + np.float32(1e-20)
            move = unbiased * momentum[index] / (np.sqrt(variance[index]) + np.float32(1e-8))
            own[index] -= pace * (rates[index] * move + decays[index] * own[index])
            average[index] += share * (own[index] - average[index])
