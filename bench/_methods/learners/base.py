"""The interface of a learner."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from bench._methods.base import InputKind, Method, Shape, TableLimits
from bench._methods.building import build_estimator
from bench._methods.ranges import Range
from bench._methods.third_party import Context
from bench._settings import TaskName

if TYPE_CHECKING:
    from bench._methods.learners.model import Model


def scikit_forest_seconds(shape: Shape, parameters: Mapping[str, Any], per_entry: float = 1.2e-8) -> float:
    """Estimate the cost of fitting a scikit-learn forest. It is also the cost model of unknown classes."""
    trees: float = parameters.get("n_estimators", 100)
    return trees * (1.2e-3 + per_entry * shape.sorting * math.sqrt(shape.width))


@dataclass(frozen=True, kw_only=True)
class Learner(Method):
    """An estimator with its default settings and search space. A user's class needs only its name."""

    #: The dotted name of the class, or of a function that returns an instance.
    estimator: str
    #: Hyperparameters and ranges that hold unless the study gives others.
    fixed: Mapping[str, Any] = field(default_factory=dict)
    space: Mapping[str, Range] = field(default_factory=dict)
    #: The first trial of every search, with the hyperparameter that matters most first.
    initial_values: Mapping[str, Any] = field(default_factory=dict)
    #: The bounds in `space` beyond which no value exists, so that a report does not ask for a wider range.
    natural_limits: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    #: Keys of `tuning` that hold unless the study gives others.
    tuning: Mapping[str, Any] = field(default_factory=dict)
    input: InputKind = "matrix"
    #: Whether its model hands its input to an Encoder of the form `native`, and so needs no data frame.
    takes_table_rows: ClassVar[bool] = False
    #: Whether its fit has inner folds of its own, and yields out-of-fold output. It takes no steps.
    validates_itself: ClassVar[bool] = False
    #: The cost of one fit and prediction, given typical values of the numeric parameters.
    fit_seconds: Callable[[Shape, Mapping[str, Any]], float] = scikit_forest_seconds
    #: Other classes that cost about as much, by their dotted names.
    similar: tuple[str, ...] = ()
    #: Hyperparameters for which one fit serves every value.
    free_parameters: tuple[str, ...] = ()
    #: The extra of benchgrid that installs the estimator's library.
    extra: str | None = None
    #: The largest table that it takes.
    limits: TableLimits | None = None
    #: Whether its jobs get a GPU where there is one, though they can do without.
    prefers_gpu: bool = False
    #: For a pretrained learner: the parameter that names its checkpoint file.
    checkpoint_parameter: str | None = None
    #: What its name stands for in regression.
    regressor: Learner | None = None
    #: What its name stands for when it is tuned by another metric than error, which the paper used.
    preset: Learner | None = None

    def with_regressor(self, estimator: str, **changes: Any) -> Learner:
        """Return this learner with a regressor that has the same settings, but for `changes`."""
        twin = replace(self, id=f"{self.id}.regression", estimator=estimator, preset=None, **changes)
        return replace(self, regressor=twin)

    def for_task(self, task: TaskName, tuned_by: str) -> Learner:
        """Return the form of this learner for a task and a tuning metric."""
        if task == "regression":
            return self.regressor or self
        if tuned_by == "error":
            return self
        return self.preset or self

    def search_space(self, given: Mapping[str, Any], gpus: int) -> dict[str, Range]:
        """Return the default ranges of the hyperparameters that the study does not fix."""
        return {name: range_ for name, range_ in self.space.items() if name not in given}

    def revisions_for(self, parameters: Mapping[str, Sequence[Any]], objective: str | None) -> dict[str, int]:
        """Return the job key's extra revisions: changes of the method that affect only these values.

        `objective` is the loss that the study's metric has a regressor minimise.
        """
        is_poisson = self.estimator.startswith("bench.") and "poisson" in parameters.get("loss", ())
        # The text of this key is part of job keys.
        return {"own loss": 1} if is_poisson and objective != "poisson" else {}

    def canonical_name(self, parameter: str) -> str:
        """Resolve an alias to the name that `fixed` and `space` use. May refuse it with ValueError."""
        return parameter

    def check(self, parameter: str, value: Any) -> None:
        """Raise ValueError for a value that the estimator would not refuse before it is fitted."""

    def published_checkpoint(self, parameters: Mapping[str, Any], *, download: bool) -> Path | None:
        """Return the checkpoint for a study that names none, or None if it has not been downloaded."""
        return None

    def needed_columns(self, parameters: Mapping[str, Any]) -> Sequence[str]:
        """The columns that its frame must have, even if a frame would not by default."""
        return ()

    def untuned(self) -> Learner:
        """Return the learner that `tune: false` stands for. It needs another id if it fits differently."""
        return replace(self, space={})

    def model(self, parameters: Mapping[str, Any], context: Context) -> Model:
        """Build an unfitted model."""
        from bench._methods.learners.scikit import as_model

        return as_model(build_estimator(self.estimator, parameters), context)

    def final_parameters(
        self, best: Mapping[str, Any], fit_info: Sequence[Mapping[str, Any]]
    ) -> dict[str, Any]:
        """Return the final fit's hyperparameters, given the best trial and its inner folds' `fit_info`."""
        return dict(best)
