"""How a study tunes, and the resolved pipelines that workers run."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictInt

from bench._hashing import digest
from bench._methods.ranges import Range
from bench._settings import Settings
from bench._study.builtin_methods import AUTO, PAPER_VARIANTS, steps_of


class Tuning(Settings):
    tuner: Literal["kriging", "skopt", "random"] = "kriging"
    folds: Annotated[StrictInt, Field(ge=2, le=100)] = 3
    initial_per_parameter: Annotated[StrictInt, Field(ge=1, le=1000)] = 10
    steps_per_parameter: Annotated[StrictInt, Field(ge=0, le=1000)] = 40


class Pipeline(BaseModel):
    """A learner with one variant. Steps' parameters have dotted names, such as `ro.alpha`."""

    model_config = ConfigDict(frozen=True)

    estimator: str
    variant: str
    fixed: dict[str, Any]
    space: dict[str, Range]
    # Revisions of our methods, and hashes of a user's own source.
    code: dict[str, int | str]
    # The distributions whose versions are the job's environment.
    libraries: tuple[str, ...]

    @property
    def is_tuned(self) -> bool:
        return bool(self.space) or self.variant == AUTO

    @property
    def candidates(self) -> tuple[str, ...]:
        return PAPER_VARIANTS if self.variant == AUTO else (self.variant,)

    def space_of(self, variant: str) -> dict[str, Range]:
        return {name: each for name, each in self.space.items() if applies(name, variant)}

    def described_space(self) -> dict[str, Any]:
        return {name: each.describe() for name, each in self.space.items()}

    def method(self, tuning: Tuning) -> str:
        """Hash of what this does to any data set."""
        protocol = tuning.model_dump() if self.is_tuned else None
        return digest(self.estimator, self.variant, self.fixed, self.described_space(), self.code, protocol)


def applies(parameter: str, variant: str) -> bool:
    return "." not in parameter or parameter.partition(".")[0] in steps_of(variant)


def learner_part(parameters: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if "." not in name}
