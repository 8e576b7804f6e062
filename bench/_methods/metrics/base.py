"""What a metric is, and what it is given."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from bench._arrays import Floats, Ints
from bench._methods.base import Method

# `ranking` is served by decision values or by probabilities.
Needs = Literal["labels", "ranking", "probabilities"]


@dataclass(frozen=True)
class Classes:
    #: The data set's labels, sorted. Everything else counts classes by their place here.
    labels: tuple[str, ...]
    positive: int | None = None

    @classmethod
    def of(cls, labels: tuple[str, ...], positive: str | None) -> Classes:
        return cls(labels, None if positive is None else labels.index(positive))


@dataclass(frozen=True)
class Predictions:
    """What a learner said of some rows, beside the truth. Matrices have a column for every class."""

    classes: Classes
    truth: Ints
    predicted: Ints
    probabilities: Floats | None = None
    decision_values: Floats | None = None

    @property
    def ranking(self) -> Floats | None:
        return self.probabilities if self.decision_values is None else self.decision_values

    @cached_property
    def true_rows(self) -> Ints:
        return self._per_class(self.truth)

    @cached_property
    def predicted_rows(self) -> Ints:
        return self._per_class(self.predicted)

    @cached_property
    def right_rows(self) -> Ints:
        return self._per_class(self.truth[self.truth == self.predicted])

    def _per_class(self, rows: Ints) -> Ints:
        return np.bincount(rows, minlength=len(self.classes.labels))


@dataclass(frozen=True, kw_only=True)
class Metric(Method):
    #: What study files and SQL call it.
    name: str
    #: What a sentence calls it.
    label: str
    needs: Needs
    higher_is_better: bool
    #: The lowest and the highest value that it can take.
    bounds: tuple[float, float] = (0.0, 1.0)
    #: Whether the value depends on the positive class, and whether there must be one.
    positive: Literal["ignored", "optional", "required"] = "ignored"
    #: Other names that a study may use for it.
    aliases: tuple[str, ...] = ()
    #: The value, or None where these rows leave it undefined. What `needs` names is there.
    compute: Callable[[Predictions], float | None]

    def score(self, predictions: Predictions) -> float | None:
        if self.needs == "probabilities" and predictions.probabilities is None:
            return None
        if self.needs == "ranking" and predictions.ranking is None:
            return None
        if self.positive == "required" and predictions.classes.positive is None:
            return None
        value = self.compute(predictions)
        return float(value) if value is not None and math.isfinite(value) else None

    def loss(self, value: float) -> float:
        """Turn a value so that lower is better. Applied to a loss, it gives the value back."""
        return -value if self.higher_is_better else value

    def score_id(self, positive: str | None) -> str:
        """Names all that a value depends on beside the predictions."""
        name = self.id if self.revision in (None, 1) else f"{self.id}@{self.revision}"
        return name if self.positive == "ignored" or positive is None else f"{name}:{positive}"
