"""`benchgrid datasets`: the catalog, and how a data set is read."""

from __future__ import annotations

import json
import re
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bench._errors import InputError, unknown_name

if TYPE_CHECKING:
    from bench._datasets.prepared import Prepared

app = typer.Typer(help="List the catalog, or see how a data set is read.", no_args_is_help=True)


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


_Format = Annotated[Format, typer.Option("--format", help="For people, or for programs.")]


def _setting(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Reader settings", show_default=False)


@app.command("list")
def list_catalog(output: _Format = Format.TABLE) -> None:
    """List the data sets that a study can name."""
    from bench._datasets.catalog import load_catalog

    catalog = load_catalog()
    if output is Format.JSON:
        about = {"papers", "credit", "licence", "caveats"}
        _print_json(
            [
                {
                    "name": name,
                    **entry.shape.model_dump(),
                    "source": entry.source,
                    **entry.model_dump(include=about),
                }
                for name, entry in catalog.items()
            ]
        )
        return
    line = f"{{:<{max(map(len, catalog))}}} {{:>9}} {{:>7}} {{:>11}} {{:>7}}  {{}}"
    typer.echo(line.format("name", "rows", "numeric", "categorical", "classes", "study"))
    for name, entry in catalog.items():
        shape = entry.shape
        studies = ", ".join(entry.papers) if entry.source else "(no source)"
        counts = (f"{shape.rows:,}", shape.numeric, shape.categorical, shape.classes)
        typer.echo(line.format(name, *counts, studies).rstrip())


@app.command()
def show(
    source: Annotated[
        str,
        typer.Argument(metavar="NAME_OR_FILE", help="A catalog name, a file, a URL, uci:ID or openml:ID."),
    ],
    target: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column to predict.")] = None,
    drop: Annotated[list[str] | None, _setting("Leave out. Repeat for several.", "COLUMN")] = None,
    categorical: Annotated[list[str] | None, _setting("Read as categories.", "COLUMN")] = None,
    numeric: Annotated[list[str] | None, _setting("Read as numbers.", "COLUMN")] = None,
    letters: Annotated[list[str] | None, _setting("Split into one category per letter.", "COLUMN")] = None,
    missing: Annotated[list[str] | None, _setting("A text that means no value.", "TEXT")] = None,
    classes: Annotated[list[str] | None, _setting("Gather labels in a class.", "CLASS=A,B")] = None,
    member: Annotated[str | None, _setting("The file inside an archive.")] = None,
    sheet: Annotated[str | None, _setting("The sheet of a workbook.")] = None,
    encoding: Annotated[str | None, _setting("Such as utf-8 or cp1250.")] = None,
    separator: Annotated[str | None, _setting("A character, tab or whitespace.")] = None,
    decimal: Annotated[str | None, _setting("point or comma.")] = None,
    skip_rows: Annotated[int | None, _setting("Lines above the table.")] = None,
    skip_footer: Annotated[int | None, _setting("Filled lines under the table.")] = None,
    header: Annotated[bool | None, _setting("Whether the first row holds names.")] = None,
    columns: Annotated[str | None, _setting("Names for all columns.", "A,B,C")] = None,
    output: _Format = Format.TABLE,
) -> None:
    """Read a data set as a study would, and say what was found."""
    from bench._datasets.spec import DatasetSpec
    from bench._home import Home
    from bench._settings import validate

    settings = {
        "target": target,
        "drop": drop,
        "categorical": categorical,
        "numeric": numeric,
        "letters": letters,
        "missing": missing,
        "classes": classes and dict(map(_class_and_labels, classes)),
        "member": member,
        "sheet": sheet,
        "encoding": encoding,
        "separator": separator,
        "decimal": decimal,
        "skip_rows": skip_rows,
        "skip_footer": skip_footer,
        "header": header,
        "columns": columns and columns.split(","),
    }
    spec = validate(DatasetSpec, _source_keys(source) | settings, source)

    from bench._datasets.prepare import fetch_in_detail

    [prepared] = fetch_in_detail(spec, Home.open(), on_progress=lambda line: typer.echo(line, err=True))
    if output is Format.JSON:
        _print_json(_facts(prepared))
    else:
        _print_for_people(prepared)


def _class_and_labels(text: str) -> tuple[str, list[str]]:
    name, equals, labels = text.partition("=")
    if not equals:
        raise InputError(f"--classes: expected CLASS=LABEL,LABEL such as ill=1,2,3, but got {text!r}")
    return name, labels.split(",")


def _source_keys(source: str) -> dict[str, object]:
    from bench._datasets.catalog import load_catalog

    if service := re.fullmatch(r"(uci|openml|openml_task):(\d+)", source):
        return {service[1]: service[2]}
    if "://" in source:
        return {"url": source}
    if Path(source).is_file() or re.search(r"[./\\]", source):
        return {"path": source}
    if source not in load_catalog():
        raise InputError(unknown_name("data set or file", source, load_catalog()))
    return {"name": source}


def _facts(prepared: Prepared) -> dict[str, object]:
    summary = prepared.summary
    return {
        "name": summary.name,
        "rows": summary.rows,
        "target": prepared.target,
        "numeric": prepared.numeric,
        "categorical": prepared.categorical,
        "classes": summary.class_counts,
        "missing": summary.missing_cells,
        "notes": prepared.notes,
        **summary.model_dump(
            include={"unlabelled_rows", "coded_width", "content_hash", "source", "credit", "licence"}
            | {"caveats", "warnings"}
        ),
    }


def _print_for_people(prepared: Prepared) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    summary = prepared.summary
    rows = {
        "Name": summary.name,
        "Source": summary.source,
        "Read as": " ".join(prepared.notes),
        "Rows": f"{summary.rows:,}",
        "Target": prepared.target,
        "Classes": _some([f"{label} ({count:,})" for label, count in summary.class_counts.items()]),
        "Numeric": _some(list(prepared.numeric)),
        "Categorical": _some(list(prepared.categorical)),
        "Coded width": f"{summary.coded_width:,}",
        "Missing cells": f"{summary.missing_cells:,}",
        "Credit": summary.credit,
        "Licence": summary.licence,
    }
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, text in [*rows.items(), *(("Caveat", caveat) for caveat in summary.caveats)]:
        if text:
            # As Text, a column called [red] is not taken for markup.
            grid.add_row(label, Text(text))
    console = Console()
    console.print(grid)
    for warning in summary.warnings:
        console.print(Text.assemble(("Warning: ", "bold yellow"), warning), soft_wrap=True)


def _some(items: list[str], most: int = 40) -> str:
    return f"{len(items):,}: {', '.join(items[:most])}{', ...' * (len(items) > most)}" if items else "none"


def _print_json(content: object) -> None:
    typer.echo(json.dumps(content, indent=2))
