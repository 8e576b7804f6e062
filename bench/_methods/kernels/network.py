"""Compiled loss, gradient and BFGS for networks with one hidden layer or none.

Inputs are (p, n). The weights are one vector: for each hidden unit and then each output, a bias
followed by one weight per input of that unit. With a `baseline`, class 0 has no output of its
own and scores 0.
"""

# The kernel files that this one imports have the digest aeedd3a4: see `compiled`.

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bench._arrays import Array
from bench._methods.kernels.compiled import inlined, vectorised
from bench._methods.kernels.primitives import exp

# R's nnet: its line search, its two stopping rules, and where its logistic function saturates.
_STEP_SHRINK = 0.2
_SUFFICIENT_DECREASE = 1e-4
_LOSS_TOLERANCE = 1e-4
_RELATIVE_TOLERANCE = 1e-8
_SATURATION = 15.0


class Network(NamedTuple):
    inputs: Array  # (p, n)
    truth: Array  # (K, n) 1 for the row's class
    hidden: Array  # (units, n) activations
    scores: Array  # (K, n) scores, then probabilities
    scratch: Array  # (2, n)
    baseline: int  # 1 or 0
    decay: float


@vectorised
def _layer(weights: Array, start: int, inputs: Array, outputs: Array, first_output: int) -> int:
    """Weighted sums into the rows of `outputs` from `first_output` on. Returns the next weight's place."""
    p, n = inputs.shape
    for unit in range(first_output, len(outputs)):
        bias = weights[start]
        for row in range(n):
            outputs[unit, row] = bias
        for source in range(0, p - 3, 4):
            a, b, c, d = weights[start + 1 + source : start + 5 + source]
            for row in range(n):
                outputs[unit, row] += (
                    a * inputs[source, row]
                    + b * inputs[source + 1, row]
                    + c * inputs[source + 2, row]
                    + d * inputs[source + 3, row]
                )
        for source in range(p - p % 4, p):
            weight = weights[start + 1 + source]
            for row in range(n):
                outputs[unit, row] += weight * inputs[source, row]
        start += p + 1
    return start


@vectorised
def loss(net: Network, weights: Array) -> float:
    """Summed log loss plus decay times the squared weights. Leaves probabilities in `net.scores`."""
    hidden, scores, scratch, truth = net.hidden, net.scores, net.scratch, net.truth
    classes, n = scores.shape
    start = _layer(weights, np.int64(0), net.inputs, hidden, np.int64(0))  # type: ignore[arg-type]
    for unit in range(len(hidden)):
        for row in range(n):
            total = hidden[unit, row]
            logistic = 1.0 / (1.0 + exp(-total if total > -_SATURATION else _SATURATION))
            hidden[unit, row] = 0.0 if total < -_SATURATION else 1.0 if total > _SATURATION else logistic
    _layer(weights, start, hidden if len(hidden) else net.inputs, scores, net.baseline)
    for row in range(n * net.baseline):
        scores[0, row] = 0.0
    for row in range(n):
        scratch[0, row], scratch[1, row] = scores[0, row], 0.0
    for label in range(1, classes):
        for row in range(n):
            scratch[0, row] = scores[label, row] if scores[label, row] > scratch[0, row] else scratch[0, row]
    result = 0.0
    for label in range(classes):
        for row in range(n):
            below_top = scores[label, row] - scratch[0, row]
            result -= truth[label, row] * below_top
            scores[label, row] = exp(below_top)
            scratch[1, row] += scores[label, row]
    for label in range(classes):
        for row in range(n):
            scores[label, row] /= scratch[1, row]
    # Each sum lies between 1 and K, so many can be multiplied for one logarithm.
    block = int(1000 / math.log2(classes + 1))
    for first in range(0, n, block):
        product, sums = 1.0, scratch[1, first : first + block]
        for row in range(len(sums)):
            product *= sums[row]
        result += math.log(product)
    for weight in weights:
        result += net.decay * weight * weight
    return result


@vectorised
def _layer_gradient(error: Array, inputs: Array, gradient: Array, start: int) -> None:
    total = 0.0
    for row in range(len(error)):
        total += error[row]
    gradient[start] += total
    for source in range(len(inputs)):
        total = 0.0
        for row in range(len(error)):
            total += error[row] * inputs[source, row]
        gradient[start + 1 + source] += total


@vectorised
def _gradient(net: Network, weights: Array, gradient: Array) -> None:
    """The gradient at the weights of the last call of `loss`."""
    hidden, scores, truth, error = net.hidden, net.scores, net.truth, net.scratch[0]
    (classes, n), units, p = scores.shape, len(hidden), len(net.inputs)
    for index in range(len(weights)):
        gradient[index] = 2 * net.decay * weights[index]
    sources = hidden if units else net.inputs
    first_output, per_output = units * (p + 1), len(sources) + 1
    for label in range(net.baseline, classes):
        for row in range(n):
            scores[label, row] -= truth[label, row]
        _layer_gradient(scores[label], sources, gradient, first_output + (label - net.baseline) * per_output)
    for unit in range(units):
        for row in range(n):
            error[row] = 0.0
        for label in range(net.baseline, classes):
            weight = weights[first_output + (label - net.baseline) * per_output + 1 + unit]
            for row in range(n):
                error[row] += weight * scores[label, row]
        for row in range(n):
            error[row] *= hidden[unit, row] * (1.0 - hidden[unit, row])
        _layer_gradient(error, net.inputs, gradient, unit * (p + 1))


@inlined
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for index in range(len(a)):
        total += a[index] * b[index]
    return total


@vectorised
def minimise(net: Network, weights: Array, iterations: int) -> None:
    """Nash's variable metric method (BFGS with backtracking), which R's nnet uses. Updates `weights`.

    The inverse Hessian is kept as its list of updates, so memory is linear in the number of weights.
    """
    size = len(weights)
    steps, images = np.empty((iterations, size)), np.empty((iterations, size))
    curvature, stretch = np.empty(iterations), np.empty(iterations)
    gradient, previous_gradient = np.empty(size), np.empty(size)
    direction, trial, scaled = np.empty(size), np.empty(size), np.empty(size)

    best = loss(net, weights)
    _gradient(net, weights, gradient)
    iteration, updates, restart = 1, 0, True
    while iteration < iterations:
        if restart:
            updates = 0
            for index in range(size):
                direction[index] = -gradient[index]
        slope, length, moved, value = _dot(direction, gradient), 1.0, False, best
        while slope < 0 and length > 0:
            moved = False
            for index in range(size):
                trial[index] = weights[index] + length * direction[index]
                moved |= np.float64(10.0 + trial[index]).view(np.int64) != np.float64(
                    10.0 + weights[index]
                ).view(np.int64)
            if not moved:
                break
            value = loss(net, trial)
            if value <= best + slope * length * _SUFFICIENT_DECREASE:
                break
            length, moved = length * _STEP_SHRINK, False
        if moved:
            for index in range(size):
                weights[index], previous_gradient[index] = trial[index], gradient[index]
        progress = abs(value - best) > _RELATIVE_TOLERANCE * (abs(best) + _RELATIVE_TOLERANCE)
        if not (moved and progress and value > _LOSS_TOLERANCE):
            # No progress downhill is the end; along any other direction it earns one more try.
            if updates == 0:
                return
            best, restart = value if moved else best, True
            continue
        best = value
        _gradient(net, weights, gradient)
        iteration += 1

        step, image = steps[updates], images[updates]
        for index in range(size):
            scaled[index] = gradient[index]
        for earlier in range(updates):
            along = _dot(steps[earlier], gradient) / curvature[earlier]
            across = _dot(images[earlier], gradient) / curvature[earlier]
            for index in range(size):
                scaled[index] += (stretch[earlier] * along - across) * steps[earlier, index]
                scaled[index] -= along * images[earlier, index]
        change = previous_gradient
        for index in range(size):
            step[index], image[index] = length * direction[index], scaled[index] + direction[index]
            change[index] = gradient[index] - previous_gradient[index]
        curvature[updates] = _dot(step, change)
        restart = not curvature[updates] > 0 or updates >= 2 * size
        if not restart:
            stretch[updates] = 1 + _dot(image, change) / curvature[updates]
            along, across = (
                _dot(step, gradient) / curvature[updates],
                _dot(image, gradient) / curvature[updates],
            )
            for index in range(size):
                correction = (stretch[updates] * along - across) * step[index] - along * image[index]
                direction[index] = -scaled[index] - correction
            updates += 1
