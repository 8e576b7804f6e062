"""Dropping old runs, and what only they refer to."""

from __future__ import annotations

import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from bench._analysis.stored import StoredRun
from bench._atomic import remove_drafts
from bench._errors import warn
from bench._home import Home
from bench._monitoring.profile import SNAPSHOTS
from bench._report.folder import remove_report
from bench._runs.housekeeping.exported_files import IMPORTED_CODE
from bench._runs.planning.name_collisions import files_in_use, stored_signatures
from bench._runs.state import Run, run_states
from bench._store.database import refresh_database
from bench._store.inventory import inventory_path
from bench._store.lineage import lineages
from bench._store.records import identities, read_index, retain
from bench._store.result_rows import Coverage, Publication
from bench._store.run_tables import (
    planned_runs,
    read_rows,
    read_run,
    run_table_path,
    runs_by_study,
    used_records,
)
from bench._store.schema import RUN_TABLES
from bench._store.tables import DatasetRow

# What older releases left in a run's folder in place of its lease and of its publication's row.
_OLD_MARKERS = ("attendant", "heartbeat", "paused", "published.json")


@dataclass(frozen=True)
class Pruning:
    # Run to study.
    runs: dict[str, str]
    records: set[tuple[str, str]]
    tables: set[str]


def what_goes(home: Home, keep: int, studies: Collection[str]) -> Pruning:
    """Of `studies`, or of all if none is named, everything older than the newest `keep` finished runs."""
    active = {state.run_id for state in run_states(home) if state.state == "running" or state.is_staged}
    stored = runs_by_study(home)
    going = {
        run: study
        for study, runs in stored.items()
        if (study in studies or not studies) and len(runs) > keep
        for run in _old_runs(home, study, keep)
        if run not in active and not Run(home, run).lease.is_held
    }
    staying = [run for runs in stored.values() for run in runs if run not in going]
    if len(going) + len(staying) < len(planned_runs(home)):
        warn("No results are dropped while a run is damaged, as it may use any of them.")
        return Pruning(going, set(), set())
    unused = set(identities(read_index(home, ["job_key", "run_id"]))) - used_records(home, staying)
    return Pruning(going, unused, _tables_of(home, going) - _tables_of(home, staying))


def _old_runs(home: Home, study: str, keep: int) -> list[str]:
    """Unrelated studies of one name count apart, and each file that still has the name keeps a run."""
    signatures = stored_signatures(home, study)
    states = {run: read_run(home, run).state for run in signatures}

    def newest(runs: list[str], count: int) -> list[str]:
        return ([run for run in runs if states[run] == "finished"] or runs)[-count:]

    old = {run for line in lineages(signatures) for run in line if run < newest(line, keep)[0]}
    # Alarms go by these runs.
    for line in lineages(signatures):
        analysed = (StoredRun(home, run) for run in reversed(line) if states[run] == "finished")
        if last := next((run for run in analysed if run.rows(Coverage)), None):
            needed = [last.coverage.reference_run_id, *(alarm.reference_run_id for alarm in last.alarms)]
            # The rows of runs with an alarm are judged again, against the last run before them.
            needed += [
                max((run for run in line if run < each.since_run_id), default=None) for each in last.alarms
            ]
            old -= set() if last.is_accepted else set(needed)
    old -= _publishing_runs(home, list(signatures))
    for file in files_in_use(study, (each.origin for each in signatures.values())):
        old -= set(newest([run for run in signatures if signatures[run].origin == file], 1))
    return sorted(old)


def _publishing_runs(home: Home, runs: list[str]) -> set[str]:
    """The runs whose model no later one has replaced: it is in place, or must stay rolled back."""
    standing: dict[str | None, str] = {}
    for run in runs:
        for row in read_rows(home, run, Publication):
            if row.published:
                standing = {key: each for key, each in standing.items() if key not in row.replaced}
            if row.card is not None:
                standing[row.identity] = run
    return set(standing.values())


def _tables_of(home: Home, runs: Collection[str]) -> set[str]:
    rows = (row for run in runs for row in read_rows(home, run, DatasetRow))
    return {table for row in rows for table in (row.content_hash, row.snapshot_hash) if table}


def prune(home: Home, keep: int, studies: Collection[str]) -> Pruning:
    # No run may be planned around a record that is about to go.
    with home.lock("planning"):
        pruning = what_goes(home, keep, studies)
        with home.lock("publish"):
            for run, study in pruning.runs.items():
                remove_report(home.report(study, run))
                _remove_run(Run(home, run))
        retain(home, lambda identity: identity not in pruning.records)
        for content_hash in pruning.tables:
            home.table(content_hash).unlink(missing_ok=True)
    refresh_database(home)
    return pruning


def _remove_run(run: Run) -> None:
    """A file of the user's stays, with its folder."""
    # The state and the first table make the run unknown, so an interruption leaves no half of one in view.
    tables = [run_table_path(run.home, run.run_id, name) for name in RUN_TABLES]
    marks = (
        run.lease.path,
        *(run.folder / name for name in _OLD_MARKERS),
        run.summaries_path,
    )
    for path in (
        run.state_path,
        inventory_path(run.home, run.run_id),
        *tables,
        run.pending_jobs_path,
        *marks,
    ):
        path.unlink(missing_ok=True)
    for folder in (run.workspace.root, run.folder / IMPORTED_CODE, run.folder / SNAPSHOTS):
        shutil.rmtree(folder, ignore_errors=True)
    for folder in (tables[0].parent, run.folder):
        remove_drafts(folder)
        with suppress(OSError):
            folder.rmdir()
