"""The studies and runs that the page shows, wherever they were started."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import ClassVar, Literal

from bench._home import Home
from bench._runs.planning.unplanned import unplanned_runs
from bench._runs.progress import Progress, observe
from bench._runs.request import dag_run_of
from bench._runs.stages import Stage
from bench._runs.state import Run, run_states, utc
from bench._store.history_rows import Publication, Rollback
from benchgrid_airflow._failures import FailureLog, TaskFailure
from benchgrid_airflow._page.alarm_history import RunAlarms
from benchgrid_airflow._page.provisional import ProvisionalLeaderboard
from benchgrid_airflow._page.stored_results import Answer, RunSummary, stored_results
from benchgrid_airflow._study_summaries import StudySummary, dag_id_of, study_summaries

# The tasks that fail because their run was stopped.
_AFTER_PLANNING = (Stage.SUBMIT, Stage.WAIT, Stage.REPORT)
_UNTIL_PLANNED = (Stage.CHOOSE_DATASETS, Stage.FETCH, Stage.PLAN)


@dataclass
class RunEntry:
    """One run as the page shows it."""

    run_id: str
    study: str
    state: str
    message: str
    started_at: datetime
    cluster: str
    # Who started it, in words that follow "From".
    origin: str
    # None for an imported run that was never analysed.
    jobs: int | None
    done: int | None
    failures: int | None
    # What the database has of it, which is nothing for a run that has just begun.
    stored: RunSummary | None
    progress: Progress | None = None
    provisional: ProvisionalLeaderboard | None = None
    answer: Answer | None = None
    is_narrowed: bool = False
    # Whether its driver is still at work, though its jobs may be done.
    is_lease_held: bool = False
    # Why Airflow starts no task of its DAG run for now.
    pause_reason: str | None = None
    # The ids of the DAG and of the DAG run that drove it.
    dag_run: tuple[str, str] | None = None
    is_planned: ClassVar[bool] = True

    @property
    def badge(self) -> str:
        """Its state in a word or two."""
        if self.progress:
            return "running" if self.progress.is_attended else "stalled"
        if self.state != "finished":
            return self.state
        if not self.has_answer and self.pause_reason:
            return "stalled"
        if not self.has_answer:
            return "analysing" if self.is_lease_held else "not analysed"
        return "narrowed" if self.is_narrowed else "finished"

    @property
    def has_answer(self) -> bool:
        return bool(self.stored and self.stored.has_answer) and self.progress is None

    @property
    def alarms(self) -> RunAlarms | None:
        return self.stored.alarms if self.stored else None

    @property
    def publication(self) -> Publication | None:
        return self.stored.publication if self.stored else None


@dataclass(frozen=True)
class UnplannedEntry:
    """A run that has no plan and no id: it is fetching its data, or has failed before it had a plan."""

    badge: Literal["fetching", "failed"]
    message: str
    started_at: datetime
    origin: str
    dag_run: tuple[str, str] | None
    is_planned: ClassVar[bool] = False


@dataclass
class StudyEntry:
    """One study as the page shows it."""

    name: str
    # None for a study without a file in the home, such as one from Python or an import.
    summary: StudySummary | None
    # Newest first.
    runs: list[RunEntry]
    # The newest DAG run's failure, unless a run has begun since.
    failure: TaskFailure | None = None
    unplanned: list[UnplannedEntry] = field(default_factory=list)
    running: list[RunEntry] = field(init=False)
    # The newest run that has an answer.
    answered: RunEntry | None = field(init=False)

    def __post_init__(self) -> None:
        self.running = [run for run in self.runs if run.progress]
        self.answered = next((run for run in self.runs if run.has_answer), None)

    @property
    def dag_id(self) -> str:
        return dag_id_of(self.name)

    @property
    def attempts(self) -> list[RunEntry | UnplannedEntry]:
        """Its runs with and without a plan, newest first."""
        attempts: list[RunEntry | UnplannedEntry] = [*self.runs, *self.unplanned]
        return sorted(attempts, key=lambda attempt: attempt.started_at, reverse=True)

    @property
    def fetching(self) -> list[UnplannedEntry]:
        return [entry for entry in self.unplanned if entry.badge == "fetching"]

    @property
    def rollbacks(self) -> list[Rollback]:
        """Newest first."""
        rows = (row for run in self.runs if run.stored for row in run.stored.rollbacks)
        return sorted(rows, key=lambda row: row.rolled_back_at, reverse=True)

    @property
    def alarmed(self) -> RunEntry | None:
        """The run whose alarms are the study's open ones."""
        return next((run for run in self.runs if run.alarms and run.alarms.can_be_accepted), None)

    @property
    def description(self) -> str:
        if self.summary:
            return self.summary.description
        for entry in self.runs:
            if entry.stored:
                return entry.stored.run.description or ""
        return ""

    @property
    def problems(self) -> list[str]:
        """What went wrong with the study itself. The answer carries its own warnings."""
        problems = []
        error = self.summary.error if self.summary else None
        if error:
            problems.append(f"The study's file has an error. {error}")
        is_stopped = bool(self.runs) and self.runs[0].state in ("incomplete", "cancelled")
        if is_stopped:
            problems.append(f"The newest run is {self.runs[0].state}. {self.runs[0].message}")
        failure = self.failure
        if failure and not failure.is_alarm:
            is_said_above = failure.message == error or (is_stopped and failure.stage in _AFTER_PLANNING)
            if not is_said_above:
                problems.append(
                    f"DAG run {failure.dag_run_id} failed in {failure.task_id}. {failure.message}"
                )
        return problems

    @property
    def needs_attention(self) -> bool:
        answer = self.answered.answer if self.answered else None
        is_stalled = any(run.badge == "stalled" for run in self.runs)
        return bool(self.problems or is_stalled or self.alarmed or (answer and answer.warnings))


class Overview:
    """The home as one request sees it: the runs' states, the study files and the stored results."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._results = stored_results(home)
        # In this order, a run that is being planned just now is in at least one of the two.
        self._fetching = unplanned_runs(home)
        self.states = {state.run_id: state for state in run_states(home)}

    def studies(self, is_shown: Callable[[str], bool]) -> list[StudyEntry]:
        """List the studies: running ones first, then those that need attention, each by its newest run."""
        files = {summary.name: summary for summary in study_summaries(self._home)}
        run_ids = defaultdict(list)
        for run_id in sorted(self.states.keys() | self._results.runs.keys(), reverse=True):
            run_ids[str(self.study_of(run_id))].append(run_id)
        studies = [
            self._study(name, files.get(name), run_ids.get(name, []))
            for name in sorted(files.keys() | run_ids.keys() | {run.study for run in self._fetching})
            if is_shown(name)
        ]
        self._add_answers([study.answered for study in studies if study.answered])
        return sorted(studies, key=_urgency, reverse=True)

    def study_of(self, run_id: str) -> str | None:
        if run_id in self.states:
            return self.states[run_id].study
        stored = self._results.runs.get(run_id)
        return stored.study if stored else None

    def run(self, run_id: str) -> RunEntry:
        run = self._entry(run_id)
        self._add_answers([run] if run.has_answer else [])
        return run

    def _study(self, name: str, summary: StudySummary | None, run_ids: list[str]) -> StudyEntry:
        runs = [self._entry(run_id) for run_id in run_ids]
        failures = FailureLog(self._home, dag_id_of(name)).all()
        failure = next(iter(failures), None)
        if failure and runs and utc(failure.failed_at) < runs[0].started_at:
            failure = None
        return StudyEntry(name, summary, runs, failure, self._unplanned(name, failures))

    def _unplanned(self, study: str, failures: list[TaskFailure]) -> list[UnplannedEntry]:
        """List the study's runs that are fetching, and its DAG runs that have failed before their plan."""
        planned = {state.driver for state in self.states.values() if state.state == "running"}
        entries = [
            UnplannedEntry(
                "fetching",
                run.progress_line,
                utc(run.started_at),
                _origin(study, dag_run_of(run.driver)),
                dag_run_of(run.driver),
            )
            for run in self._fetching
            if run.study == study and run.driver not in planned
        ]
        # A fetch that has failed may be tried again.
        under_way = {entry.dag_run for entry in entries}
        for failure in failures:
            dag_run = (failure.dag_id or dag_id_of(study), failure.dag_run_id)
            if failure.stage in _UNTIL_PLANNED and dag_run not in under_way:
                when, origin = utc(failure.failed_at), _origin(study, dag_run)
                entries.append(UnplannedEntry("failed", failure.message, when, origin, dag_run))
        return entries

    def _entry(self, run_id: str) -> RunEntry:
        state = self.states.get(run_id)
        if state is None:
            return _imported_entry(run_id, self._results.runs[run_id])
        stored = self._results.runs.get(run_id)
        is_running = state.state == "running"
        failures = state.failed
        if stored and stored.has_answer and stored.coverage and not is_running:
            # The state counts only the failures that the run computed itself.
            failures = stored.coverage.failures
        lease_file = Run(self._home, run_id).lease
        lease = lease_file.read()
        return RunEntry(
            run_id=run_id,
            study=state.study,
            state=state.state,
            message=state.message,
            started_at=utc(state.started_at),
            cluster=state.cluster_name,
            origin=_origin(state.study, dag_run_of(state.driver)),
            dag_run=dag_run_of(state.driver),
            jobs=state.jobs,
            done=state.done,
            failures=failures,
            is_narrowed=state.is_narrowed,
            is_lease_held=lease_file.is_held,
            pause_reason=lease.pause_reason if lease else None,
            stored=stored,
            progress=observe(self._home, state) if is_running else None,
            provisional=self._results.provisional_leaderboard(run_id) if is_running else None,
        )

    def _add_answers(self, runs: list[RunEntry]) -> None:
        answers = self._results.answers([run.run_id for run in runs])
        for run in runs:
            run.answer = answers[run.run_id]


def _imported_entry(run_id: str, stored: RunSummary) -> RunEntry:
    """Describe a run that has no state in this home, only its tables."""
    run = stored.run
    coverage = stored.coverage
    return RunEntry(
        run_id=run_id,
        study=stored.study,
        # Nothing here can finish a run that was exported while it was under way.
        state="incomplete" if run.state == "running" else run.state,
        message=run.message or "",
        started_at=run.started_at,
        cluster=run.cluster or "",
        origin="an import",
        jobs=coverage.selected if coverage else None,
        done=coverage.selected - coverage.missing if coverage else None,
        failures=coverage.failures if coverage else None,
        stored=stored,
    )


def _origin(study: str, dag_run: tuple[str, str] | None) -> str:
    """Say who started a run."""
    if dag_run is None:
        return "a terminal or Python"
    dag_id, dag_run_id = dag_run
    if dag_id != dag_id_of(study):
        return f"the DAG {dag_id}"
    kinds = {"scheduled": "Airflow's schedule", "asset_triggered": "an Asset's update"}
    run_type, _, _ = dag_run_id.partition("__")
    return kinds.get(run_type, "Airflow")


def _urgency(study: StudyEntry) -> tuple[bool, bool, datetime]:
    return (
        bool(study.running or study.fetching),
        study.needs_attention,
        study.runs[0].started_at if study.runs else datetime.min,
    )
