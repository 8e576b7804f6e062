"""The command's entry point: its sub-commands, and how errors become exit codes."""

from __future__ import annotations

import atexit
import gc
import io
import signal
import sys
import warnings
from importlib import metadata
from typing import Annotated

import typer

from bench._cli import clusters, compare, control, datasets, models, publishing, results, running, study_files
from bench._errors import BenchgridError, explained_os_errors
from bench._secrets import masked

# Imports make many objects that stay, which the collector would look through again and again.
_ALLOCATIONS_PER_COLLECTION = 200_000

app = typer.Typer(
    help="Which learner is best on your data, whether the difference is real, and what it costs in time.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    study_files.init,
    running.run,
    running.plan,
    study_files.check,
    study_files.schema,
    models.fit,
    models.predict,
    running.up,
    control.status,
    control.accept,
    publishing.models,
    publishing.rollback,
    control.cancel,
    control.replay,
    results.sql,
    results.dashboard,
    results.report,
    compare.compare,
    results.export,
):
    app.command()(command)
app.command("import")(results.import_)
app.command()(results.prune)
app.add_typer(datasets.app, name="datasets")
app.add_typer(clusters.app, name="cluster")
# Unless it is given as such, a command's summary is cut off to fit one line.
for group in (app, datasets.app, clusters.app):
    for registered in group.registered_commands:
        registered.short_help = registered.callback.__doc__


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(metadata.version("benchgrid"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """All state lives under BENCHGRID_HOME (default ~/.benchgrid)."""


def main() -> None:
    """Run the command, and turn benchgrid's errors into a message and an exit code."""
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    # Nothing is left to do but to free memory, and looking through it takes longer than a short command.
    atexit.register(gc.freeze)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    usual_format = warnings.formatwarning
    warnings.formatwarning = lambda *parts, **more: masked(usual_format(*parts, **more))
    # A name that the terminal cannot show must not end a run at its last line.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with explained_os_errors():
            app(prog_name="benchgrid")
    except BenchgridError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
