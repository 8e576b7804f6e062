"""The leaderboard of a run that is under way. It has mean scores only, and nothing in it is tested."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import duckdb

from bench._home import Home
from bench._runs.progress import failures_so_far
from bench._store.database_file import literal
from bench._store.tables import DatasetRow, PipelineName

# Values are put in as literals. For parameters, DuckDB would spend most of a second on importing pandas.
_QUERY = """
    WITH scored AS (
        SELECT learner, variant, dataset, iteration, value, sign
        FROM scores_history JOIN (VALUES {metrics}) m(dataset, metric_id, sign) USING (dataset, metric_id)
        WHERE run_id = {run} AND value IS NOT NULL
    ), shared_splits AS (
        SELECT dataset, iteration FROM scored GROUP BY ALL
        HAVING count(DISTINCT (learner, variant)) = (SELECT count(DISTINCT (learner, variant)) FROM scored)
    ), means AS (
        SELECT learner, variant, avg({averaged}) AS score FROM (
            SELECT learner, variant, avg(value) AS value,
                rank() OVER (PARTITION BY dataset ORDER BY avg(sign * value)) AS rank
            FROM scored JOIN shared_splits USING (dataset, iteration) GROUP BY learner, variant, dataset
        ) GROUP BY ALL
    ), counts AS (
        SELECT j.learner, j.variant, count(*) AS jobs, count(r.status) AS done,
            count(*) FILTER (r.status != 'ok') AS failures
        FROM run_jobs j LEFT JOIN records r ON r.job_key = j.job_key AND r.run_id = j.computed_by
        WHERE j.run_id = {run} AND j.computed_by IS NOT NULL GROUP BY ALL
    )
    SELECT learner, variant, score, jobs, done, failures, (SELECT count(*) FROM shared_splits) AS splits
    FROM counts LEFT JOIN means USING (learner, variant)
    ORDER BY failures = done, score {direction} NULLS LAST, learner, variant"""


class ProvisionalRow(NamedTuple):
    pipeline: PipelineName
    # None until it has finished a split that all the others have.
    score: float | None
    jobs: int
    done: int
    failures: int


@dataclass(frozen=True)
class ProvisionalLeaderboard:
    """A running run's pipelines, on the splits that all those with a score have finished."""

    metric: str
    higher_is_better: bool
    splits: int
    rows: list[ProvisionalRow]
    # As `benchgrid status` has them.
    failures: list[dict[str, Any]]


def provisional_leaderboard(
    home: Home, database: duckdb.DuckDBPyConnection, run_id: str
) -> ProvisionalLeaderboard:
    """Order the pipelines by their mean score, or by their mean rank if the scores have several units."""
    # These take long to import, and only a running run needs them.
    from bench._store.run_tables import read_rows
    from bench._store.scores import have_several_units, run_metrics

    metrics = run_metrics(home, run_id)
    is_by_rank = have_several_units(list(metrics.values()), read_rows(home, run_id, DatasetRow))
    first = next(iter(metrics.values()))
    higher_is_better = first.higher_is_better and not is_by_rank
    query = _QUERY.format(
        run=literal(run_id),
        metrics=", ".join(
            f"({literal(dataset)}, {literal(metric.id)}, {metric.loss(1)})"
            for dataset, metric in metrics.items()
        ),
        averaged="rank" if is_by_rank else "value",
        direction="DESC" if higher_is_better else "ASC",
    )
    results = database.execute(query).fetchall()
    return ProvisionalLeaderboard(
        metric="rank" if is_by_rank else first.name,
        higher_is_better=higher_is_better,
        splits=results[0][-1] if results else 0,
        rows=[
            ProvisionalRow(PipelineName(learner, variant), score, jobs, done, failures)
            for learner, variant, score, jobs, done, failures, _ in results
        ],
        failures=failures_so_far(database, [run_id])[run_id],
    )
