"""Finding and reading study files."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from bench._datasets.spec import plain_name
from bench._errors import InputError, unknown_name
from bench._home import Home
from bench._secrets import masked_settings
from bench._settings import settings_files, validate
from bench._study.extending import BUILTIN_FOLDER, merged_with_bases
from bench._study.spec import Study
from bench._yaml import as_yaml, read_yaml

BUILT_IN = "built-in"
# What a study in Python is called if it has no name.
UNNAMED = "study"


@dataclass(frozen=True)
class StudyFile:
    path: Path
    study: Study
    # The settings as YAML, with those of the studies that the file extends, and without secrets.
    text: str
    # Where the user's own modules may lie: beside this file, and beside those that it extends.
    folders: tuple[Path, ...]
    # False if the study is only called after its file.
    declares_name: bool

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
    """The known study files by their stem. One in the home stands in for a built-in one of its name."""
    return settings_files(BUILTIN_FOLDER) | settings_files(home.studies)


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
        if name_in(candidate) == reference:
            return candidate
    raise InputError(unknown_name("study", str(reference), known))


def load_study(path: Path) -> StudyFile:
    written = read_yaml(path)
    content, bases = merged_with_bases({"name": plain_name(path.stem), **written}, path)
    # First, so that messages about the settings know the secrets among them.
    text = as_yaml(masked_settings(content))
    files = [base for base in bases if base.parent != BUILTIN_FOLDER]
    study = validate(Study, content, f"{path} (with {', '.join(map(str, files))})" if files else path)
    anchored = tuple(dataset.anchored(path.parent) for dataset in study.datasets)
    return StudyFile(
        path=path,
        study=study.model_copy(update={"datasets": anchored}),
        text=text,
        folders=tuple(dict.fromkeys(each.parent for each in [path, *files])),
        declares_name="name" in written,
    )


def name_in(path: Path) -> str | None:
    """The name of the study in this file; None if the file is gone or cannot be read."""
    try:
        return str(read_yaml(path).get("name", plain_name(path.stem)))
    except InputError:
        return None
