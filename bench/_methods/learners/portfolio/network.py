"""The members that are neural networks.

Each column is embedded in eight dimensions, piecewise linearly for a number, and has a learned scale, as in
RealMLP. The hidden layers are trained by Muon (Jordan and others 2024), and all else by AdamW. The model is a
moving average of the parameters.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._methods.kernels import embedded_network as kernels
from bench._methods.kernels.embedded_network import EMBEDDING
from bench._methods.learners.portfolio.base import Fit, Inputs, Job, Member, Problem
from bench._methods.learners.portfolio.knots import first_slots

_WARM_UP_STEPS = 10
_DEFAULT_STEPS = 60
# Once the validation loss has stalled, the rates fall to 0 over this share of the steps so far.
_COOLING = 0.35
# A loss must fall by this share to count as progress, and rise by this one to show overfitting.
_MIN_PROGRESS, _OVERFITTED = 5e-4, 0.03
_NOISE = 2**16
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class FittedNetwork:
    problem: Problem
    starts: Ints
    table: Array
    #: Each layer's weights and biases.
    layers: list[tuple[Array, Array]]

    def predict(self, inputs: Inputs) -> Floats:
        # In double precision, so that BLAS rounds a row alike in any batch.
        return self.means(np.ascontiguousarray(inputs.positions), np.float64)

    def means(self, positions: Array, dtype: type) -> Floats:
        scores = np.empty((len(positions), self.problem.score_count))
        for first in range(0, len(positions), _ROWS_AT_ONCE):
            rows = np.arange(first, min(first + _ROWS_AT_ONCE, len(positions)))
            embedded = np.empty((len(rows), positions.shape[1], EMBEDDING), np.float32)
            kernels.embed(self.table.ravel(), self.starts, positions, rows, embedded)
            hidden: Array = embedded.reshape(len(rows), -1).astype(dtype, copy=False)
            for weights, biases in self.layers[:-1]:
                hidden = hidden @ weights
                kernels.activate(hidden, biases, np.empty_like(hidden), 0.0, np.ones(hidden.size, np.float32))
            scores[rows] = hidden @ self.layers[-1][0] + self.layers[-1][1]
        return self.problem.means(scores)


@dataclass(frozen=True, kw_only=True)
class Network(Member):
    #: The hidden layers. Without any, it is a generalised additive model.
    units: tuple[int, ...]
    batch: int
    max_steps: int
    dropout: float
    #: Weight decay, of the layers and of the embeddings.
    decay: float
    embedding_decay: float
    #: How far a number's embedding may bend away from a straight line.
    flexibility: float = 1.0
    #: The learning rates of Muon, and of AdamW for the embeddings, the columns' scales and all else.
    hidden_rate: float = 0.015
    embedding_rate: float = 0.04
    scale_rate: float = 0.02
    rate: float = 0.002

    def keeps_folds(self, fits: Sequence[Fit]) -> bool:
        return True

    def fit(self, job: Job) -> Fit:
        training = _Training(self, job)
        if job.validation is None:
            # As many epochs as the folds' models had, before and while they cooled.
            epochs = np.mean(job.earlier, axis=0) if job.earlier else np.zeros(2)
            steady, cooling = np.ceil(epochs * len(job.train) / training.batch).astype(int).tolist()
            training.advance(steady or _DEFAULT_STEPS)
            training.advance(cooling, training.steps + cooling, cooling)
            return Fit(training.network(), epochs)

        positions = np.ascontiguousarray(job.validation.inputs.positions)
        loss_of = job.problem.loss_on(job.validation.target, job.validation.weights)
        best, best_loss, best_steps, progress_steps = training.network(), math.inf, 0, 0
        end, cooling = self.max_steps, 0
        while training.steps < end:
            training.advance(min(max(5, training.steps // 7), end - training.steps), end, cooling)
            network = training.network()
            loss = loss_of(network.means(positions, np.float32))
            if loss < best_loss * (1 - _MIN_PROGRESS):
                progress_steps = training.steps
            if loss < best_loss:
                best, best_loss, best_steps = network, loss, training.steps
            has_stalled = training.steps > 1.5 * progress_steps + 30 + len(job.train) / training.batch
            if not cooling and (has_stalled or training.steps * (1 + _COOLING) > end):
                if not loss < best_loss * (1 + _OVERFITTED):
                    break
                cooling = math.ceil(_COOLING * training.steps)
                end = training.steps + cooling
        cooled = max(0, best_steps - (end - cooling))
        epochs = np.array([best_steps - cooled, cooled]) * training.batch / len(job.train)
        return Fit(best, epochs, best.means(positions, np.float32))


class _Training:
    """One network's parameters, and the state of their optimisers."""

    def __init__(self, member: Network, job: Job) -> None:
        self._member, self._problem = member, job.problem
        self._random = random = np.random.default_rng(job.seed)
        self._positions = np.ascontiguousarray(job.train.inputs.positions)
        self._outcomes = job.problem.outcomes(job.train.target).astype(np.float32)
        self.batch, self.steps = min(member.batch, len(job.train)), 0
        self._weights = (job.train.weights[:, None] / self.batch).astype(np.float32)
        self._queue = np.empty(0, np.int64)
        self._noise = random.random(_NOISE + self.batch * max(member.units, default=0), np.float32)
        steps = self._lay_out_table(job)

        widths = [len(job.knots) * EMBEDDING, *member.units]
        fan_ins = [len(job.knots), *member.units]
        last = np.zeros((widths[-1], job.problem.score_count))
        # Each block's initial values, AdamW rate and weight decay. Muon's blocks follow them.
        adam_blocks = [
            (steps, member.embedding_rate, member.embedding_decay),
            (np.ones(len(job.knots)), member.scale_rate, member.embedding_decay),
            *((random.normal(0, 0.3, units), member.rate, 0.0) for units in member.units),
            (job.problem.constant_scores(job.train), member.rate, 0.0),
            (last, member.rate, member.decay),
        ]
        blocks = [block for block, _, _ in adam_blocks] + [
            random.normal(0, fan_in**-0.5, shape)
            for fan_in, shape in zip(fan_ins, pairwise(widths), strict=False)
        ]
        self._shapes = [block.shape for block in blocks]
        self._rates, self._decays = (
            np.repeat(
                [block[field] for block in adam_blocks], [block[0].size for block in adam_blocks]
            ).astype(np.float32)
            for field in (1, 2)
        )
        self._parameters = np.concatenate([block.ravel() for block in blocks], dtype=np.float32)
        self._gradient, self._average = np.zeros_like(self._parameters), self._parameters.copy()
        self._moments = np.zeros((2, len(self._parameters)), np.float32)
        self._current, self._slopes = self._blocks(self._parameters), self._blocks(self._gradient)
        self._momenta = self._blocks(self._moments[0]).weights

    def _lay_out_table(self, job: Job) -> Floats:
        """Fix each column's slots in the table of embeddings, and return the initial parameters of those."""
        self._starts = starts = first_slots(job.knots)
        self._column_of_slot = np.append(np.repeat(np.arange(len(job.knots)), np.diff(starts)), 0)
        numbers = [column for column, each in enumerate(job.knots) if not each.is_category]
        self._spans = np.array([(starts[each], starts[each + 1] - 1) for each in numbers], int).reshape(-1, 2)
        self._step_sizes = (self._member.flexibility / np.sqrt(np.diff(starts)[numbers])).astype(np.float32)
        # A number's first dimension starts as the number itself.
        self._linear = np.zeros((starts[-1] + 1, EMBEDDING), np.float32)
        for column, (start, end) in zip(numbers, self._spans, strict=True):
            self._linear[start:end, 0] = job.knots[column].scaled
        return np.asarray(self._random.normal(0, 0.1, self._linear.shape))

    def _blocks(self, vector: Array) -> _Blocks:
        ends = np.cumsum([math.prod(shape) for shape in self._shapes])[:-1]
        parts = [
            part.reshape(shape) for part, shape in zip(np.split(vector, ends), self._shapes, strict=True)
        ]
        last = 3 + len(self._member.units)
        return _Blocks(parts[0], parts[1], parts[2:last], [*parts[last + 1 :], parts[last]])

    def _unscaled_table(self, blocks: _Blocks) -> Array:
        table = np.empty_like(self._linear)
        kernels.accumulate(blocks.steps, self._spans, self._step_sizes, table)
        table += self._linear
        return table

    def network(self) -> FittedNetwork:
        """Return the network of the averaged parameters."""
        blocks = self._blocks(self._average.copy())
        table = self._unscaled_table(blocks) * blocks.scales[self._column_of_slot, None]
        layers = list(zip(blocks.weights, blocks.biases, strict=True))
        return FittedNetwork(self._problem, self._starts, table, layers)

    def advance(self, steps: int, end: int = 0, cooling: int = 0) -> None:
        """Take this many steps. Over the `cooling` steps before `end`, the rates fall linearly to 0."""
        for offsets in self._random.integers(_NOISE, size=(steps, len(self._member.units))).tolist():
            if len(self._queue) < self.batch:
                self._queue = self._random.permutation(len(self._positions))
            rows, self._queue = self._queue[: self.batch], self._queue[self.batch :]
            self._differentiate(rows, offsets)
            share = (end - self.steps) / cooling if cooling else 1.0
            self.steps += 1
            self._update(share * min(self.steps / _WARM_UP_STEPS, 1))

    def _differentiate(self, rows: Ints, noise_offsets: list[int]) -> None:
        """Compute the gradient of a mini-batch's mean loss."""
        current, gradient = self._current, self._slopes
        table, scales = self._unscaled_table(current), current.scales[self._column_of_slot, None]
        embedded = np.empty((len(rows), len(current.scales), EMBEDDING), np.float32)
        kernels.embed((table * scales).ravel(), self._starts, self._positions, rows, embedded)
        activations, slopes = [embedded.reshape(len(rows), -1)], []
        for weights, biases, offset in zip(current.weights, current.biases, noise_offsets, strict=False):
            activations.append(activations[-1] @ weights)
            slopes.append(np.empty_like(activations[-1]))
            kernels.activate(activations[-1], biases, slopes[-1], self._member.dropout, self._noise[offset:])
        means = self._problem.means(activations[-1] @ current.weights[-1] + current.biases[-1])

        errors = self._problem.gradients(means, self._outcomes[rows]) * self._weights[rows]
        errors.sum(axis=0, out=gradient.biases[-1])
        for layer in reversed(range(len(activations))):
            np.dot(activations[layer].T, errors, out=gradient.weights[layer])
            errors = np.dot(errors, current.weights[layer].T)
            if layer:
                kernels.backpropagate(errors, slopes[layer - 1], gradient.biases[layer - 1])
        by_slot = gradient.steps
        kernels.embedding_gradient(
            errors.reshape(embedded.shape), self._starts, self._positions, rows, by_slot.ravel()
        )
        gradient.scales[:] = np.bincount(self._column_of_slot, np.einsum("ij,ij->i", by_slot, table))
        by_slot *= scales
        kernels.accumulate_gradient(by_slot, self._spans)

    def _update(self, share: float) -> None:
        """Move the parameters, at this share of the learning rates."""
        kernels.adamw(
            self._parameters, self._gradient, self._moments, self._rates, self._decays, share, self.steps
        )
        rate = self._member.hidden_rate * share
        hidden = zip(self._current.weights[:-1], self._slopes.weights, self._momenta, strict=False)
        for weights, gradient, momentum in hidden:
            momentum *= 0.9
            momentum += gradient
            weights *= 1 - rate * self._member.decay
            weights -= _orthogonalised(gradient + 0.9 * momentum, rate)
        # The average reaches back over about a fifth of the steps so far.
        self._average += 5 / (self.steps + 4) * (self._parameters - self._average)


@dataclass(frozen=True)
class _Blocks:
    """Views of one vector of parameters."""

    steps: Array
    scales: Array
    biases: list[Array]
    weights: list[Array]


def _orthogonalised(matrix: Array, size: float) -> Array:
    """Bring a matrix's singular values near `size`, by three of Muon's Newton-Schulz iterations.

    They run on the smaller Gram matrix, so that the matrix itself is multiplied only twice.
    """
    is_tall = matrix.shape[0] >= matrix.shape[1]
    gram = np.dot(matrix.T, matrix) if is_tall else np.dot(matrix, matrix.T)
    # Scaled in two steps, since the squares of a tiny gradient's Gram matrix would underflow.
    trace = float(gram.trace()) + 1e-30
    gram /= trace
    norm = math.sqrt(np.vdot(gram, gram)) + 1e-6
    gram /= norm
    product = None
    for remaining in (2, 1, 0):
        factor = np.dot(gram, gram)
        factor *= 2.0315
        factor -= 4.775 * gram
        factor.ravel()[:: len(factor) + 1] += 3.4445
        product = factor if product is None else np.dot(product, factor)
        if remaining:
            gram = np.dot(factor, np.dot(gram, factor))
    assert product is not None
    product *= size / math.sqrt(trace * norm)
    return np.asarray(np.dot(matrix, product) if is_tall else np.dot(product, matrix))
