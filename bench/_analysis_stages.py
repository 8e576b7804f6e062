"""The analysis stages of a run: from its stored results to its stored verdicts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

import duckdb
import pyarrow as pa

from bench._analysis import health, leaderboard, recommendation, time_scores, tuning
from bench._analysis.explaining import explain
from bench._analysis.grid import ResultGrid
from bench._analysis.per_dataset import baseline, dataset_standings, per_dataset
from bench._analysis.predictions import ensemble_weights, leaders_predictions
from bench._analysis.preprocessing import preprocessing
from bench._analysis.stored import StoredRun
from bench._errors import InputError
from bench._home import FORMAT_VERSION, Home
from bench._methods.metrics.base import Metric
from bench._monitoring import earlier
from bench._monitoring.alarms import AlarmEvaluator
from bench._monitoring.changes import changes
from bench._monitoring.edits import edits_between
from bench._monitoring.history import History
from bench._monitoring.periods import period_scores
from bench._stats import ALPHA
from bench._store.database import connect, refresh_database
from bench._store.result_rows import STATISTICS, TIME_ANALYSIS, Acceptance, Comparison, Costs, Coverage
from bench._store.run_tables import run_table_path, write_rows, write_run_table
from bench._store.schema import Row
from bench._store.scores import run_metrics, score_run
from bench._store.tables import MetricRow

_Tables = dict[str, pa.Table]
_Metrics = Mapping[str, Metric]


def statistics(home: Home, run_id: str) -> None:
    """Store the run's tests, rankings and failures, and its comparison with earlier runs."""
    stored = StoredRun(home, run_id)
    _store(stored, _analysed(stored, run_metrics(home, run_id), with_times=False))
    refresh_database(home)


def time_analysis(home: Home, run_id: str) -> None:
    """Store the run's time-standardised scores and Pareto fronts, and what its tuning achieved."""
    stored = StoredRun(home, run_id)
    with connect(home) as database:
        tables = _times(database, ResultGrid(database, stored, run_metrics(home, run_id)))
    _store(stored, tables)
    refresh_database(home)


def analyse(home: Home, run_id: str) -> None:
    """Both stages, which the database shows once it is published. Final verdicts are kept as they are."""
    stored = StoredRun(home, run_id)
    if not (any(row.missing == 0 for row in stored.rows(Coverage)) and stored.rows(Costs)):
        _store(stored, _analysed(stored, run_metrics(home, run_id), with_times=True))


def analysed_run(home: Home, run_id: str, metric_name: str | None = None) -> StoredRun:
    """An analysed run as its report shows it. What is stored does not change.

    A run is judged anew for another metric than its study's, and if its verdicts are of an older format.
    """
    stored = StoredRun(home, run_id)
    is_current = stored.coverage.format_version == FORMAT_VERSION
    if is_current and metric_name is None:
        return stored
    own, metrics = run_metrics(home, run_id), run_metrics(home, run_id, metric_name)
    is_other = any(metric.id != own[dataset].id for dataset, metric in metrics.items())
    if is_current and not is_other:
        return stored
    tables = _analysed(
        StoredRun(home, run_id, is_by_another_metric=is_other), metrics, with_times=not is_current
    )
    return StoredRun(home, run_id, tables, is_by_another_metric=is_other)


def accept(home: Home, run_id: str) -> None:
    """Close the run's alarms, and make it the reference for the runs after it."""
    write_rows(home, run_id, Acceptance, [Acceptance(accepted_at=datetime.now(UTC).replace(tzinfo=None))])


def _analysed(stored: StoredRun, metrics: _Metrics, *, with_times: bool) -> _Tables:
    home = stored.home
    score_run(home, stored.run_id, metrics)
    refresh_database(home)
    with connect(home) as database:
        runs = earlier.earlier_runs(database, stored)
    _score_earlier(home, runs, metrics)
    with connect(home) as database:
        grid = ResultGrid(database, stored, metrics)
        coverage = health.coverage(database, grid)
        rows = list(_verdicts(grid, coverage))
        datasets = next((row.datasets for row in rows if isinstance(row, Comparison)), [])
        rows += [coverage, *_since_earlier(database, grid, coverage, runs, datasets)]
        return (_times(database, grid) if with_times else {}) | _as_arrow(stored, STATISTICS, rows)


def _score_earlier(home: Home, runs: list[str], metrics: _Metrics) -> None:
    """Give earlier runs their scores by a metric that is new to them."""
    is_changed = False
    for run_id in runs:
        known = {(row.dataset, row.metric_id) for row in StoredRun(home, run_id).rows(MetricRow)}
        datasets = {dataset for dataset, _ in known} or metrics
        if any(name in datasets and (name, metric.id) not in known for name, metric in metrics.items()):
            # The metric may not fit an older table, whose labels were others. That run is then not compared.
            with suppress(InputError):
                score_run(home, run_id, metrics)
                is_changed = True
    if is_changed:
        refresh_database(home)


def _verdicts(grid: ResultGrid, coverage: Coverage) -> Iterator[Row]:
    """All that follows from the run's own results."""
    by_dataset = dataset_standings(grid)
    scores, tests = per_dataset(grid, by_dataset)
    yield from (*scores, *tests, *preprocessing(scores, tests), *health.causes(grid))
    yield from (*period_scores(grid), *ensemble_weights(grid), *explain(grid, by_dataset))
    main = leaderboard.overall_standing(grid, "all")
    basic = (
        main if grid.basic_pipelines == grid.all_pipelines else leaderboard.overall_standing(grid, "basic")
    )
    board = leaderboard.rankings(grid, "all", main)
    yield from (*board, *leaderboard.rankings(grid, "basic", basic))
    baselines = {name: baseline(standing) for name, standing in by_dataset.items()}
    choice = recommendation.choose(main, board, coverage, baselines)
    yield from (choice, *baselines.values(), *leaders_predictions(grid, by_dataset, choice.pipeline))
    if main is None:
        return
    for family, standing in (("all", main), ("basic", basic)):
        yield from leaderboard.across_datasets(family, standing, main, by_dataset) if standing else ()
    has_only_a_rope = grid.stored.control_name is None and grid.stored.rope is not None
    if control := main.pipelines[0] if has_only_a_rope else grid.stored.control:
        for dataset, standing in [(None, main), *by_dataset.items()]:
            yield from recommendation.against_control(standing, control, dataset)


def _since_earlier(
    database: duckdb.DuckDBPyConnection,
    grid: ResultGrid,
    coverage: Coverage,
    runs: list[str],
    datasets: list[str],
) -> Iterator[Row]:
    stored = grid.stored

    @lru_cache(maxsize=3)
    def grid_of(run_id: str) -> ResultGrid:
        return ResultGrid(
            database, stored.earlier(run_id), dict(zip(grid.datasets, grid.metrics, strict=True))
        )

    history = History(stored, runs)
    coverage.previous_run_id, coverage.reference_run_id = next(iter(runs), None), history.reference_run_id
    cases = earlier.recomputed_cases(database, stored, runs)
    recent = changes(grid, ((grid_of(run), own) for run, own in cases.items()), ALPHA)
    yield from (*recent, *AlarmEvaluator(database, grid, history, grid_of).alarms(recent))
    yield from edits_between(stored.earlier(runs[0]), stored) if runs else ()
    yield from earlier.trends(database, grid, [stored.run_id, *runs][: earlier.MAX_RUNS_IN_TRENDS], datasets)


def _times(database: duckdb.DuckDBPyConnection, grid: ResultGrid) -> _Tables:
    rows = [
        *time_scores.time_scores(grid.for_times()),
        *tuning.convergence(database, grid),
        *tuning.bounds(grid),
    ]
    return _as_arrow(grid.stored, TIME_ANALYSIS, rows)


def _as_arrow(stored: StoredRun, kinds: Iterable[type[Row]], rows: Iterable[Row]) -> _Tables:
    """A table for each kind of row, in their order, also where there is none."""
    found: dict[type[Row], list[Row]] = {kind: [] for kind in kinds}
    for row in rows:
        found[type(row)].append(row)
    return {kind.schema.name: kind.to_arrow(own, stored.study, stored.run_id) for kind, own in found.items()}


def _store(stored: StoredRun, tables: _Tables) -> None:
    for name, table in tables.items():
        # Most runs leave many tables empty, and every file costs time to write and to publish.
        if len(table) or run_table_path(stored.home, stored.run_id, name).exists():
            write_run_table(stored.home, stored.run_id, name, table)
