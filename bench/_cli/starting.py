"""The command `init`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Annotated

import typer

from bench._cli.settings_option import SetOption, parsed_settings, pointing_to_set
from bench._cli.terminal import say
from bench._home import Home


def init(
    file: Annotated[Path, typer.Argument(help="A table: CSV, Excel, Parquet, ARFF, packed or not.")],
    target: Annotated[str | None, typer.Option(help="The column to predict.")] = None,
    output: Annotated[Path | None, typer.Option(help="The study file. Default: beside the table.")] = None,
    settings: SetOption = None,
) -> None:
    """Write a commented study for a table, and print its path last."""
    from bench._starter import write_starter

    given = parsed_settings(settings)
    if target is not None:
        given["target"] = target
    with pointing_to_set():
        starter = write_starter(Home.open(), file.expanduser(), given, output)
    print(starter.text, flush=True)
    for warning in starter.warnings:
        say(f"Warning: {warning}")
    print(f"Next: benchgrid run {shlex.quote(str(starter.path))}\n\nStudy:\n{starter.path}")
