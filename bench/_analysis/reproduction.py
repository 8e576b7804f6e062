"""Whether a run has reproduced the imported run of its study."""

from __future__ import annotations

from collections.abc import Iterator

import duckdb

from bench._analysis.grid import ResultGrid, history_with_score
from bench._store.research_rows import Reproduction

# Scores within this share of each other are the same, since processors round differently.
_TOLERANCE = 1e-6


def reproduction(
    database: duckdb.DuckDBPyConnection, grid: ResultGrid, earlier_runs: list[str]
) -> Iterator[Reproduction]:
    """Compare the run with the newest imported one, if it follows that directly or has computed a job anew.

    `earlier_runs` has the newest first.
    """
    stored = grid.stored
    imported = next((run for run in earlier_runs if not stored.home.run_state(run).exists()), None)
    if imported is None or not stored.home.run_state(stored.run_id).exists():
        return
    if imported != earlier_runs[0] and not (grid.jobs["computed_by"] == stored.run_id).any():
        return
    scored, parameters = history_with_score("history", dict(zip(grid.datasets, grid.metrics, strict=True)))
    theirs = database.execute(f"SELECT * FROM ({scored}) WHERE run_id = ?", [*parameters, imported]).df()
    pairs = grid.jobs.merge(
        theirs, on=["dataset", "learner", "variant", "iteration", "seed"], suffixes=("", "_there")
    )
    computed = pairs[pairs["computed_by"] != pairs["computed_by_there"]]
    here, there = computed["score"].astype(float), computed["score_there"].astype(float)
    differences = (here - there).abs()
    is_same = (differences <= _TOLERANCE * there.abs()) | (here.isna() & there.isna())
    yield Reproduction(
        imported_run_id=imported,
        imported=len(theirs),
        reused=len(pairs) - len(computed),
        same=int(is_same.sum()),
        different=int((~is_same).sum()),
        redefined=int((computed["job_key"] != computed["job_key_there"]).sum()),
        largest_difference=differences.max() if len(computed) else None,
        different_learners=sorted(set(computed["learner"][~is_same])),
    )
