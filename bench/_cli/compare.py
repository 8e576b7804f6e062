"""`benchgrid compare`: the tests across blocks for a file of scores."""

from __future__ import annotations

import json
import re
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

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
        result = compare_scores(scores, higher_is_better=higher_is_better)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    if output is Format.JSON:
        typer.echo(json.dumps(result, indent=2))
    else:
        _print_for_people(result, higher_is_better)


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


def _print_for_people(result: dict[str, Any], higher_is_better: bool) -> None:
    from rich.console import Console
    from rich.table import Table

    from bench._analysis.wording import listed, p_clause, p_value

    # Without markup, a method called [red] stays one.
    console = Console(markup=False, highlight=False, emoji=False)
    ranks, friedman = result["mean_ranks"], result["friedman"]
    console.print(
        f"{len(ranks)} methods over {result['blocks']:,} blocks; "
        f"{'higher' if higher_is_better else 'lower'} scores are better.\n"
        f"Friedman: chi-square {friedman['statistic']:.2f}, {p_clause(friedman['p'])} "
        f"(Iman-Davenport: {p_clause(result['iman_davenport']['p'])}).\n"
    )
    ranking, pairs = (
        Table("Method", "Mean rank", box=None),
        Table("A", "B", "Wilcoxon-Holm p", "Nemenyi p", box=None),
    )
    for name, rank in ranks.items():
        ranking.add_row(name, f"{rank:.2f}")
    for pair in result["pairs"]:
        pairs.add_row(pair["a"], pair["b"], p_value(pair["wilcoxon_holm_p"]), p_value(pair["nemenyi_p"]))
    for column in (*ranking.columns, *pairs.columns):
        column.overflow = "fold"
    console.print(ranking, "", pairs, "")

    test = "Wilcoxon's test with Holm's adjustment"
    if result["decided_by"] == "nemenyi":
        console.print(
            f"{test} has too few blocks to decide; needs {result['blocks_needed']}.", soft_wrap=True
        )
        test = f"Nemenyi's test (critical difference {result['critical_difference']:.2f})"
    best, *others = ranks
    alike = [name for name in others if any({best, name} <= set(group) for group in result["groups"])]
    verdict = (
        f"{listed(alike, len(alike))} cannot be told apart from it" if alike else "it differs from all others"
    )
    console.print(f"{best} ranks first. By {test}, {verdict}.", soft_wrap=True)
