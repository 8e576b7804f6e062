"""Validates hyperparameters before any job runs, so that a mistake cannot pass for a learner's failure."""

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
    """An estimator's dotted name, with its fixed hyperparameters and its search space."""

    estimator: str
    fixed: dict[str, Any]
    space: dict[str, Range]

    def expanded(self, task: TaskName, *, tunes_nested: bool) -> Parameters:
        """Replace nested built-in names with their classes, and settle each `when` on a fixed parameter.

        With `tunes_nested`, the search spaces of those built-in methods join this one.
        """
        fixed = {name: _with_classes(value, task) for name, value in self.fixed.items()}
        space = {}
        for name, values_range in self.space.items():
            conditions = self._conditions_of(name, [])
            if conditions is None:
                continue
            values = values_range.values
            if values is not None:
                values = tuple(_with_classes(list(values), task))
            space[name] = values_range.model_copy(
                update={"values": values, "when": _with_classes(conditions, task) or None}
            )
        if tunes_nested:
            space |= self._nested_space(list(space), task)
        return replace(self, fixed=fixed, space=space)

    def _nested_space(self, tuned: list[str], task: TaskName) -> dict[str, Range]:
        """Collect the ranges of the built-in names among the fixed values and the choices of `tuned`.

        A parameter that the study fixes or tunes itself is left out.
        """
        candidates = [(name, value, False) for name, value in self.fixed.items()]
        candidates += [(name, value, True) for name in tuned for value in self.space[name].values or ()]
        space: dict[str, Range] = {}
        for name, value, is_choice in candidates:
            for nested, values_range in _nested_ranges(value, f"{name}__", task):
                if nested in tuned or nested in self.fixed:
                    continue
                if nested in space:
                    raise ValueError(
                        f"two built-in names in it would tune {nested}. "
                        "Fix it for one, or give that `tune: false`"
                    )
                if is_choice:
                    values_range = values_range.model_copy(
                        update={"when": {name: [_with_classes(value, task)]}}
                    )
                space[nested] = values_range
        return space

    def with_real_ranges(self) -> Parameters:
        """Make a range such as {low: 1, high: 10} real-valued where its parameter takes real numbers."""
        space = dict(self.space)
        for name, values_range in self.space.items():
            if values_range.is_integer and values_range.integer is None and self._takes_reals(name):
                space[name] = values_range.model_copy(update={"integer": False})
        return replace(self, space=space)

    def examples(self) -> Iterator[Any]:
        """Yield estimators that, between them, have each listed value and each end of a range."""
        yield self._built({})
        for name, values_range in self.space.items():
            for value in values_range.examples()[0 if values_range.when else 1 :]:
                yield self._built({name: value})

    def _built(self, chosen: Mapping[str, Any]) -> Any:
        """Build the estimator with these values, and with others that meet their `when` conditions."""
        point = {name: values_range.examples()[0] for name, values_range in self.space.items()}
        to_activate = list(chosen)
        for name in to_activate:
            for other, values in (self.space[name].when or {}).items():
                point[other] = values[0]
                to_activate.append(other)
        return build_estimator(
            self.estimator, self.fixed | active_parameters(point | dict(chosen), self.space)
        )

    def _conditions_of(self, name: str, dependants: list[str]) -> dict[str, list[Any]] | None:
        """Return a parameter's conditions on tuned parameters, or None if it is never active."""
        if name in dependants:
            raise ValueError(f"tune: {name}: `when` goes round in a circle")
        conditions = {}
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
            if self._conditions_of(other, [*dependants, name]) is None:
                return None
            conditions[other] = values
        return conditions

    def _takes_reals(self, name: str) -> bool:
        """Infer whether a parameter takes real numbers, from its default, constraints or annotation."""
        is_unit_range = self.space[name].bounds == (0, 1)
        prefix, separator, short_name = name.rpartition("__")
        estimator = self._built({name: self.space[name].examples()[-1]})
        owner = nested_estimators(estimator).get(prefix + separator, estimator)
        factory = import_object(self.estimator)
        signature = declared_parameters(type(owner))
        if not prefix:
            signature = signature | declared_parameters(factory)
        declared = signature.get(short_name)
        if declared is not None and isinstance(declared.default, float):
            return True
        if declared is not None and isinstance(declared.default, int) and not is_unit_range:
            return False
        # scikit-learn states its parameters' types here, and nowhere in public.
        constraints = getattr(owner, "_parameter_constraints", {}).get(short_name, ())
        kinds = {
            getattr(constraint, "type", constraint)
            for constraint in constraints
            if hasattr(constraint, "type") or isinstance(constraint, type)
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
    """Return the class behind a built-in name, its fixed parameters, and the ranges of the others."""
    name, given = value["use"], value.get("params", {})
    if value.get("tune", False) is not False:
        raise ValueError(
            f"tune: a nested {name} takes only `tune: false`. Put its ranges in the outer `tune`"
        )
    if name in registry.STEPS:
        step = registry.step(name)
        estimator, fixed = step.estimator, dict(given)
        space = {key: values_range for key, values_range in step.ranges.items() if key not in step.fixed}
    elif name in registry.LEARNERS and name != "ensemble":
        learner = registry.learner(name).for_task(task, "error")
        learner = learner.untuned() if "tune" in value else learner
        estimator, fixed, space = learner.estimator, {**learner.fixed, **given}, dict(learner.space)
    else:
        known = [*(other for other in registry.LEARNERS if other != "ensemble"), *registry.STEPS]
        raise ValueError(f"{unknown_name('learner or step', name, known)} Or write module.Class")
    if "tune" in value:
        return estimator, fixed, {}
    return estimator, fixed, {key: values_range for key, values_range in space.items() if key not in given}


def _with_classes(value: Any, task: TaskName) -> Any:
    """Replace each nested built-in name, such as {use: rpart}, with its class and default settings."""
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
    """Yield the ranges of the built-in names in a value, under the names that `set_params` has for them."""
    if _is_builtin(value):
        yield from ((prefix + name, values_range) for name, values_range in _builtin(value, task)[2].items())
    elif is_reference(value):
        for name, part in value.get("params", {}).items():
            yield from _nested_ranges(part, f"{prefix}{name}__", task)
    elif isinstance(value, list):
        # A composite calls a part by the name beside it, not by the list's. make_pipeline goes by its class.
        composite, separator, _ = prefix.removesuffix("__").rpartition("__")
        for entry in value:
            is_named = isinstance(entry, list) and len(entry) > 1
            name, part = entry[:2] if is_named else (None, entry)
            if isinstance(part, dict) and isinstance(part.get("use"), str):
                name = name or _with_classes(part, task)["use"].rpartition(".")[2].lower()
                yield from _nested_ranges(part, f"{composite}{separator}{name}__", task)
