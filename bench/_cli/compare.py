"""`benchgrid compare`: the tests across blocks for a file of scores."""

from __future__ import annotations

import json
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from bench._cli.comparison import print_comparison
from bench._errors import InputError


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


def _setting(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Reader settings", show_default=False)


def compare(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A row per block, a column per method.")],
    higher_is_better: Annotated[
        bool, typer.Option("--higher-is-better", help="For scores such as accuracy; else they are losses.")
    ] = False,
    output: Annotated[Format, typer.Option("--format", help="For people, or for programs.")] = Format.TABLE,
    control: Annotated[
        str | None, typer.Option(metavar="METHOD", help="Compare every other method with this one.")
    ] = None,
    rope: Annotated[
        float | None, typer.Option(help="The largest difference in score that counts as equal.")
    ] = None,
    drop: Annotated[list[str] | None, _setting("Leave out. Repeat for several.", "COLUMN")] = None,
    numeric: Annotated[
        list[str] | None, _setting("Read as scores, whatever it looks like.", "COLUMN")
    ] = None,
    member: Annotated[str | None, _setting("The file inside an archive.")] = None,
    sheet: Annotated[str | None, _setting("The sheet of a workbook.")] = None,
    encoding: Annotated[str | None, _setting("Such as utf-8 or cp1250.")] = None,
    separator: Annotated[str | None, _setting("A character, tab or whitespace.")] = None,
    decimal: Annotated[str | None, _setting("point or comma.")] = None,
    skip_rows: Annotated[int | None, _setting("Lines above the table.")] = None,
    skip_footer: Annotated[int | None, _setting("Filled lines under the table.")] = None,
    header: Annotated[bool | None, _setting("Whether the first row holds names.")] = None,
) -> None:
    """Test which methods differ in any table of scores: Friedman, Nemenyi, and Wilcoxon with Holm."""
    from bench._analysis.compare import compare as compare_scores
    from bench._analysis.score_file import read_scores
    from bench._datasets.cells import Remarks
    from bench._datasets.reading import Reading
    from bench._settings import validate

    settings = {
        "drop": drop,
        "numeric": numeric,
        "member": member,
        "sheet": sheet,
        "encoding": encoding,
        "separator": separator,
        "decimal": decimal,
        "skip_rows": skip_rows,
        "skip_footer": skip_footer,
        "header": header,
    }
    reading = validate(Reading, settings, file)
    remarks = Remarks()
    try:
        scores = read_scores(file, reading, remarks)
    except InputError as error:
        raise InputError(_as_options(str(error))) from None
    for warning in remarks.warnings:
        typer.echo(f"Warning: {_as_options(warning)}", err=True)
    try:
        result = compare_scores(scores, higher_is_better=higher_is_better, control=control, rope=rope)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    if output is Format.JSON:
        typer.echo(json.dumps(result, indent=2))
    else:
        print_comparison(result, higher_is_better)


def _as_options(message: str) -> str:
    """The readers name their settings as a study file spells them."""
    message = message.replace("`header: true`", "--header").replace("`header: false`", "--no-header")
    message = re.sub(r", or set `(missing|categorical): [^`]*`", "", message)
    settings = "drop|numeric|member|sheet|encoding|separator|decimal|skip_rows|skip_footer"
    return re.sub(
        rf"`({settings})(?::( )\[?([^`\]]*)\]?)?`",
        lambda found: f"--{found[1].replace('_', '-')}{found[2] or ''}{found[3] or ''}",
        message,
    )
