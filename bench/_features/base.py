"""What the encodings of columns share: the training rows that they learn from, and the features they give."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Protocol

import numpy as np

from bench._arrays import Array, Bools, Floats, Ints
from bench._columns.base import Levels
from bench._datasets.table_rows import TableRows

# What a learner takes: boosted trees' own input, or a matrix that may or may not be sparse.
Form = Literal["trees", "sparse", "dense"]
EVERY_FORM: tuple[Form, ...] = ("trees", "sparse", "dense")
MATRICES: tuple[Form, ...] = ("sparse", "dense")
# Of more classes, only the largest get a feature of their own.
_MAX_CLASSES = 10
# A continuous target is clipped at these quantiles, so that one huge value sways no encoding.
_CLIPPED_SHARE = 0.002


class Feature(NamedTuple):
    name: str
    forms: tuple[Form, ...] = EVERY_FORM
    # For a category.
    levels: Levels | None = None


class Encoding(Protocol):
    """Makes features from some of a table's columns."""

    @property
    def features(self) -> Sequence[Feature]: ...

    def apply(self, rows: TableRows) -> Sequence[Floats]:
        """Compute each feature for rows that were not trained on."""


class Learned(NamedTuple):
    encoding: Encoding
    # Its features for the training rows. Those that use the target are cross-fitted.
    training_values: Sequence[Floats]


@dataclass(frozen=True)
class TrainingRows:
    rows: TableRows
    # Class indices, or floats.
    target: Array
    row_weights: Floats | None
    # For cross-fitting: pairs of positions among the rows, to learn from and to encode.
    folds: Sequence[tuple[Ints, Ints]]

    @cached_property
    def weights(self) -> Floats:
        """With the mean 1."""
        given = self.row_weights
        return np.ones(len(self.target)) if given is None else given / (given.mean() or 1)

    @cached_property
    def outcomes(self) -> Floats:
        """Rows by standardised columns: the continuous target, or an indicator for each class."""
        if self.target.dtype.kind == "f":
            clipped = self.target.clip(*np.quantile(self.target, [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE]))
            outcomes = (clipped if np.ptp(clipped) else self.target)[:, None]
        else:
            classes, counts = np.unique(self.target, return_counts=True)
            largest = np.sort(classes[np.argsort(-counts, kind="stable")[:_MAX_CLASSES]])
            outcomes = (self.target[:, None] == (largest[1:] if len(classes) == 2 else largest)).astype(float)
        spread = outcomes.std(axis=0)
        return np.asarray((outcomes - outcomes.mean(axis=0)) / np.where(spread > 0, spread, 1))

    @cached_property
    def is_encoded(self) -> Bools:
        """Whether a fold encodes the row. Forward in time, none encodes the earliest rows."""
        is_encoded = np.zeros(len(self.target), bool)
        for _, encoded in self.folds:
            is_encoded[encoded] = True
        return is_encoded

    def significance(self, predicted: Floats) -> float:
        """Return the z-score of the covariance of cross-fitted predictions with the outcomes."""
        products = np.zeros(len(self.target))
        for _, rows in self.folds:
            # Within each fold, or a drift of the target in time would count.
            outcomes, values = (each[rows] - each[rows].mean(axis=0) for each in (self.outcomes, predicted))
            products[rows] = self.weights[rows] * (outcomes * values).sum(axis=1)
        return float(products.sum() / (np.sqrt(np.square(products).sum()) + 1e-12))


def outcome_names(stem: str, count: int) -> list[str]:
    return [stem] if count == 1 else [f"{stem} {number + 1}" for number in range(count)]
