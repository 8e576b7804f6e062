"""The analysis stages of a run: from its stored results to its stored verdicts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

import duckdb
import pyarrow as pa

from bench._analysis.control_tests import control_tests
from bench._analysis.coverage import run_coverage
from bench._analysis.effort import efforts
from bench._analysis.ensemble_weights import ensemble_weights
from bench._analysis.explanations import explanations
from bench._analysis.external import against_external
from bench._analysis.grid import ResultGrid
from bench._analysis.job_messages import job_messages
from bench._analysis.leaderboard import leaderboard, overall_ranking
from bench._analysis.overall_tests import overall_tests
from bench._analysis.per_dataset import baseline, dataset_rankings, dataset_scores_and_tests
from bench._analysis.prediction_diagnostics import prediction_diagnostics
from bench._analysis.preprocessing_effects import preprocessing_effects
from bench._analysis.recommendation import choose
from bench._analysis.reproduction import reproduction
from bench._analysis.search_diagnostics import boundary_hits, convergence
from bench._analysis.seeds import seed_spreads
from bench._analysis.stored import StoredRun
from bench._analysis.time_scores import time_scores
from bench._analysis.trials import hyperparameter_importances, tuning_curves
from bench._errors import InputError, warn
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
from bench._store.result_rows import STATISTICS, TIME_ANALYSIS, Comparison, Coverage
from bench._store.run_tables import ANALYSIS_TABLES, damaged_tables, was_written, write_run_table
from bench._store.schema import Row
from bench._store.scores import run_metrics, score_run
from bench._store.tables import SCORE_TABLES, MetricRow
from bench._store.time_rows import Costs

# By the table's name.
_Tables = dict[str, pa.Table]
# By the data set's name.
_Metrics = Mapping[str, Metric]
_COMPUTED_TABLES = ANALYSIS_TABLES | SCORE_TABLES


def statistics(home: Home, run_id: str) -> None:
    """Store the run's tests, rankings and failures, and its comparison with earlier runs."""
    stored = StoredRun(home, run_id)
    _store(stored, _compute_tables(stored, run_metrics(home, run_id), with_times=False))
    refresh_database(home)


def time_analysis(home: Home, run_id: str) -> None:
    """Store the run's time-standardised scores and Pareto fronts, and what its tuning achieved."""
    stored = StoredRun(home, run_id)
    with connect(home) as database:
        tables = _time_tables(database, ResultGrid(database, stored, run_metrics(home, run_id)))
    _store(stored, tables)
    refresh_database(home)


def analyse(home: Home, run_id: str) -> None:
    """Run both stages, unless the run's verdicts are final and intact.

    The database shows the new tables once it is refreshed.
    """
    stored = StoredRun(home, run_id)
    damaged = damaged_tables(home, [run_id], _COMPUTED_TABLES).get(run_id, set())
    if damaged & ANALYSIS_TABLES or not _is_final(stored):
        _store(stored, _compute_tables(stored, run_metrics(home, run_id), with_times=True))
    elif damaged:
        score_run(home, run_id)
    if damaged:
        warn(f"The damaged tables of run {run_id} have been computed again.")


def analysed_run(home: Home, run_id: str, metric_name: str | None = None) -> StoredRun:
    """Open an analysed run as its report shows it. What is stored does not change.

    The run is analysed again for another metric than its study's, and if its verdicts are of an older format.
    """
    stored = StoredRun(home, run_id)
    is_current_format = stored.coverage.format_version == FORMAT_VERSION
    if is_current_format and metric_name is None:
        return stored
    study_metrics = run_metrics(home, run_id)
    metrics = run_metrics(home, run_id, metric_name)
    is_other_metric = any(metric.id != study_metrics[dataset].id for dataset, metric in metrics.items())
    if is_current_format and not is_other_metric:
        return stored
    stored = StoredRun(home, run_id, is_by_another_metric=is_other_metric)
    tables = _compute_tables(stored, metrics, with_times=not is_current_format)
    return StoredRun(home, run_id, tables, is_by_another_metric=is_other_metric)


def _is_final(stored: StoredRun) -> bool:
    """Return whether both stages have run, and had all the results that the run was asked for."""
    is_complete = any(coverage.missing == 0 for coverage in stored.rows(Coverage))
    return is_complete and bool(stored.rows(Costs))


def _compute_tables(stored: StoredRun, metrics: _Metrics, *, with_times: bool) -> _Tables:
    """Compute the tables of the statistics, and with `with_times` those of the time analysis too."""
    home = stored.home
    score_run(home, stored.run_id, metrics)
    refresh_database(home)
    with connect(home) as database:
        earlier_runs = earlier.earlier_runs(database, stored)
    _repair_earlier_runs(home, earlier_runs)
    _score_earlier_runs(home, earlier_runs, metrics)
    with connect(home) as database:
        grid = ResultGrid(database, stored, metrics)
        coverage = run_coverage(database, grid)
        rows = [coverage, *_within_run(grid, coverage)]
        ranked_datasets = next((row.datasets for row in rows if isinstance(row, Comparison)), [])
        rows += _against_earlier_runs(database, grid, coverage, earlier_runs, ranked_datasets)
        time_tables = _time_tables(database, grid) if with_times else {}
    return time_tables | _as_tables(stored, STATISTICS, rows)


def _repair_earlier_runs(home: Home, runs: list[str]) -> None:
    """Compute their damaged tables again, oldest run first, since each inherits alarms from those before."""
    for run_id in sorted(damaged_tables(home, runs, _COMPUTED_TABLES)):
        analyse(home, run_id)
        refresh_database(home)


def _score_earlier_runs(home: Home, runs: list[str], metrics: _Metrics) -> None:
    """Give earlier runs their scores by a metric that is new to them."""
    has_new_scores = False
    for run_id in runs:
        known = {(row.dataset, row.metric_id) for row in StoredRun(home, run_id).rows(MetricRow)}
        datasets = {dataset for dataset, _ in known} or metrics
        if any(name in datasets and (name, metric.id) not in known for name, metric in metrics.items()):
            # The metric may not fit an older table, whose labels were others. That run is then not compared.
            with suppress(InputError):
                score_run(home, run_id, metrics)
                has_new_scores = True
    if has_new_scores:
        refresh_database(home)


def _within_run(grid: ResultGrid, coverage: Coverage) -> Iterator[Row]:
    """Yield all that follows from the run's own results."""
    by_dataset = dataset_rankings(grid)
    scores, tests = dataset_scores_and_tests(grid, by_dataset)
    yield from scores
    yield from tests
    yield from preprocessing_effects(scores, tests)
    yield from job_messages(grid)
    yield from period_scores(grid)
    yield from ensemble_weights(grid)
    yield from seed_spreads(grid)
    yield from efforts(grid)

    overall = overall_ranking(grid, "all")
    basic = overall if grid.basic_pipelines == grid.all_pipelines else overall_ranking(grid, "basic")
    overall_rows = leaderboard(grid, "all", overall)
    yield from overall_rows
    yield from leaderboard(grid, "basic", basic)
    yield from against_external(overall, overall_rows)

    baselines = {name: baseline(ranking) for name, ranking in by_dataset.items()}
    choice = choose(overall, overall_rows, coverage, baselines)
    yield choice
    yield from baselines.values()
    yield from explanations(grid, by_dataset, choice.pipeline)
    yield from prediction_diagnostics(grid, by_dataset, choice.pipeline)

    if overall is None:
        return
    yield from overall_tests("all", overall, overall, by_dataset)
    if basic is not None:
        yield from overall_tests("basic", basic, overall, by_dataset)
    yield from control_tests(overall, by_dataset)


def _against_earlier_runs(
    database: duckdb.DuckDBPyConnection,
    grid: ResultGrid,
    coverage: Coverage,
    earlier_runs: list[str],
    ranked_datasets: list[str],
) -> Iterator[Row]:
    """Yield the changes, alarms, edits and trends, and name in `coverage` the runs that they go by.

    `earlier_runs` has the newest first.
    """
    stored = grid.stored
    metrics = dict(zip(grid.datasets, grid.metrics, strict=True))

    @lru_cache(maxsize=3)
    def grid_of(run_id: str) -> ResultGrid:
        return ResultGrid(database, stored.earlier(run_id), metrics)

    history = History(stored, earlier_runs)
    coverage.previous_run_id = earlier_runs[0] if earlier_runs else None
    coverage.reference_run_id = history.reference_run_id

    recomputed = earlier.recomputed_cases(database, stored, earlier_runs)
    recent = changes(grid, ((grid_of(run_id), cases) for run_id, cases in recomputed.items()), ALPHA)
    yield from recent
    yield from AlarmEvaluator(database, grid, history, grid_of).alarms(recent)
    if earlier_runs:
        yield from edits_between(stored.earlier(earlier_runs[0]), stored)
    yield from reproduction(database, grid, earlier_runs)
    recent_runs = [stored.run_id, *earlier_runs][: earlier.MAX_RUNS_IN_TRENDS]
    yield from earlier.trends(database, grid, recent_runs, ranked_datasets)


def _time_tables(database: duckdb.DuckDBPyConnection, grid: ResultGrid) -> _Tables:
    rows = [*time_scores(grid.for_times()), *convergence(database, grid), *boundary_hits(grid)]
    rows += [*tuning_curves(database, grid), *hyperparameter_importances(database, grid)]
    return _as_tables(grid.stored, TIME_ANALYSIS, rows)


def _as_tables(stored: StoredRun, kinds: Iterable[type[Row]], rows: Iterable[Row]) -> _Tables:
    """Sort the rows into a table for each kind, in the order of `kinds`. A table may be empty."""
    by_kind: dict[type[Row], list[Row]] = {kind: [] for kind in kinds}
    for row in rows:
        by_kind[type(row)].append(row)
    return {kind.schema.name: kind.to_arrow(by_kind[kind], stored.study, stored.run_id) for kind in by_kind}


def _store(stored: StoredRun, tables: _Tables) -> None:
    for name, table in tables.items():
        # Most runs leave many tables empty, and every file costs time to write and to load.
        if len(table) or was_written(stored.home, stored.run_id, name):
            write_run_table(stored.home, stored.run_id, name, table)
