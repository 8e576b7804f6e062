"""Settings that hold no code, with numpy's values, paths and durations as YAML can write them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from bench._errors import InputError


def plain(value: Any, place: str) -> Any:
    """`place` names the setting, for messages."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {plain(key, place): plain(part, f"{place}: {key}") for key, part in value.items()}
    if isinstance(value, list | tuple | range | set | frozenset):
        parts = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        return [plain(part, place) for part in parts]
    if hasattr(value, "__fspath__"):
        return value.__fspath__()
    if hasattr(value, "total_seconds"):
        return f"{value.total_seconds():f}s"
    for kind in (bool, int, float, str):
        if isinstance(value, kind):
            return str.__str__(value) if isinstance(value, str) else kind(value)
    if value is not None:
        raise InputError(
            f"{place}: expected text, a number, a list or a dict, but got a {type(value).__name__}"
        )
    return None
