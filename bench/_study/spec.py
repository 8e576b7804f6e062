"""The schema of a study file. Airflow imports this at every parse, so it stays light."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    StrictInt,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from bench._errors import unknown_name
from bench._methods import registry
from bench._methods.ranges import Range
from bench._settings import OneOrMany, PlainName, Seconds, Settings, short_repr
from bench._sources.spec import DatasetSpec
from bench._study.entries import LearnerSpec, StepSpec
from bench._study.metric import MetricByTask, MetricSpec
from bench._study.operations import AirflowLabels, Notification, Publishing, Schedule
from bench._study.protocol import ALL, AUTO, NONE, PAPER_VARIANTS, Explain, Tuning, steps_of, variant_name
from bench._study.resampling import Resampling

MAX_JOBS = 2_000_000


def _number_or_range(given: Any) -> Any:
    """Validate a built-in step's hyperparameter: a number, a range or the word `tune`."""
    if isinstance(given, Mapping | list):
        return Range.model_validate(given)
    if isinstance(given, int | float) and not isinstance(given, bool):
        return float(given)
    if given != "tune":
        raise ValueError(f"expected `tune`, a number or a range, but got {short_repr(given)}")
    return given


_BUILTIN_STEPS = TypeAdapter(dict[str, dict[str, Annotated[Any, BeforeValidator(_number_or_range)]]])
_USER_STEPS = TypeAdapter(dict[str, StepSpec])


class Compare(Settings):
    """A study's `compare` block."""

    control: str | None = Field(
        default=None,
        description="The learner that the others are compared with. It stays the choice unless another is "
        "significantly better. A pipeline can be named as in the report.",
    )
    rope: Annotated[float, Field(ge=0)] | None = Field(
        default=None,
        description="The region of practical equivalence: differences in the metric up to this size count "
        "as none.",
    )


class ExternalScores(Settings):
    """A study's `external_scores` block: a file with a row for each data set and method."""

    path: Path = Field(
        description="A file with the columns `dataset`, `method` and the score, in any format that a data "
        "set may have."
    )
    score: str = Field(
        default="score",
        description="The column of scores. One called `error` holds 1 - AUC where the metric is AUC, and "
        "likewise for other metrics whose best is 1.",
    )
    iteration: Annotated[StrictInt, Field(ge=0)] | None = Field(
        default=None,
        description="The split that the scores are from, counted from 0. Without it, and without a column "
        "`iteration`, they are means over all splits.",
    )
    methods: Annotated[tuple[str, ...], OneOrMany] = Field(
        default=(), description="The methods to take. By default, all."
    )
    citation: str | None = Field(default=None, description="Who published the scores, for the bibliography.")

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str | Path) else given


class Outputs(Settings):
    """A study's `store` block: what its records keep beside scores and times."""

    predictions: bool = Field(
        default=True,
        description="Keep the prediction for each test row. Other metrics, subgroups and most intervals "
        "need them.",
    )
    traces: bool = Field(default=True, description="Keep each tuning trial.")

    @property
    def wanted(self) -> list[str]:
        return [name for name, is_wanted in self if is_wanted]


class Study(Settings):
    """A validated study file."""

    name: PlainName = Field(
        description="Names the study in SQL and in Airflow: letters, digits, `-`, `_` and `.`. By default, "
        "the file's name."
    )
    description: str = Field(default="", description="Shown in Airflow and in the report.")
    extends: str | None = Field(
        default=None,
        description="Another study file, or a built-in study, whose settings this one starts from.",
    )
    seed: Annotated[StrictInt, Field(ge=0, lt=2**63)] = Field(
        default=1, description="Seeds the splits, steps, learners and tuner."
    )
    seeds: Annotated[StrictInt, Field(ge=1, le=100)] = Field(
        default=1,
        description="Run each job with this many seeds of its learner, on the same splits, and average the "
        "scores.",
    )
    datasets: tuple[DatasetSpec, ...] = Field(
        description="The tables to learn from: names from the catalog, or blocks."
    )
    learners: tuple[LearnerSpec, ...] = Field(
        description="The learners to compare: built-in names, classes as `module.Class`, or blocks."
    )
    metric: MetricSpec | MetricByTask = Field(
        default=MetricByTask(),
        description="What ranks and tunes the learners: a name, a block, or one for each task. By default "
        "`error`; `auc` if a class is over three times as large as another; `rmse` for "
        "regression.",
    )
    threshold: bool | None = Field(
        default=None,
        description="Fit a decision threshold by F1, though the metric needs none. By default, only where "
        "benchgrid chose AUC for a rare class.",
    )
    compare: Compare = Field(default=Compare(), description="Compare every learner with a control.")
    external_scores: ExternalScores | None = Field(
        default=None, description="Published scores, whose methods join the leaderboard: a file, or a block."
    )
    explain: Explain = Field(
        default=Explain(), description="Column importances, scores by subgroup, and learning curves."
    )
    steps: dict[str, StepSpec | dict[str, Any]] = Field(
        default_factory=dict,
        description="Pre-processing steps of your own by name, and the hyperparameters of built-in ones: "
        "each a number, a range or the word `tune`.",
    )
    variants: tuple[str, ...] = Field(
        default=(NONE,), description="The chains of steps to compare, such as `[none, scale, scale+pca]`."
    )
    resampling: Resampling = Field(
        default=Resampling(),
        description="How rows are split into training and test rows. By default 30 random subsamples, "
        "unless dates or groups are found to matter.",
    )
    tuning: Tuning = Field(
        default=Tuning(), description="How hyperparameters are searched, for all learners."
    )
    job_timeout: Seconds | None = Field(
        default=None, description="The most wall time for one job, tuning included, such as `30m`."
    )
    budget: Seconds | None = Field(
        default=None, description="The most CPU time for the whole run, such as `10m`."
    )
    store: Outputs = Field(default=Outputs(), description="What is kept beside scores and times.")
    reuse: Literal["exact", "any-version"] = Field(
        default="exact",
        description="Whether stored results must come from the same library versions to be reused.",
    )
    cluster: PlainName = Field(
        default="local", description="Where jobs run: `local`, or the name of a cluster file."
    )
    schedule: Schedule | None = Field(
        default=None,
        description='When Airflow runs the study: `"@weekly"`, a cron line, a duration, or `{assets: '
        "[NAME]}`.",
    )
    airflow: AirflowLabels = Field(
        default=AirflowLabels(), description="The owner and tags of the study's DAG."
    )
    notify: tuple[Notification, ...] = Field(
        default=(), description="Airflow notifiers that send messages about runs."
    )
    publish: Publishing | None = Field(
        default=None, description="Where the chosen model goes after each run, if it passes the gate."
    )
    fail_on_regression: bool = Field(default=False, description="Fail every run while an alarm is open.")

    @field_validator("steps", mode="plain", json_schema_input_type=dict[str, StepSpec | dict[str, Any]])
    @classmethod
    def _known_steps(cls, given: Any) -> dict[str, StepSpec | dict[str, Any]]:
        """Validate the built-in steps and the user's own, each by its schema."""
        if not isinstance(given, Mapping):
            raise ValueError(
                f"expected a block such as {{name: {{use: module.Class}}}}, but got {short_repr(given)}"
            )
        steps = {str(name): spec for name, spec in given.items() if spec is not None}
        builtin = _BUILTIN_STEPS.validate_python(
            {name: _builtin_step(name, spec) for name, spec in steps.items() if name in registry.STEPS}
        )
        user_steps = _USER_STEPS.validate_python(
            {name: _user_step(name, spec) for name, spec in steps.items() if name not in builtin}
        )
        return {**builtin, **user_steps}

    @field_validator("metric", mode="wrap")
    @classmethod
    def _one_or_by_task(cls, given: Any, handler: Any) -> MetricSpec | MetricByTask:
        """Validate one metric, or one for each task. Telling them apart here keeps messages to the point."""
        is_by_task = isinstance(given, Mapping) and given.keys() & MetricByTask.model_fields.keys()
        return (MetricByTask if is_by_task or given == {} else MetricSpec).model_validate(given)

    @field_validator("variants", mode="before")
    @classmethod
    def _expand_variants(cls, given: Any, info: ValidationInfo) -> Any:
        """Expand `all`, and give each variant its canonical name."""
        listed = given if isinstance(given, list | tuple) else [given]
        if "steps" not in info.data:
            # The steps are wrong, and their own message says how.
            return ()
        names: list[str] = []
        for variant in listed:
            names += PAPER_VARIANTS if variant == ALL else [variant_name(variant, info.data["steps"])]
        if not names:
            raise ValueError("needs at least one variant, such as [none]")
        return tuple(dict.fromkeys(names))

    @field_validator("learners")
    @classmethod
    def _distinct_grid_points(cls, given: tuple[LearnerSpec, ...]) -> tuple[LearnerSpec, ...]:
        require_distinct(name for entry in given for name in entry.learner_names)
        return given

    @field_validator("datasets", "learners")
    @classmethod
    def _distinct_names(cls, given: tuple[Any, ...]) -> tuple[Any, ...]:
        if not given:
            raise ValueError("needs at least one entry")
        require_distinct(entry.name for entry in given)
        return given

    @model_validator(mode="after")
    def _one_dataset_to_publish(self) -> Self:
        """Require that `publish` leaves no doubt about the data set to fit on."""
        names = [dataset.name for dataset in self.datasets]
        if self.publish is None or any(dataset.openml_suite for dataset in self.datasets):
            return self
        if self.publish.dataset is None and len(names) > 1:
            raise ValueError(
                f"publish: the study has several data sets. Add `dataset: {names[0]}`, or another"
            )
        if self.publish.dataset not in (None, *names):
            raise ValueError(f"publish: {unknown_name('data set', self.publish.dataset, names)}")
        return self

    @model_validator(mode="after")
    def _few_enough_jobs(self) -> Self:
        learners = sum(entry.size for entry in self.learners)
        require_few_enough(
            len(self.datasets) * learners * len(self.variants) * self.resampling.splits * self.seeds
        )
        return self

    @model_validator(mode="after")
    def _user_steps_are_used(self) -> Self:
        used = {step for variant in self.variants for step in steps_of(variant)}
        if "variants" not in self.model_fields_set:
            for name in self.steps.keys() - used - registry.STEPS.keys():
                raise ValueError(f"steps: {name} is in no variant. Add `variants: [none, {name}]`")
        return self


def _builtin_step(name: str, given: Any) -> Any:
    if isinstance(given, str) or (isinstance(given, Mapping) and "use" in given):
        raise ValueError(f"{name} is a built-in step. Give your own another name")
    if not isinstance(given, Mapping):
        return given
    return {key: value for key, value in given.items() if value is not None}


def _user_step(name: str, given: Any) -> Any:
    """Check the name of a user's step, and that it has `use`."""
    if isinstance(given, Mapping) and "use" not in given:
        raise ValueError(f"{unknown_name('step', name, registry.STEPS)} A step of your own needs `use`")
    if not re.fullmatch(r"\w[\w-]{0,49}", name) or name in (NONE, AUTO, ALL, "any"):
        raise ValueError(
            f"{name!r} cannot name a step. Use letters, digits, '-' and '_'. The words none, auto, all "
            "and any are taken"
        )
    return given


def require_few_enough(jobs: int) -> None:
    if jobs > MAX_JOBS:
        raise ValueError(
            f"the grid has {jobs:,} jobs, and the limit is {MAX_JOBS:,}. Split the study in several"
        )


def require_distinct(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{count} entries are called {name!r}. Give each its own `name`")
