"""The commands `check` and `schema`, which need neither data, a cluster nor a home."""

from __future__ import annotations

import inspect
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench._errors import InputError
from bench._home import Home
from bench._secrets import variables_unread
from bench._settings import settings_files

if TYPE_CHECKING:
    from bench._study.loading import StudyFile


def check(
    studies: Annotated[list[str], typer.Argument(help="Study files, names, or folders of study files.")],
) -> None:
    """Validate study files without their data, connections or cluster. Their classes are imported."""
    from bench._study.loading import find_study, load_study
    from bench._study.resolving import resolve

    problems: list[str] = []
    named: dict[str, Path] = {}
    for given in studies:
        found = list(map(str, settings_files(Path(given)).values())) if Path(given).is_dir() else []
        for reference in found or [given]:
            try:
                file = load_study(find_study(Home.locate(), reference))
                with variables_unread():
                    resolve(file)
                _check_notifiers(file)
                if (other := named.setdefault(file.study.name, file.path)) != file.path:
                    raise InputError(f"{file.path}: name: {other} is called {file.study.name} too")
                print(f"ok: {reference}")
            except InputError as error:
                problems.append(str(error))
    if problems:
        raise InputError("\n".join(problems))


def _check_notifiers(file: StudyFile) -> None:
    from bench._study.own_code import imported

    for place, notification in enumerate(file.study.notify):
        try:
            with imported(notification.use, file.folders) as notifier:
                if not hasattr(notifier, "notify"):
                    raise TypeError("it is no Airflow notifier")
                inspect.signature(notifier).bind_partial(**notification.params)
        except Exception as error:
            raise InputError(f"{file.path}: notify[{place}]: {notification.use}: {error}") from None


def schema() -> None:
    """Print the JSON Schema of a study file, with which an editor completes and checks one."""
    from bench._study.json_schema import study_schema

    print(json.dumps(study_schema(), indent=2))
