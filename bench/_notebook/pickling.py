"""Pickles of objects whose code exists only in this process, as a notebook's does."""

from __future__ import annotations

import functools
import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Any

import cloudpickle

_CACHED_FUNCTION = type(functools.cache(len))
_TRACKING_ID = re.compile("[0-9a-f]{32}")


def is_importable(module: str | None) -> bool:
    """Whether another process with this one's search path could import it."""
    top = (module or "__main__").partition(".")[0]
    if top in ("__main__", "__mp_main__"):
        return False
    return top in sys.stdlib_module_names or any(finder.find_spec(top, None) for finder in sys.meta_path)


class CodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self._is_importable = functools.cache(is_importable)

    def reducer_override(self, value: Any) -> Any:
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
            None if isinstance(each, str) and _TRACKING_ID.fullmatch(each) else each for each in arguments
        )
        return (build, tuple(untracked), *rest)


def pickled(value: object) -> bytes:
    file = io.BytesIO()
    CodePickler(file).dump(value)
    return file.getvalue()


def _cached(function: Any, settings: dict[str, Any]) -> Any:
    return functools.lru_cache(**settings)(function)


@contextmanager
def _by_value(name: str | None) -> Iterator[None]:
    module = sys.modules.get(name or "")
    if module is None or module.__name__ != name or name in cloudpickle.list_registry_pickle_by_value():
        yield
        return
    cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        cloudpickle.unregister_pickle_by_value(module)
