"""Hyperparameter ranges as a study file states them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, JsonValue, model_validator

from bench._methods.building import to_json_value
from bench._settings import Settings


class Range(Settings):
    """The range of one hyperparameter.

    `{low, high}` with `log` and `integer` as options, or `{values}`, or a plain list of values.
    """

    low: int | float | None = Field(default=None, description="The lowest value.")
    high: int | float | None = Field(default=None, description="The highest value.")
    log: bool = Field(default=False, description="Search on a logarithmic scale.")
    integer: bool | None = Field(
        default=None,
        description="Search whole numbers only. By default, if both bounds are whole and the estimator "
        "does not show that it takes real numbers.",
    )
    values: tuple[JsonValue, ...] | None = Field(
        default=None, description="The choices, in place of bounds. A plain list is short for this."
    )
    when: dict[str, list[JsonValue]] | None = Field(
        default=None,
        description="Set it only where other hyperparameters have these values, such as `{kernel: poly}`.",
    )

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: Any) -> Any:
        """Expand the short forms: a plain list, and a single value in `when`."""
        given = {"values": given} if isinstance(given, list | tuple) else given
        if not isinstance(given, Mapping):
            return given
        expanded = dict(given)
        if isinstance(given.get("values"), list | tuple):
            expanded["values"] = [to_json_value(value) for value in given["values"]]
        if isinstance(given.get("when"), Mapping):
            conditions = given["when"].items()
            expanded["when"] = {
                name: values if isinstance(values, list) else [values] for name, values in conditions
            }
        return expanded

    @model_validator(mode="after")
    def _check(self) -> Self:
        """Check that the keys describe one valid kind of range."""
        if self.values is not None:
            if self.low is not None or self.high is not None or self.log or self.integer:
                raise ValueError("give either values, or low and high")
            if not self.values or len(set(map(repr, self.values))) < len(self.values):
                raise ValueError("values must name at least one value, each once")
        elif self.low is None or self.high is None:
            raise ValueError("give low and high, such as {low: 0.1, high: 1.0}, or a list of values")
        elif self.low >= self.high:
            raise ValueError(f"low ({self.low:g}) must be below high ({self.high:g})")
        elif self.log and self.low <= 0:
            raise ValueError(f"a log scale needs low above 0, but it is {self.low:g}")
        elif self.integer and (self.low % 1 or self.high % 1):
            raise ValueError("an integer range needs whole numbers for low and high")
        return self

    @property
    def is_integer(self) -> bool:
        if self.integer is not None:
            return self.integer
        return isinstance(self.low, int) and isinstance(self.high, int)

    @property
    def bounds(self) -> tuple[float, float]:
        assert self.low is not None
        assert self.high is not None
        return self.low, self.high

    @property
    def size(self) -> float:
        """The number of values; infinite for real numbers."""
        if self.values is not None:
            return len(self.values)
        return int(self.bounds[1] - self.bounds[0]) + 1 if self.is_integer else math.inf

    def examples(self) -> list[Any]:
        """Return the values with which a range is validated: all listed ones, or both bounds."""
        if self.values is not None:
            return list(self.values)
        return [int(bound) if self.is_integer else float(bound) for bound in self.bounds]

    def describe(self) -> dict[str, Any]:
        """Return the canonical form for job keys. Lists are sorted, so their order does not matter."""
        described: dict[str, Any]
        if self.values is not None:
            described = {"values": sorted(self.values, key=repr)}
        else:
            low, high = self.examples()
            described = {"low": low, "high": high, "log": self.log, "integer": self.is_integer}
        if self.when:
            described["when"] = {name: sorted(values, key=repr) for name, values in self.when.items()}
        return described


def active_parameters(parameters: Mapping[str, Any], ranges: Mapping[str, Range]) -> dict[str, Any]:
    """Drop the conditional hyperparameters whose `when` is not met."""

    def is_active(name: str) -> bool:
        conditions = ranges[name].when or {}
        return all(is_active(other) and parameters[other] in values for other, values in conditions.items())

    return {name: value for name, value in parameters.items() if is_active(name)}
