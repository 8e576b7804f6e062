"""The stages after the jobs: load, analyse and report."""

from __future__ import annotations

from datetime import UTC, datetime
from pathlib import Path

from bench._analysis.stored import StoredRun
from bench._errors import InputError
from bench._home import Home
from bench._report.answer import Finding
from bench._runs.sign_off import SignOff
from bench._runs.state import Run
from bench._store.database import refresh_database
from bench._store.history_rows import Acceptance
from bench._store.result_rows import Coverage
from bench._store.run_tables import read_rows, write_rows
from bench._store.scores import score_run


def load(home: Home, run_id: str) -> dict[str, str | int]:
    """Score the run and refresh the database. Returns what a DAG that follows it is told."""
    score_run(home, run_id)
    refresh_database(home)
    state = Run(home, run_id).read()
    return {
        "study": state.study,
        "run_id": run_id,
        "jobs": state.jobs,
        "computed": state.to_compute - state.missing,
    }


def analyse(home: Home, run_id: str) -> None:
    """Analyse a loaded run unless its verdicts are final, and refresh the database."""
    from bench import _analysis_stages

    _analysis_stages.analyse(home, run_id)
    refresh_database(home)


def report(home: Home, run_id: str) -> Path:
    return conclude(home, run_id)[0]


def conclude(home: Home, run_id: str, metric: str | None = None) -> tuple[Path, list[Finding]]:
    """Analyse a loaded run unless its verdicts are final, write its report, and refresh the database."""
    # These take long to import, and most commands neither analyse nor draw.
    from bench import _analysis_stages
    from bench._report.build import build_report

    try:
        _analysis_stages.analyse(home, run_id)
        return build_report(home, run_id, metric)
    finally:
        refresh_database(home)


def accept(home: Home, runs: list[str], sign_off: SignOff, seen: str | None = None) -> tuple[str, list[str]]:
    """Close the alarms of the study with these runs. Returns its new reference, and their messages.

    `seen` is the run whose alarms the user has read. A newer one may have others, and is not accepted unseen.
    """
    analysed = [run for run in (StoredRun(home, run_id) for run_id in runs) if run.rows(Coverage)]
    reference = next((run for run in reversed(analysed) if run.run.state == "finished"), None)
    if reference is None:
        raise InputError("The study has no finished run to accept.")
    if seen not in (None, analysed[-1].run_id):
        raise InputError(
            f"Run {analysed[-1].run_id} is newer, so nothing was accepted. Read its alarms first."
        )
    closed = [alarm.message for alarm in analysed[-1].alarms]
    # A later run that did not finish shows the same alarms.
    for run in analysed[analysed.index(reference) :]:
        record_acceptance(home, run.run_id, sign_off)
        conclude(home, run.run_id)
    return reference.run_id, closed


def record_acceptance(home: Home, run_id: str, sign_off: SignOff) -> None:
    """Close the run's alarms, and make it the reference for later runs. An earlier acceptance is kept."""
    now = datetime.now(UTC).replace(tzinfo=None)
    row = Acceptance(accepted_at=now, accepted_by=sign_off.by, comment=sign_off.comment)
    with home.lock(f"accept-{run_id}"):
        write_rows(home, run_id, Acceptance, [*read_rows(home, run_id, Acceptance), row])
