"""An estimator's parameters, checked before any job runs: a mistake must not pass for a learner's failure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

from bench._errors import unknown_name
from bench._methods import registry
from bench._methods.boosters import ignored_parameters
from bench._methods.building import (
    build_estimator,
    declared_parameters,
    import_object,
    is_reference,
    nested_estimators,
)
from bench._methods.ranges import Range, active_parameters
from bench._settings import TaskName


@dataclass(frozen=True)
class Parameters:
    estimator: str
    fixed: dict[str, Any]
    space: dict[str, Range]

    def spelt_out(self, task: TaskName, *, tunes_nested: bool) -> Parameters:
        """With classes in place of built-in names, whose searches join this one.

        Each `when` on a fixed parameter is settled.
        """
        fixed, space = {name: _with_classes(value, task) for name, value in self.fixed.items()}, {}
        for name, each in self.space.items():
            conditions = self._conditions_of(name, [])
            if conditions is not None:
                values = None if each.values is None else tuple(_with_classes(list(each.values), task))
                space[name] = each.model_copy(
                    update={"values": values, "when": _with_classes(conditions, task) or None}
                )
        own = set(space)
        listed = [(name, value, True) for name in own for value in self.space[name].values or ()]
        for name, value, is_choice in [
            *((name, value, False) for name, value in self.fixed.items()),
            *listed,
        ]:
            for nested, each in _nested_ranges(value, f"{name}__", task) if tunes_nested else ():
                if nested in own or nested in fixed:
                    continue
                if nested in space:
                    raise ValueError(
                        f"two built-in names in it would tune {nested}. "
                        "Fix it for one, or give that `tune: false`"
                    )
                space[nested] = (
                    each.model_copy(update={"when": {name: [_with_classes(value, task)]}})
                    if is_choice
                    else each
                )
        return replace(self, fixed=fixed, space=space)

    def with_real_ranges(self) -> Parameters:
        """{low: 1, high: 10} means real numbers for a parameter that takes them."""
        space = dict(self.space)
        for name, each in self.space.items():
            if each.is_integer and each.integer is None and self._takes_reals(name):
                space[name] = each.model_copy(update={"integer": False})
        return replace(self, space=space)

    def examples(self) -> Iterator[Any]:
        """Estimators that, between them, have each listed value and each end of a range."""
        yield self._built({})
        for name, each in self.space.items():
            for value in each.examples()[0 if each.when else 1 :]:
                yield self._built({name: value})

    def _built(self, chosen: Mapping[str, Any]) -> Any:
        point = {name: each.examples()[0] for name, each in self.space.items()}
        waiting = list(chosen)
        for name in waiting:
            for other, values in (self.space[name].when or {}).items():
                point[other] = values[0]
                waiting.append(other)
        return build_estimator(
            self.estimator, self.fixed | active_parameters(point | dict(chosen), self.space)
        )

    def _conditions_of(self, name: str, depending: list[str]) -> dict[str, list[Any]] | None:
        """Those on tuned parameters. None if the parameter is never used."""
        if name in depending:
            raise ValueError(f"tune: {name}: `when` goes round in a circle")
        left = {}
        for other, values in (self.space[name].when or {}).items():
            if other in self.fixed:
                if self.fixed[other] not in values:
                    return None
                continue
            if other not in self.space:
                raise ValueError(
                    f"tune: {name}: when: {unknown_name('parameter', other, [*self.fixed, *self.space])}"
                )
            listed = self.space[other].values or ()
            if not values or any(value not in listed for value in values):
                raise ValueError(f"tune: {name}: when: {other} must be tuned over a list that has {values}")
            if self._conditions_of(other, [*depending, name]) is None:
                return None
            left[other] = values
        return left

    def _takes_reals(self, name: str) -> bool:
        is_unit_range = self.space[name].bounds == (0, 1)
        prefix, separator, own_name = name.rpartition("__")
        whole = self._built({name: self.space[name].examples()[-1]})
        owner = nested_estimators(whole).get(prefix + separator, whole)
        factory = import_object(self.estimator)
        declared = (declared_parameters(type(owner)) | ({} if prefix else declared_parameters(factory))).get(
            own_name
        )
        if declared is not None and isinstance(declared.default, float):
            return True
        if declared is not None and isinstance(declared.default, int) and not is_unit_range:
            return False
        # scikit-learn states its parameters' types here, and nowhere in public.
        constraints = getattr(owner, "_parameter_constraints", {}).get(own_name, ())
        kinds = {
            getattr(each, "type", each)
            for each in constraints
            if hasattr(each, "type") or isinstance(each, type)
        }
        if kinds & {Real, Integral}:
            return Integral not in kinds
        annotated = set(re.findall(r"\b(?:int|float)\b", str(declared.annotation))) if declared else set()
        if len(annotated) == 1:
            return "float" in annotated
        return is_unit_range and not (declared and isinstance(declared.default, int))


def check_values(estimator: Any) -> None:
    """Raise for a name or a value that the estimator, or one nested in it, would refuse or ignore."""
    for prefix, part in nested_estimators(estimator).items():
        if not hasattr(part, "get_params"):
            continue
        ignored, known = ignored_parameters(part)
        if ignored:
            raise ValueError(
                unknown_name("parameter", prefix + ignored[0], [prefix + name for name in known])
            )
        if hasattr(part, "_check_parameters"):
            part._check_parameters()
        # scikit-learn has no public way to check parameters without fitting.
        elif hasattr(part, "_parameter_constraints") and hasattr(part, "_validate_params"):
            part._validate_params()


def _is_builtin(value: Any) -> bool:
    is_plain = isinstance(value, dict) and is_reference({key: value[key] for key in value if key != "tune"})
    return is_plain and "." not in value["use"]


def _builtin(value: dict[str, Any], task: TaskName) -> tuple[str, dict[str, Any], dict[str, Range]]:
    """The class behind a built-in name, its fixed parameters, and the ranges of the others."""
    name, given = value["use"], value.get("params", {})
    if value.get("tune", False) is not False:
        raise ValueError(
            f"tune: a nested {name} takes only `tune: false`. Put its ranges in the outer `tune`"
        )
    if name in registry.STEPS:
        step = registry.step(name)
        estimator, fixed = step.estimator, dict(given)
        space = {key: each for key, each in step.ranges.items() if key not in step.fixed}
    elif name in registry.LEARNERS and name != "ensemble":
        learner = registry.learner(name).for_task(task, "error")
        learner = learner.untuned() if "tune" in value else learner
        estimator, fixed, space = learner.estimator, {**learner.fixed, **given}, dict(learner.space)
    else:
        known = [*(each for each in registry.LEARNERS if each != "ensemble"), *registry.STEPS]
        raise ValueError(f"{unknown_name('learner or step', name, known)} Or write module.Class")
    return (
        estimator,
        fixed,
        {key: each for key, each in space.items() if key not in given and "tune" not in value},
    )


def _with_classes(value: Any, task: TaskName) -> Any:
    """{use: rpart} inside another estimator is that learner's class with its usual settings."""
    if isinstance(value, list):
        return [_with_classes(part, task) for part in value]
    if not isinstance(value, dict):
        return value
    value = {key: _with_classes(part, task) for key, part in value.items()}
    if not _is_builtin(value):
        return value
    estimator, fixed, _ = _builtin(value, task)
    return {"use": estimator, "params": fixed}


def _nested_ranges(value: Any, prefix: str, task: TaskName) -> Iterator[tuple[str, Range]]:
    """Those of the built-in names in a parameter's value, under the names that `set_params` has for them."""
    if _is_builtin(value):
        yield from ((prefix + name, each) for name, each in _builtin(value, task)[2].items())
    elif is_reference(value):
        for name, part in value.get("params", {}).items():
            yield from _nested_ranges(part, f"{prefix}{name}__", task)
    elif isinstance(value, list):
        # A composite calls a part by the name beside it, not by the list's. make_pipeline goes by its class.
        outer = prefix.removesuffix("__").rpartition("__")
        for part in value:
            name, part = part[:2] if isinstance(part, list) and len(part) > 1 else (None, part)
            if isinstance(part, dict) and isinstance(part.get("use"), str):
                name = name or _with_classes(part, task)["use"].rpartition(".")[2].lower()
                yield from _nested_ranges(part, f"{outer[0]}{outer[1]}{name}__", task)
