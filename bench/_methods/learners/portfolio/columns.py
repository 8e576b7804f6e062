"""The columns that a portfolio's members read: the table's own, then formulas, then encoded crosses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bench._arrays import Array, Floats, Ints
from bench._methods.learners.portfolio.base import ColumnSet, Inputs, Problem, Rows
from bench._methods.learners.portfolio.crosses import CrossEncoding, find_crosses, keys_of, statistics
from bench._methods.learners.portfolio.formulas import Formula, find_formulas
from bench._methods.learners.portfolio.knots import Knots, locate
from bench._methods.row_splitter import RowSplitter

# The searches take at most this many rows and columns, and of more classes only the largest.
_MAX_SEARCHED_ROWS, _MAX_SEARCHED_COLUMNS, _MAX_CLASSES = 20_000, 64, 4
_MIN_LEVELS_OF_A_LARGE_CATEGORY = 32


@dataclass(frozen=True)
class Columns:
    knots: list[Knots]
    formulas: Sequence[Formula] = ()
    crosses: Sequence[CrossEncoding] = ()
    #: How many of the first columns each set has.
    widths: dict[ColumnSet, int] = field(default_factory=dict)

    @classmethod
    def of_table(cls, values: Floats, levels: Ints) -> Columns:
        """`levels` is 0 for a column of numbers."""
        knots = [
            Knots.of_category(column, count) if count else Knots.of_numbers(column)
            for column, count in zip(values.T, levels.tolist(), strict=True)
        ]
        return cls(knots, widths={"own": len(knots)})

    def up_to(self, used: set[ColumnSet]) -> Columns:
        """Leave out the made-up columns that are in none of these sets."""
        width = max(self.widths[each] for each in used)
        formulas = self.formulas if width > self.widths["own"] else ()
        return Columns(self.knots[:width], formulas, self.crosses if "all" in used else (), self.widths)

    def inputs(self, values: Floats) -> Inputs:
        """Make all columns for rows that were not trained on."""
        made = [each.apply(values) for each in self.formulas] + [each.apply(values) for each in self.crosses]
        values = np.column_stack([values, *made]) if made else values
        return Inputs(values, locate(self.knots, values))


class TrainingColumns:
    """The training rows with their made-up columns.

    Crosses are encoded anew within each fold. Otherwise a validation row's label would reach the training
    rows' features, and a member that memorises rows would earn a weight that it does not deserve.
    """

    def __init__(self, columns: Columns, rows: Rows, problem: Problem, splitter: RowSplitter) -> None:
        self.columns, self._rows, self._problem, self._splitter = columns, rows, problem, splitter
        # For each cross, each row's index among its combinations.
        self._combinations: list[Ints] = []
        outcomes = problem.outcomes(rows.target)
        self._kept_outcomes = np.argsort(-outcomes.sum(axis=0), kind="stable")[:_MAX_CLASSES]
        self._outcomes = outcomes[:, self._kept_outcomes]

    def make_up(self, scored: Ints, means: Floats, candidates: Sequence[int]) -> None:
        """Add the formulas and crosses that explain the residuals of a model's `means` for these rows.

        `candidates` are the columns to make them of, the most important first.
        """
        kept = np.random.default_rng(0).permutation(len(scored))[:_MAX_SEARCHED_ROWS]
        sample, knots = self._rows.take(scored[kept]), self.columns.knots
        gradients = self._problem.gradients(means[kept], self._problem.outcomes(sample.target))
        residuals = gradients[:, self._kept_outcomes] * sample.weights[:, None]
        residuals = np.ascontiguousarray(residuals - residuals.mean(axis=0))
        values = sample.inputs.values

        numbers = [each for each in candidates if not knots[each].is_category and knots[each].slots > 5]
        self._add_formulas(find_formulas(values, sorted(numbers[:_MAX_SEARCHED_COLUMNS]), residuals))
        large = [
            each
            for each in candidates
            if knots[each].is_category and len(knots[each].points) >= _MIN_LEVELS_OF_A_LARGE_CATEGORY
        ]
        repeating = [
            each
            for each in candidates[:_MAX_SEARCHED_COLUMNS]
            if knots[each].is_category or 1 < len(np.unique(values[:, each])) < len(values) / 5
        ]
        self._add_crosses(find_crosses(values, repeating, large, residuals))

    def _add_formulas(self, formulas: list[Formula]) -> None:
        rows, knots = self._rows, self.columns.knots
        if formulas:
            made = np.column_stack([each.apply(rows.inputs.values) for each in formulas])
            new_knots = [Knots.of_numbers(column) for column in made.T]
            self._rows = replace(rows, inputs=rows.inputs.beside(Inputs(made, locate(new_knots, made))))
            knots = knots + new_knots
        self.columns = Columns(knots, formulas, (), self.columns.widths | {"formulas": len(knots)})

    def _add_crosses(self, crosses: Sequence[tuple[int, ...]]) -> None:
        encodings, knots = [], self.columns.knots
        for cross in crosses:
            keys, indices = np.unique(keys_of(self._rows.inputs.values, cross), return_inverse=True)
            self._combinations.append(indices)
            by_key = statistics(indices, len(keys) + 1, self._outcomes, self._rows.weights)
            encodings.append(CrossEncoding(cross, keys, by_key))
        if crosses:
            made = self._cross_fitted(np.arange(len(self._rows)))
            knots = knots + [Knots.of_numbers(column.astype(np.float64)) for column in made.T]
        widths: dict[ColumnSet, int] = {**self.columns.widths, "all": len(knots)}
        self.columns = Columns(knots, self.columns.formulas, encodings, widths)

    def fold(self, train: Ints, validation: Ints) -> tuple[Rows, Rows]:
        """Return a fold's training and validation rows."""
        if not self._combinations:
            return self._rows.take(train), self._rows.take(validation)
        return self.training(train), self._with_crosses(validation, self._encode(train, validation))

    def training(self, rows: Ints) -> Rows:
        """Return rows to train on, whose crosses are cross-fitted among them."""
        return (
            self._with_crosses(rows, self._cross_fitted(rows))
            if self._combinations
            else self._rows.take(rows)
        )

    def _with_crosses(self, rows: Ints, made: Array) -> Rows:
        taken, knots = self._rows.take(rows), self.columns.knots[self.columns.widths["formulas"] :]
        return replace(taken, inputs=taken.inputs.beside(Inputs(made, locate(knots, made))))

    def _cross_fitted(self, rows: Ints) -> Array:
        """Encode each row by others. One that no fold encodes, as the earliest in time, counts as unseen."""
        made = np.zeros((len(rows), len(self._combinations) * (1 + self._outcomes.shape[1])), np.float32)
        for known, encoded in self._splitter.cross_fitting_folds(rows):
            made[encoded] = self._encode(rows[known], rows[encoded])
        return made

    def _encode(self, known: Ints, rows: Ints) -> Array:
        outcomes, weights = self._outcomes[known], self._rows.weights[known]
        return np.hstack(
            [
                statistics(indices[known], indices.max() + 1, outcomes, weights)[indices[rows]]
                for indices in self._combinations
            ]
        )
