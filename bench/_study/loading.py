"""Finding and reading study files, each on top of the built-in study or the file that it `extends`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench._errors import InputError, unknown_name
from bench._home import Home
from bench._secrets import masked_settings
from bench._settings import settings_files, short_repr, validate
from bench._sources.spec import plain_name, with_file_in
from bench._study.spec import Study
from bench._yaml import as_yaml, read_yaml

BUILT_IN = "built-in"
# What a study in Python is called if it has no name.
UNNAMED = "study"
BUILTIN_FOLDER = Path(__file__).resolve().parent / "builtin"
_MAX_FILES = 20
_ADDED_LISTS = ("datasets", "learners")
# With `publish`, a variation of a study would replace its model.
_NOT_INHERITED = ("name", "description", "publish")


@dataclass(frozen=True)
class StudyFile:
    """A validated study, with where it came from."""

    path: Path
    study: Study
    # The settings as YAML, with those of the studies that the file extends, and without secrets.
    text: str
    # Where the user's own modules may lie: beside this file, and beside those that it extends.
    folders: tuple[Path, ...]
    # False if the study is only called after its file.
    declares_name: bool
    # Where its resolved pipelines are cached.
    cache_folder: Path | None = None

    @property
    def origin(self) -> str:
        """Where the study comes from, which helps to tell it from another of its name."""
        if self.path.parent == BUILTIN_FOLDER:
            return BUILT_IN
        # A study that is given in Python gets a new file whenever it changes.
        if self.path.parents[2:3] and self.path.parents[2].name == "from-python":
            # Only a name of its own says that it is the same study, whatever its data.
            return f"python:{self.path.parent.name if self.study.name == UNNAMED else Path.cwd()}"
        return str(self.path.resolve())


def study_paths(home: Home) -> dict[str, Path]:
    """Return the known study files by their stem. One in the home overrides a built-in one of its name."""
    return settings_files(BUILTIN_FOLDER) | settings_files(home.studies)


def find_study(home: Home, reference: str | os.PathLike[str]) -> Path:
    """Return the file of a built-in name, of a name in the home's studies folder, or of a path."""
    known, path = study_paths(home), Path(reference).expanduser()
    if str(reference) in known:
        return known[str(reference)]
    if path.is_file():
        return path.resolve()
    if path.suffix in (".yaml", ".yml") or len(path.parts) > 1:
        raise InputError(f"{path}: no such study file")
    for candidate in known.values():
        if name_in(candidate) == reference:
            return candidate
    raise InputError(unknown_name("study", str(reference), known))


def load_study(path: Path) -> StudyFile:
    """Read a study file, merge it with those that it extends, and validate it."""
    written = read_yaml(path)
    content, bases = merged_with_bases({"name": plain_name(path.stem), **written}, path)
    # First, so that messages about the settings know the secrets among them.
    text = as_yaml(masked_settings(content))
    files = [base for base in bases if base.parent != BUILTIN_FOLDER]
    study = validate(Study, content, f"{path} (with {', '.join(map(str, files))})" if files else path)
    anchored = tuple(dataset.anchored(path.parent) for dataset in study.datasets)
    folders = tuple(dict.fromkeys(file.parent for file in [path, *files]))
    resampling = study.resampling
    if any(learner.model for learner in study.learners):
        from bench._study.model_files import resampling_after_training

        resampling = resampling_after_training(study, path, folders)
    return StudyFile(
        path=path,
        study=study.model_copy(update={"datasets": anchored, "resampling": resampling}),
        text=text,
        folders=folders,
        declares_name="name" in written,
    )


def name_in(path: Path) -> str | None:
    """Return the name of the study in this file, or None if the file is gone or cannot be read."""
    try:
        return str(read_yaml(path).get("name", plain_name(path.stem)))
    except InputError:
        return None


def merged_with_bases(content: Mapping[str, Any], path: Path) -> tuple[dict[str, Any], list[Path]]:
    """Follow `extends`. Returns the merged settings, valid in `path`'s folder, and the extended files."""
    chain, layers = [path], [content]
    while (reference := layers[-1].get("extends")) is not None:
        base = _find_base(reference, chain[-1])
        if base.resolve() in [link.resolve() for link in chain]:
            cycle = " -> ".join(str(link) for link in [*chain, base])
            raise InputError(f"{path}: extends: these files extend each other in a circle: {cycle}")
        if len(chain) == _MAX_FILES:
            raise InputError(f"{path}: extends: the chain is longer than the limit of {_MAX_FILES} files")
        chain.append(base)
        layers.append(_as_inherited(read_yaml(base), base.parent, path.parent))
    merged: dict[str, Any] = {key: content[key] for key in _NOT_INHERITED if key in content}
    for layer in reversed(layers):
        merged = _merge(merged, layer)
    merged.pop("extends", None)
    return merged, chain[1:]


def _find_base(reference: object, path: Path) -> Path:
    """Return the file that `extends` names in the study at `path`."""
    if not isinstance(reference, str):
        raise InputError(
            f"{path}: extends: expected one built-in study or file, but got {short_repr(reference)}"
        )
    builtin = settings_files(BUILTIN_FOLDER)
    if reference in builtin:
        return builtin[reference]
    base = path.parent / os.path.expanduser(reference)  # noqa: PTH111  (Path's raises for an unknown user)
    if os.path.isfile(base):  # noqa: PTH113  (Path's raises for a name that is too long)
        return base.resolve()
    if base.suffix in (".yaml", ".yml") or "/" in reference:
        raise InputError(f"{path}: extends: there is no file {base}")
    beside = [other.name for other in settings_files(path.parent).values() if other != path]
    raise InputError(f"{path}: extends: {unknown_name('study', reference, [*builtin, *beside])}")


def _as_inherited(content: dict[str, Any], base_folder: Path, folder: Path) -> dict[str, Any]:
    """Return what a base hands down, with its data paths and database files as seen from `folder`."""
    to_base = Path(os.path.relpath(base_folder, folder.resolve()))

    def moved(entry: Any) -> Any:
        """Rewrite the relative paths in one entry of `datasets`."""
        if isinstance(entry, Mapping) and isinstance(entry.get("connection"), str):
            entry = {**entry, "connection": with_file_in(entry["connection"], to_base)}
        if not isinstance(entry, Mapping) or entry.get("path") is None or "://" in str(entry["path"]):
            return entry
        path = Path(str(entry["path"]))
        if path.is_absolute() or path.parts[:1] == ("~",) or str(path).startswith("${"):
            return entry
        return {**entry, "path": str(to_base / path)}

    inherited = {key: value for key, value in content.items() if key not in _NOT_INHERITED}
    if isinstance(inherited.get("datasets"), list):
        inherited["datasets"] = [moved(entry) for entry in inherited["datasets"]]
    return inherited


def _merge(base: dict[str, Any], content: Mapping[str, Any]) -> dict[str, Any]:
    """Merge settings into their base's. Data sets, learners and steps are added; other keys replace."""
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
