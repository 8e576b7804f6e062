"""Serialises Python objects as the settings of a study file.

`SVC(C=2)` becomes {use: sklearn.svm.SVC, params: {C: 2}}, and so has the keys and results of that file. What
no setting can express goes into the entry's `PickledObjects`.
"""

from __future__ import annotations

import inspect
import math
import sys
from collections.abc import Mapping
from contextlib import suppress
from types import FunctionType
from typing import Any

import numpy as np

from bench._errors import InputError, unknown_name
from bench._methods.building import declared_parameters
from bench._notebook.fingerprint import fingerprint, is_importable
from bench._notebook.pickled_objects import PickledObjects

# A longer list would drown the study's text, in the report and in SQL.
_MAX_WRITTEN_LENGTH = 100
# In a study file, mappings with these keys stand for something else.
_RESERVED_KEYS = {"use", "tuple", "__items__"}
_MAIN = "__main__."
_CHOICES = ("tune", "grid")
_LISTS = (list, tuple, range, np.ndarray)


class SpecSerializer:
    """Serialises one learner, step or metric. `location` names that entry in messages."""

    def __init__(self, location: str) -> None:
        self._location = location
        self.objects = PickledObjects(location)

    def entry(self, given: Any) -> Any:
        """Return the entry as a study file would have it."""
        if isinstance(given, str) and not given.startswith(_MAIN):
            return given
        settings = dict(given) if isinstance(given, Mapping) else {"use": given}
        if isinstance(settings.get("use"), str) and settings["use"].startswith(_MAIN):
            settings["use"] = self._from_main(settings["use"].removeprefix(_MAIN))
        if settings.get("use") is None or isinstance(settings["use"], str):
            return self._settings(settings)
        if isinstance(settings["use"], (int, float, *_LISTS, Mapping)):
            raise InputError(
                f"{self._location}: expected a name, a class or an estimator, but got {settings['use']!r}"
            )
        if type(settings["use"]).__module__ == "sklearn.metrics._scorer":
            raise InputError(
                f"{self._location}: give a scorer's name, or its function as in "
                "{'use': fbeta_score, 'params': {'beta': 2}, 'higher_is_better': True}"
            )
        chosen = [settings.get(key) for key in ("params", *_CHOICES)]
        overridden = {name for block in chosen if isinstance(block, Mapping) for name in block}
        reference = self._reference(settings.pop("use"), overridden)
        written = self._settings(settings)
        if "params" in reference and isinstance(written.get("params") or {}, dict):
            written["params"] = reference["params"] | (written.get("params") or {})
        # Changed in place, because `PickledObjects` fills in `use` later.
        reference.update(written)
        return reference

    def _from_main(self, name: str) -> Any:
        defined = vars(sys.modules["__main__"])
        if name not in defined:
            raise InputError(f"{self._location}: {unknown_name('name in __main__:', name, defined)}")
        return defined[name]

    def _settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Serialise an entry's keys other than `use`."""
        written = {}
        for key, value in settings.items():
            if key == "params" and isinstance(value, Mapping):
                written[key] = {name: self._value(part, is_from_study=True) for name, part in value.items()}
            elif key in _CHOICES and isinstance(value, Mapping):
                written[key] = {
                    name: self._choices(choices, f"{key}: {name}") for name, choices in value.items()
                }
            else:
                written[key] = plain(value, f"{self._location}: {key}")
        return written

    def _choices(self, given: Any, location: str) -> Any:
        """Serialise the values or the range of one hyperparameter in `tune` or `grid`."""
        if isinstance(given, _LISTS):
            return [self._value(choice, is_from_study=True) for choice in given]
        if isinstance(given, Mapping) and isinstance(given.get("values"), _LISTS):
            others = {key: value for key, value in given.items() if key != "values"}
            return {
                "values": self._choices(given["values"], location),
                **plain(others, f"{self._location}: {location}"),
            }
        if hasattr(given, "rvs"):
            raise InputError(
                f"{self._location}: {location}: write a distribution as "
                f"{{'low': 0.01, 'high': 10, 'log': True}}"
            )
        return plain(given, f"{self._location}: {location}")

    def _reference(self, used: Any, overridden: set[str]) -> dict[str, Any]:
        """Serialise a class, a function or an estimator as {use, params}, without `overridden` params."""
        if isinstance(used, type | FunctionType) or not (hasattr(used, "fit") or hasattr(used, "get_params")):
            name = _public_name(used)
            return {"use": name} if name else self.objects.callable(used)
        used = _unfitted(used)
        parameters = _changed_parameters(used)
        if parameters is None:
            return self.objects.value(used)
        reference = self._reference(type(used), set())
        kept = {name: self._value(value) for name, value in parameters.items() if name not in overridden}
        if kept:
            reference["params"] = kept
        return reference

    def _value(self, value: Any, *, is_from_study: bool = False) -> Any:
        """Serialise a hyperparameter's value, or else pickle it.

        `is_from_study` says that the user wrote the value into the study, where {use: ...} has its meaning.
        """
        if isinstance(value, np.number | np.bool_ | np.str_):
            value = value.item()
        if (
            value is None
            or type(value) in (bool, int, str)
            or (type(value) is float and math.isfinite(value))
        ):
            return value
        if type(value) in (list, tuple) and len(value) <= _MAX_WRITTEN_LENGTH:
            parts = [self._value(part, is_from_study=is_from_study) for part in value]
            return parts if type(value) is list else {"tuple": parts}
        if type(value) is dict:
            if is_from_study and "use" in value:
                return self.entry(value)
            keys = [key.item() if isinstance(key, np.generic) else key for key in value]
            has_plain_keys = all(type(key) in (bool, int, float, str) for key in keys)
            is_unambiguous = is_from_study or not _RESERVED_KEYS & set(value)
            if has_plain_keys and is_unambiguous and len(value) <= _MAX_WRITTEN_LENGTH:
                parts = [self._value(part, is_from_study=is_from_study) for part in value.values()]
                return dict(zip(keys, parts, strict=True))
        if hasattr(value, "get_params") and not isinstance(value, type):
            return self._reference(value, set())
        name = _public_name(value) if _needs_arguments(value) else None
        return {"use": name} if name else self.objects.value(value)


def _needs_arguments(value: Any) -> bool:
    """Whether this is a function that cannot be called without arguments.

    In a study file, the name of a function that can stands for what the function returns.
    """
    if not isinstance(value, FunctionType):
        return False
    try:
        inspect.signature(value).bind()
    except TypeError:
        return True
    return False


def _public_name(used: Any) -> str | None:
    """Return the shortest name that imports it: sklearn.svm.SVC, and not sklearn.svm._classes.SVC."""
    module, name = getattr(used, "__module__", None), getattr(used, "__qualname__", "")
    if not isinstance(module, str) or not is_importable(module):
        return None
    parts = module.split(".")
    parents = [".".join(parts[:length]) for length in range(1, len(parts) + 1)]
    for candidate in ("bench.learners", "bench.steps", *parents):
        if vars(sys.modules.get(candidate, sys)).get(name) is used:
            return f"{candidate}.{name}"
    return None


def _unfitted(estimator: Any) -> Any:
    """Clone an estimator, with this process's `transform_output` set on it."""
    from sklearn import clone, get_config

    try:
        estimator = clone(estimator)
    except (RuntimeError, TypeError):
        # CatBoost's classifier, for one, cannot always be cloned.
        return estimator
    # What `set_config` has said in this process would not reach a worker.
    output = get_config()["transform_output"]
    if output != "default" and hasattr(estimator, "set_output"):
        estimator.set_output(transform=output)
    return estimator


def _changed_parameters(estimator: Any) -> dict[str, Any] | None:
    """Return the parameters that differ from their defaults.

    Returns None if they do not describe the estimator in full, as after `set_output`.
    """
    # Any failure just means that the estimator travels whole.
    with suppress(Exception):
        declared = declared_parameters(type(estimator))
        changed = {
            name: value
            for name, value in estimator.get_params(deep=False).items()
            if not _is_default(value, declared[name].default if name in declared else inspect.Parameter.empty)
        }
        if fingerprint(type(estimator)(**changed)) == fingerprint(estimator):
            return changed
    return None


def _is_default(value: Any, default: Any) -> bool:
    is_simple = isinstance(default, bool | int | float | str | tuple)
    return value is default or (is_simple and type(value) is type(default) and repr(value) == repr(default))


def plain(value: Any, location: str) -> Any:
    """Convert a setting to what YAML can hold. `location` names the setting in messages."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {plain(key, location): plain(part, f"{location}: {key}") for key, part in value.items()}
    if isinstance(value, list | tuple | range | set | frozenset):
        parts = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        return [plain(part, location) for part in parts]
    if hasattr(value, "__fspath__"):
        return value.__fspath__()
    if hasattr(value, "total_seconds"):
        return f"{value.total_seconds():f}s"
    for kind in (bool, int, float, str):
        if isinstance(value, kind):
            return str.__str__(value) if isinstance(value, str) else kind(value)
    if value is not None:
        raise InputError(
            f"{location}: expected text, a number, a list or a dict, but got a {type(value).__name__}"
        )
    return None
