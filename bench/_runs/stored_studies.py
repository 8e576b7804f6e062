"""Finds the stored runs of a study, and builds a report from them again."""

from __future__ import annotations

import os
from contextlib import nullcontext, suppress
from pathlib import Path

from bench._cluster.backend import ClusterError
from bench._errors import InputError, unknown_name
from bench._home import Home
from bench._report.answer import Finding
from bench._runs.driving import finishing, reconciling
from bench._runs.planning.name_collisions import runs_of_file
from bench._runs.request import process_driver
from bench._runs.state import Run
from bench._store.database import refresh_database
from bench._store.run_tables import runs_by_study
from bench._study.loading import find_study, load_study


def stored_study(home: Home, reference: str | os.PathLike[str]) -> tuple[str, list[str]]:
    """Return a study's name and its runs, oldest first. Its file is not needed if the name is given."""
    runs = runs_by_study(home)
    name = str(reference)
    if name in runs:
        return name, runs[name]
    try:
        file = load_study(find_study(home, reference))
    except InputError:
        if Path(reference).suffix in (".yaml", ".yml") or not runs:
            raise
        raise InputError(unknown_name("study", name, runs)) from None
    name = file.study.name
    if name not in runs:
        raise InputError(f"Study {name} has not been run yet. Start it with `benchgrid run {reference}`.")
    return name, runs_of_file(home, file, runs[name])


def report_again(
    home: Home, reference: str | os.PathLike[str], run_id: str | None, metric: str | None = None
) -> tuple[Path, list[Finding]]:
    """Build the report of a stored run, by default the newest. Returns its path and its answer."""
    name, runs = stored_study(home, reference)
    if run_id is not None and run_id not in runs:
        raise InputError(f"Study {name}: {unknown_name('run', run_id, runs)}")
    run_id = run_id or runs[-1]
    if Run(home, run_id).was_planned_here:
        # The report then says that the study is incomplete.
        with suppress(ClusterError):
            reconciling.refresh(home, run_id)
    refresh_database(home)
    run = Run(home, run_id)
    # The lease keeps `prune` away. A running run is safe without, and stays free to be attached to.
    is_safe = run.lease.is_held or (run.was_planned_here and run.read().state == "running")
    with nullcontext() if is_safe else run.lease.held_by(process_driver()):
        return finishing.conclude(home, run_id, metric)
