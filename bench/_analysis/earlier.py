"""The earlier runs of a study that a run is compared with."""

from __future__ import annotations

from collections import defaultdict

import duckdb

from bench._analysis.names import PipelineName
from bench._analysis.stored import StoredRun
from bench._store.lineage import line_with

Cell = tuple[str, PipelineName]


def earlier_runs(database: duckdb.DuckDBPyConnection, stored: StoredRun) -> list[str]:
    """The study's finished runs before this one, newest first. Another study of the same name is left out."""
    found = database.execute(
        "SELECT run_id FROM runs WHERE study = ? AND run_id < ? AND state = 'finished' ORDER BY run_id DESC",
        [stored.run["study"], stored.run_id],
    ).fetchall()
    line = set(line_with(database, stored.run["study"], stored.run_id)) if found else set()
    return [run_id for (run_id,) in found if run_id in line]


def recomputed_cells(
    database: duckdb.DuckDBPyConnection, run_id: str, earlier: list[str]
) -> dict[str, list[Cell]]:
    """The data sets and pipelines whose results are not the very same as in the last run that has them.

    A run that was narrowed to fewer splits does not count as having them, if an older one has more.
    """
    if not earlier:
        return {}
    found = database.execute(
        """SELECT run_id, dataset, learner, variant FROM (
            SELECT old.run_id, dataset, learner, variant, count(*) AS splits,
                bool_or(old.job_key <> new.job_key OR old.computed_by <> new.computed_by) AS differs
            FROM history new JOIN history old USING (dataset, learner, variant, iteration)
            WHERE new.run_id = ? AND list_contains(?, old.run_id) GROUP BY ALL
        )
        QUALIFY row_number() OVER (
            PARTITION BY dataset, learner, variant ORDER BY splits DESC, run_id DESC
        ) = 1 AND differs
        ORDER BY dataset, learner, variant""",
        [run_id, earlier],
    ).fetchall()
    cells: dict[str, list[Cell]] = defaultdict(list)
    for previous, dataset, learner, variant in found:
        cells[previous].append((dataset, PipelineName(learner, variant)))
    return dict(cells)
