"""The commands that work on stored results: `sql`, `report`, `export`, `import` and `prune`."""

from __future__ import annotations

import csv
import json
import math
import sys
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from bench._cli.running import Study
from bench._cli.terminal import print_table, say
from bench._errors import InputError
from bench._home import Home
from bench._wording import escape_formula

_ROWS_AT_ONCE = 10_000
_MAX_TABLE_ROWS = 1000


def sql(
    query: Annotated[str, typer.Argument(help="DuckDB SQL, such as: SELECT * FROM leaderboard")],
    output: Annotated[Literal["table", "csv", "json"], typer.Option("--format")] = "table",
) -> None:
    """Query the results, read-only."""
    from bench._store.database import querying

    with querying(Home.open(), query) as result:
        names = [column[0] for column in result.description or ()]
        if output == "table":
            rows = result.fetchmany(_MAX_TABLE_ROWS + 1)
            print_table(names, rows[:_MAX_TABLE_ROWS])
            if len(rows) > _MAX_TABLE_ROWS:
                print(f"Only the first {_MAX_TABLE_ROWS:,} rows are shown. Use --format csv for all.")
            return
        every_row = (row for batch in iter(lambda: result.fetchmany(_ROWS_AT_ONCE), []) for row in batch)
        if output == "csv":
            _print_csv(names, every_row)
        else:
            _print_json(names, every_row)


def _print_csv(names: list[str], rows: Iterable[Sequence[Any]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(escape_formula, names))
    writer.writerows(map(escape_formula, row) for row in rows)


def _print_json(names: list[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print an array with an object for each row, without holding the rows in memory."""
    sys.stdout.write("[")
    for number, row in enumerate(rows):
        if number:
            sys.stdout.write(",\n")
        sys.stdout.write(json.dumps(_json_value(dict(zip(names, row, strict=True))), default=str))
    print("]")


def dashboard(
    folder: Annotated[Path | None, typer.Argument(help="Default: dashboard/ in the home.")] = None,
) -> None:
    """Keep the results up to date in a folder for BI tools, and print the database to connect to."""
    from bench._store.dashboard import set_up_dashboard
    from bench._store.database import refresh_database

    home = Home.open()
    refresh_database(home)
    print(set_up_dashboard(home, folder))


def _json_value(value: Any) -> Any:
    """Convert a value for JSON, which has neither decimals, nor NaN and infinity."""
    if isinstance(value, dict):
        return {str(name): _json_value(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [_json_value(part) for part in value]
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    return value


def report(
    study: Study,
    run_id: Annotated[str | None, typer.Option("--run", help="Default: the newest run.")] = None,
    metric: Annotated[
        str | None, typer.Option(help="Judge the stored predictions by this metric, such as auc.")
    ] = None,
) -> None:
    """Build a report again from stored results, also of an unfinished run, and print its path."""
    from bench._report.text import answer_lines
    from bench._runs.stored_studies import report_again

    path, answer = report_again(Home.open(), study, run_id, metric)
    # Scripts take all of standard output to be the path.
    say("\n".join(answer_lines(answer, sys.stderr)))
    print(path)


def export(
    study: Study,
    file: Annotated[Path, typer.Argument(dir_okay=False, help="The archive to write.")],
    anonymous: Annotated[
        bool,
        typer.Option(
            "--anonymous", help="For review: the newest run with its folds and versions, and no name."
        ),
    ] = False,
) -> None:
    """Write a study with its runs, results and provenance to one archive."""
    from bench._runs.housekeeping.archive import export_study, locations_among_hyperparameters
    from bench._runs.housekeeping.without_folders import texts_among_hyperparameters
    from bench._runs.stored_studies import stored_study
    from bench._store.run_tables import read_run
    from bench._wording import quoted

    home = Home.open()
    name, runs = stored_study(home, study)
    records = export_study(home, name, runs, file, is_anonymous=anonymous)
    print(
        f"Exported {'the newest run' if anonymous else f'{len(runs):,} runs'} and {records:,} results of "
        f"{name} to {file}"
    )
    if anonymous:
        texts = texts_among_hyperparameters(read_run(home, runs[-1]).definition)
        also = f" So are these texts among the hyperparameters: {quoted(texts, 50)}." if texts else ""
        print(
            f"Your own modules, folds and published scores are in it as they are, under study/.{also} Check "
            "them for names before you send it."
        )
    elif locations := locations_among_hyperparameters(home, runs):
        print(f"It shows these hyperparameters, as the results depend on them: {quoted(locations, 50)}.")


def import_(
    file: Annotated[Path, typer.Argument(help="An archive that `export` wrote.")],
    name: Annotated[str | None, typer.Option(help="Import the study under this name.")] = None,
) -> None:
    """Merge an exported study into this home. Its results are then reused like any others."""
    from bench._runs.housekeeping.archive import import_study

    imported = import_study(Home.open(), file, name)
    print(f"Imported {imported.runs:,} new runs and {imported.records:,} new results of {imported.study}.")
    for message in imported.diagnostics:
        print(message)
    print(f"Its study file is in {imported.folder}. Read it before you run it: a study can run any code.")


def prune(
    study: Annotated[str | None, typer.Argument(help="Default: every study.")] = None,
    keep: Annotated[int, typer.Option(min=1, help="Finished runs to keep for each study.")] = 10,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
) -> None:
    """Drop old runs, their reports, and the results that no other run uses."""
    from bench._runs.housekeeping import pruning
    from bench._runs.stored_studies import stored_study

    home = Home.open()
    studies = [] if study is None else [stored_study(home, study)[0]]
    planned = pruning.plan_pruning(home, keep, studies)
    if not planned.runs:
        print("Nothing to prune.")
        return
    print_table(("study", "run_id"), [(name, run) for run, name in planned.runs.items()])
    print(f"{len(planned.runs):,} runs and {len(planned.records):,} results would go.")
    if dry_run:
        return
    if not yes and not sys.stdin.isatty():
        raise InputError("Nothing was dropped. Add --yes to drop these.")
    if yes or typer.confirm("Drop them?"):
        pruned = pruning.prune(home, keep, studies)
        print(f"Dropped {len(pruned.runs):,} runs and {len(pruned.records):,} results.")
