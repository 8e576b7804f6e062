"""The tables that the statistics and the time analysis write, and the views of their newest rows."""

from __future__ import annotations

from bench._store.analysis_tables import across, health, times, within
from bench._store.schema import TableSchema
from bench._store.views import View

# Each has the columns `study` and `run_id`.
ANALYSIS_TABLES: tuple[TableSchema, ...] = (*health.TABLES, *within.TABLES, *across.TABLES, *times.TABLES)


def _newest(name: str, table: TableSchema, marker: TableSchema, *, family: str | None = None) -> View:
    """`marker` has a row for every analysed run, so an empty table never lets an older run show through."""
    columns, condition = ("* EXCLUDE (family)", f" AND family = '{family}'") if family else ("*", "")
    if "score_low" in table.columns:
        # Format 1 knew no other metric than error.
        scores = (
            f"CASE WHEN metric IS NULL THEN error{end} ELSE score{end} END AS score{end}"
            for end in ("", "_low", "_high")
        )
        columns += f" REPLACE (coalesce(metric, 'error') AS metric, {', '.join(scores)})"
    return View(
        name,
        f"{table.comment} For each study's newest analysed run; {table.name} has every run.",
        f"SELECT {columns} FROM {table.name} "
        f"WHERE run_id IN (SELECT max(run_id) FROM {marker.name} GROUP BY study){condition}"
        + (" ORDER BY study, rank, learner, variant" if table is across.RANKINGS else ""),
        table.column_comments,
    )


ANALYSIS_VIEWS: tuple[View, ...] = (
    _newest("leaderboard", across.RANKINGS, health.COVERAGE, family="all"),
    _newest("overall_tests", across.OVERALL_TESTS, health.COVERAGE),
    _newest("dataset_scores", within.DATASET_SCORES, health.COVERAGE, family="all"),
    _newest("dataset_tests", within.DATASET_TESTS, health.COVERAGE),
    _newest("preprocessing_effects", within.EFFECTS, health.COVERAGE),
    _newest("changes", health.CHANGES, health.COVERAGE),
    _newest("baselines", within.BASELINES, health.COVERAGE),
    _newest("control_tests", across.CONTROL_TESTS, health.COVERAGE),
    _newest("answers", across.ANSWERS, health.COVERAGE),
    _newest("time_scores", times.MEAN_TIME_SCORES, times.COSTS),
    _newest("dataset_time_scores", times.DATASET_TIMES, times.COSTS),
)
