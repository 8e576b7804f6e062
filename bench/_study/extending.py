"""`extends`: a study's settings on top of those of a built-in study or of another file."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bench._errors import InputError, unknown_name
from bench._settings import brief, settings_files
from bench._yaml import read_yaml

BUILTIN_FOLDER = Path(__file__).resolve().parent / "builtin"
_MOST_FILES = 20
_ADDED_LISTS = ("datasets", "learners")
_NOT_INHERITED = ("name", "description")


def merged_with_bases(content: Mapping[str, Any], path: Path) -> tuple[dict[str, Any], list[Path]]:
    """Settings that extend nothing and mean the same in `path`'s folder, and the extended files."""
    chain, layers = [path], [content]
    while (reference := layers[-1].get("extends")) is not None:
        base = _find_base(reference, chain[-1])
        if base.resolve() in [each.resolve() for each in chain]:
            circle = " -> ".join(str(each) for each in [*chain, base])
            raise InputError(f"{path}: extends: these files extend each other in a circle: {circle}")
        if len(chain) == _MOST_FILES:
            raise InputError(f"{path}: extends: the chain is longer than the limit of {_MOST_FILES} files")
        chain.append(base)
        layers.append(_as_inherited(read_yaml(base), base.parent, path.parent))
    merged: dict[str, Any] = {key: content[key] for key in _NOT_INHERITED if key in content}
    for layer in reversed(layers):
        merged = _on_top(merged, layer)
    merged.pop("extends", None)
    return merged, chain[1:]


def _find_base(reference: object, path: Path) -> Path:
    if not isinstance(reference, str):
        raise InputError(f"{path}: extends: expected one built-in study or file, but got {brief(reference)}")
    builtin = settings_files(BUILTIN_FOLDER)
    if reference in builtin:
        return builtin[reference]
    base = path.parent / os.path.expanduser(reference)  # noqa: PTH111  (Path's raises for an unknown user)
    if os.path.isfile(base):  # noqa: PTH113  (Path's raises for a name that is too long)
        return base.resolve()
    if base.suffix in (".yaml", ".yml") or "/" in reference:
        raise InputError(f"{path}: extends: there is no file {base}")
    beside = [each.name for each in settings_files(path.parent).values() if each != path]
    raise InputError(f"{path}: extends: {unknown_name('study', reference, [*builtin, *beside])}")


def _as_inherited(content: dict[str, Any], own_folder: Path, folder: Path) -> dict[str, Any]:
    """A base's settings, with its data paths written as seen from `folder`."""

    def moved(entry: Any) -> Any:
        if not isinstance(entry, Mapping) or entry.get("path") is None:
            return entry
        path = Path(str(entry["path"]))
        if path.is_absolute() or path.parts[:1] == ("~",) or str(path).startswith("${"):
            return entry
        return {**entry, "path": str(os.path.relpath(own_folder, folder.resolve()) / path)}

    inherited = {key: value for key, value in content.items() if key not in _NOT_INHERITED}
    if isinstance(inherited.get("datasets"), list):
        inherited["datasets"] = [moved(entry) for entry in inherited["datasets"]]
    return inherited


def _on_top(base: dict[str, Any], content: Mapping[str, Any]) -> dict[str, Any]:
    """Data sets, learners and steps are added to the base's; any other key replaces its own."""
    merged = base | dict(content)
    for key in _ADDED_LISTS:
        if key in base and base[key] is not None:
            added = [] if content.get(key) is None else content[key]
            if isinstance(added, list | tuple):
                # What is no list is kept, so that validation names it.
                merged[key] = [*base[key], *added] if isinstance(base[key], list) else base[key]
    if isinstance(base.get("steps"), Mapping) and isinstance(content.get("steps") or {}, Mapping):
        merged["steps"] = {**base["steps"], **(content.get("steps") or {})}
    return merged
