"""Training of a multilayer perceptron with two hidden layers, in single precision.

The optimiser is AdamW (Loshchilov and Hutter 2019), with dropout and a moving average of the weights.

The parameters are one vector: a scale for each input, then each layer's weights (inputs by units) and biases.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bench._arrays import Array
from bench._methods.kernels.compiled import vectorised

LOG_LOSS, SQUARED, ABSOLUTE, POISSON = range(4)
REGRESSION_LOSSES = {"squared": SQUARED, "absolute": ABSOLUTE, "poisson": POISSON}
_ONE, _HALF = np.float32(1), np.float32(0.5)


class Training(NamedTuple):
    """The training rows, the parameters and the optimiser's state."""

    inputs: Array  # (n, p)
    y_true: Array  # (n, outputs) 1 for the row's class, or its value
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
    tilt: float  # added to the slope of the absolute error: 1 - 2q for the quantile q


@vectorised
def _activate(sums: Array, biases: Array, slopes: Array, dropout: float, noise: Array) -> None:
    """Apply the squareplus activation (x + sqrt(x² + 1)) / 2 and inverted dropout, in place.

    `slopes` gets the derivatives.
    """
    rows, units = sums.shape
    rescaling = np.float32(1 / (1 - dropout))
    for row in range(rows):
        draws = noise[row * units : (row + 1) * units]
        for unit in range(units):
            total = sums[row, unit] + biases[unit]
            root = np.sqrt(total * total + _ONE)
            value = (
                (total + root) * _HALF * (rescaling if draws[unit] >= np.float32(dropout) else np.float32(0))
            )
            sums[row, unit], slopes[row, unit] = value, value / root


@vectorised
def _output_errors(
    scores: Array, biases: Array, y_true: Array, weights: Array, loss: int, tilt: float
) -> None:
    """Replace the output layer's scores with the gradient of the batch's mean loss."""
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
            prediction = scores[row, output]
            if loss == LOG_LOSS:
                prediction /= total
            elif loss == POISSON:
                prediction = np.exp(min(prediction, np.float32(20)))
            error = prediction - y_true[row, output]
            scores[row, output] = (
                (np.sign(error) + np.float32(tilt) if loss == ABSOLUTE else error) * weights[row] / rows
            )


@vectorised
def _backpropagate(errors: Array, slopes: Array, sums: Array) -> None:
    """Multiply the errors by the activation's slopes, in place. `sums` gets each column's total."""
    sums[:] = 0
    for row in range(len(errors)):
        for unit in range(len(sums)):
            errors[row, unit] *= slopes[row, unit]
            sums[unit] += errors[row, unit]


@vectorised
def train(
    state: Training, batches: Array, first_step: int, rate: float, noise: Array, offsets: Array
) -> None:
    """Take one AdamW step for each row of `batches`, which lists the indices of a mini-batch.

    `offsets` say where in `noise` each step's dropout draws begin.
    """
    width, units, outputs = state.inputs.shape[1], state.units, state.y_true.shape[1]
    size = batches.shape[1]
    ends = np.cumsum(np.array([width, width * units, units, units * units, units, units * outputs, outputs]))
    parameters, gradient = state.parameters, np.empty_like(state.parameters)
    first = parameters[ends[0] : ends[1]].reshape(width, units)
    second = parameters[ends[2] : ends[3]].reshape(units, units)
    last = parameters[ends[4] : ends[5]].reshape(units, outputs)
    inputs, scaled = np.empty((size, width), np.float32), np.empty((size, width), np.float32)
    y_true, weights = np.empty((size, outputs), np.float32), np.empty(size, np.float32)
    slopes, ones = np.empty((2, size, units), np.float32), np.ones((size, outputs), np.float32)
    for batch in range(len(batches)):
        for row in range(size):
            source = batches[batch, row]
            for column in range(width):
                inputs[row, column] = state.inputs[source, column]
                scaled[row, column] = inputs[row, column] * parameters[column]
            for output in range(outputs):
                y_true[row, output] = state.y_true[source, output]
            weights[row] = state.weights[source]

        # The forward pass.
        hidden1 = np.dot(scaled, first)
        _activate(
            hidden1, parameters[ends[1] : ends[2]], slopes[0], state.dropout, noise[offsets[batch, 0] :]
        )
        hidden2 = np.dot(hidden1, second)
        _activate(
            hidden2, parameters[ends[3] : ends[4]], slopes[1], state.dropout, noise[offsets[batch, 1] :]
        )
        errors = np.dot(hidden2, last)
        _output_errors(errors, parameters[ends[5] :], y_true, weights, state.loss, state.tilt)

        # The backward pass.
        _backpropagate(errors, ones, gradient[ends[5] :])
        np.dot(hidden2.T, errors, gradient[ends[4] : ends[5]].reshape(units, outputs))
        errors = np.dot(errors, last.T)
        _backpropagate(errors, slopes[1], gradient[ends[3] : ends[4]])
        np.dot(hidden1.T, errors, gradient[ends[2] : ends[3]].reshape(units, units))
        errors = np.dot(errors, second.T)
        _backpropagate(errors, slopes[0], gradient[ends[1] : ends[2]])
        np.dot(scaled.T, errors, gradient[ends[0] : ends[1]].reshape(width, units))
        _backpropagate(np.dot(errors, first.T), inputs, gradient[: ends[0]])

        # The update, with a linear warm-up of the rate over 20 steps.
        step = first_step + batch + 1
        step_rate = np.float32(rate * min(step / 20, 1.0))
        bias_correction = np.float32(math.sqrt(1 - 0.95**step) / (1 - 0.9**step))
        # The average reaches back over about a fifth of the steps so far.
        share = np.float32(5 / (step + 4))
        momentum, variance, average = state.momentum, state.variance, state.average
        rates, decays = state.rates, state.decays
        for index in range(len(parameters)):
            slope = gradient[index]
            # The tiny terms keep a weight without a gradient clear of subnormal numbers, which are slow.
            momentum[index] += np.float32(0.1) * (slope - momentum[index]) + np.float32(1e-20)
            variance[index] += np.float32(0.05) * (slope * slope - variance[index]) + np.float32(1e-20)
            move = bias_correction * momentum[index] / (np.sqrt(variance[index]) + np.float32(1e-8))
            parameters[index] -= step_rate * (rates[index] * move + decays[index] * parameters[index])
            average[index] += share * (parameters[index] - average[index])
