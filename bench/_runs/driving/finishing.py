"""The stages after the jobs: load and report."""

from __future__ import annotations

from pathlib import Path

from bench._analysis.stages import statistics, time_analysis
from bench._errors import IncompleteRunError, RegressionError
from bench._home import Home
from bench._report.answer import regressions
from bench._runs.state import Run
from bench._store.database import publish


def load(home: Home, run_id: str) -> dict[str, str | int]:
    """Publish the database. Returns what a DAG that follows it is told."""
    publish(home)
    state = Run(home, run_id).read()
    return {
        "study": state.study,
        "run_id": run_id,
        "jobs": state.jobs,
        "computed": state.to_compute - state.missing,
    }


def analyse(home: Home, run_id: str) -> None:
    statistics(home, run_id)
    time_analysis(home, run_id)


def report(home: Home, run_id: str) -> Path:
    # Drawing takes long to import, and most commands never draw.
    from bench._report.build import build_report

    return build_report(home, run_id)


def require_success(home: Home, run_id: str) -> None:
    """Checked after the report is written, so that there is one to look at."""
    state = Run(home, run_id).read()
    if state.state != "finished":
        raise IncompleteRunError(state.message)
    worse = regressions(home, run_id) if state.fail_on_regression else []
    if worse:
        raise RegressionError("\n".join(["Results are significantly worse than in the run before:", *worse]))
