"""The commands that write and validate study files: `init`, `check` and `schema`."""

from __future__ import annotations

import inspect
import json
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench._cli.options import Drop, SetOption, parsed_settings, pointing_to_set
from bench._cli.terminal import say
from bench._errors import InputError
from bench._home import Home
from bench._secrets import variables_unread

if TYPE_CHECKING:
    from bench._study.loading import StudyFile


def init(
    file: Annotated[Path, typer.Argument(help="A table: CSV, Excel, Parquet, ARFF, packed or not.")],
    target: Annotated[str | None, typer.Option(help="The column to predict.")] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Use as a feature. Repeat for several.")
    ] = None,
    drop: Drop = None,
    output: Annotated[Path | None, typer.Option(help="The study file. Default: beside the table.")] = None,
    settings: SetOption = None,
) -> None:
    """Write a commented study for a table, and print its path last."""
    from bench._cli.questions import ask_at_terminal, with_options
    from bench._questions import Answer, QuestionError, with_answer
    from bench._starter import write_starter

    given = parsed_settings(settings)
    if target is not None:
        given["target"] = target
    for key, columns in (("keep", keep), ("drop", drop)):
        if columns:
            given = with_answer(given, Answer("", key, columns))
    ask = ask_at_terminal if sys.stdin.isatty() else None
    try:
        with pointing_to_set():
            starter = write_starter(Home.open(), file.expanduser(), given, output, ask)
    except QuestionError as error:
        raise with_options(error) from None
    print(starter.text, flush=True)
    for warning in starter.summary.warnings:
        say(f"Warning: {warning}")
    print(f"Next: benchgrid run {shlex.quote(str(starter.path))}\n\nStudy:\n{starter.path}")


def check(
    studies: Annotated[list[str], typer.Argument(help="Study files, names, or folders of study files.")],
) -> None:
    """Validate study files without their data, connections or cluster. Their classes are imported."""
    from bench._settings import settings_files
    from bench._study.loading import find_study, load_study
    from bench._study.resolving import resolve

    problems: list[str] = []
    path_of_name: dict[str, Path] = {}
    for argument in studies:
        in_folder = list(map(str, settings_files(Path(argument)).values())) if Path(argument).is_dir() else []
        for reference in in_folder or [argument]:
            try:
                file = load_study(find_study(Home.locate(), reference))
                with variables_unread():
                    resolve(file)
                _check_notifiers(file)
                if (other := path_of_name.setdefault(file.study.name, file.path)) != file.path:
                    raise InputError(f"{file.path}: name: {other} is called {file.study.name} too")
                print(f"ok: {reference}")
            except InputError as error:
                problems.append(str(error))
    if problems:
        raise InputError("\n".join(problems))


def _check_notifiers(file: StudyFile) -> None:
    """Raise InputError unless each entry of `notify` is a notifier that takes its `params`."""
    from bench._study.user_code import imported

    for position, notification in enumerate(file.study.notify):
        try:
            with imported(notification.use, file.folders) as notifier:
                if not hasattr(notifier, "notify"):
                    raise TypeError("it is no Airflow notifier")
                inspect.signature(notifier).bind_partial(**notification.params)
        except Exception as error:
            raise InputError(f"{file.path}: notify[{position}]: {notification.use}: {error}") from None


def schema() -> None:
    """Print the JSON Schema of a study file, with which an editor completes and checks one."""
    from bench._study.json_schema import study_schema

    print(json.dumps(study_schema(), indent=2))
