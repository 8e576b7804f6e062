"""Dropping old runs, and what only they refer to."""

from __future__ import annotations

import shutil
from collections.abc import Collection
from dataclasses import dataclass

from bench._home import Home
from bench._runs.state import run_states
from bench._store.database import publish
from bench._store.records import identities, read_index, retain
from bench._store.run_tables import read_run_table, runs_by_study


@dataclass(frozen=True)
class Pruning:
    # Run to study.
    runs: dict[str, str]
    records: set[tuple[str, str]]
    tables: set[str]


def what_goes(home: Home, keep: int, studies: Collection[str]) -> Pruning:
    """Of `studies`, or of all if none is named, everything older than the newest `keep` finished runs."""
    active = {state.run_id for state in run_states(home) if state.state == "running" or state.is_staged}
    going, staying = {}, []
    for study, runs in runs_by_study(home).items():
        finished = [
            run for run in runs if read_run_table(home, run, "runs")["state"][0].as_py() == "finished"
        ]
        oldest_kept = (finished or runs)[-keep:][0]
        for run in runs:
            if run < oldest_kept and run not in active and (study in studies or not studies):
                going[run] = study
            else:
                staying.append(run)

    def tables_of(runs: Collection[str]) -> set[str]:
        return {
            each
            for run in runs
            for each in read_run_table(home, run, "run_datasets")["content_hash"].to_pylist()
            if each
        }

    used: set[tuple[str, str]] = set()
    for run in staying:
        jobs = read_run_table(home, run, "run_jobs")
        used.update(zip(jobs["job_key"].to_pylist(), jobs["computed_by"].to_pylist(), strict=True))
    index = read_index(home, ["job_key", "run_id", "finished_at"])
    stored = identities(index.sort_by([("finished_at", "ascending"), ("run_id", "ascending")]))
    # The view `results` shows a key's newest record, whichever run computed it.
    newest = dict(stored)
    used |= {(key, newest[key]) for key, _ in used if key in newest}
    return Pruning(going, set(stored) - used, tables_of(going) - tables_of(staying))


def prune(home: Home, keep: int, studies: Collection[str]) -> Pruning:
    # No run may be planned around a record that is about to go.
    with home.lock("planning"):
        pruning = what_goes(home, keep, studies)
        with home.lock("publish"):
            for run, study in pruning.runs.items():
                (home.runs / run / "tables" / "runs.parquet").unlink()
                (home.runs / run / "state.json").unlink(missing_ok=True)
                shutil.rmtree(home.runs / run)
                shutil.rmtree(home.reports / study / run, ignore_errors=True)
        retain(home, lambda identity: identity not in pruning.records)
        for content_hash in pruning.tables:
            home.table(content_hash).unlink(missing_ok=True)
    publish(home)
    return pruning
