"""A study's metric: how it is written, and the method that it stands for."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from bench._hashing import digest
from bench._methods.building import import_object
from bench._settings import Settings, TaskName
from bench._study.user_code import importable, settings_restored, trace_imports

if TYPE_CHECKING:
    from bench._methods.metrics.base import Metric


class MetricSpec(Settings):
    """A name, a cost matrix from true to predicted class, or a function."""

    name: str = Field(
        description="A built-in metric or a scikit-learn scorer. For a cost or a function, what the report "
        "calls it."
    )
    cost: dict[str, dict[str, float]] | None = Field(
        default=None,
        description="The cost of each mistake, by true class and then by predicted class. One that is not "
        "listed costs 1.",
    )
    pinball: Annotated[float, Field(gt=0, lt=1)] | None = Field(
        default=None, description="A quantile to predict, such as 0.9, scored by the pinball loss."
    )
    use: str | None = Field(
        default=None, description="A function of the true and the predicted values, as `module.function`."
    )
    params: dict[str, JsonValue] = Field(
        default_factory=dict, description="Further arguments of the function."
    )
    needs: Literal["labels", "probabilities"] = Field(
        default="labels", description="Whether the function takes predicted labels or probabilities."
    )
    higher_is_better: bool | None = Field(
        default=None, description="The function's direction. It must be stated."
    )

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, given: Any) -> Any:
        """Expand the short forms, and name a cost matrix or a function that has no `name`."""
        if isinstance(given, str):
            given = {"use": given} if "." in given else {"name": given}
        if not isinstance(given, Mapping):
            return given
        if isinstance(given.get("cost"), Mapping):
            return {"name": "cost", **given, "cost": _keyed_by_text(given["cost"])}
        if "pinball" in given:
            return {"name": "pinball", **given}
        if isinstance(given.get("use"), str):
            return {"name": given["use"].rpartition(".")[2], **given}
        return given

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        """Refuse a mix of the keys of a built-in metric, a cost matrix and a function."""
        if self.pinball is not None and (self.cost is not None or self.use is not None):
            raise ValueError("give only one of pinball, cost and use")
        if self.name == "pinball" and self.pinball is None and self.use is None:
            raise ValueError("give the quantile too, as in {pinball: 0.9}")
        if self.use is None:
            if self.params or self.needs != "labels" or self.higher_is_better is not None:
                raise ValueError("params, needs and higher_is_better describe a function, which `use` names")
        elif self.cost is not None:
            raise ValueError("give either cost or use")
        elif "." not in self.use:
            raise ValueError(
                f"use: expected module.function. For a built-in metric, write `metric: {self.use}`"
            )
        elif self.higher_is_better is None:
            raise ValueError(f"say which way is good, as in {{use: {self.use}, higher_is_better: true}}")
        return self


# What has a metric of its own. `classification` covers any number of classes, unless the study gives two
# classes and more each their metric: then `multiclass` stands beside it.
ProblemType = Literal["classification", "multiclass", "regression"]


class MetricByTask(Settings):
    """A `metric` with one entry for each task. A missing one gets its task's default."""

    classification: MetricSpec | None = Field(
        default=None, description="The metric for any number of classes."
    )
    binary: MetricSpec | None = Field(
        default=None, description="The metric for two classes, in place of `classification`."
    )
    multiclass: MetricSpec | None = Field(
        default=None, description="The metric for three classes or more, in place of `classification`."
    )
    regression: MetricSpec | None = Field(default=None, description="The metric for a numeric target.")


def stated_metric(stated: MetricSpec | MetricByTask, problem_type: ProblemType) -> MetricSpec | None:
    """Return the metric that a study's `metric` gives a problem type, or None if it leaves that open."""
    if isinstance(stated, MetricSpec):
        return stated
    if problem_type == "regression":
        return stated.regression
    return (stated.multiclass if problem_type == "multiclass" else stated.binary) or stated.classification


def problem_types_of(stated: MetricSpec | MetricByTask) -> tuple[ProblemType, ...]:
    """List the problem types that a study's `metric` tells apart."""
    if isinstance(stated, MetricByTask) and (stated.binary or stated.multiclass):
        return ("classification", "multiclass", "regression")
    return ("classification", "regression")


def problem_type_of(task: TaskName, classes: int, known: Collection[ProblemType]) -> ProblemType:
    """Return which of the `known` problem types a data set has."""
    return "multiclass" if task == "classification" and classes > 2 and "multiclass" in known else task


def task_of_problem(problem_type: ProblemType) -> TaskName:
    return "regression" if problem_type == "regression" else "classification"


class ResolvedMetric(MetricSpec):
    """A validated metric, as workers get it and runs store it."""

    # For a function: a hash of the user's source, or of the versions of the libraries behind it.
    source: str | None = None

    def method(self, folders: Sequence[Path] = ()) -> Metric:
        """Return the method that computes this metric.

        A function is imported at its first use: from `folders`, or else as any module is.
        """
        from bench._methods import registry
        from bench._methods.metrics.custom import cost_metric, function_metric
        from bench._methods.metrics.of_numbers import pinball_metric

        if self.cost is not None:
            return cost_metric(self.name, self.cost)
        if self.pinball is not None:
            return pinball_metric(self.pinball)
        if self.use is None:
            return registry.metric(self.name)
        dotted = self.use

        def load() -> Any:
            if not folders:
                return import_object(dotted)
            with importable(folders, trace_imports([dotted], folders)), settings_restored():
                return import_object(dotted)

        return function_metric(
            id=f"function-{digest(dotted, self.params, self.needs, self.higher_is_better, self.source)[:16]}",
            name=self.name,
            load=load,
            parameters=self.params,
            needs=self.needs,
            higher_is_better=bool(self.higher_is_better),
        )


ERROR = ResolvedMetric(name="error")


def _keyed_by_text(given: Any) -> Any:
    """Turn a cost matrix's keys into text, as YAML reads the labels 1 and true as a number and a boolean."""
    if not isinstance(given, Mapping):
        return given
    return {str(label): _keyed_by_text(value) for label, value in given.items()}
