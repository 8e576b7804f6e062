"""Each pipeline's score and times over the study's recent runs."""

from __future__ import annotations

import duckdb

from bench._analysis.names import Row
from bench._analysis.scoring import with_score
from bench._methods.metrics.base import Metric

MOST_RUNS = 26
_MEASURES = ("score", "error", "train_seconds", "predict_seconds")


def trends(
    database: duckdb.DuckDBPyConnection, metric: Metric, runs: list[str], datasets: list[str]
) -> list[Row]:
    """The rows of run_trends. All points average the same data sets, or a new one would look like a trend."""
    if len(runs) == 1 or not datasets:
        return []
    scored, parameters = with_score("history", metric)
    means = ", ".join(f"avg({name} ORDER BY iteration) AS {name}" for name in _MEASURES)
    cells = database.execute(
        f"""SELECT run_id AS past_run_id, learner, variant, dataset, {means},
            count(*) FILTER (status <> 'ok') AS failures
        FROM ({scored}) WHERE list_contains(?, run_id) GROUP BY ALL ORDER BY ALL""",
        [*parameters, runs],
    ).df()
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
    return [
        point | {"started_at": started[point["past_run_id"]], "metric": metric.name}
        for point in points[points["datasets"] == len(common)].to_dict("records")
    ]
