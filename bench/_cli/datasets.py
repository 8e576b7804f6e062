"""`benchgrid datasets`: the catalog, and how a data set is read."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bench._cli import options
from bench._errors import InputError, unknown_name
from bench._wording import number_text

if TYPE_CHECKING:
    from bench._datasets.build import Prepared

app = typer.Typer(help="List the catalog, or see how a data set is read.", no_args_is_help=True)


@app.command("list")
def list_catalog(output: options.Output = "table") -> None:
    """List the data sets that a study can name."""
    from bench._sources.catalog import load_catalog

    catalog = load_catalog()
    if output == "json":
        extra_fields = {"papers", "credit", "licence", "caveats"}
        _print_json(
            [
                {
                    "name": name,
                    **entry.shape.model_dump(),
                    "source": entry.source,
                    **entry.model_dump(include=extra_fields),
                }
                for name, entry in catalog.items()
            ]
        )
        return
    row_format = f"{{:<{max(map(len, catalog))}}} {{:>9}} {{:>7}} {{:>11}} {{:>7}}  {{}}"
    typer.echo(row_format.format("name", "rows", "numeric", "categorical", "classes", "study"))
    for name, entry in catalog.items():
        shape = entry.shape
        studies = ", ".join(entry.papers) if entry.source else "(no source)"
        counts = (f"{shape.rows:,}", shape.numeric, shape.categorical, shape.classes)
        typer.echo(row_format.format(name, *counts, studies).rstrip())


@app.command()
def show(
    context: typer.Context,
    source: Annotated[
        str,
        typer.Argument(
            metavar="NAME_OR_FILE", help="A catalog name, file, URL, uci:ID, openml:ID or openml_task:ID."
        ),
    ],
    target: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column to predict.")] = None,
    task: Annotated[str | None, options.setting("classification or regression.")] = None,
    weights: Annotated[str | None, options.setting("How much each row counts.", "COLUMN")] = None,
    drop: options.Drop = None,
    keep: Annotated[
        list[str] | None, options.setting("Use though it looks like an id or a leak.", "COLUMN")
    ] = None,
    categorical: Annotated[list[str] | None, options.setting("Read as categories.", "COLUMN")] = None,
    numeric: Annotated[list[str] | None, options.setting("Read as numbers.", "COLUMN")] = None,
    dates: Annotated[list[str] | None, options.setting("Read as dates.", "COLUMN")] = None,
    text: Annotated[list[str] | None, options.setting("Read as text.", "COLUMN")] = None,
    encode: Annotated[
        str | None, options.setting("plain makes no features from dates, text and units.")
    ] = None,
    subtotals: Annotated[str | None, options.setting("drop or keep rows that sum up others.")] = None,
    splits: Annotated[str | None, options.setting("official, if a column marks the test rows.")] = None,
    letters: Annotated[
        list[str] | None, options.setting("Split into one category per letter.", "COLUMN")
    ] = None,
    missing: Annotated[list[str] | None, options.setting("A text that means no value.", "TEXT")] = None,
    classes: Annotated[list[str] | None, options.setting("Gather labels in a class.", "CLASS=A,B")] = None,
    member: options.Member = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    separator: options.Separator = None,
    decimal: options.DecimalMark = None,
    skip_rows: options.SkipRows = None,
    skip_footer: options.SkipFooter = None,
    header: options.Header = None,
    columns: Annotated[str | None, options.setting("Names for all columns.", "A,B,C")] = None,
    date_order: Annotated[str | None, options.setting("dmy, mdy or ymd, for dates like 01/02/2024.")] = None,
    output: options.Output = "table",
) -> None:
    """Read a data set as a study would, and say what was found."""
    from bench._home import Home
    from bench._settings import validate
    from bench._sources.spec import DatasetSpec

    settings = options.given(context, DatasetSpec) | {
        "classes": classes and dict(map(_class_and_labels, classes)),
        "columns": columns and columns.split(","),
    }
    spec = validate(DatasetSpec, _source_keys(source) | settings, source)

    from bench._datasets.prepare import fetch_in_detail
    from bench._sources.requirements import SplitRequirements

    [prepared] = fetch_in_detail(
        spec,
        Home.open(),
        SplitRequirements(guesses_target=True),
        on_progress=lambda line: typer.echo(line, err=True),
    )
    if output == "json":
        _print_json(_facts(prepared))
    else:
        _print_for_people(prepared)


def _class_and_labels(text: str) -> tuple[str, list[str]]:
    name, equals, labels = text.partition("=")
    if not equals:
        raise InputError(f"--classes: expected CLASS=LABEL,LABEL such as ill=1,2,3, but got {text!r}")
    return name, labels.split(",")


def _source_keys(source: str) -> dict[str, object]:
    """Turn the argument of `show` into a data set's source: a service's id, a URL, a path or a name."""
    from bench._sources.catalog import load_catalog

    if service := re.fullmatch(r"(uci|openml|openml_task):(\d+)", source):
        return {service[1]: service[2]}
    if re.match("(?i)https?://", source):
        return {"url": source}
    if (
        Path(source).is_file()
        or re.search(r"[./\\*]", source)
        or (Path(source).is_dir() and source not in load_catalog())
    ):
        return {"path": source}
    if source not in load_catalog():
        raise InputError(unknown_name("data set or file", source, load_catalog()))
    return {"name": source}


def _features(prepared: Prepared, *, are_numbers: bool) -> list[str]:
    return [
        each.name for each in prepared.summary.table_schema.inputs if (each.kind == "number") == are_numbers
    ]


def _of_kind(prepared: Prepared, *kinds: str) -> list[str]:
    return [each.name for each in prepared.summary.table_schema.inputs if each.kind in kinds]


def _facts(prepared: Prepared) -> dict[str, object]:
    """Return what `--format json` prints."""
    summary = prepared.summary
    return {
        "name": summary.name,
        "rows": summary.rows,
        "target": summary.target,
        "numeric": _features(prepared, are_numbers=True),
        "categorical": _features(prepared, are_numbers=False),
        "columns": [
            {
                "name": each.name,
                "kind": each.kind,
                "role": each.role,
                "reason": each.reason,
            }
            for each in summary.table_schema.columns
        ],
        "classes": summary.class_counts,
        "missing": summary.missing_cells,
        "notes": prepared.format,
        "decisions": summary.notes,
        **summary.model_dump(
            include={"unlabelled_rows", "coded_width", "content_hash", "source", "credit", "licence"}
            | {"task", "target_range", "weights", "duplicates"}
            | {"caveats", "warnings", "positive", "copied_rows", "official_splits"}
        ),
    }


def _print_for_people(prepared: Prepared) -> None:
    """Print the data set's summary as a table, followed by its warnings."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    summary = prepared.summary
    classes = [f"{label} ({count:,})" for label, count in summary.class_counts.items()]
    rows = {
        "Name": summary.name,
        "Source": summary.source,
        "Read as": " ".join(prepared.format),
        "Rows": f"{summary.rows:,}",
        "Target": summary.target,
        "Task": summary.task,
        "Classes": _some(classes) if classes else "",
        "Range": " to ".join(map(number_text, summary.target_range or ())),
        "Weights": summary.weights or "",
        "Numeric": _some(_features(prepared, are_numbers=True)),
        "Categorical": _some(_of_kind(prepared, "category", "boolean")),
        "Dates": _some(dates) if (dates := _of_kind(prepared, "date")) else "",
        "Text": _some(texts) if (texts := _of_kind(prepared, "text")) else "",
        "Missing values": f"{summary.missing_cells:,}",
        "Official splits": f"{summary.official_splits:,}" if summary.official_splits else "",
        "Credit": summary.credit,
        "Licence": summary.licence,
    }
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    notes = [
        *(("Note", note) for note in summary.notes),
        *(("Caveat", caveat) for caveat in summary.caveats),
    ]
    for label, text in [*rows.items(), *notes]:
        if text:
            # As Text, a column called [red] is not taken for markup.
            grid.add_row(label, Text(text))
    console = Console()
    console.print(grid)
    for warning in summary.warnings:
        console.print(Text.assemble(("Warning: ", "bold yellow"), warning), soft_wrap=True)


def _some(items: list[str], max_shown: int = 40) -> str:
    """Format the number of items, and the first of them."""
    more = ", ..." if len(items) > max_shown else ""
    return f"{len(items):,}: {', '.join(items[:max_shown])}{more}" if items else "none"


def _print_json(content: object) -> None:
    typer.echo(json.dumps(content, indent=2))
