"""The schema of a study file. Airflow imports this at every parse, so it stays light."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, StrictInt, field_validator, model_validator

from bench._datasets.spec import DatasetSpec
from bench._errors import unknown_name
from bench._methods.ranges import Range
from bench._settings import PlainName, Seconds, Settings, seconds
from bench._study.builtin_methods import AUTO, LEARNERS, PAPER_VARIANTS, STEPS
from bench._study.metric import MetricSpec
from bench._study.protocol import Tuning
from bench._study.resampling import Resampling

_SCHEDULE_PRESETS = ("@hourly", "@daily", "@weekly", "@monthly", "@quarterly", "@yearly")
_LONGEST_NAME = 100
MOST_JOBS = 2_000_000


class LearnerSpec(Settings):
    name: str
    use: str
    params: dict[str, JsonValue] = Field(default_factory=dict)
    tune: dict[str, Range] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, given: Any) -> Any:
        given = {"use": given} if isinstance(given, str) else given
        if isinstance(given, Mapping) and isinstance(given.get("use"), str):
            return {"name": given["use"].rpartition(".")[2], **given}
        if isinstance(given, Mapping) and given.get("name") in list(LEARNERS):
            return {"use": given["name"], **given}
        return given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.use not in LEARNERS and not (
            "." in self.use and all(map(str.isidentifier, self.use.split(".")))
        ):
            raise ValueError(f"{unknown_name('learner', self.use, LEARNERS)} Or name a class as module.Class")
        if not (self.name.strip() and self.name.isprintable() and len(self.name) <= _LONGEST_NAME):
            raise ValueError(
                f"name must be one line of 1 to {_LONGEST_NAME} characters, but is {self.name!r}"
            )
        for parameter in (*self.params, *self.tune):
            if parameter in self.params and parameter in self.tune:
                raise ValueError(f"{parameter} is in both params and tune. Keep one of them")
            if not parameter.isidentifier():
                raise ValueError(
                    f"{parameter!r} is no parameter name. Steps are set under the study's `steps`"
                )
        return self


def _step_parameter(lowest: float, tuned: Range) -> Any:
    """A number fixes the parameter, a range tunes it, and the word `tune` takes the usual range."""

    def parse(given: Any) -> Any:
        given = tuned if given == "tune" else given
        given = Range.model_validate(given) if isinstance(given, Mapping | list) else given
        for value in given.examples() if isinstance(given, Range) else [given]:
            if isinstance(value, bool) or not isinstance(value, int | float) or not lowest <= value <= 1:
                raise ValueError(
                    f"expected `tune`, or a number or range within {lowest} and 1, but got {value!r}"
                )
        return given

    return BeforeValidator(parse)


_ALPHA, _QUANTILE, _PERCENTAGE = (Range(low=low, high=1.0) for low in (0.5, 0.9, 0.7))


class OutlierSettings(Settings):
    alpha: Annotated[float | Range, _step_parameter(0.5, _ALPHA)] = _ALPHA
    quantile: Annotated[float | Range, _step_parameter(0.5, _QUANTILE)] = 0.975


class FilterSettings(Settings):
    percentage: Annotated[float | Range, _step_parameter(0.001, _PERCENTAGE)] = _PERCENTAGE


class StepSettings(Settings):
    ro: OutlierSettings = OutlierSettings()
    fil: FilterSettings = FilterSettings()

    def parameters(self) -> dict[str, float | Range]:
        return {f"{step}.{name}": value for step, settings in self for name, value in settings}


class Comparison(Settings):
    # A learner's name, or a pipeline as the report calls it.
    control: str | None = None
    # Differences in the metric up to this size are of no practical interest.
    rope: Annotated[float, Field(ge=0)] | None = None


class Outputs(Settings):
    predictions: bool = True
    traces: bool = True

    @property
    def wanted(self) -> list[str]:
        return [name for name, is_wanted in self if is_wanted]


def variant_name(given: object) -> str:
    """The steps always run in one order, so `pca+ro` is `ro+pca`."""
    parts = [part.strip() for part in str(given).split("+")]
    if parts in (["none"], [AUTO]):
        return parts[0]
    if set(parts) <= set(STEPS) and len(set(parts)) == len(parts):
        return "+".join(step for step in STEPS if step in parts)
    raise ValueError(unknown_name("variant", given, (*PAPER_VARIANTS, AUTO)))


class Study(Settings):
    name: PlainName
    description: str = ""
    # Merged when the file is read: see `loading`.
    extends: str | None = None
    seed: Annotated[StrictInt, Field(ge=0, lt=2**63)] = 1
    datasets: tuple[DatasetSpec, ...]
    learners: tuple[LearnerSpec, ...]
    metric: MetricSpec = MetricSpec(name="error")
    compare: Comparison = Comparison()
    variants: tuple[str, ...] = ("none",)
    steps: StepSettings = StepSettings()
    resampling: Resampling = Resampling()
    tuning: Tuning = Tuning()
    job_timeout: Seconds | None = None
    store: Outputs = Outputs()
    reuse: Literal["exact", "any-version"] = "exact"
    cluster: PlainName = "local"
    schedule: str | None = None
    fail_on_regression: bool = False

    @field_validator("variants", mode="before")
    @classmethod
    def _expand_variants(cls, given: Any) -> Any:
        listed = given if isinstance(given, list | tuple) else [given]
        names = [
            name for each in listed for name in (PAPER_VARIANTS if each == "all" else [variant_name(each)])
        ]
        if not names:
            raise ValueError("needs at least one variant, such as [none]")
        return tuple(dict.fromkeys(names))

    @field_validator("datasets", "learners")
    @classmethod
    def _distinct_names(cls, given: tuple[Any, ...]) -> tuple[Any, ...]:
        if not given:
            raise ValueError("needs at least one entry")
        require_distinct(entry.name for entry in given)
        return given

    @field_validator("schedule")
    @classmethod
    def _known_schedule(cls, given: str | None) -> str | None:
        if given is None or given in _SCHEDULE_PRESETS or schedule_interval(given):
            return given
        if given.startswith("@"):
            raise ValueError(unknown_name("schedule", given, _SCHEDULE_PRESETS))
        from croniter import CroniterBadDateError, croniter

        if len(given.split()) != 5 or not croniter.is_valid(given):
            raise ValueError(
                f'expected "@weekly", a cron line such as "0 3 * * 1", or 12h, but got {given!r}'
            )
        try:
            croniter(given).get_next()
        except CroniterBadDateError:
            raise ValueError(
                f"{given!r} would never run: no date has that day and month. "
                "The fields are minute, hour, day, month and weekday"
            ) from None
        return given

    @model_validator(mode="after")
    def _few_enough_jobs(self) -> Self:
        require_few_enough(
            len(self.datasets) * len(self.learners) * len(self.variants) * self.resampling.splits
        )
        return self


def require_few_enough(jobs: int) -> None:
    if jobs > MOST_JOBS:
        raise ValueError(
            f"the grid has {jobs:,} jobs, and the limit is {MOST_JOBS:,}. Split the study in several"
        )


def schedule_interval(schedule: str) -> float | None:
    """The seconds between runs, if the schedule is a duration."""
    try:
        return seconds(schedule)
    except ValueError:
        return None


def require_distinct(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{count} entries are called {name!r}. Give each its own `name`")
