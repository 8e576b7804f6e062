"""The commands `run`, `plan` and `up`."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from dataclasses import asdict
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Protocol

import typer

from bench._cli.terminal import say
from bench._errors import IncompleteRunError
from bench._home import Home
from bench._runs.progress_bar import progress_display
from bench._wording import Say

if TYPE_CHECKING:
    from bench._runs.request import Request
    from bench._runs.state import RunState

Study = Annotated[str, typer.Argument(help="A built-in study, a name in the home's studies/, or a file.")]
_Cluster = Annotated[str | None, typer.Option(help="A name in the home's clusters/, or local.")]
_Workers = Annotated[int | None, typer.Option(min=1, help="Local worker processes. Default: one per core.")]
_Names = Annotated[str, typer.Option(help="Compute only these, separated by commas.", show_default=False)]
_Iterations = Annotated[int | None, typer.Option(min=1, help="Compute only the first splits.")]
_Fresh = Annotated[bool, typer.Option("--fresh", help="Compute every job again, for new timings.")]
_RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Compute failed jobs again.")]


class Orchestrator(Protocol):
    """The embedded Airflow, which the library may not import."""

    def run(self, request: Request, say: Say, on_progress: Callable[[RunState], None]) -> tuple[str, Path]:
        """Run the study's DAG once, and return the run's id and its report."""

    def serve(self, port: int, say: Say) -> None:
        """Run scheduler and web UI until interrupted."""


def _airflow(home: Home) -> Orchestrator:
    factory: Callable[[Home], Orchestrator] = entry_points(group="benchgrid.orchestrators")["airflow"].load()
    return factory(home)


def _narrowing(datasets: str, learners: str, variants: str) -> dict[str, list[str]]:
    given = {"datasets": datasets, "learners": learners, "variants": variants}
    return {
        kind: [name.strip() for name in names.split(",") if name.strip()] for kind, names in given.items()
    }


def run(
    study: Study,
    cluster: _Cluster = None,
    workers: _Workers = None,
    fresh: _Fresh = False,
    retry_failed: _RetryFailed = False,
    skip_unavailable: Annotated[
        bool, typer.Option("--skip-unavailable", help="Go on without data sets that are unavailable.")
    ] = False,
    detach: Annotated[
        bool, typer.Option("--detach", help="Submit and return. The same run attaches again.")
    ] = False,
    no_airflow: Annotated[bool, typer.Option("--no-airflow", help="Call the stages directly.")] = False,
    datasets: _Names = "",
    learners: _Names = "",
    variants: _Names = "",
    iterations: _Iterations = None,
) -> None:
    """Run a study, and print its answer, its leaderboard and its report's path."""
    from bench._runs.outcome import require_success
    from bench._runs.request import new_request

    home = Home.open()
    request = new_request(
        home,
        study,
        cluster=cluster,
        workers=workers,
        fresh=fresh,
        retry_failed=retry_failed,
        skip_unavailable=skip_unavailable,
        iterations=iterations,
        **_narrowing(datasets, learners, variants),
    )
    if detach:
        from bench._direct_driver import submit_and_detach

        state = submit_and_detach(home, request, say)
        print(f"Run {state.run_id} is on {state.cluster_name}: {state.progress_line()}.")
        print("Run the same command without --detach to submit what is left, wait, and get the report.")
        return
    publish_error = None
    try:
        with progress_display() as show:
            if no_airflow:
                from bench._direct_driver import run_directly

                run_id, report, publish_error = run_directly(home, request, say, show)
            else:
                run_id, report = _airflow(home).run(request, say, show)
    except KeyboardInterrupt:
        raise IncompleteRunError(
            "Interrupted. Finished results are kept; the same command goes on from there."
        ) from None
    _print_answer(home, run_id)
    print(report, flush=True)
    if publish_error:
        raise publish_error
    require_success(home, run_id)


def _print_answer(home: Home, run_id: str) -> None:
    """Print a run's answer and leaderboard, and the label for its report's path."""
    from bench._analysis.stored import StoredRun
    from bench._report.answer import answer
    from bench._report.text import answer_lines, leaderboard_lines

    print(*answer_lines(answer(home, run_id), sys.stdout), sep="\n", end="\n\n")
    if board := list(leaderboard_lines(StoredRun(home, run_id))):
        print(*board, sep="\n", end="\n\n")
    print("Report:")


def plan(
    study: Study,
    cluster: _Cluster = None,
    workers: _Workers = None,
    fresh: _Fresh = False,
    retry_failed: _RetryFailed = False,
    datasets: _Names = "",
    learners: _Names = "",
    variants: _Names = "",
    iterations: _Iterations = None,
    output: Annotated[Literal["table", "json"], typer.Option("--format")] = "table",
) -> None:
    """Check a study and forecast its work. Nothing is downloaded."""
    from bench._runs.planning.planner import forecast
    from bench._runs.request import new_request

    home = Home.open()
    options = {"cluster": cluster, "workers": workers, "fresh": fresh, "retry_failed": retry_failed}
    request = new_request(
        home, study, iterations=iterations, **options, **_narrowing(datasets, learners, variants)
    )
    result = forecast(home, request)
    for note in result.notes:
        say(f"Note: {note}")
    for warning in result.warnings:
        say(f"Warning: {warning}")
    if output == "json":
        print(json.dumps(asdict(result)))
        return
    print(f"study      {result.study}\njobs       {result.jobs:,}\nfinished   {result.finished:,}")
    print(f"chunks     {result.chunks:,}\ncpu_hours  {float(f'{result.cpu_hours:.3g}'):,g}")
    if result.budget:
        print(result.budget)


def up(
    port: Annotated[int, typer.Option(min=1, max=65535, help="Port of the web UI, on loopback.")] = 8080,
) -> None:
    """Start the embedded Airflow with its web UI. Ctrl-C stops it."""
    _airflow(Home.open()).serve(port, lambda line: print(line, flush=True))
