"""A study that is given as a dict becomes a study file in the home, with its frames and code beside it."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bench._atomic import write_text
from bench._errors import InputError
from bench._home import Home
from bench._notebook.spec_serializer import SpecSerializer, plain
from bench._sources.spec import plain_name, sqlite_anchored
from bench._study.loading import UNNAMED
from bench._study.user_code import NOTEBOOK_MODULE_PREFIX, UserCode, imported_by, trace_imports
from bench._yaml import as_yaml

_FILE_NAME = "study.yaml"
_LAST_RUN = "last-run"
# Each version holds a copy of the frames. Runs that are being planned need the latest ones.
_KEPT_VERSIONS = 5


@contextmanager
def as_study_file(home: Home, given: Mapping[str, Any]) -> Iterator[Path]:
    """Store the dict as a study file, and yield its path.

    Messages from inside the block speak of the dict, and not of the files that stand for it.
    """
    files: dict[str, bytes] = {}
    content = _content(given, files)
    path = _store(home, plain_name(str(content["name"])), content, files)
    try:
        yield path
    except InputError as error:
        message = re.sub(rf"{re.escape(str(path.parent))}/frame-(\d+)\.parquet", r"datasets[\1]", str(error))
        message = re.sub(rf"\b{NOTEBOOK_MODULE_PREFIX}[0-9a-f]{{12}}\.", "", message)
        raise InputError(message.replace(str(path), f"Study {content['name']}")) from None


def note_run(path: Path, run_id: str) -> None:
    """Record which version of the dict a run came from, so that `fit` finds it by the study's name."""
    write_text(path.parent.parent / _LAST_RUN, f"{run_id} {path.parent.name}")


def file_of_run(home: Home, study: str, run_id: str) -> Path | None:
    """Return the file that stands for the dict, if this is the study's last run from one."""
    folder = home.from_python / plain_name(study)
    last_run, version = _last_run(folder)
    return folder / version / _FILE_NAME if last_run == run_id else None


def _last_run(folder: Path) -> tuple[str, str]:
    note = folder / _LAST_RUN
    run_id, _, version = note.read_text().partition(" ") if note.is_file() else ("", "", "")
    return run_id, version


def _content(given: Mapping[str, Any], files: dict[str, bytes]) -> dict[str, Any]:
    """Serialise the dict as a study's settings, and add its frames and pickles to `files`."""

    def serialised(entry: Any, location: str) -> Any:
        serializer = SpecSerializer(location)
        written = serializer.entry(entry)
        files.update(serializer.objects.to_files())
        return written

    content: dict[str, Any] = {"name": UNNAMED}
    for key, value in given.items():
        if value is None:
            continue
        if key in ("datasets", "learners") and not isinstance(value, list | tuple):
            raise InputError(f"{key}: expected a list, but got a {type(value).__name__}")
        if key == "datasets":
            content[key] = [_dataset(entry, number, files) for number, entry in enumerate(value)]
        elif key == "learners":
            content[key] = [serialised(entry, f"learners[{number}]") for number, entry in enumerate(value)]
        elif key == "steps" and isinstance(value, Mapping):
            content[key] = {name: serialised(entry, f"steps: {name}") for name, entry in value.items()}
        elif key == "metric":
            content[key] = serialised(value, key)
        elif key == "tuning" and isinstance(value, Mapping) and value.get("metric") is not None:
            rest = plain({name: value[name] for name in value if name != "metric"}, key)
            content[key] = rest | {"metric": serialised(value["metric"], "tuning: metric")}
        else:
            content[key] = plain(value, key)
    _make_paths_absolute(content)
    return content


def _make_paths_absolute(content: dict[str, Any]) -> None:
    """Anchor the paths of models, `extends` and `publish` here, as the study's file lies elsewhere."""
    for learner in content.get("learners", ()):
        if isinstance(learner, dict) and isinstance(learner.get("model"), str):
            learner["model"] = _absolute(learner["model"])
    if isinstance(content.get("extends"), str) and Path(content["extends"]).expanduser().is_file():
        content["extends"] = _absolute(content["extends"])
    publish = content.get("publish")
    if isinstance(publish, dict) and publish.get("path") and not str(publish["path"]).startswith("${"):
        publish["path"] = _absolute(publish["path"])


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute())


def _dataset(entry: Any, number: int, files: dict[str, bytes]) -> Any:
    """Serialise one entry of `datasets`. A frame goes into `files`, and a path is made absolute."""
    location = f"datasets[{number}]"
    if hasattr(entry, "columns"):
        raise InputError(f"{location}: give a frame as {{'frame': frame, 'target': COLUMN}}")
    if isinstance(entry, Mapping) and "frame" in entry:
        from bench._notebook.frame_files import frame_entry

        name = f"frame-{number}.parquet"
        written, files[name] = frame_entry(entry, location, name)
        return written
    written = plain(entry, location)
    if not isinstance(written, dict):
        return written
    if isinstance(written.get("path"), str) and not re.match(r"\$\{|\w+://", written["path"]):
        written["path"] = _absolute(written["path"])
    if isinstance(written.get("connection"), str):
        written["connection"] = sqlite_anchored(written["connection"], Path.cwd())
    return written


def _store(home: Home, name: str, content: dict[str, Any], files: dict[str, bytes]) -> Path:
    """Write this version of the study into the home, drop old versions, and return the file's path."""
    # The user's modules are copied, so that a later process needs neither this folder nor this search path.
    files = files | _user_modules(content, files) | {_FILE_NAME: as_yaml(content).encode()}
    # Equal objects can have different pickles, and their modules already hold their fingerprints.
    folder = home.from_python / name / UserCode(files).hash()[:16]
    with home.lock(f"from-python-{name}"):
        UserCode(files).write(folder)
        os.utime(folder)
        versions = sorted(folder.parent.glob("*/"), key=lambda version: version.stat().st_mtime_ns)
        for version in versions[:-_KEPT_VERSIONS]:
            if version.name != _last_run(folder.parent)[1]:
                shutil.rmtree(version, ignore_errors=True)
    return folder / _FILE_NAME


def _user_modules(content: dict[str, Any], files: dict[str, bytes]) -> dict[str, bytes]:
    names = [name for name in _dotted_names(content) if f"{name.partition('.')[0]}.py" not in files]
    names += [module for name, file in files.items() if name.endswith(".py") for module in imported_by(file)]
    return trace_imports(names, [Path.cwd()]).files


def _dotted_names(content: dict[str, Any]) -> list[str]:
    """List the module.Name references in a study, whether an entry is just a name or has `use`."""
    steps = content["steps"].values() if isinstance(content.get("steps"), dict) else ()
    entries = [*content.get("learners", ()), *steps, content.get("metric")]
    return [name for name in [*entries, *_uses_in(content)] if isinstance(name, str) and "." in name]


def _uses_in(value: Any) -> Iterator[str]:
    """Yield the value of every `use`, at any depth."""
    if isinstance(value, dict):
        if isinstance(value.get("use"), str):
            yield value["use"]
        value = list(value.values())
    if isinstance(value, list):
        for part in value:
            yield from _uses_in(part)
