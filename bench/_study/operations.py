"""How a study is operated: when it runs, who is told, and where its model goes."""

from __future__ import annotations

import os
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, PlainValidator, model_validator

from bench._errors import InputError, unknown_name
from bench._settings import OneOrMany, Settings, seconds, short_repr

_SCHEDULE_PRESETS = ("@hourly", "@daily", "@weekly", "@monthly", "@quarterly", "@yearly")
# Airflow stores none of the DAGs of a file in which one has a name that it refuses.
_AssetText = Annotated[str, Field(pattern=r"^[!-~][ -~]*$", max_length=1500)]
Occasion = Literal["alarm", "change", "failure", "always"]


class AssetSpec(Settings):
    """An Airflow Asset, by its name and optionally its URI."""

    name: _AssetText = Field(description="The Asset's name.")
    uri: _AssetText | None = Field(default=None, description="Its URI, if the DAG that updates it gives one.")

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given


class AssetSchedule(Settings):
    """A schedule that runs the study whenever its Assets have been updated."""

    assets: Annotated[tuple[AssetSpec, ...], Field(min_length=1), OneOrMany] = Field(
        description="The Airflow Assets whose updates start a run: names, or blocks."
    )


def _known_schedule(given: Any) -> str | AssetSchedule:
    """Validate a `schedule`: a preset, a cron line, a duration or a block of Assets."""
    if isinstance(given, Mapping | AssetSchedule):
        return AssetSchedule.model_validate(given)
    text = str(given)
    if text in _SCHEDULE_PRESETS or schedule_interval(text):
        return text
    if text.startswith("@"):
        raise ValueError(unknown_name("schedule", text, _SCHEDULE_PRESETS))
    from croniter import CroniterBadDateError, croniter

    if len(text.split()) != 5 or not croniter.is_valid(text):
        raise ValueError(
            f'expected "@weekly", a cron line such as "0 3 * * 1", 12h or {{assets: [NAME]}}, '
            f"but got {short_repr(given)}"
        )
    try:
        croniter(text).get_next()
    except CroniterBadDateError:
        raise ValueError(
            f"{text!r} would never run: no date has that day and month. "
            "The fields are minute, hour, day, month and weekday"
        ) from None
    return text


Schedule = Annotated[
    str | AssetSchedule, PlainValidator(_known_schedule, json_schema_input_type=str | AssetSchedule)
]


def schedule_interval(schedule: str) -> float | None:
    """Return the seconds between runs, if the schedule is a duration."""
    try:
        return seconds(schedule)
    except ValueError:
        return None


class AirflowLabels(Settings):
    """A study's `airflow` block: the owner and tags of its DAG."""

    owner: Annotated[str, Field(min_length=1, max_length=200)] | None = Field(
        default=None, description="The DAG's owner."
    )
    tags: Annotated[tuple[Annotated[str, Field(min_length=1, max_length=100)], ...], OneOrMany] = Field(
        default=(), description="Tags by which Airflow's UI filters DAGs."
    )


class Notification(Settings):
    """One entry of `notify`."""

    use: Annotated[str, Field(pattern=r"^\w+(\.\w+)+$")] = Field(
        description="An Airflow notifier, as `module.Class`."
    )
    params: dict[str, JsonValue] = Field(
        default_factory=dict, description="Its arguments, such as the id of its connection."
    )
    when: Annotated[tuple[Occasion, ...], Field(min_length=1), OneOrMany] = Field(
        default=("alarm", "change", "failure"), description="The occasions for a message."
    )


class Publishing(Settings):
    """A study's `publish` block: the destinations of its model."""

    path: str | None = Field(default=None, description="A model file, relative to the study file.")
    mlflow: str | None = Field(
        default=None, description="A name in MLflow's model registry, which `MLFLOW_TRACKING_URI` locates."
    )
    dataset: str | None = Field(default=None, description="The data set to fit on, if the study has several.")

    @model_validator(mode="after")
    def _has_a_destination(self) -> Self:
        if not (self.path or self.mlflow):
            raise ValueError("needs a destination, such as {path: models/churn.model} or {mlflow: churn}")
        return self

    def require_registry(self) -> None:
        """Refuse `mlflow` without the library or its address, before a run has been spent on it."""
        if self.mlflow and find_spec("mlflow") is None:
            raise InputError(
                "publish: MLflow is not installed. In benchgrid's folder, run: pip install '.[mlflow]'"
            )
        if self.mlflow and not os.environ.get("MLFLOW_TRACKING_URI"):
            raise InputError(
                "publish: mlflow: set MLFLOW_TRACKING_URI to MLflow's address where the study runs."
            )
