"""Estimators from the dotted names and parameters in a study file."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

from bench._errors import unknown_name


def import_object(dotted: str) -> Any:
    module_name, _, name = dotted.rpartition(".")
    module = import_module(module_name)
    if not hasattr(module, name):
        classes = [each for each in dir(module) if each[0].isupper()]
        raise ImportError(unknown_name(f"class in {module_name}:", name, classes))
    return getattr(module, name)


def build_estimator(dotted: str, parameters: Mapping[str, Any]) -> Any:
    """A parameter of the form {use: module.Class, params: {...}} becomes an estimator too."""
    factory = import_object(dotted)
    values = {name: _built(value) for name, value in parameters.items()}
    nested = {name: values.pop(name) for name in parameters if "__" in name}
    try:
        estimator = factory(**values)
    except TypeError:
        known = inspect.signature(factory).parameters
        if not any(each.kind is each.VAR_KEYWORD for each in known.values()):
            for name in values.keys() - known.keys():
                raise ValueError(unknown_name("parameter", name, known)) from None
        raise
    return estimator.set_params(**nested) if nested else estimator


def classes_named(value: Any) -> Iterator[str]:
    """The dotted names of the estimators nested in a parameter's value."""
    if _is_estimator(value):
        yield value["use"]
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from classes_named(part)


def _is_estimator(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("use"), str) and set(value) <= {"use", "params"}


def _built(value: Any) -> Any:
    if _is_estimator(value):
        return build_estimator(value["use"], value.get("params", {}))
    return [_built(part) for part in value] if isinstance(value, list) else value
