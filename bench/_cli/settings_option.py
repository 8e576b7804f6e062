"""The option --set, which takes a data set's settings as a study file and our messages spell them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from bench._errors import InputError
from bench._yaml import parse_yaml

SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set", help="How to read the file, such as 'sheet: 2024' or 'missing: [n/a]'. Repeatable."
    ),
]


def parsed_settings(texts: list[str] | None) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for text in texts or ():
        settings |= parse_yaml(text.encode(errors="replace"), f"--set {text!r}")
    return settings


@contextmanager
def pointing_to_set() -> Iterator[None]:
    """Messages quote the setting that would help, and here there is no study file to put it in."""
    try:
        yield
    except InputError as error:
        if "`" not in str(error):
            raise
        raise InputError(f"{error}\nGive a setting as --set 'KEY: VALUE'.") from None
