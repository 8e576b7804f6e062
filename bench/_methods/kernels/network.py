"""Compiled loss, gradient and BFGS for networks with one hidden layer or none, as in R's nnet.

Inputs are (p, n). The weights are one vector: for each hidden unit and then each output, a bias
followed by one weight per input of that unit. With a `baseline`, class 0 has no output of its
own and scores 0.
"""

# The kernel files that this one imports have the digest 892a80b6: see `compiled`.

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
    """A network's training rows and its buffers."""

    inputs: Array  # (p, n)
    y_true: Array  # (K, n) 1 for the row's class
    hidden: Array  # (units, n) activations
    scores: Array  # (K, n) scores, then probabilities
    scratch: Array  # (2, n)
    baseline: int  # 1 or 0
    decay: float


@vectorised
def _layer(weights: Array, start: int, inputs: Array, outputs: Array, first_output: int) -> int:
    """Write weighted sums into the rows of `outputs` from `first_output` on.

    Returns the index of the next layer's first weight.
    """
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
    """Return the summed log loss plus the weight decay, and leave the probabilities in `net.scores`."""
    hidden, scores, scratch, y_true = net.hidden, net.scores, net.scratch, net.y_true
    classes, n = scores.shape
    start = _layer(weights, np.int64(0), net.inputs, hidden, np.int64(0))  # type: ignore[arg-type]
    for unit in range(len(hidden)):
        for row in range(n):
            total = hidden[unit, row]
            logistic = 1.0 / (1.0 + exp(-total if total > -_SATURATION else _SATURATION))
            activation = 1.0 if total > _SATURATION else logistic
            hidden[unit, row] = 0.0 if total < -_SATURATION else activation
    _layer(weights, start, hidden if len(hidden) else net.inputs, scores, net.baseline)
    for row in range(n * net.baseline):
        scores[0, row] = 0.0
    # Softmax: scratch[0] gets each row's highest score, and scratch[1] its sum of exponentials.
    for row in range(n):
        scratch[0, row], scratch[1, row] = scores[0, row], 0.0
    for label in range(1, classes):
        for row in range(n):
            scratch[0, row] = scores[label, row] if scores[label, row] > scratch[0, row] else scratch[0, row]
    result = 0.0
    for label in range(classes):
        for row in range(n):
            shifted_score = scores[label, row] - scratch[0, row]
            result -= y_true[label, row] * shifted_score
            scores[label, row] = exp(shifted_score)
            scratch[1, row] += scores[label, row]
    for label in range(classes):
        for row in range(n):
            scores[label, row] /= scratch[1, row]
    # Each sum lies between 1 and K, so many can be multiplied for one logarithm.
    block = int(1000 / math.log2(classes + 1))
    for first in range(0, n, block):
        sums = scratch[1, first : first + block]
        product = 1.0
        for row in range(len(sums)):
            product *= sums[row]
        result += math.log(product)
    for weight in weights:
        result += net.decay * weight * weight
    return result


@vectorised
def _layer_gradient(error: Array, inputs: Array, gradient: Array, start: int) -> None:
    """Add the gradient of one unit's bias and weights, which begin at index `start`."""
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
    """Fill `gradient` by backpropagation, at the weights of the last call of `loss`."""
    hidden, scores, y_true, error = net.hidden, net.scores, net.y_true, net.scratch[0]
    classes, n = scores.shape
    units, p = len(hidden), len(net.inputs)
    for index in range(len(weights)):
        gradient[index] = 2 * net.decay * weights[index]
    sources = hidden if units else net.inputs
    first_output, per_output = units * (p + 1), len(sources) + 1
    for label in range(net.baseline, classes):
        for row in range(n):
            scores[label, row] -= y_true[label, row]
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
    """Minimise the loss by BFGS with a backtracking line search, updating `weights`.

    This is the variable metric method of Nash (1990), which R's nnet uses. The inverse Hessian is kept as its
    list of updates, so memory is linear in the number of weights. An update consists of the step, and of the
    inverse Hessian times the change in the gradient (`hessian_change`).
    """
    size = len(weights)
    steps, hessian_changes = np.empty((iterations, size)), np.empty((iterations, size))
    curvature, step_factor = np.empty(iterations), np.empty(iterations)
    gradient, previous_gradient = np.empty(size), np.empty(size)
    direction, trial, scaled = np.empty(size), np.empty(size), np.empty(size)

    best = loss(net, weights)
    _gradient(net, weights, gradient)
    iteration, updates = 1, 0
    restart = True
    while iteration < iterations:
        if restart:
            updates = 0
            for index in range(size):
                direction[index] = -gradient[index]

        # The line search.
        slope = _dot(direction, gradient)
        length = 1.0
        moved = False
        value = best
        while slope < 0 and length > 0:
            moved = False
            for index in range(size):
                trial[index] = weights[index] + length * direction[index]
                # A change that vanishes beside 10 is none. Bits are compared, or fast-math would cancel the
                # 10.
                new_bits = np.float64(10.0 + trial[index]).view(np.int64)
                old_bits = np.float64(10.0 + weights[index]).view(np.int64)
                moved |= new_bits != old_bits
            if not moved:
                break
            value = loss(net, trial)
            if value <= best + slope * length * _SUFFICIENT_DECREASE:
                break
            length *= _STEP_SHRINK
            moved = False
        if moved:
            for index in range(size):
                weights[index], previous_gradient[index] = trial[index], gradient[index]
        progress = abs(value - best) > _RELATIVE_TOLERANCE * (abs(best) + _RELATIVE_TOLERANCE)
        if not (moved and progress and value > _LOSS_TOLERANCE):
            # No progress along the gradient ends the search. Along any other direction, it restarts.
            if updates == 0:
                return
            if moved:
                best = value
            restart = True
            continue
        best = value
        _gradient(net, weights, gradient)
        iteration += 1

        # The BFGS update. `scaled` becomes the inverse Hessian so far, times the gradient.
        step, hessian_change = steps[updates], hessian_changes[updates]
        for index in range(size):
            scaled[index] = gradient[index]
        for earlier in range(updates):
            step_part = _dot(steps[earlier], gradient) / curvature[earlier]
            change_part = _dot(hessian_changes[earlier], gradient) / curvature[earlier]
            for index in range(size):
                scaled[index] += (step_factor[earlier] * step_part - change_part) * steps[earlier, index]
                scaled[index] -= step_part * hessian_changes[earlier, index]
        change = previous_gradient
        for index in range(size):
            step[index] = length * direction[index]
            hessian_change[index] = scaled[index] + direction[index]
            change[index] = gradient[index] - previous_gradient[index]
        curvature[updates] = _dot(step, change)
        restart = not curvature[updates] > 0 or updates >= 2 * size
        if not restart:
            step_factor[updates] = 1 + _dot(hessian_change, change) / curvature[updates]
            step_part = _dot(step, gradient) / curvature[updates]
            change_part = _dot(hessian_change, gradient) / curvature[updates]
            for index in range(size):
                correction = (step_factor[updates] * step_part - change_part) * step[
                    index
                ] - step_part * hessian_change[index]
                direction[index] = -scaled[index] - correction
            updates += 1
