"""The element-wise steps of a network that embeds each column, in single precision. BLAS does the rest.

A table has a vector for each slot of each column. A value at a fractional position gets the linear
interpolation of the two slots around it (Gorishniy and others 2022).
"""

from __future__ import annotations

import numpy as np

from bench._arrays import Array
from bench._methods.kernels.compiled import vectorised

# The length of a slot's vector. As a constant, it compiles to one SIMD register.
EMBEDDING = 8
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)


@vectorised
def embed(table: Array, starts: Array, positions: Array, rows: Array, embedded: Array) -> None:
    """Fill `embedded` (rows, columns, EMBEDDING) for these rows. `table` is flat, with a spare last slot."""
    for row in range(len(rows)):
        for column in range(positions.shape[1]):
            position = positions[rows[row], column]
            whole = np.int32(position)
            fraction, slot = position - np.float32(whole), np.uint64((starts[column] + whole) * EMBEDDING)
            for index in range(EMBEDDING):
                low = table[slot + np.uint64(index)]
                high = table[slot + np.uint64(index + EMBEDDING)]
                embedded[row, column, index] = low + fraction * (high - low)


@vectorised
def embedding_gradient(errors: Array, starts: Array, positions: Array, rows: Array, gradient: Array) -> None:
    """Backpropagate through `embed`, into `gradient`, which has the table's shape."""
    gradient[:] = 0
    for row in range(len(rows)):
        for column in range(positions.shape[1]):
            position = positions[rows[row], column]
            whole = np.int32(position)
            fraction, slot = position - np.float32(whole), np.uint64((starts[column] + whole) * EMBEDDING)
            for index in range(EMBEDDING):
                gradient[slot + np.uint64(index)] += (_ONE - fraction) * errors[row, column, index]
            if fraction > 0:
                for index in range(EMBEDDING):
                    gradient[slot + np.uint64(index + EMBEDDING)] += fraction * errors[row, column, index]


@vectorised
def accumulate(steps: Array, spans: Array, sizes: Array, table: Array) -> None:
    """Build the table (slots, EMBEDDING) from its parameters.

    Within each of `spans`, which are a number's knots, a parameter is the step from the knot before, times
    the span's entry in `sizes`, and the middle knot is 0. That keeps neighbouring knots alike.
    """
    table[:] = steps
    for span in range(len(spans)):
        start, end = spans[span, 0], spans[span, 1]
        middle = (start + end) // 2
        table[middle] = 0
        for slot in range(middle + 1, end):
            for index in range(EMBEDDING):
                table[slot, index] = table[slot - 1, index] + sizes[span] * steps[slot, index]
        for slot in range(middle - 1, start - 1, -1):
            for index in range(EMBEDDING):
                table[slot, index] = table[slot + 1, index] + sizes[span] * steps[slot, index]


@vectorised
def accumulate_gradient(gradient: Array, spans: Array) -> None:
    """Backpropagate through `accumulate`, in place. The sizes are left out, as Adam ignores a scale."""
    for span in range(len(spans)):
        start, end = spans[span, 0], spans[span, 1]
        middle = (start + end) // 2
        for slot in range(end - 2, middle, -1):
            for index in range(EMBEDDING):
                gradient[slot, index] += gradient[slot + 1, index]
        for slot in range(start + 1, middle):
            for index in range(EMBEDDING):
                gradient[slot, index] += gradient[slot - 1, index]


@vectorised
def activate(sums: Array, biases: Array, slopes: Array, dropout: float, noise: Array) -> None:
    """Apply x (1 + x / sqrt(x² + 1/2)) / 2, which resembles GELU, and inverted dropout, in place.

    `slopes` gets the derivatives.
    """
    rows, units = sums.shape
    rescaling = np.float32(1 / (1 - dropout))
    for row in range(rows):
        draws = noise[row * units : (row + 1) * units]
        for unit in range(units):
            total = sums[row, unit] + biases[unit]
            kept = rescaling if draws[unit] >= np.float32(dropout) else _ZERO
            inverse = _ONE / np.sqrt(total * total + _HALF)
            gate = _HALF + _HALF * total * inverse
            sums[row, unit] = total * gate * kept
            slopes[row, unit] = (gate + _HALF * _HALF * total * inverse * inverse * inverse) * kept


@vectorised
def backpropagate(errors: Array, slopes: Array, bias_gradient: Array) -> None:
    """Backpropagate through `activate`, in place."""
    bias_gradient[:] = 0
    for row in range(len(errors)):
        for unit in range(len(bias_gradient)):
            errors[row, unit] *= slopes[row, unit]
            bias_gradient[unit] += errors[row, unit]


@vectorised
def adamw(
    parameters: Array, gradient: Array, moments: Array, rates: Array, decays: Array, factor: float, step: int
) -> None:
    """Take one AdamW step. `moments` has two rows, and `factor` is the schedule's share of the `rates`."""
    correction, share = np.float32(np.sqrt(1 - 0.95**step) / (1 - 0.9**step)), np.float32(factor)
    momentum, variance = moments[0], moments[1]
    for index in range(len(rates)):
        slope = gradient[index]
        # The tiny terms keep a weight without a gradient clear of subnormal numbers, which are slow.
        momentum[index] += np.float32(0.1) * (slope - momentum[index]) + np.float32(1e-20)
        variance[index] += np.float32(0.05) * (slope * slope - variance[index]) + np.float32(1e-20)
        move = correction * momentum[index] / (np.sqrt(variance[index]) + np.float32(1e-8))
        parameters[index] -= share * rates[index] * (move + decays[index] * parameters[index])
