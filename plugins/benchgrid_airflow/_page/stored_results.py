"""What the page takes from the database, as the store's typed rows: runs, answers and trends."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

import duckdb

from bench._home import Home
from bench._report.answer import ALARMS_TOPIC
from bench._store.database import connect
from bench._store.history_rows import Acceptance, Alarm, Publication, Rollback, Trend
from bench._store.queries import rows_by_run, studies_by_run
from bench._store.result_rows import Choice, Coverage, LeaderboardRow, Sentence
from bench._store.tables import PipelineName, RunRow
from benchgrid_airflow._page.alarm_history import RunAlarms, alarms_of
from benchgrid_airflow._page.provisional import ProvisionalLeaderboard, provisional_leaderboard


@dataclass(frozen=True)
class RunSummary:
    """What a list of runs shows of one that is in the database."""

    study: str
    run: RunRow
    # None before the analysis.
    coverage: Coverage | None
    has_answer: bool
    # Older releases made no choice, so there it is the leader.
    choice: Choice | LeaderboardRow | None
    alarms: RunAlarms | None
    # None unless its study had `publish`.
    publication: Publication | None
    rollbacks: list[Rollback]


@dataclass(frozen=True)
class Answer:
    """An analysed run's verdict. One that an older release analysed has a leaderboard, but no sentences."""

    sentences: list[Sentence]
    # Best first.
    leaderboard: list[LeaderboardRow]
    trends: list[Trend]
    chosen: PipelineName | None

    @property
    def warnings(self) -> list[str]:
        """Its warnings, without the alarms: what became of those is known only to later runs."""
        return [row.text for row in self.sentences if row.is_warning and row.topic != ALARMS_TOPIC]

    @property
    def leader(self) -> LeaderboardRow | None:
        """The run's choice, or else the first in rank."""
        ranked = [row for row in self.leaderboard if row.rank]
        chosen = [row for row in ranked if row.pipeline == self.chosen]
        return next(iter(chosen + ranked), None)

    def about(self, *topics: str) -> list[str]:
        """Return the sentences of these topics, without the warnings."""
        return [row.text for row in self.sentences if row.topic in topics and not row.is_warning]

    def trend(self, pipeline: PipelineName) -> list[float]:
        """Return a pipeline's scores in the study's recent runs, oldest first."""
        rows = sorted(
            (row for row in self.trends if row.pipeline == pipeline), key=lambda row: row.past_run_id
        )
        return [row.score for row in rows if row.score is not None]


class StoredResults:
    """One version of the database. Each part is read once, as an open page asks again every few seconds."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._answers: dict[str, Answer] = {}
        self._provisional: dict[str, ProvisionalLeaderboard] = {}
        with connect(home) as database:
            self.runs = _read_summaries(database)

    def answers(self, run_ids: list[str]) -> dict[str, Answer]:
        """Return the answers of these runs, which must have one."""
        if unread := [run_id for run_id in run_ids if run_id not in self._answers]:
            with connect(self._home) as database:
                self._answers |= _read_answers(database, unread)
        return {run_id: self._answers[run_id] for run_id in run_ids}

    def provisional_leaderboard(self, run_id: str) -> ProvisionalLeaderboard | None:
        """Rank a running run's pipelines by its results so far. None if the database lacks the run."""
        if run_id in self.runs and run_id not in self._provisional:
            with connect(self._home) as database:
                self._provisional[run_id] = provisional_leaderboard(self._home, database, run_id)
        return self._provisional.get(run_id)


def stored_results(home: Home) -> StoredResults:
    """Return the results in the home's database, cached until that file is replaced."""
    version = None
    if home.database.exists():
        status = home.database.stat()
        version = status.st_ino, status.st_mtime_ns
    return _cached_results(home, version)


@lru_cache(maxsize=1)
def _cached_results(home: Home, version: object) -> StoredResults:
    return StoredResults(home)


def _read_summaries(database: duckdb.DuckDBPyConnection) -> dict[str, RunSummary]:
    studies = studies_by_run(database, RunRow)
    with_sentences = studies_by_run(database, Sentence)
    coverages = {run_id: row for run_id, [row] in rows_by_run(database, Coverage).items()}
    choices: dict[str, Choice | LeaderboardRow] = {
        run_id: row for run_id, [row] in rows_by_run(database, Choice).items()
    }
    for run_id, rows in rows_by_run(database, LeaderboardRow, coverages.keys() - choices.keys()).items():
        if leaders := [row for row in _leaderboard(rows) if row.rank == 1]:
            choices[run_id] = leaders[0]

    alarms, acceptances = rows_by_run(database, Alarm), rows_by_run(database, Acceptance)
    publications, rollbacks = rows_by_run(database, Publication), rows_by_run(database, Rollback)
    analysed: defaultdict[str, list[str]] = defaultdict(list)
    for run_id in sorted(coverages.keys() & studies.keys()):
        analysed[studies[run_id]].append(run_id)

    summaries = {}
    for run_id, [run] in rows_by_run(database, RunRow).items():
        coverage = coverages.get(run_id)
        # Formats 1 and 2 stored no sentences, so their answer is the leaderboard.
        is_older_format = coverage is not None and coverage.format_version is None
        has_answer = run_id in with_sentences or is_older_format
        later_runs = [other for other in analysed[studies[run_id]] if other > run_id]
        summaries[run_id] = RunSummary(
            study=studies[run_id],
            run=run,
            coverage=coverage,
            has_answer=has_answer,
            choice=choices.get(run_id),
            alarms=alarms_of(run_id, later_runs, alarms, acceptances),
            publication=next(iter(publications[run_id]), None),
            rollbacks=rollbacks[run_id],
        )
    return summaries


def _read_answers(database: duckdb.DuckDBPyConnection, run_ids: list[str]) -> dict[str, Answer]:
    sentences = rows_by_run(database, Sentence, run_ids)
    leaderboards = rows_by_run(database, LeaderboardRow, run_ids)
    trends = rows_by_run(database, Trend, run_ids)
    chosen = {run_id: row.pipeline for run_id, [row] in rows_by_run(database, Choice, run_ids).items()}
    return {
        run_id: Answer(
            sentences[run_id], _leaderboard(leaderboards[run_id]), trends[run_id], chosen.get(run_id)
        )
        for run_id in run_ids
    }


def _leaderboard(rows: list[LeaderboardRow]) -> list[LeaderboardRow]:
    """Select the family of all pipelines, best first and with the unranked last."""
    overall = [row for row in rows if row.family == "all"]
    return sorted(overall, key=lambda row: (row.rank is None, row.rank))
