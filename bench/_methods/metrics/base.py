"""The interface of a metric."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from bench._arrays import Array, Floats
from bench._methods.base import Method
from bench._settings import TaskName
from bench._task.base import Objective, Predictions, Task

# `labels` are the predicted classes or numbers. `ranking` is served by decision values or by probabilities.
Needs = Literal["labels", "ranking", "probabilities"]


@dataclass(frozen=True, kw_only=True)
class Metric(Method):
    """A metric: its function, what it needs of a learner, its direction and its bounds."""

    #: What study files and SQL call it.
    name: str
    #: What a sentence calls it.
    label: str
    #: None for a user's function, which serves whatever it is given.
    task: TaskName | None = "classification"
    needs: Needs = "labels"
    higher_is_better: bool
    #: The lowest and the highest value that it can take.
    bounds: tuple[float, float] = (0.0, 1.0)
    #: Whether the value depends on the positive class, and whether there must be one.
    positive: Literal["ignored", "optional", "required"] = "ignored"
    #: Other names that a study may use for it.
    aliases: tuple[str, ...] = ()
    #: The value, or None where these rows leave it undefined. What `needs` names is there.
    compute: Callable[[Predictions], float | None]
    #: Whether a decision rule is tuned for it. For error the likeliest class is best already, and recall or
    #: precision alone would ask for a rule that flags every row, or next to none.
    uses_decision_rule: bool = False
    #: For a cost: its matrix of true by predicted classes, given the labels.
    costs: Callable[[tuple[str, ...]], Floats] | None = None
    #: For regression: the loss that a regressor minimises for it, and whether the value has the target's
    #: unit.
    objective: Objective = "squared"
    has_unit: bool = False
    #: Says why the metric cannot score a target with this minimum and maximum, or gives None.
    target_problem: Callable[[float, float], str | None] = lambda minimum, maximum: None

    def score(self, predictions: Predictions) -> float | None:
        """Compute the metric, or return None where it is undefined for these predictions."""
        if self.needs == "probabilities" and predictions.probabilities is None:
            return None
        if self.needs == "ranking" and predictions.ranking is None:
            return None
        if self.positive == "required" and predictions.task.positive is None:
            return None
        if predictions.weights is not None and not predictions.weights.any():
            return None
        value = self.compute(predictions)
        return float(value) if value is not None and math.isfinite(value) else None

    def loss(self, value: float) -> float:
        """Convert a score so that lower is better. Applied to a loss, it gives the score back."""
        return -value if self.higher_is_better else value

    @property
    def min_loss(self) -> float:
        """The loss of perfect predictions, or minus infinity if that is not known."""
        return min(map(self.loss, self.bounds))

    def loss_of(self, predictions: Predictions) -> float | None:
        score = self.score(predictions)
        return None if score is None else self.loss(score)

    def loss_or_nan(self, predictions: Predictions) -> float:
        """Return the loss, or NaN where it is undefined or the metric refuses these predictions."""
        try:
            loss = self.loss_of(predictions)
        except Exception:
            # A user's function may raise anything, or be absent from an imported study.
            return math.nan
        return math.nan if loss is None else loss

    def baseline_predictions(
        self, task: Task, summary: Floats, y_true: Array, weights: Floats | None = None
    ) -> Predictions:
        """Predict the constant that is best by this metric.

        `summary` is `Task.summary` of the training rows.
        """
        loss = self.loss_of if self.needs == "labels" else None
        return task.baseline_predictions(summary, y_true, weights, loss, self.objective)

    def score_id(self, positive: str | None) -> str:
        """Return the key of stored scores, which names all that they depend on beside the predictions."""
        name = self.id if self.revision in (None, 1) else f"{self.id}@{self.revision}"
        return name if self.positive == "ignored" or positive is None else f"{name}:{positive}"


def builtin(
    name: str, label: str, compute: Callable[[Predictions], float | None], **traits: object
) -> Metric:
    """Define a built-in metric, whose id is its name."""
    given = {"id": name, "name": name, "label": label, "revision": 1, "compute": compute} | traits
    return Metric(**given)  # type: ignore[arg-type]
