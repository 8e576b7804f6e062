"""Finding and reading study files."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from bench._datasets.spec import plain_name
from bench._errors import InputError, unknown_name
from bench._home import Home
from bench._settings import read_yaml, settings_files, validate
from bench._study.spec import Study

_BUILTIN = Path(__file__).parent / "builtin"


@dataclass(frozen=True)
class StudyFile:
    path: Path
    study: Study
    # The settings as YAML, with those of the study that the file extends.
    text: str


def study_paths(home: Home) -> dict[str, Path]:
    """The known study files by their stem. One in the home stands in for a built-in one of its name."""
    return settings_files(_BUILTIN) | settings_files(home.studies)


def find_study(home: Home, reference: str | os.PathLike[str]) -> Path:
    """`reference` is a built-in name, a name in the home's studies folder, or a file."""
    known, path = study_paths(home), Path(reference).expanduser()
    if str(reference) in known:
        return known[str(reference)]
    if path.is_file():
        return path.resolve()
    if path.suffix in (".yaml", ".yml") or len(path.parts) > 1:
        raise InputError(f"{path}: no such study file")
    for candidate in known.values():
        if _declared_name(candidate) == reference:
            return candidate
    raise InputError(unknown_name("study", str(reference), known))


def load_study(path: Path) -> StudyFile:
    content = {"name": plain_name(path.stem), **read_yaml(path)}
    if content.get("extends") is not None:
        content = _extended(path, content)
    study = validate(Study, content, path)
    anchored = tuple(dataset.anchored(path.parent) for dataset in study.datasets)
    text = yaml.safe_dump(content, sort_keys=False, allow_unicode=True, default_flow_style=None)
    return StudyFile(path, study.model_copy(update={"datasets": anchored}), text)


def _extended(path: Path, content: dict[str, Any]) -> dict[str, Any]:
    """Data sets and learners are added to the built-in study's; any other key replaces its own."""
    builtin = settings_files(_BUILTIN)
    if str(content["extends"]) not in builtin:
        raise InputError(f"{path}: extends: {unknown_name('built-in study', content['extends'], builtin)}")
    base = read_yaml(builtin[content["extends"]])
    merged = base | {"description": ""} | content
    for key in ("datasets", "learners"):
        if isinstance(content.get(key), list):
            merged[key] = base[key] + content[key]
    del merged["extends"]
    return merged


def _declared_name(path: Path) -> object:
    try:
        return read_yaml(path).get("name")
    except InputError:
        return None
