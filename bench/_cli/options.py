"""The options that commands share for reading a file and printing the result."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from bench._errors import InputError
from bench._yaml import parse_yaml

if TYPE_CHECKING:
    from bench._settings import Settings

SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set", help="How to read the file, such as 'sheet: 2024' or 'missing: [n/a]'. Repeatable."
    ),
]


def setting(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Reader settings", show_default=False)


Comment = Annotated[str | None, typer.Option(help="Why. It is kept with your name and the time.")]
Output = Annotated[Literal["table", "json"], typer.Option("--format", help="For people, or for programs.")]
Drop = Annotated[list[str] | None, setting("Leave out. Repeat for several.", "COLUMN")]
Member = Annotated[str | None, setting("The file inside an archive.")]
Sheet = Annotated[str | None, setting("The sheet of a workbook.")]
Encoding = Annotated[str | None, setting("Such as utf-8 or cp1250.")]
Separator = Annotated[str | None, setting("A character, tab or whitespace.")]
DecimalMark = Annotated[str | None, setting("point or comma.")]
SkipRows = Annotated[int | None, setting("Lines above the table.")]
SkipFooter = Annotated[int | None, setting("Filled lines under the table.")]
Header = Annotated[bool | None, setting("Whether the first row holds names.")]


def given(context: typer.Context, settings: type[Settings]) -> dict[str, Any]:
    """Return those of the command's options that are keys of these settings."""
    return {
        name: value for name, value in context.params.items() if name in settings.model_fields and value != ()
    }


def parsed_settings(texts: list[str] | None) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for text in texts or ():
        for key, value in parse_yaml(text.encode(errors="replace"), f"--set {text!r}").items():
            are_lists = isinstance(value, list) and isinstance(settings.get(key), list)
            settings[key] = settings[key] + value if are_lists else value
    return settings


@contextmanager
def pointing_to_set() -> Iterator[None]:
    """Add to an input error how to give a reader's setting, as there is no study file to put it in."""
    from bench._datasets.batch_checks import BrokenBatchError
    from bench._questions import QuestionError

    try:
        yield
    except (BrokenBatchError, QuestionError):
        raise
    except InputError as error:
        raise InputError(f"{error}\nSettings for reading the table go in --set 'KEY: VALUE'.") from None
