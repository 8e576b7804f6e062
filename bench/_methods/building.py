"""From the names and parameters in a study to estimators.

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
    module_name, _, name = dotted.rpartition(".")
    module = import_module(module_name)
    if not hasattr(module, name):
        public = [each for each in dir(module) if not each.startswith("_")]
        raise ImportError(unknown_name(f"name in {module_name}:", name, public))
    return getattr(module, name)


def build_estimator(dotted: str, parameters: Mapping[str, Any]) -> Any:
    """What the class or factory does not take itself, such as a pipeline's step, is set afterwards."""
    factory = import_object(dotted)
    declared = _declared(factory)
    takes_any = any(each.kind is each.VAR_KEYWORD for each in declared.values())
    positional: list[Any] = []
    keywords, later = {}, {}
    for name, written in _passed_down(parameters).items():
        value, parameter = _built(written), declared.get(name)
        if parameter is not None and parameter.kind is parameter.VAR_POSITIONAL:
            positional = value
        elif parameter is not None:
            keywords[name] = _like(parameter.default, value)
        elif takes_any and "__" not in name:
            keywords[name] = value
        else:
            later[name] = value
    estimator = factory(*positional, **keywords)
    _state_final_estimators(estimator)
    # Shorter names first: a step is swapped before its own parameters are set.
    for name in sorted(later, key=len):
        known = estimator.get_params() if hasattr(estimator, "get_params") else {}
        if name not in known and not _takes_any(known.get(name.rpartition("__")[0])):
            raise ValueError(unknown_name("parameter", name, {*known, *declared}))
        estimator.set_params(**{name: _like(known.get(name), later[name])})
    return estimator


def _state_final_estimators(estimator: Any) -> None:
    """Until it is fitted, a stack that leaves this to its default has no `predict`, and is no learner."""
    for part in nested_estimators(estimator).values():
        if getattr(part, "final_estimator", "absent") is None:
            from sklearn.ensemble import StackingClassifier, StackingRegressor
            from sklearn.linear_model import LogisticRegression, RidgeCV

            if isinstance(part, StackingClassifier | StackingRegressor):
                part.final_estimator = (
                    LogisticRegression() if isinstance(part, StackingClassifier) else RidgeCV()
                )


def _passed_down(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """`part__name` goes to the estimator that `part` describes, whatever a factory then calls that."""
    passed = dict(parameters)
    for name in parameters:
        part, _, own_name = name.partition("__")
        if own_name and is_reference(passed.get(part)):
            passed[part] = passed[part] | {
                "params": passed[part].get("params", {}) | {own_name: passed.pop(name)}
            }
    return passed


def nested_estimators(estimator: Any) -> dict[str, Any]:
    """The estimator and those nested in it, outer ones first, by the prefix of their parameters' names."""
    nested = estimator.get_params() if hasattr(estimator, "get_params") else {}
    return {"": estimator} | {
        f"{name}__": nested[name]
        for name in sorted(nested, key=lambda name: name.count("__"))
        if hasattr(nested[name], "get_params") and not isinstance(nested[name], type)
    }


def declared_parameters(factory: Any) -> dict[str, inspect.Parameter]:
    """Those of the constructor, and of the base classes' constructors that it passes keywords on to."""
    found: dict[str, inspect.Parameter] = {}
    bases = [factory]
    if isinstance(factory, type):
        bases = [base for base in factory.__mro__[:-1] if "__init__" in vars(base)]
    for base in bases:
        declared = _declared(base)
        found = {name: each for name, each in declared.items() if each.kind in _BY_NAME} | found
        if not any(each.kind is each.VAR_KEYWORD for each in declared.values()):
            break
    return found


def dotted_names_in(value: Any) -> Iterator[str]:
    """The dotted names in a parameter's value."""
    if is_reference(value):
        yield value["use"]
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from dotted_names_in(part)


def to_json_value(value: Any) -> Any:
    """As JSON can hold it, which would turn keys into text and tuples into lists."""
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
    return isinstance(value, dict) and isinstance(value.get("use"), str) and set(value) <= {"use", "params"}


def built_values(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """For a learner that hands its parameters to a library itself."""
    return {name: _built(value) for name, value in parameters.items()}


def _built(value: Any) -> Any:
    if isinstance(value, str):
        return expanded(value)
    if isinstance(value, list):
        return [tuple(part) if _is_named_part(part) else part for part in map(_built, value)]
    if not isinstance(value, dict):
        return value
    if is_reference(value):
        return _referred(value["use"], value.get("params", {}))
    if list(value) == ["tuple"] and isinstance(value["tuple"], list):
        return tuple(_built(value["tuple"]))
    if list(value) == ["__items__"] and isinstance(value["__items__"], list):
        return {key: _built(part) for key, part in value["__items__"]}
    return {key: _built(part) for key, part in value.items()}


def _referred(dotted: str, parameters: Mapping[str, Any]) -> Any:
    referred = import_object(dotted)
    if not callable(referred):
        return referred
    if isinstance(referred, type) or _can_be_called(referred, parameters):
        return build_estimator(dotted, parameters)
    return partial(referred, **_built(dict(parameters))) if parameters else referred


def _can_be_called(function: Any, parameters: Mapping[str, Any]) -> bool:
    try:
        declared = inspect.signature(function).parameters
    except ValueError:
        # Written in C, as numpy's functions are. No factory is.
        return False
    return all(
        name in parameters or each.default is not each.empty
        for name, each in declared.items()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    )


def _is_named_part(value: Any) -> bool:
    """An entry such as [name, estimator, columns], which scikit-learn's composites want as a tuple."""
    if not (isinstance(value, list) and len(value) in (2, 3) and isinstance(value[0], str)):
        return False
    return hasattr(value[1], "fit") or value[1] in ("drop", "passthrough")


def _like(default: Any, value: Any) -> Any:
    return tuple(value) if isinstance(default, tuple) and isinstance(value, list) else value


def _takes_any(estimator: Any) -> bool:
    """Such a class, and CatBoost's, lists only those of its parameters that were set."""
    if not hasattr(estimator, "get_params"):
        return False
    declared = _declared(estimator.__class__)
    return any(each.kind is each.VAR_KEYWORD for each in declared.values()) or bool(
        declared.keys() - estimator.get_params().keys()
    )


@lru_cache(maxsize=256)
def _declared(factory: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(factory).parameters
