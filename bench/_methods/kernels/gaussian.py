"""Squared Euclidean distances and Gaussian (RBF) kernel values, in single precision. Points are rows."""

# The kernel files that this one imports have the digest 892a80b6: see `compiled`.

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._methods.kernels.compiled import borrowing
from bench._methods.kernels.primitives import u64

# Work goes by blocks of this many rows, which stay in the processor's cache between its stages.
_BLOCK = 256
# Up to this many kernel values, computing all is quicker than picking out the support vectors.
_FEW_VALUES = 2**14
# Within the range of single precision.
_MAX_DISTANCE = 1e30
# Below this exponent come subnormal numbers, which are slow.
_MIN_EXPONENT = np.float32(-80)


def distances_among(points: Floats) -> Array:
    """Compute the symmetric matrix of squared distances between all points."""
    n, squares = len(points), np.square(points).sum(axis=1)
    distances = np.empty((n, n), np.float32)
    for top in range(0, n, _BLOCK):
        rows = slice(top, top + _BLOCK)
        for left in range(top, n, _BLOCK):
            columns = slice(left, left + _BLOCK)
            products = points[rows] @ points[columns].T
            _distances_from_products(products, squares[rows], squares[columns], distances[rows], left)
            if left > top:
                _distances_from_products(
                    products.T.copy(), squares[columns], squares[rows], distances[columns], top
                )
    np.fill_diagonal(distances, 0)
    return distances


def distance_blocks(points: Floats, others: Floats) -> Iterator[Array]:
    """Yield the squared distances from `points` to `others`, a block of rows at a time."""
    squares = np.square(others).sum(axis=1)
    for top in range(0, len(points), _BLOCK):
        block = points[top : top + _BLOCK]
        distances = np.empty((len(block), len(others)), np.float32)
        _distances_from_products(block @ others.T, np.square(block).sum(axis=1), squares, distances, 0)
        yield distances


def kernel_among(distances: Array, chosen: Ints, sigma: float) -> Array:
    """Compute the kernel matrix of the `chosen` points, from the distances among all."""
    kernel = np.empty((len(chosen), len(chosen)), np.float32)
    for top in range(0, len(chosen), _BLOCK):
        block = kernel[top : top + _BLOCK]
        _exponents(distances, chosen[top : top + _BLOCK], chosen, np.float32(-sigma), block)
        np.exp(block, out=block)
    return kernel


def kernel_sums(points: Floats, others: Floats, coefficients: Floats, sigma: float) -> Floats:
    """Multiply the kernel between `points` and `others` by the coefficients, a column for each SVM."""
    support = _support(coefficients)
    blocks = distance_blocks(points, others[support])
    return _sums(blocks, np.arange(len(support)), support, coefficients, sigma)


def kernel_sums_at(blocks: list[Array], coefficients: Floats, sigma: float) -> Floats:
    """Compute `kernel_sums` from precomputed blocks of distances to all the others."""
    if len(blocks) == 1 and blocks[0].size <= _FEW_VALUES:
        kernel = np.exp(np.maximum(blocks[0] * np.float32(-sigma), _MIN_EXPONENT))
        return np.asarray(kernel.astype(np.float64) @ coefficients)
    support = _support(coefficients)
    return _sums(blocks, support, support, coefficients, sigma)


def _support(coefficients: Floats) -> Ints:
    """Return the indices of the support vectors: the points with a coefficient in any SVM."""
    return np.flatnonzero(coefficients.reshape(len(coefficients), -1).any(axis=1))


def _sums(
    blocks: Iterable[Array], columns: Ints, support: Ints, coefficients: Floats, sigma: float
) -> Floats:
    """Compute the kernel sums block by block. `columns` are the indices of `support` in the blocks."""
    # Points without a coefficient keep their columns, as zeros, because a sum's rounding depends on them.
    full_width = np.zeros((_BLOCK, len(coefficients)))
    sums = [np.empty((0, *coefficients.shape[1:]))]
    for distances in blocks:
        kernel = np.empty((len(distances), len(support)), np.float32)
        _exponents(distances, np.arange(len(distances)), columns, np.float32(-sigma), kernel)
        _scatter(np.exp(kernel, out=kernel), support, full_width)
        sums.append(full_width[: len(distances)] @ coefficients)
    return np.concatenate(sums)


@borrowing
def _distances_from_products(
    products: Array, row_squares: Array, column_squares: Array, distances: Array, left: int
) -> None:
    """Fill the columns of `distances` from `left` on, as |a|² - 2ab + |b|²."""
    for row in range(len(row_squares)):
        row_square = row_squares[row]
        for column in range(len(column_squares)):
            distance = -2 * products[row, column] + row_square + column_squares[column]
            distance = 0.0 if distance < 0 else distance
            distances[row, u64(left + column)] = _MAX_DISTANCE if distance > _MAX_DISTANCE else distance


@borrowing
def _exponents(distances: Array, rows: Array, columns: Array, factor: Any, exponents: Array) -> None:
    """Fill `exponents` with `factor` times the chosen distances, clipped from below."""
    for row in range(len(rows)):
        source = u64(rows[row])
        for column in range(len(columns)):
            exponent = distances[source, u64(columns[column])] * factor
            exponents[row, column] = _MIN_EXPONENT if exponent < _MIN_EXPONENT else exponent


@borrowing
def _scatter(values: Array, columns: Array, full_width: Array) -> None:
    """Copy `values` into the given columns of `full_width`."""
    for row in range(len(values)):
        for column in range(len(columns)):
            full_width[row, u64(columns[column])] = values[row, column]
