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
from bench._store.history_rows import Publication, Rollback
from bench._store.inventory import inventory_path
from bench._store.lineage import lineages
from bench._store.records import identities, read_index, retain
from bench._store.result_rows import Coverage
from bench._store.run_tables import (
    damaged_tables,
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
    """What `prune` deletes."""

    # Run to study.
    runs: dict[str, str]
    records: set[tuple[str, str]]
    tables: set[str]


def plan_pruning(home: Home, keep: int, studies: Collection[str]) -> Pruning:
    """Select what is older than the newest `keep` finished runs of `studies`, or of all if none is named."""
    active = {state.run_id for state in run_states(home) if state.state == "running" or state.is_staged}
    stored = runs_by_study(home)
    dropped = {
        run: study
        for study, runs in stored.items()
        if (study in studies or not studies) and len(runs) > keep
        for run in _old_runs(home, study, keep)
        if run not in active and not Run(home, run).lease.is_held
    }
    kept = [run for runs in stored.values() for run in runs if run not in dropped]
    if len(dropped) + len(kept) < len(planned_runs(home)):
        warn("No results are dropped while a run is damaged, as it may use any of them.")
        return Pruning(dropped, set(), set())
    unused = set(identities(read_index(home, ["job_key", "run_id"]))) - used_records(home, kept)
    return Pruning(dropped, unused, _tables_of(home, dropped) - _tables_of(home, kept))


def _old_runs(home: Home, study: str, keep: int) -> list[str]:
    """List a study's runs that are older than those to keep, and that nothing else needs.

    Unrelated studies of one name count apart, and each file that still has the name keeps a run.
    """
    signatures = stored_signatures(home, study)
    finished = {run for run in signatures if read_run(home, run).state == "finished"}

    def newest(runs: list[str], count: int) -> list[str]:
        return ([run for run in runs if run in finished] or runs)[-count:]

    old: set[str] = set()
    needed = _publishing_runs(home, list(signatures))
    for lineage in lineages(signatures):
        oldest_kept = newest(lineage, keep)[0]
        old.update(run for run in lineage if run < oldest_kept)
        needed |= _reference_runs(home, lineage, finished)
    for file in files_in_use(study, (signature.origin for signature in signatures.values())):
        needed.update(newest([run for run in signatures if signatures[run].origin == file], 1))
    return sorted(old - needed)


def _reference_runs(home: Home, lineage: list[str], finished: set[str]) -> set[str]:
    """Return the runs that the lineage's next run will be compared with, to raise or end its alarms."""
    stored_runs = (StoredRun(home, run) for run in reversed(lineage) if run in finished)
    last = next((stored for stored in stored_runs if stored.rows(Coverage)), None)
    if last is None or last.is_accepted:
        return set()
    references = {last.coverage.reference_run_id}
    for alarm in last.alarms:
        references.add(alarm.reference_run_id)
        # The rows of runs with an alarm are judged again, against the last run before them.
        references.add(max((run for run in lineage if run < alarm.since_run_id), default=None))
    return {run for run in references if run is not None}


def _publishing_runs(home: Home, runs: list[str]) -> set[str]:
    """Return the runs that the gate or a rollback needs.

    A model that no later one has replaced is deployed, or must stay rolled back, and a damaged outcome may be
    of such a model. The model before the newest is kept too, and so is the last one that was put back.
    """
    run_of_model: dict[str | None, str] = {}
    publishers = []
    for run in runs:
        for row in read_rows(home, run, Publication):
            if row.published:
                publishers.append(run)
                run_of_model = {
                    key: publisher for key, publisher in run_of_model.items() if key not in row.replaced
                }
            if row.card is not None:
                run_of_model[row.identity] = run
    rollbacks = [row for run in runs for row in read_rows(home, run, Rollback)]
    restored = [row.restored_run_id for row in sorted(rollbacks, key=lambda row: row.rolled_back_at)]
    damaged = damaged_tables(home, runs, [Publication.schema.name])
    return {*run_of_model.values(), *publishers[-2:], *restored[-1:], *damaged}


def _tables_of(home: Home, runs: Collection[str]) -> set[str]:
    rows = (row for run in runs for row in read_rows(home, run, DatasetRow))
    return {table for row in rows for table in (row.content_hash, row.snapshot_hash) if table}


def prune(home: Home, keep: int, studies: Collection[str]) -> Pruning:
    """Delete the old runs with their reports, and the records and tables that only they use."""
    # No run may be planned around a record that is about to go.
    with home.lock("planning"):
        pruning = plan_pruning(home, keep, studies)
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
    """Delete the files that benchgrid wrote for a run. A file of the user's stays, with its folder."""
    # The state and the first table make the run unknown, so an interruption leaves no half of one in view.
    tables = [run_table_path(run.home, run.run_id, name) for name in RUN_TABLES]

    for path in (
        run.state_path,
        inventory_path(run.home, run.run_id),
        *tables,
        run.pending_jobs_path,
        run.summaries_path,
        run.lease.path,
        *(run.folder / name for name in _OLD_MARKERS),
    ):
        path.unlink(missing_ok=True)
    for folder in (run.workspace.root, run.models_folder, run.folder / IMPORTED_CODE, run.folder / SNAPSHOTS):
        shutil.rmtree(folder, ignore_errors=True)
    for folder in (tables[0].parent, run.folder):
        remove_drafts(folder)
        with suppress(OSError):
            folder.rmdir()
