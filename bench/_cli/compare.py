"""`benchgrid compare`: the tests across blocks for a file of scores."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Annotated

import typer

from bench._cli import reader_options as options
from bench._cli.comparison import print_comparison
from bench._cli.terminal import say
from bench._errors import InputError


def compare(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A column per method, or a row per method and block.")
    ],
    higher_is_better: Annotated[
        bool | None,
        typer.Option("--higher-is-better/--lower-is-better", help="Needed unless the score's name tells."),
    ] = None,
    output: options.Output = "table",
    control: Annotated[
        str | None, typer.Option(metavar="METHOD", help="Compare every other method with this one.")
    ] = None,
    rope: Annotated[
        float | None, typer.Option(help="The largest difference in score that counts as equal.")
    ] = None,
    method: Annotated[
        list[str] | None, options.setting("Names the methods. Repeat to join.", "COLUMN")
    ] = None,
    block: Annotated[list[str] | None, options.setting("Names the blocks. Repeat to join.", "COLUMN")] = None,
    score: Annotated[str | None, options.setting("Holds the score, in a long table.", "COLUMN")] = None,
    drop: options.Drop = None,
    numeric: Annotated[
        list[str] | None, options.setting("Read as scores, whatever it looks like.", "COLUMN")
    ] = None,
    member: options.Member = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    decimal: options.DecimalMark = None,
    skip_rows: options.SkipRows = None,
    skip_footer: options.SkipFooter = None,
    header: options.Header = None,
) -> None:
    """Test which methods differ in any table of scores: Friedman, Nemenyi, and Wilcoxon with Holm."""
    from bench._analysis.compare import compare as compare_scores
    from bench._analysis.long_scores import ScoreReading
    from bench._analysis.score_file import has_units, is_higher_better, read_scores
    from bench._datasets.cells import Remarks
    from bench._datasets.formats.detect import read_file
    from bench._settings import validate

    settings = {
        "method": method,
        "block": block,
        "score": score,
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
    reading = validate(ScoreReading, settings, file)
    about_file, about_scores = Remarks(), Remarks()
    try:
        cells = read_file(file, reading, about_file)
        scores = read_scores(cells, reading, about_scores)
        if higher_is_better is None:
            higher_is_better = is_higher_better(
                scores, "Add --higher-is-better or --lower-is-better.", file.stem
            )
    except InputError as error:
        raise InputError(_as_options(str(error))) from None
    for note in about_scores.notes:
        say(note)
    for warning in about_file.warnings + about_scores.warnings:
        say(f"Warning: {_as_options(warning)}")
    try:
        result = compare_scores(
            scores,
            higher_is_better=higher_is_better,
            control=control,
            rope=rope,
            has_units=has_units(scores, file.stem),
        )
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    if output == "json":
        typer.echo(json.dumps(result, indent=2))
    else:
        print_comparison(result, higher_is_better)


def _as_options(message: str) -> str:
    """The readers name their settings as a study file spells them."""
    message = message.replace("`header: true`", "--header").replace("`header: false`", "--no-header")
    message = re.sub(r", or set `(missing|categorical): [^`]*`", "", message)
    settings = "method|block|score|drop|numeric|member|sheet|encoding|separator|decimal|skip_rows|skip_footer"
    return re.sub(
        rf"`({settings})(?::( )\[?([^`\]]*)\]?)?`",
        lambda found: f"--{found[1].replace('_', '-')}{found[2] or ''}{found[3] or ''}",
        message,
    )
