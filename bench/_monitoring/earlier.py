"""The earlier runs of a study that a run is compared with, and each pipeline's trend over them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import duckdb

from bench._analysis.grid import ResultGrid, history_with_score
from bench._analysis.stored import StoredRun
from bench._store.history_rows import Trend
from bench._store.lineage import lineage_of
from bench._store.tables import PipelineName

MAX_RUNS_IN_TRENDS = 26
_MEASURES = ("score", "train_seconds", "predict_seconds")
# One pipeline on one data set.
Case = tuple[str, PipelineName]


def earlier_runs(database: duckdb.DuckDBPyConnection, stored: StoredRun) -> list[str]:
    """The study's finished runs before this one, newest first. Another study of the same name is left out."""
    found = database.execute(
        "SELECT run_id FROM runs WHERE study = ? AND run_id < ? AND state = 'finished' ORDER BY run_id DESC",
        [stored.study, stored.run_id],
    ).fetchall()
    line = set(lineage_of(database, stored.study, stored.run_id)) if found else set()
    return [run_id for (run_id,) in found if run_id in line]


def recomputed_cases(
    database: duckdb.DuckDBPyConnection, stored: StoredRun, others: list[str]
) -> dict[str, list[Case]]:
    """The data sets and pipelines whose results are not the very same as in the first of `others` with them.

    A run that was narrowed to fewer splits does not count as having them, if another has more.
    """
    if not others:
        return {}
    renamings = [(run, *names) for run in others for names in stored.earlier(run).new_names.items()]
    found = database.execute(
        """WITH renamed AS (
            SELECT unnest($3::VARCHAR[]) AS run_id, unnest($4::VARCHAR[]) AS dataset,
                unnest($5::VARCHAR[]) AS today
        ), old AS (
            SELECT history.* REPLACE (coalesce(today, dataset) AS dataset)
            FROM history LEFT JOIN renamed USING (run_id, dataset)
        )
        SELECT run_id, dataset, learner, variant FROM (
            SELECT old.run_id, dataset, learner, variant, count(*) AS splits,
                bool_or(old.job_key <> new.job_key OR old.computed_by <> new.computed_by) AS differs
            FROM history new JOIN old USING (dataset, learner, variant, iteration, seed)
            WHERE new.run_id = $1 AND list_contains($2, old.run_id) GROUP BY ALL
        )
        QUALIFY row_number() OVER (
            PARTITION BY dataset, learner, variant ORDER BY splits DESC, list_position($2, run_id)
        ) = 1 AND differs
        ORDER BY dataset, learner, variant""",
        [stored.run_id, others, *([each[at] for each in renamings] for at in range(3))],
    ).fetchall()
    cases: dict[str, list[Case]] = defaultdict(list)
    for previous, dataset, learner, variant in found:
        cases[previous].append((dataset, PipelineName(learner, variant)))
    return dict(cases)


def trends(
    database: duckdb.DuckDBPyConnection, grid: ResultGrid, runs: list[str], datasets: list[str]
) -> Iterator[Trend]:
    """All points average the same data sets, or a new one would look like a trend."""
    if len(runs) == 1 or not datasets:
        return
    scored, parameters = history_with_score("history", dict(zip(grid.datasets, grid.metrics, strict=True)))
    means = ", ".join(f"avg({name} ORDER BY iteration) AS {name}" for name in _MEASURES)
    cells = database.execute(
        f"""SELECT run_id AS past_run_id, learner, variant, dataset, {means},
            count(*) FILTER (status <> 'ok') AS failures
        FROM ({scored}) WHERE list_contains(?, run_id) GROUP BY ALL ORDER BY ALL""",
        [*parameters, runs],
    ).df()
    for place, name in enumerate(grid.datasets if grid.is_relative else []):
        origin, unit = grid.scale(place)
        cells.loc[cells["dataset"] == name, "score"] = (
            grid.metrics[place].loss(cells["score"]) - origin
        ) / unit
    common = set(datasets)
    for run_id in runs:
        shared = common & set(cells.loc[cells["past_run_id"] == run_id, "dataset"])
        # A much narrowed run is left out instead of narrowing all the others.
        if 2 * len(shared) >= len(datasets):
            common = shared
    points = (
        cells[cells["dataset"].isin(common)]
        .groupby(["past_run_id", "learner", "variant"], as_index=False)
        .agg(
            datasets=("dataset", "size"),
            failures=("failures", "sum"),
            **{name: (name, "mean") for name in _MEASURES},
        )
    )
    started = dict(database.execute("SELECT run_id, started_at FROM runs").fetchall())
    for point in points[points["datasets"] == len(common)].to_dict("records"):
        yield Trend(**point, started_at=started[point["past_run_id"]], metric=grid.metric.name)
