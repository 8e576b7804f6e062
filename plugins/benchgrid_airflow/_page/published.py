"""What the page takes from the published database: answers, leaderboards and trends."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import duckdb

from bench._home import Home
from bench._runs.progress import failures_so_far
from bench._store.database import connect
from bench._store.database_file import literal
from bench._store.tables import DatasetRow

Values = dict[str, Any]


@dataclass
class Answer:
    """An analysed run's verdict. One that an older release analysed has a leaderboard, but no sentences."""

    sentences: list[Values] = field(default_factory=list)
    # Best first. A row's `trend` has its scores in the study's recent runs, oldest first.
    leaderboard: list[Values] = field(default_factory=list)
    # A learner and a variant.
    choice: tuple[str, str] | None = None

    @property
    def warnings(self) -> list[str]:
        return [row["text"] for row in self.sentences if row["is_warning"]]

    @property
    def leader(self) -> Values | None:
        """The run's choice, or else the first in rank."""
        chosen = [row for row in self.leaderboard if (row["learner"], row["variant"]) == self.choice]
        return next((row for row in chosen + self.leaderboard if row["rank"]), None)

    def about(self, *topics: str) -> list[str]:
        return [row["text"] for row in self.sentences if row["topic"] in topics and not row["is_warning"]]


@dataclass(frozen=True)
class Standings:
    """A running run's pipelines, on the splits that all those with a score have finished."""

    metric: str
    higher_is_better: bool
    splits: int
    rows: list[Values]
    failures: list[Values]


class Published:
    """One version of the database. It is read once, as an open page asks again every few seconds."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._answers: dict[str, Answer] = {}
        self._standings: dict[str, Standings] = {}
        with connect(home) as database:
            self.runs = {row["run_id"]: row for row in _rows(database, _RUNS)}

    def answers(self, run_ids: list[str]) -> dict[str, Answer]:
        """For runs that have one."""
        if unread := [run_id for run_id in run_ids if run_id not in self._answers]:
            with connect(self._home) as database:
                self._answers |= _read_answers(database, unread)
        return {run_id: self._answers[run_id] for run_id in run_ids}

    def standings(self, run_id: str) -> Standings | None:
        if run_id in self.runs and run_id not in self._standings:
            with connect(self._home) as database:
                self._standings[run_id] = _read_standings(self._home, database, run_id)
        return self._standings.get(run_id)


def published(home: Home) -> Published:
    status = home.database.stat() if home.database.exists() else None
    return _published(home, status and (status.st_ino, status.st_mtime_ns))


@lru_cache(maxsize=1)
def _published(home: Home, version: object) -> Published:
    return Published(home)


_RUNS = """
    SELECT r.study, r.run_id, r.state, r.message, r.started_at, r.cluster, r.description,
        r.run_id IN (
            SELECT run_id FROM run_answers UNION SELECT run_id FROM run_coverage WHERE format_version IS NULL
        ) AS has_answer,
        c.selected AS jobs, c.selected - c.missing AS done, c.failures,
        l.learner, l.variant, l.metric, l.score
    FROM runs r LEFT JOIN run_coverage c USING (run_id)
    LEFT JOIN (
        SELECT run_id, learner, variant, metric, score FROM run_choices
        UNION ALL
        -- Older releases made no choice.
        SELECT run_id, learner, variant, metric, score FROM run_rankings
        WHERE family = 'all' AND rank = 1 AND run_id NOT IN (SELECT run_id FROM run_choices)
        QUALIFY row_number() OVER (PARTITION BY run_id ORDER BY rowid) = 1
    ) l USING (run_id)"""

_STANDINGS = """
    WITH scored AS (
        SELECT learner, variant, dataset, iteration, value, sign
        FROM scores_history JOIN (VALUES {metrics}) own(dataset, metric_id, sign) USING (dataset, metric_id)
        WHERE run_id = {run} AND value IS NOT NULL
    ), shared AS (
        SELECT dataset, iteration FROM scored GROUP BY ALL
        HAVING count(*) = (SELECT count(DISTINCT (learner, variant)) FROM scored)
    ), means AS (
        SELECT learner, variant, avg({averaged}) AS score FROM (
            SELECT learner, variant, avg(value) AS value,
                rank() OVER (PARTITION BY dataset ORDER BY avg(sign * value)) AS rank
            FROM scored JOIN shared USING (dataset, iteration) GROUP BY learner, variant, dataset
        ) GROUP BY ALL
    ), counts AS (
        SELECT j.learner, j.variant, count(*) AS jobs, count(r.status) AS done,
            count(*) FILTER (r.status != 'ok') AS failures
        FROM run_jobs j LEFT JOIN records r ON r.job_key = j.job_key AND r.run_id = j.computed_by
        WHERE j.run_id = {run} AND j.computed_by IS NOT NULL GROUP BY ALL
    )
    SELECT *, (SELECT count(*) FROM shared) AS splits FROM counts LEFT JOIN means USING (learner, variant)
    ORDER BY failures = done, score {direction} NULLS LAST, learner, variant"""


def _read_answers(database: duckdb.DuckDBPyConnection, run_ids: list[str]) -> dict[str, Answer]:
    chosen = f"run_id IN ({', '.join(map(literal, run_ids))})"
    answers = {run_id: Answer() for run_id in run_ids}
    for row in _rows(database, f"SELECT * FROM run_answers WHERE {chosen} ORDER BY position"):
        answers[row["run_id"]].sentences.append(row)
    for row in _rows(database, f"SELECT * FROM run_choices WHERE {chosen}"):
        answers[row["run_id"]].choice = row["learner"], row["variant"]
    trends = defaultdict(list)
    for row in _rows(database, f"SELECT * FROM run_trends WHERE {chosen} ORDER BY past_run_id"):
        trends[row["run_id"], row["learner"], row["variant"]].append(row)
    ranked = f"SELECT * FROM run_rankings WHERE {chosen} AND family = 'all' ORDER BY rank NULLS LAST, rowid"
    for row in _rows(database, ranked):
        points = trends[row["run_id"], row["learner"], row["variant"]]
        trend = [point["score"] for point in points if point["score"] is not None]
        answers[row["run_id"]].leaderboard.append(row | {"trend": trend})
    return answers


def _read_standings(home: Home, database: duckdb.DuckDBPyConnection, run_id: str) -> Standings:
    """Scores in several units are compared by their ranks."""
    from bench._store.run_tables import read_rows
    from bench._store.scores import have_several_units, run_metrics

    metrics = run_metrics(home, run_id)
    is_ranked = have_several_units(list(metrics.values()), read_rows(home, run_id, DatasetRow))
    first = next(iter(metrics.values()))
    name, higher_is_better = ("rank", False) if is_ranked else (first.name, first.higher_is_better)
    query = _STANDINGS.format(
        run=literal(run_id),
        metrics=", ".join(
            f"({literal(data)}, {literal(each.id)}, {each.loss(1)})" for data, each in metrics.items()
        ),
        averaged="rank" if is_ranked else "value",
        direction="DESC" if higher_is_better else "ASC",
    )
    rows, failures = _rows(database, query), failures_so_far(database, [run_id])[run_id]
    return Standings(name, higher_is_better, rows[0]["splits"] if rows else 0, rows, failures)


def _rows(database: duckdb.DuckDBPyConnection, query: str) -> list[Values]:
    """It takes no parameters, for which DuckDB would spend most of a second on importing pandas."""
    found = database.execute(query)
    names = [column[0] for column in found.description]
    return [dict(zip(names, row, strict=True)) for row in found.fetchall()]
