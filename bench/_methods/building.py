"""Building estimators from the dotted names and parameters in a study.

YAML knows only lists, mappings and plain values. These forms stand for the rest:

    {use: module.Class, params: {...}}    an estimator, or whatever a factory function returns
    {use: module.function}                the function itself, if it has arguments that `params` leaves open
    {tuple: [1, 2]}                       a tuple, where the parameter's default does not show that it is one
    {__items__: [[0, 1], [1, 5]]}         a mapping whose keys are not text, as the study reader passes it on
"""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from importlib import import_module
from typing import Any

from bench._errors import unknown_name
from bench._secrets import expanded

_BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def import_object(dotted: str) -> Any:
    """Import `module.name`. An unknown name raises ImportError, with a suggestion."""
    module_name, _, name = dotted.rpartition(".")
    module = import_module(module_name)
    if not hasattr(module, name):
        public = [member for member in dir(module) if not member.startswith("_")]
        raise ImportError(unknown_name(f"name in {module_name}:", name, public))
    return getattr(module, name)


def build_estimator(dotted: str, parameters: Mapping[str, Any]) -> Any:
    """Call a class or factory with the parameters that it takes, and set the others with `set_params`."""
    factory = import_object(dotted)
    declared = _signature(factory)
    takes_any = _has_var_keyword(declared)
    positional: list[Any] = []
    keywords = {}
    set_later = {}
    for name, written in _merge_nested(parameters).items():
        value = _build_value(written)
        parameter = declared.get(name)
        if parameter is not None and parameter.kind is parameter.VAR_POSITIONAL:
            positional = value
        elif parameter is not None:
            keywords[name] = _as_tuple_like(parameter.default, value)
        elif takes_any and "__" not in name:
            keywords[name] = value
        else:
            set_later[name] = value
    estimator = factory(*positional, **keywords)
    _set_final_estimators(estimator)
    # Shorter names first: a step is swapped before its own parameters are set.
    for name in sorted(set_later, key=len):
        known = estimator.get_params() if hasattr(estimator, "get_params") else {}
        if name not in known and not _hides_parameters(known.get(name.rpartition("__")[0])):
            raise ValueError(unknown_name("parameter", name, {*known, *declared}))
        estimator.set_params(**{name: _as_tuple_like(known.get(name), set_later[name])})
    return estimator


def _set_final_estimators(estimator: Any) -> None:
    """Give each stacking ensemble its default final estimator explicitly.

    Without one it has no `predict` until it is fitted, and would not be recognised as a learner.
    """
    for part in nested_estimators(estimator).values():
        if getattr(part, "final_estimator", "absent") is None:
            from sklearn.ensemble import StackingClassifier, StackingRegressor
            from sklearn.linear_model import LogisticRegression, RidgeCV

            if isinstance(part, StackingClassifier | StackingRegressor):
                part.final_estimator = (
                    LogisticRegression() if isinstance(part, StackingClassifier) else RidgeCV()
                )


def _merge_nested(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Move each `part__name` into the `params` of the reference `part`, which a factory may rename."""
    merged = dict(parameters)
    for name in parameters:
        part, _, inner_name = name.partition("__")
        if inner_name and is_reference(merged.get(part)):
            inner = merged[part].get("params", {}) | {inner_name: merged.pop(name)}
            merged[part] = merged[part] | {"params": inner}
    return merged


def nested_estimators(estimator: Any) -> dict[str, Any]:
    """Return the estimator and those inside it, outer ones first, by their parameters' prefix."""
    nested = estimator.get_params() if hasattr(estimator, "get_params") else {}
    return {"": estimator} | {
        f"{name}__": nested[name]
        for name in sorted(nested, key=lambda name: name.count("__"))
        if hasattr(nested[name], "get_params") and not isinstance(nested[name], type)
    }


def declared_parameters(factory: Any) -> dict[str, inspect.Parameter]:
    """Return a factory's named parameters, with those of the base classes that get its `**kwargs`."""
    parameters: dict[str, inspect.Parameter] = {}
    bases = [factory]
    if isinstance(factory, type):
        bases = [base for base in factory.__mro__[:-1] if "__init__" in vars(base)]
    for base in bases:
        declared = _signature(base)
        named = {name: parameter for name, parameter in declared.items() if parameter.kind in _BY_NAME}
        parameters = named | parameters
        if not _has_var_keyword(declared):
            break
    return parameters


def dotted_names_in(value: Any) -> Iterator[str]:
    """Yield the `use` of every reference in a parameter's value, at any depth."""
    if is_reference(value):
        yield value["use"]
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for part in value:
            yield from dotted_names_in(part)


def to_json_value(value: Any) -> Any:
    """Encode tuples, and mappings whose keys are not text, in the forms that survive JSON."""
    if isinstance(value, tuple):
        return {"tuple": [to_json_value(part) for part in value]}
    if isinstance(value, list):
        return [to_json_value(part) for part in value]
    if not isinstance(value, Mapping):
        return value
    if all(isinstance(key, str) for key in value):
        return {key: to_json_value(part) for key, part in value.items()}
    return {"__items__": [[key, to_json_value(value[key])] for key in sorted(value, key=repr)]}


def is_reference(value: Any) -> bool:
    """Return whether a value has the form `{use: dotted.name, params: {...}}`."""
    return isinstance(value, dict) and isinstance(value.get("use"), str) and set(value) <= {"use", "params"}


def built_values(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Build the objects in parameters, for a learner that hands them to a library itself."""
    return {name: _build_value(value) for name, value in parameters.items()}


def _build_value(value: Any) -> Any:
    """Turn a value as a study writes it into the object that it stands for."""
    if isinstance(value, str):
        return expanded(value)
    if isinstance(value, list):
        return [tuple(part) if _is_named_part(part) else part for part in map(_build_value, value)]
    if not isinstance(value, dict):
        return value
    if is_reference(value):
        return _resolve_reference(value["use"], value.get("params", {}))
    if list(value) == ["tuple"] and isinstance(value["tuple"], list):
        return tuple(_build_value(value["tuple"]))
    if list(value) == ["__items__"] and isinstance(value["__items__"], list):
        return {key: _build_value(part) for key, part in value["__items__"]}
    return {key: _build_value(part) for key, part in value.items()}


def _resolve_reference(dotted: str, parameters: Mapping[str, Any]) -> Any:
    """Return what a reference stands for: an instance, a factory's result, a function or a constant."""
    referred = import_object(dotted)
    if not callable(referred):
        return referred
    if isinstance(referred, type) or _can_be_called(referred, parameters):
        return build_estimator(dotted, parameters)
    return partial(referred, **_build_value(dict(parameters))) if parameters else referred


def _can_be_called(function: Any, parameters: Mapping[str, Any]) -> bool:
    """Return whether `parameters` supply every required argument of the function."""
    try:
        declared = inspect.signature(function).parameters
    except ValueError:
        # Written in C, as numpy's functions are. No factory is.
        return False
    return all(
        name in parameters or parameter.default is not parameter.empty
        for name, parameter in declared.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    )


def _is_named_part(value: Any) -> bool:
    """Return whether a value is like [name, estimator, columns], which scikit-learn wants as a tuple."""
    if not (isinstance(value, list) and len(value) in (2, 3) and isinstance(value[0], str)):
        return False
    return hasattr(value[1], "fit") or value[1] in ("drop", "passthrough")


def _as_tuple_like(default: Any, value: Any) -> Any:
    """Convert a list to a tuple where the parameter's default is a tuple."""
    return tuple(value) if isinstance(default, tuple) and isinstance(value, list) else value


def _hides_parameters(estimator: Any) -> bool:
    """Return whether `get_params` lists only what was set, as with `**kwargs` and with CatBoost."""
    if not hasattr(estimator, "get_params"):
        return False
    declared = _signature(estimator.__class__)
    return _has_var_keyword(declared) or bool(declared.keys() - estimator.get_params().keys())


def _has_var_keyword(declared: Mapping[str, inspect.Parameter]) -> bool:
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in declared.values())


@lru_cache(maxsize=256)
def _signature(factory: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(factory).parameters
