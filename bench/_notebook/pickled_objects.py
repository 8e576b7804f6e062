"""The objects of one learner, step or metric that no study file can spell.

They become a small module beside the study, which loads them from a pickle beside itself. From there on
they are the user's own code like any other. The module's source holds their fingerprint and imports what
they import, so job keys follow every edit. The pickle reaches workers, but no key, record or export.
"""

from __future__ import annotations

import hashlib
import pickle
import sys
from pathlib import Path
from typing import Any

from bench._errors import InputError
from bench._hashing import digest
from bench._notebook.fingerprint import fingerprint, pickled
from bench._study.user_code import NOTEBOOK_MODULE_PREFIX, PICKLE_SUFFIX

_LOADER = '''"""Objects that were given in Python, with the fingerprint {fingerprint}."""

import copy as _copy
import pathlib as _pathlib
import pickle as _pickle
import sys as _sys

if _sys.version_info[:2] != {version}:
    raise ImportError("objects from a notebook run only under its own Python, {version[0]}.{version[1]}")
_objects = _pickle.loads(_pathlib.Path(__file__).with_suffix("{suffix}").read_bytes())


def _what_they_import():
    import {modules}
'''
_AS_IT_IS = "\n\n{name} = _objects[{index}]\n"
_FROM_A_FACTORY = "\n\ndef {name}():\n    return _copy.deepcopy(_objects[{index}])\n"


class PickledObjects:
    """Collects one entry's objects, and writes the module and the pickle that stand for them."""

    def __init__(self, location: str) -> None:
        """`location` names the entry of the study, for messages."""
        self._location = location
        self._objects: list[Any] = []
        self._definitions: list[str] = []
        self._references: dict[str, dict[str, Any]] = {}

    def callable(self, value: Any) -> dict[str, Any]:
        """Add a class or a function, and return {use: NAME} for it. `to_files` completes NAME."""
        return self._add(value, getattr(value, "__name__", ""), _AS_IT_IS)

    def value(self, value: Any) -> dict[str, Any]:
        """Add any value, and return {use: NAME} for a function that returns a copy of it."""
        return self._add(value, getattr(value, "__name__", type(value).__name__), _FROM_A_FACTORY)

    def to_files(self) -> dict[str, bytes]:
        """Return the module and the pickle by their file names, and complete the references to them."""
        if not self._objects:
            return {}
        try:
            content, objects_fingerprint = pickled(self._objects), fingerprint(self._objects)
        except (pickle.PicklingError, TypeError, ValueError, AttributeError, RuntimeError) as error:
            raise InputError(
                f"{self._location}: cannot be sent to a worker process: {error}. Look at the globals that "
                f"its code uses: open files, connections and locks must be made inside a function."
            ) from None
        identity = digest(
            objects_fingerprint.hash,
            self._definitions,
            sys.version_info[:2],
            _our_sources(objects_fingerprint.modules),
        )
        modules = {module.partition(".")[0] for module in objects_fingerprint.modules} - set(
            sys.stdlib_module_names
        )
        source = _LOADER.format(
            fingerprint=identity,
            version=sys.version_info[:2],
            suffix=PICKLE_SUFFIX,
            modules=", ".join(sorted({"cloudpickle", *modules})),
        )
        module = f"{NOTEBOOK_MODULE_PREFIX}{identity[:12]}"
        for name, reference in self._references.items():
            reference["use"] = f"{module}.{name}"
        return {
            f"{module}.py": (source + "".join(self._definitions)).encode(),
            module + PICKLE_SUFFIX: content,
        }

    def _add(self, value: Any, name: object, template: str) -> dict[str, Any]:
        """Add an object under a unique name, defined in the module by `template`."""
        name = str(name).strip("_")
        name = name if name.isidentifier() and name.isascii() else "function"
        if name in self._references:
            name = f"{name}_{len(self._objects)}"
        self._definitions.append(template.format(name=name, index=len(self._objects)))
        self._objects.append(value)
        self._references[name] = {"use": name}
        return self._references[name]


def _our_sources(modules: frozenset[str]) -> list[str]:
    """Hash the source files of the built-in methods among the objects, which hold their revisions."""
    ours = sorted(name for name in modules if name.startswith("bench._methods."))
    return [hashlib.sha256(Path(str(sys.modules[name].__file__)).read_bytes()).hexdigest() for name in ours]
