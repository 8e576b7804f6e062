"""The entries of a study's `learners` and `steps`."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    StrictBool,
    StrictInt,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from bench._errors import unknown_name
from bench._methods import registry
from bench._methods.base import InputKind
from bench._methods.building import is_reference, to_json_value
from bench._methods.ranges import Range
from bench._secrets import masked_settings
from bench._settings import OneOrMany, Settings, TaskName
from bench._study.protocol import Form, Tuning
from bench._study.resampling import first_after

_MAX_NAME_LENGTH = 100
_MAX_GRID_SIZE = 1000

_Value = Annotated[JsonValue, BeforeValidator(to_json_value)]


class LearnerResources(Settings):
    """The hardware that one job of a learner needs."""

    cores: Annotated[StrictInt, Field(ge=1, le=4096)] = Field(
        default=1, description="Cores for each job. An `n_jobs` that is not set gets them."
    )
    gpus: Annotated[StrictInt, Field(ge=0, le=64)] = Field(default=0, description="GPUs for each job.")


class LearnerSpec(Settings):
    """One entry of `learners`. With a `grid` or `forms` it stands for several learners."""

    name: str = Field(description="What results call it. By default, the last part of `use`.")
    use: str = Field(
        description="A built-in name, a class as `module.Class`, or a function that returns an estimator. "
        "Or one for each task: `{classification: ..., regression: ...}`."
    )
    # Written as `use: {classification: ..., regression: ...}`.
    regressor: SkipJsonSchema[str | None] = None
    params: dict[str, _Value] = Field(
        default_factory=dict, description="Fixed hyperparameters. They leave the search space."
    )
    tune: dict[str, Range] = Field(
        default_factory=dict,
        description="Hyperparameters to search, each with a range. `false` turns a built-in learner's "
        "search off.",
    )
    start: dict[str, _Value] = Field(
        default_factory=dict,
        description="The first trial's values of tuned hyperparameters. A preset has its own. Not under "
        "`tuner: random`.",
    )
    forms: Annotated[tuple[Form, ...], OneOrMany] = Field(
        default=(),
        description="Enter the learner untuned, tuned, or as the ensemble of its trials. Each form is a "
        "learner, such as `svm[tuned]`.",
    )
    untuned: bool = Field(default=False, description="The same as `tune: false`.")
    grid: dict[str, Annotated[list[_Value], Field(min_length=1)]] = Field(
        default_factory=dict,
        description="Hyperparameters with a list of values each. Every combination is a learner, such as "
        "`knn[n_neighbors=5]`, and all share one seed. At most 1,000.",
    )
    tuning: Tuning = Field(
        default=Tuning(), description="Keys that override the study's `tuning` for this learner."
    )
    input: InputKind | None = Field(
        default=None,
        description="Whether it gets a numeric matrix or a pandas frame of the raw columns. By default a "
        "matrix, except for some presets.",
    )
    resources: LearnerResources = Field(
        default=LearnerResources(), description="The cores and GPUs of each of its jobs."
    )
    threshold: Annotated[float, Field(gt=0, lt=1)] | Literal[False] | None = Field(
        default=None,
        description="Predict the positive class from this probability. `false` predicts the likeliest "
        "class. By default, it is chosen for the metric.",
    )
    calibrate: StrictBool | None = Field(
        default=None,
        description="Calibrate its probabilities. By default, where class weights or a sampler shift them, "
        "or where the metric uses them and calibration helps.",
    )
    of: Annotated[tuple[str, ...], Field(min_length=2)] | None = Field(
        default=None, description="The members of an `ensemble`. By default, the study's other learners."
    )
    model: str | None = Field(
        default=None,
        description="In place of `use`: the file of a model that is fitted already. Loading it runs its "
        "code.",
    )
    trained_until: Annotated[str | None, BeforeValidator(lambda given: given and str(given))] = Field(
        default=None,
        description="The last day or moment that the `model` was trained on. Only later rows are tested.",
    )
    unseen_rows: bool = Field(
        default=False, description="States that the `model` was trained on none of the table's rows."
    )

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, given: Any) -> Any:
        """Expand the short forms, and derive `name` and `use` from each other."""
        given = {"use": given} if isinstance(given, str) else given
        if not isinstance(given, Mapping):
            return given
        if isinstance(given.get("tune"), bool):
            given = {**given, "tune": {}, "untuned": not given["tune"]}
        if isinstance(given.get("use"), Mapping):
            by_task = given["use"]
            if set(by_task) != {"classification", "regression"}:
                raise ValueError("use: expected module.Class, or {classification: ..., regression: ...}")
            if "name" not in given:
                raise ValueError("a learner with a class for each task needs a `name`")
            given = {**given, "use": by_task["classification"], "regressor": by_task["regression"]}
        if isinstance(given.get("model"), str) and "use" not in given:
            return {"name": PurePath(given["model"]).stem, "use": registry.FITTED_MODEL, **given}
        if isinstance(given.get("use"), str):
            return {"name": given["use"].rpartition(".")[2], **given}
        if given.get("name") in list(registry.LEARNERS):
            return {"use": given["name"], **given}
        return given

    @field_validator("use", mode="before", json_schema_input_type=str | dict[TaskName, str])
    @classmethod
    def _one_or_by_task(cls, given: Any) -> Any:
        """Tell the JSON schema of the form that `_fill_in` has expanded."""
        return given

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_keys_of_its_kind()
        if len(set(self.forms)) < len(self.forms):
            raise ValueError("forms: one is listed twice")
        if self.forms and self.untuned:
            raise ValueError(
                "`tune: false` leaves no search for `forms`. The form `default` is the untuned one"
            )
        if not (self.name.strip() and self.name.isprintable() and len(self.name) <= _MAX_NAME_LENGTH):
            raise ValueError(
                f"name must be one line of 1 to {_MAX_NAME_LENGTH} characters, but is {self.name!r}"
            )
        _check_parameter_names({"params": self.params, "tune": self.tune, "grid": self.grid})
        if self.size > _MAX_GRID_SIZE:
            raise ValueError(
                f"grid has {self.size:,} learners, and the limit is {_MAX_GRID_SIZE:,}. Use `tune`"
            )
        return self

    def _check_keys_of_its_kind(self) -> None:
        """Refuse keys that do not suit a fitted model, an ensemble or a plain learner."""
        stated = {
            name
            for name, value in self
            if value != type(self).model_fields[name].get_default(call_default_factory=True)
        }
        if self.model is not None:
            unexpected = sorted(
                stated - {"name", "use", "model", "trained_until", "unseen_rows", "resources"}
            )
            if self.use != registry.FITTED_MODEL:
                unexpected.append("use")
            if unexpected:
                raise ValueError(f"a `model` is used as it is, so it takes no `{unexpected[0]}`")
            if self.trained_until is not None:
                first_after(self.trained_until)
        elif self.trained_until is not None or self.unseen_rows:
            raise ValueError("trained_until and unseen_rows belong to a learner that has a `model`")
        elif self.use == "ensemble":
            if unexpected := sorted(stated - {"name", "use", "of", "threshold", "calibrate"}):
                raise ValueError(
                    f"an ensemble takes no `{unexpected[0]}`. Its members do, and `of` lists them"
                )
        elif self.of is not None:
            raise ValueError("`of` lists the members of an ensemble, which needs `use: ensemble`")
        for used in (self.use, self.regressor) if self.model is None else ():
            if used is not None and used not in registry.LEARNERS and not _is_dotted(used):
                raise ValueError(
                    f"{unknown_name('learner', used, registry.LEARNERS)} Or name a class as module.Class"
                )
        if self.regressor == "ensemble":
            raise ValueError("an ensemble serves both tasks. Write `use: ensemble`")

    def for_task(self, task: TaskName) -> LearnerSpec:
        """Return the entry with the class that it names for this task."""
        if task == "regression" and self.regressor is not None:
            return self.model_copy(update={"use": self.regressor})
        return self

    @property
    def learner_names(self) -> list[str]:
        """The names of the learners that this stands for."""
        names = [name for name, _ in self.grid_points()]
        return [form_name(name, form) for name in names for form in self.forms] or names

    @property
    def size(self) -> int:
        """The number of learners that this stands for."""
        return math.prod(map(len, self.grid.values())) * max(len(self.forms), 1)

    def renamed(self, canonical_name: Callable[[str], str]) -> LearnerSpec:
        """Return a copy with one name for each hyperparameter that its library knows by several."""
        written: dict[str, str] = {}
        for name in (*self.params, *self.tune, *self.grid):
            other = written.setdefault(canonical_name(name), name)
            if other != name:
                raise ValueError(f"{other} and {name} are the same parameter. Keep one of them")
        blocks = {
            block: {canonical_name(name): value for name, value in getattr(self, block).items()}
            for block in ("params", "tune", "grid", "start")
        }
        return self.model_copy(update=blocks)

    def grid_points(self) -> list[tuple[str, dict[str, Any]]]:
        """Return the name of each learner that the entry stands for, with its values of the `grid`."""
        points = [
            dict(zip(self.grid, values, strict=True)) for values in itertools.product(*self.grid.values())
        ]
        if not self.grid:
            return [(self.name, {})]
        # No commas, as they separate the names after --learners.
        shown = masked_settings(points, are_parameters=True)
        labels = [" ".join(f"{name}={_label_of(value)}" for name, value in point.items()) for point in shown]
        return [(f"{self.name}[{label}]", point) for label, point in zip(labels, points, strict=True)]


class StepSpec(Settings):
    """A user's transformer or sampler."""

    use: str = Field(description="A transformer or an imbalanced-learn sampler, as `module.Class`.")
    params: dict[str, _Value] = Field(default_factory=dict, description="Fixed hyperparameters.")
    tune: dict[str, Range] = Field(
        default_factory=dict,
        description="Hyperparameters to search together with the learner's, each with a range.",
    )
    input: InputKind = Field(
        default="matrix", description="Whether it gets a numeric matrix or a pandas frame of the raw columns."
    )

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, given: Any) -> Any:
        return {"use": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not _is_dotted(self.use):
            raise ValueError(f"use: expected module.Class, but got {self.use!r}")
        _check_parameter_names({"params": self.params, "tune": self.tune})
        return self


def form_name(learner: str, form: Form) -> str:
    return f"{learner}[{form}]"


def _is_dotted(name: str) -> bool:
    return "." in name and all(map(str.isidentifier, name.split(".")))


def _check_parameter_names(blocks: Mapping[str, Iterable[str]]) -> None:
    """Refuse a name that is no identifier, or that is in more than one of the blocks."""
    block_of: dict[str, str] = {}
    for block, names in blocks.items():
        for name in names:
            if name in block_of:
                raise ValueError(f"{name} is in both {block_of[name]} and {block}. Keep one of them")
            # A pipeline's step may be called onehot-1, as make_pipeline does.
            if not name.replace("-", "_").isidentifier():
                raise ValueError(f"{name!r} is no parameter name. Steps are set under the study's `steps`")
            block_of[name] = block


def _label_of(value: Any) -> str:
    """Format a value of a `grid` for its learner's name."""
    if is_reference(value) and not value.get("params"):
        return str(value["use"].rpartition(".")[2])
    if isinstance(value, dict) and list(value) == ["__items__"]:
        value = dict(map(tuple, value["__items__"]))
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False).replace('"', "")
    return text.replace(",", "").replace(": ", ":")
