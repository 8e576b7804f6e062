"""A study's file and the user's own modules, on their way into an export and out of one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from bench._atomic import replacing
from bench._home import Home
from bench._runs.state import Run
from bench._store.run_tables import read_run

# In an imported run's folder. It is not the workspace's, from which a report may import a metric.
IMPORTED_CODE = "imported-code"


def study_file_name(study: str) -> str:
    return f"{study.replace('.', '_')}.yaml"


def of_run(home: Home, study: str, run_id: str) -> dict[str, bytes]:
    """Return the files as the run used them, by their path. Only source is taken, and so never a pickle."""
    run = Run(home, run_id)
    if run.was_planned_here:
        folder = run.workspace.user_code
    elif (run.folder / IMPORTED_CODE).exists():
        folder = run.folder / IMPORTED_CODE
    else:
        # Format 1 kept an import's modules in this folder only.
        folder = home.imported / study
    return _definition(home, study, run_id) | _modules_in(folder)


def unpack(
    home: Home, study: str, run_id: str, files: Mapping[str, bytes], earlier: Sequence[str]
) -> list[str]:
    """Put the files of an export, whose newest run is `run_id`, in the study's folder. Returns messages.

    `earlier` are the study's imported runs. A file is replaced only while it is as one of them brought it.
    """
    folder = home.imported / study
    versions = [
        _definition(home, study, run) | _modules_in(home.runs / run / IMPORTED_CODE) for run in earlier
    ]
    _keep_with_run(Run(home, run_id), files)
    if earlier and earlier[-1] > run_id and (folder / study_file_name(study)).exists():
        return [f"The files in {folder} come from a newer export, and stay as they are."]
    newest = versions[-1] if versions else {}
    diagnostics = []
    for name in sorted({*files, *newest}):
        path, content = folder / name, files.get(name)
        present = path.read_bytes() if path.exists() else None
        if present == content:
            continue
        if present is None or any(present == version.get(name) for version in versions):
            _put(path, content)
            if present is not None:
                diagnostics.append(f"{'Removed' if content is None else 'Updated'} {path}.")
        elif content is not None and content != newest.get(name):
            beside = path.with_name(f"{path.name}.from-{run_id}")
            if not beside.exists():
                _put(beside, content)
            diagnostics.append(
                f"Warning: {path} differs from the export's, and is kept as you may have edited it. "
                f"The export's version is {beside.name}, beside it."
            )
    return diagnostics


def _keep_with_run(run: Run, files: Mapping[str, bytes]) -> None:
    """Keep an imported run's modules with it, so that a later import can tell the user's edits."""
    folder = run.folder / IMPORTED_CODE
    if run.was_planned_here:
        return
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        if name.endswith(".py") and not (folder / name).exists():
            _put(folder / name, content)


def _definition(home: Home, study: str, run_id: str) -> dict[str, bytes]:
    return {study_file_name(study): read_run(home, run_id).definition.encode()}


def _modules_in(folder: Path) -> dict[str, bytes]:
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in sorted(folder.rglob("*.py"))}


def _put(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink()
        return
    with replacing(path) as draft:
        draft.write_bytes(content)
