"""The analysis stages of a run: from its stored results to its stored verdicts."""

from __future__ import annotations

from contextlib import suppress

import duckdb
import pyarrow as pa

from bench._analysis import changes, time_scores, trends, tuning
from bench._analysis.causes import edit_rows, edits_between
from bench._analysis.coverage import coverage
from bench._analysis.earlier import Cell, earlier_runs, recomputed_cells
from bench._analysis.grid import ResultGrid
from bench._analysis.names import Row
from bench._analysis.stored import StoredRun
from bench._analysis.verdicts import verdict_tables
from bench._errors import InputError
from bench._home import Home
from bench._methods import registry
from bench._methods.metrics.base import Metric
from bench._store.database import connect, publish
from bench._store.run_tables import run_table_path, write_run_table
from bench._store.schema import RUN_TABLES
from bench._store.scores import run_metric, score_run

_Tables = dict[str, list[Row]]


def statistics(home: Home, run_id: str) -> None:
    """Store the run's tests, rankings and failures, and its comparison with earlier runs."""
    _store(home, run_id, _analysed(home, run_id, run_metric(home, run_id), with_times=False))
    publish(home)


def time_analysis(home: Home, run_id: str) -> None:
    """Store the run's time-standardised scores and Pareto fronts, and what its tuning achieved."""
    stored = StoredRun(home, run_id)
    with connect(home) as database:
        tables = _times(database, _by_error(database, stored))
    _store(home, run_id, _as_arrow(stored, tables))
    publish(home)


def analyse(home: Home, run_id: str) -> None:
    """Both stages, which the database shows once it is published. Final verdicts are kept as they are."""
    stored = StoredRun(home, run_id)
    is_final = any(row["missing"] == 0 for row in stored.rows("run_coverage")) and stored.rows("run_costs")
    if not is_final:
        _store(home, run_id, _analysed(home, run_id, run_metric(home, run_id), with_times=True))


def judged(home: Home, run_id: str, metric_name: str | None = None) -> StoredRun:
    """An analysed run as its report shows it. What is stored does not change.

    A run is judged anew for another metric than its study's, and if format 1 stored its verdicts.
    """
    stored = StoredRun(home, run_id)
    judged_by = stored.coverage()["metric"]
    if judged_by is not None and metric_name is None:
        return stored
    metric = run_metric(home, run_id, metric_name)
    if judged_by is not None and metric.id == run_metric(home, run_id).id:
        return stored
    tables = _analysed(home, run_id, metric, with_times=judged_by is None)
    return StoredRun(home, run_id, tables, is_by_another_metric=metric.id != run_metric(home, run_id).id)


def leaderboard(home: Home, run_id: str) -> list[Row]:
    """The pipelines, best first, as in the view `leaderboard`."""
    stored = StoredRun(home, run_id)
    rows = stored.rows("run_rankings", family="all")
    if stored.coverage()["metric"] is None:
        # Format 1 knew no other metric than error.
        for row in rows:
            row |= {"metric": "error"} | {f"score{end}": row[f"error{end}"] for end in ("", "_low", "_high")}
    return rows


def _analysed(home: Home, run_id: str, metric: Metric, *, with_times: bool) -> dict[str, pa.Table]:
    stored = StoredRun(home, run_id)
    score_run(home, run_id, metric)
    publish(home)
    with connect(home) as database:
        earlier = earlier_runs(database, stored)
        recomputed = recomputed_cells(database, run_id, earlier)
        recent = earlier[: trends.MOST_RUNS - 1]
        if not _score_earlier(home, {*recent, *recomputed}, metric):
            return _tables(database, stored, metric, recent, recomputed, with_times=with_times)
    publish(home)
    with connect(home) as database:
        return _tables(database, stored, metric, recent, recomputed, with_times=with_times)


def _score_earlier(home: Home, runs: set[str], metric: Metric) -> bool:
    """Give earlier runs their scores by a metric that is new to them, and tell whether there were any."""
    lacking = [run for run in runs if not StoredRun(home, run).rows("run_metrics", metric_id=metric.id)]
    for run in lacking:
        # The metric may not fit an older table, whose labels were others. That run is then not compared.
        with suppress(InputError):
            score_run(home, run, metric)
    return bool(lacking)


def _tables(
    database: duckdb.DuckDBPyConnection,
    stored: StoredRun,
    metric: Metric,
    recent: list[str],
    recomputed: dict[str, list[Cell]],
    *,
    with_times: bool,
) -> dict[str, pa.Table]:
    grid = ResultGrid(database, stored, metric)
    tables = verdict_tables(grid)
    tables["run_changes"] = [
        row
        for run, cells in recomputed.items()
        for row in changes.measured_changes(
            ResultGrid(database, StoredRun(stored.home, run), metric), grid, cells
        )
    ]
    changes.add_verdicts(tables["run_changes"])
    previous = recent[0] if recent else None
    tables["run_edits"] = (
        edit_rows(edits_between(StoredRun(stored.home, previous), stored)) if previous else []
    )
    datasets = tables["run_comparisons"][0]["datasets"] if tables["run_comparisons"] else []
    tables["run_trends"] = trends.trends(database, metric, [stored.run_id, *recent], datasets)
    # The report stores the answer anew.
    tables["run_answers"] = []
    if with_times:
        tables |= _times(database, grid if metric.id == "error" else _by_error(database, stored))
    # Last, because the views take this row to mean that the other tables are there.
    tables["run_coverage"] = [coverage(database, grid) | {"previous_run_id": previous}]
    return _as_arrow(stored, tables)


def _by_error(database: duckdb.DuckDBPyConnection, stored: StoredRun) -> ResultGrid:
    """Times count on every split, also where the study's metric is undefined."""
    return ResultGrid(database, stored, registry.metric("error"))


def _times(database: duckdb.DuckDBPyConnection, grid: ResultGrid) -> _Tables:
    return {
        "run_time_scores": time_scores.time_scores(grid),
        "run_dataset_times": time_scores.dataset_time_scores(grid),
        "run_convergence": tuning.convergence(database, grid),
        "run_bounds": tuning.bound_warnings(grid),
        # Last, as run_coverage is.
        "run_costs": [time_scores.costs(grid)],
    }


def _as_arrow(stored: StoredRun, tables: _Tables) -> dict[str, pa.Table]:
    converted = {}
    for name, rows in tables.items():
        schema = RUN_TABLES[name].arrow
        columns = {column: [row.get(column) for row in rows] for column in schema.names}
        columns |= {column: [stored.run[column]] * len(rows) for column in ("study", "run_id")}
        # from_pandas stores NaN as NULL.
        arrays = [pa.array(columns[field.name], field.type, from_pandas=True) for field in schema]
        converted[name] = pa.Table.from_arrays(arrays, schema=schema)
    return converted


def _store(home: Home, run_id: str, tables: dict[str, pa.Table]) -> None:
    for name, table in tables.items():
        # Most runs leave many tables empty, and every file costs time to write and to publish.
        if len(table) or run_table_path(home, run_id, name).exists():
            write_run_table(home, run_id, name, table)
