"""The studies and runs that the page shows, wherever they were started."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from bench._home import Home
from bench._runs.progress import Progress, observe
from bench._runs.request import dag_run_of
from bench._runs.stages import Stage
from bench._runs.state import Run, RunState, run_states, utc
from benchgrid_airflow._failures import FailureLog, TaskFailure
from benchgrid_airflow._page.published import Answer, Published, Standings, Values, published
from benchgrid_airflow._study_summaries import StudySummary, dag_id_of, study_summaries


@dataclass
class RunEntry:
    run_id: str
    study: str
    state: str
    message: str
    started_at: datetime
    cluster: str
    origin: str
    # None for an imported run that was never analysed.
    jobs: int | None
    done: int | None
    failures: int | None
    # Its row in the database, which a run that has just begun may lack.
    stored: Values | None
    progress: Progress | None = None
    standings: Standings | None = None
    answer: Answer | None = None
    is_narrowed: bool = False
    # Whether its driver is still at work, though its jobs may be done.
    is_attended: bool = False

    @property
    def badge(self) -> str:
        if self.progress:
            return "running" if self.progress.is_attended else "stalled"
        if self.state != "finished":
            return self.state
        if not self.has_answer:
            return "analysing" if self.is_attended else "not analysed"
        return "narrowed" if self.is_narrowed else "finished"

    @property
    def has_answer(self) -> bool:
        return bool(self.stored and self.stored["has_answer"]) and self.progress is None


@dataclass
class StudyEntry:
    name: str
    # None for a study without a file in the home, such as one from Python or an import.
    summary: StudySummary | None
    # Newest first.
    runs: list[RunEntry]
    # The newest DAG run's failure, unless a run has begun since.
    failure: TaskFailure | None = None
    running: list[RunEntry] = field(init=False)
    answered: RunEntry | None = field(init=False)

    def __post_init__(self) -> None:
        self.running = [run for run in self.runs if run.progress]
        self.answered = next((run for run in self.runs if run.has_answer), None)

    @property
    def description(self) -> str:
        if self.summary:
            return self.summary.description
        return next((run.stored["description"] or "" for run in self.runs if run.stored), "")

    @property
    def alarms(self) -> list[str]:
        """What went wrong with the study itself. The answer carries its own warnings."""
        alarms = []
        error = self.summary and self.summary.error
        if error:
            alarms.append(f"The study's file has an error. {error}")
        stopped = self.runs[0] if self.runs and self.runs[0].state in ("incomplete", "cancelled") else None
        failure = self.failure
        if stopped:
            alarms.append(f"The newest run is {stopped.state}. {stopped.message}")
        is_told = failure and (failure.message == error or (stopped and failure.stage in _AFTER_PLANNING))
        if failure and not failure.is_alarm and not is_told:
            alarms.append(f"DAG run {failure.dag_run_id} failed in {failure.task_id}. {failure.message}")
        return alarms

    @property
    def needs_attention(self) -> bool:
        answer = self.answered and self.answered.answer
        is_stalled = any(run.progress and not run.progress.is_attended for run in self.running)
        return bool(self.alarms or is_stalled or (answer and answer.warnings))


# The tasks that fail because their run was stopped.
_AFTER_PLANNING = (Stage.SUBMIT, Stage.WAIT, Stage.REPORT)


class Overview:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._published: Published = published(home)
        self.states = {state.run_id: state for state in run_states(home)}
        self._stored = self._published.runs

    def studies(self, is_shown: Callable[[str], bool]) -> list[StudyEntry]:
        """Running studies come first, then those with an alarm, each by its newest run."""
        files = {summary.name: summary for summary in study_summaries(self._home)}
        run_ids = defaultdict(list)
        for run_id in sorted(self.states.keys() | self._stored.keys(), reverse=True):
            run_ids[str(self.study_of(run_id))].append(run_id)
        studies = [
            self._study(name, files.get(name), run_ids.get(name, []))
            for name in sorted(files.keys() | run_ids.keys())
            if is_shown(name)
        ]
        self._add_answers([study.answered for study in studies if study.answered])
        return sorted(studies, key=_urgency, reverse=True)

    def study_of(self, run_id: str) -> str | None:
        if run_id in self.states:
            return self.states[run_id].study
        return self._stored[run_id]["study"] if run_id in self._stored else None

    def run(self, run_id: str) -> RunEntry:
        run = self._entry(run_id)
        self._add_answers([run] if run.has_answer else [])
        return run

    def _study(self, name: str, summary: StudySummary | None, run_ids: list[str]) -> StudyEntry:
        runs = [self._entry(run_id) for run_id in run_ids]
        failure = FailureLog(self._home, dag_id_of(name)).newest()
        if failure and runs and utc(failure.failed_at) < runs[0].started_at:
            failure = None
        return StudyEntry(name, summary, runs, failure)

    def _entry(self, run_id: str) -> RunEntry:
        state, row = self.states.get(run_id), self._stored.get(run_id)
        if state is None:
            return _imported(self._stored[run_id])
        is_running = state.state == "running"
        return RunEntry(
            run_id=run_id,
            study=state.study,
            state=state.state,
            message=state.message,
            started_at=utc(state.started_at),
            cluster=state.cluster_name,
            origin=_origin(state),
            jobs=state.jobs,
            done=state.done,
            # The state counts only the failures that the run computed itself.
            failures=row["failures"] if row and row["has_answer"] and not is_running else state.failed,
            is_narrowed=state.is_narrowed,
            is_attended=Run(self._home, run_id).lease.is_held,
            stored=row,
            progress=observe(self._home, state) if is_running else None,
            standings=self._published.standings(run_id) if is_running else None,
        )

    def _add_answers(self, runs: list[RunEntry]) -> None:
        answers = self._published.answers([run.run_id for run in runs])
        for run in runs:
            run.answer = answers[run.run_id]


def _imported(row: Values) -> RunEntry:
    return RunEntry(
        run_id=row["run_id"],
        study=row["study"],
        # Nothing here can finish a run that was exported while it was under way.
        state="incomplete" if row["state"] == "running" else row["state"],
        message=row["message"] or "",
        started_at=row["started_at"],
        cluster=row["cluster"],
        origin="an import",
        jobs=row["jobs"],
        done=row["done"],
        failures=row["failures"],
        stored=row,
    )


def _origin(state: RunState) -> str:
    dag_run = dag_run_of(state.driver)
    if dag_run is None:
        return "a terminal or Python"
    if dag_run[0] != dag_id_of(state.study):
        return f"the DAG {dag_run[0]}"
    kinds = {"scheduled": "Airflow's schedule", "asset_triggered": "an Asset's update"}
    return kinds.get(dag_run[1].partition("__")[0], "Airflow")


def _urgency(study: StudyEntry) -> tuple[bool, bool, datetime]:
    return (
        bool(study.running),
        study.needs_attention,
        study.runs[0].started_at if study.runs else datetime.min,
    )
