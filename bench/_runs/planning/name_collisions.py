"""Keeping a study apart from an unrelated one of the same name."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from bench._errors import InputError
from bench._home import Home
from bench._runs.planning.fetching import StudyDataset, described_datasets
from bench._runs.request import new_request
from bench._store.lineage import StudySignature, lineages, signatures_of_runs
from bench._store.run_tables import read_run
from bench._study.loading import BUILT_IN, StudyFile, name_in


def check_name(
    home: Home, file: StudyFile, runs: Sequence[str], datasets: Sequence[StudyDataset]
) -> list[str]:
    """Refuse the name of another study whose file still has it, and return warnings for the unclear cases.

    `runs` are those stored under the name.
    """
    if not runs or read_run(home, runs[-1]).origin == file.origin:
        return []
    name = file.study.name
    stored = list(stored_signatures(home, name).values())
    file_signature = StudySignature.of(
        file.origin,
        (label for learner in file.study.learners for label in (learner.name, learner.use)),
        [dataset.summary.model_dump() | {"dataset": dataset.summary.name} for dataset in datasets],
    )
    other_files = files_in_use(
        name, (signature.origin for signature in reversed(stored) if signature.origin != file.origin)
    )
    continues = any(map(file_signature.continues, stored))
    # Two tables of one shape are not enough to join two files that merely share a stem.
    is_same = any(map(file_signature.surely_continues, stored)) or (continues and file.declares_name)
    if other_files and not is_same and file.origin != BUILT_IN:
        same_study = f"write `name: {name}` in it" if continues else "move the other file away"
        raise InputError(
            f"{file.path}: name: {name} is already the name of {other_files[0]}, which has other data or "
            f"learners. Give this study a name of its own, such as `name: {name}-2`. If it is the same "
            f"study, {same_study}."
        )
    if not continues:
        return [
            f"this home has an earlier study called {name}, with other data or learners. This one takes "
            "its place in the view `results`, but is not compared with it, and `prune` keeps both. "
            "A `name` of its own keeps them apart."
        ]
    if other_files and all(signature.origin != file.origin for signature in stored):
        return [
            f"this continues the study {name} of {other_files[0]}. A `name` of its own keeps the two apart."
        ]
    return []


def runs_of_file(home: Home, file: StudyFile, runs: list[str]) -> list[str]:
    """Return those of the runs under the file's name that belong to the file's lineage."""
    origins = {read_run(home, run).origin for run in runs}
    if origins == {file.origin}:
        return runs
    stored = stored_signatures(home, file.study.name)
    runs_from_file = [run for run, signature in stored.items() if signature.origin == file.origin]
    if runs_from_file:
        return next(lineage for lineage in lineages(stored) if runs_from_file[-1] in lineage)
    if files_in_use(file.study.name, origins):
        # The file was never run. It is a clone of one that was, or else this refuses it.
        check_name(home, file, runs, described_datasets(home, new_request(home, file.path), file))
    return runs


def stored_signatures(home: Home, study: str) -> dict[str, StudySignature]:
    """Return the signature of each run that is stored under this name."""
    # DuckDB takes long to import, and a study whose file has not moved never needs it here.
    from bench._store.database import connect, refresh_database

    refresh_database(home)
    with connect(home) as database:
        return signatures_of_runs(database, study)


def files_in_use(name: str, origins: Iterable[str | None]) -> list[str]:
    """Return those of the origins that are files, and still hold a study of this name."""
    paths = (Path(origin) for origin in dict.fromkeys(origins) if origin)
    return [str(path) for path in paths if path.is_absolute() and name_in(path) == name]
