"""The analysis stages of a run, and the answers that are read from what they store."""

from __future__ import annotations

import json

import pyarrow as pa

from bench._analysis.blocks import complete_block
from bench._analysis.causes import edit_rows, edits_between
from bench._analysis.changes import changes
from bench._analysis.failures import failures_by_cause
from bench._analysis.grid import ResultGrid
from bench._analysis.names import PipelineName, Row
from bench._analysis.per_dataset import per_dataset
from bench._analysis.preprocessing import effect_counts, effects
from bench._analysis.rankings import rank_block
from bench._analysis.stored import StoredRun, open_run
from bench._analysis.time_scores import dataset_time_scores, time_scores
from bench._analysis.trends import earlier_runs, trends
from bench._analysis.tuning import bound_warnings, convergence
from bench._home import Home
from bench._store.database import publish
from bench._store.run_tables import RUN_TABLES, write_run_table


def statistics(home: Home, run_id: str) -> None:
    """Store the run's tests, rankings and failures, and its comparison with the run before."""
    with open_run(home, run_id) as stored:
        grid = ResultGrid.load(stored.database, run_id)
        scores, tests = per_dataset(grid)
        effect_rows = effects(scores, tests)
        rankings = [
            rank_block(family, block, candidates, tests)
            for family, candidates in (("all", grid.everything), ("basic", grid.basic))
            if (block := complete_block(grid, candidates, prefer_selected=family == "all"))
        ]
        previous = next(iter(earlier_runs(stored)), None)
        edits = edits_between(StoredRun(stored.database, previous), stored) if previous else []
        tables = {
            "run_dataset_scores": scores,
            "run_dataset_tests": tests,
            "run_effects": effect_rows,
            "run_effect_counts": effect_counts(scores, effect_rows),
            "run_comparisons": [ranking.comparison for ranking in rankings],
            "run_rankings": [row for ranking in rankings for row in ranking.pipelines],
            "run_overall_tests": [row for ranking in rankings for row in ranking.pairs],
            "run_bars": [row for ranking in rankings for row in ranking.bars],
            "run_failures": failures_by_cause(grid),
            "run_edits": edit_rows(edits),
            "run_changes": changes(ResultGrid.load(stored.database, previous), grid, edits)
            if previous
            else [],
            "run_trends": trends(stored, rankings[0].comparison["datasets"] if rankings else []),
            # Last, because the views take this row to mean that the other tables are there.
            "run_coverage": [_coverage(stored, grid) | {"previous_run_id": previous}],
        }
    _store(home, stored.run, tables)


def time_analysis(home: Home, run_id: str) -> None:
    """Store the run's time-standardised scores and Pareto fronts, and what its tuning achieved."""
    with open_run(home, run_id) as stored:
        grid = ResultGrid.load(stored.database, run_id)
        spaces = {
            PipelineName(row["learner"], row["variant"]): json.loads(row["space"] or "{}")
            for row in stored.rows("run_pipelines")
        }
        tables = {
            "run_time_scores": time_scores(complete_block(grid, grid.everything, prefer_selected=True)),
            "run_dataset_times": dataset_time_scores(grid),
            "run_convergence": convergence(stored.database, run_id) if any(spaces.values()) else [],
            "run_bounds": bound_warnings(grid, spaces),
            # Last, as run_coverage is above.
            "run_costs": [_costs(grid)],
        }
    _store(home, stored.run, tables)


def leaderboard(home: Home, run_id: str) -> list[Row]:
    """The pipelines, best first: by mean rank over the data sets, then by mean error."""
    with open_run(home, run_id) as stored:
        stored.coverage()
        return stored.rows("run_rankings", family="all")


def _coverage(stored: StoredRun, grid: ResultGrid) -> Row:
    [(jobs, selected)] = stored.database.execute(
        "SELECT count(*), count(*) FILTER (selected) FROM run_jobs WHERE run_id = ?", [stored.run_id]
    ).fetchall()
    return {
        "jobs": jobs,
        "selected": selected,
        "results": len(grid.jobs),
        "missing": selected - int(grid.jobs["selected"].sum()),
        "reused": int((grid.jobs["computed_by"] != stored.run_id).sum()),
        "failures": int(grid.jobs["failed"].sum()),
    }


def _costs(grid: ResultGrid) -> Row:
    timed = grid.jobs[grid.jobs["status"] == "ok"]
    return {
        "cpu_seconds": float(grid.jobs.drop_duplicates("job_key")["job_cpu_seconds"].sum()),
        "processors": sorted(timed["processor"].dropna().unique()),
        "environments": sorted(grid.jobs["environment"].dropna().unique()),
    }


def _store(home: Home, run: Row, tables: dict[str, list[Row]]) -> None:
    for name, rows in tables.items():
        schema = RUN_TABLES[name].arrow
        columns = {column: [row.get(column) for row in rows] for column in schema.names}
        columns |= {column: [run[column]] * len(rows) for column in ("study", "run_id")}
        # from_pandas stores NaN as NULL.
        arrays = [pa.array(columns[field.name], field.type, from_pandas=True) for field in schema]
        write_run_table(home, run["run_id"], name, pa.Table.from_arrays(arrays, schema=schema))
    publish(home)
