"""A fitted portfolio: the weighted mean of its members' models."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bench._arrays import Floats
from bench._methods.learners.portfolio.base import ColumnSet, Inputs, Predictor, Problem
from bench._methods.learners.portfolio.columns import Columns
from bench._methods.learners.portfolio.links import Link

# This bounds the memory of the made-up columns.
_ROWS_AT_ONCE = 50_000


@dataclass(frozen=True)
class FittedMember:
    weight: float
    columns: ColumnSet
    predictors: list[Predictor]
    link: Link | None

    def means(self, inputs: Inputs) -> Floats:
        fitted = np.asarray(np.mean([each.predict(inputs) for each in self.predictors], axis=0))
        return fitted if self.link is None else self.link.apply(fitted)


@dataclass(frozen=True)
class Mixture:
    problem: Problem
    columns: Columns
    members: list[FittedMember]

    def output(self, values: Floats) -> Floats:
        parts = np.array_split(values, 1 + len(values) // _ROWS_AT_ONCE)
        return self.problem.output(np.concatenate([self._means(part) for part in parts]))

    def _means(self, values: Floats) -> Floats:
        inputs, widths = self.columns.inputs(values), self.columns.widths
        return np.asarray(
            sum(each.weight * each.means(inputs.first_columns(widths[each.columns])) for each in self.members)
        )
