"""Each pipeline's error and times over the study's recent runs."""

from __future__ import annotations

from bench._analysis.names import Row
from bench._analysis.stored import StoredRun

_MOST_RUNS = 26


def earlier_runs(stored: StoredRun) -> list[str]:
    """The study's most recent finished runs before this one, newest first."""
    found = stored.database.execute(
        """SELECT run_id FROM runs WHERE study = ? AND run_id < ? AND state = 'finished'
        ORDER BY run_id DESC LIMIT ?""",
        [stored.run["study"], stored.run_id, _MOST_RUNS - 1],
    ).fetchall()
    return [run_id for (run_id,) in found]


def trends(stored: StoredRun, datasets: list[str]) -> list[Row]:
    """The rows of run_trends. All points average the same data sets, or a new one would look like a trend."""
    runs = [stored.run_id, *earlier_runs(stored)]
    if len(runs) == 1 or not datasets:
        return []
    cells = stored.database.execute(
        """SELECT run_id AS past_run_id, learner, variant, dataset, avg(error) AS error,
            avg(train_seconds) AS train_seconds, avg(predict_seconds) AS predict_seconds
        FROM history WHERE list_contains(?, run_id) GROUP BY ALL""",
        [runs],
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
            **{name: (name, "mean") for name in ("error", "train_seconds", "predict_seconds")},
        )
    )
    started = dict(stored.database.execute("SELECT run_id, started_at FROM runs").fetchall())
    return [
        point | {"started_at": started[point["past_run_id"]]}
        for point in points[points["datasets"] == len(common)].to_dict("records")
    ]
