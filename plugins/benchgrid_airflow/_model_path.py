"""Refuses a `publish: {path}` at which a task's model would be lost."""

from __future__ import annotations

from pathlib import Path

from bench._errors import InputError
from bench._home import Home
from bench._secrets import expanded
from bench._study.loading import load_study
from benchgrid_airflow._executors import is_on_scheduler_host
from benchgrid_airflow._internals import bundle_storage_folder


def require_lasting_model_path(home: Home, study: Path) -> None:
    """Raise InputError if the path leads into a copy of a DAG bundle, or onto one worker's own disk."""
    publishing = load_study(study).study.publish
    if publishing is None or publishing.path is None:
        return
    try:
        written = Path(expanded(publishing.path))
    except ValueError as error:
        raise InputError(f"{study}: publish: {error}") from None
    path = (study.parent / written.expanduser()).resolve()
    if path.is_relative_to(bundle_storage_folder().resolve()):
        problem = "a copy of the DAG bundle, which Airflow resets and deletes"
    elif not (written.is_absolute() or is_on_scheduler_host() or _is_stored_with(home, path)):
        problem = "a file system other than the home's, which may be this worker's alone"
    else:
        return
    raise InputError(
        f"{study}: publish: {publishing.path} would be written to {problem}. Give an absolute path on "
        f"storage that all workers share, such as {home.root.parent / 'models' / path.name}, or use `mlflow`."
    )


def _is_stored_with(home: Home, path: Path) -> bool:
    """Whether the path is inside the home or on its file system, which all workers share."""
    folder = next(parent for parent in path.parents if parent.exists())
    in_home = path.is_relative_to(home.root) or path.is_relative_to(home.studies.resolve())
    return in_home or folder.stat().st_dev == home.root.stat().st_dev
