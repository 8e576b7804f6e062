"""All that it takes to train one pipeline of a study on one data set's rows, without the home."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bench._arrays import Array, Ints
from bench._datasets.column_types import DateOrder
from bench._datasets.new_rows import TrainedColumns
from bench._datasets.reading import Duplicates
from bench._model.carried_code import CarriedCode
from bench._worker.orders import Plan


@dataclass(frozen=True, eq=False, repr=False)
class Recipe:
    study: str
    definition: str
    dataset: str
    learner: str
    variant: str
    # With just the one pipeline.
    plan: Plan
    code: CarriedCode
    columns: TrainedColumns
    # The classes as the table spells them, and in that order as the user has them.
    classes: tuple[str, ...]
    labels: Array
    positive: str | None
    duplicates: Duplicates
    date_order: DateOrder | None

    @property
    def label_order(self) -> Ints:
        """scikit-learn expects sorted labels, and 10 sorts before 9 only as text."""
        return np.argsort(self.labels)

    @property
    def libraries(self) -> tuple[str, ...]:
        return self.plan.pipelines[0].libraries

    def __repr__(self) -> str:
        variant = "" if self.variant == "none" else f" ({self.variant})"
        return f"{self.learner}{variant} on {self.dataset}, from study {self.study}"
