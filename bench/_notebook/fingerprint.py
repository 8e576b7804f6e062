"""Pickles and fingerprints of objects whose code exists only in this process, as a notebook's does.

A fingerprint is the same in every process. It follows the steps that pickling takes, so whatever can reach a
worker counts. It leaves out what varies between equal objects: file names, line numbers, addresses, caches
and the order of sets.
"""

from __future__ import annotations

import dis
import functools
import hashlib
import io
import pickle
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

_CACHED_FUNCTION = type(functools.cache(len))
_TRACKING_ID = re.compile("[0-9a-f]{32}")
_PLAIN = (type(None), bool, int, float, complex, str, type(...), type(NotImplemented))
_INCIDENTAL = {
    "__file__",
    "__package__",
    "__path__",
    "__firstlineno__",
    "__slotnames__",
    "_cloudpickle_submodules",
}
_MEANING_OF_CODE = (
    "co_code",
    "co_consts",
    "co_names",
    "co_varnames",
    "co_freevars",
    "co_cellvars",
    "co_argcount",
    "co_posonlyargcount",
    "co_kwonlyargcount",
    "co_exceptiontable",
)
# Of a code object's flags, those that say whether it takes *args and **kwargs, and whether it yields.
_CALLING_FLAGS = 0x04 | 0x08 | 0x20


def is_importable(module: str | None) -> bool:
    """Whether another process with this one's search path could import it."""
    top = (module or "__main__").partition(".")[0]
    if top in ("__main__", "__mp_main__"):
        return False
    return top in sys.stdlib_module_names or any(finder.find_spec(top, None) for finder in sys.meta_path)


class CodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles by value every class and function whose module a worker could not import."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self._is_importable = functools.cache(is_importable)

    def reducer_override(self, value: Any) -> Any:
        """Reduce classes and functions, cached ones too, as cloudpickle does for a module of its list."""
        if not isinstance(value, type | FunctionType | _CACHED_FUNCTION):
            return NotImplemented
        module = getattr(value, "__module__", None)
        is_local = not self._is_importable(module)
        if isinstance(value, _CACHED_FUNCTION):
            return (_cached, (value.__wrapped__, value.cache_parameters())) if is_local else NotImplemented
        with _by_value(module if is_local else None):
            reduced = super().reducer_override(value)
        if reduced is NotImplemented or not isinstance(value, type):
            return reduced
        # Given a class's tracking id, loading it in this process would overwrite the notebook's own class
        # with methods that see a frozen copy of its globals. Later edits would then have no effect.
        build, arguments, *rest = reduced
        untracked = (
            None if isinstance(argument, str) and _TRACKING_ID.fullmatch(argument) else argument
            for argument in arguments
        )
        return (build, tuple(untracked), *rest)


def pickled(value: object) -> bytes:
    file = io.BytesIO()
    CodePickler(file).dump(value)
    return file.getvalue()


def _cached(function: Any, settings: dict[str, Any]) -> Any:
    """Rebuild a cached function. Stored pickles name this function, so it must keep its name and module."""
    return functools.lru_cache(**settings)(function)


@contextmanager
def _by_value(name: str | None) -> Iterator[None]:
    """Have cloudpickle pickle this module by value within the block."""
    module = sys.modules.get(name or "")
    if module is None or module.__name__ != name or name in cloudpickle.list_registry_pickle_by_value():
        yield
        return
    cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        cloudpickle.unregister_pickle_by_value(module)


@dataclass(frozen=True)
class Fingerprint:
    """A hash of an object, and the modules that it uses."""

    hash: str
    # What it takes from modules counts by name here. Their source or version must be added.
    modules: frozenset[str]


def fingerprint(value: object) -> Fingerprint:
    """Fingerprint a value. Raises what pickling it would, or PicklingError if a worker could not load it."""
    hasher = _Hasher(CodePickler(io.BytesIO()), set(), {})
    hasher.add(value)
    return Fingerprint(hasher.hash.hexdigest()[:32], frozenset(hasher.modules))


class _Hasher:
    """Hashes an object graph by the steps that pickling it would take."""

    def __init__(self, pickler: CodePickler, modules: set[str], memo: dict[int, tuple[int, object]]) -> None:
        self.hash, self.modules = hashlib.sha256(), modules
        # Holds on to each object, so that no other gets its id.
        self._pickler, self._memo = pickler, memo

    def add(self, value: Any) -> None:
        """Hash a value. An object that has been met before counts by its number in the memo."""
        kind = type(value)
        if kind in _PLAIN:
            self._write(kind.__name__, hex(value) if kind is int else repr(value))
        elif kind in (bytes, bytearray, pickle.PickleBuffer):
            self._write("bytes", hashlib.sha256(bytes(value)).hexdigest())
        elif kind is tuple:
            self._add_all("tuple", value)
        elif kind in (set, frozenset):
            self._write(kind.__name__, *sorted(map(self._hash_apart, value)))
        elif kind is CodeType:
            self._add_code(value)
        elif isinstance(value, np.dtype):
            self._write("dtype", repr(value))
        elif id(value) in self._memo:
            self._write("seen", str(self._memo[id(value)][0]))
        else:
            self._memo[id(value)] = (len(self._memo), value)
            self._add_object(value)

    def _add_object(self, value: Any) -> None:
        """Hash a mutable container, a module or any other object."""
        if type(value) is list:
            self._add_all("list", value)
        elif type(value) is dict:
            items = [item for item in value.items() if not (type(item[0]) is str and item[0] in _INCIDENTAL)]
            self._add_all("dict", items)
        elif isinstance(value, ModuleType) and value.__name__ in sys.modules:
            self._add_name(value.__name__, "")
        else:
            self._add_reduced(value)

    def _add_reduced(self, value: Any) -> None:
        """Hash an object by what it reduces to for pickle."""
        reduced = self._pickler.reducer_override(value)
        if reduced is NotImplemented and isinstance(value, type | FunctionType):
            reduced = value.__qualname__
        elif reduced is NotImplemented:
            reducer = self._pickler.dispatch_table.get(type(value))
            reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(reduced, str):
            self._add_name(pickle.whichmodule(value, reduced), reduced)  # type: ignore[attr-defined]
            return
        # The fourth and fifth parts are iterators over a list's or a mapping's items.
        self._add_all(
            "object",
            [tuple(part or ()) if position in (3, 4) else part for position, part in enumerate(reduced)],
        )

    def _add_name(self, module: str, name: str) -> None:
        if module not in self.modules and not is_importable(module):
            raise pickle.PicklingError(
                f"{name or 'the module'} travels only by its name, and a worker cannot import {module}"
            )
        self.modules.add(module)
        self._write("name", module, name)

    def _add_code(self, code: CodeType) -> None:
        self._add_all(
            "code", [code.co_flags & _CALLING_FLAGS, *(getattr(code, part) for part in _MEANING_OF_CODE)]
        )
        imported = (step.argval for step in dis.get_instructions(code) if step.opname == "IMPORT_NAME")
        self.modules.update(module for module in imported if is_importable(module))

    def _hash_apart(self, value: object) -> str:
        """Hash a set's element on its own, so that the order of the elements cannot matter."""
        hasher = _Hasher(self._pickler, self.modules, dict(self._memo) if type(value) not in _PLAIN else {})
        hasher.add(value)
        return hasher.hash.hexdigest()

    def _add_all(self, kind: str, parts: Any) -> None:
        self._write(kind, str(len(parts)))
        for part in parts:
            self.add(part)

    def _write(self, *texts: str) -> None:
        self.hash.update(repr(texts).encode())
