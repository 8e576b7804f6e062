"""The stages after the jobs: load and report."""

from __future__ import annotations

from pathlib import Path

from bench._errors import IncompleteRunError, RegressionError
from bench._home import Home
from bench._report.answer import regressions
from bench._report.sentences.findings import Finding
from bench._runs.state import Run
from bench._store.database import publish
from bench._store.scores import score_run


def load(home: Home, run_id: str) -> dict[str, str | int]:
    """Publish the database. Returns what a DAG that follows it is told."""
    score_run(home, run_id)
    publish(home)
    state = Run(home, run_id).read()
    return {
        "study": state.study,
        "run_id": run_id,
        "jobs": state.jobs,
        "computed": state.to_compute - state.missing,
    }


def analyse(home: Home, run_id: str) -> None:
    from bench._analysis import stages

    stages.analyse(home, run_id)
    publish(home)


def report(home: Home, run_id: str) -> Path:
    return conclude(home, run_id)[0]


def conclude(home: Home, run_id: str, metric: str | None = None) -> tuple[Path, list[Finding]]:
    """Analyse a loaded run unless its verdicts are final, write its report, and publish both."""
    # These take long to import, and most commands neither analyse nor draw.
    from bench._analysis import stages
    from bench._report.build import report_and_answer

    try:
        stages.analyse(home, run_id)
        return report_and_answer(stages.judged(home, run_id, metric))
    finally:
        publish(home)


def require_success(home: Home, run_id: str) -> None:
    """Checked after the report is written, so that there is one to look at."""
    state = Run(home, run_id).read()
    if state.state != "finished":
        raise IncompleteRunError(state.message)
    worse = regressions(home, run_id) if state.fail_on_regression else []
    if worse:
        raise RegressionError("\n".join(["Results are significantly worse than in the run before:", *worse]))
