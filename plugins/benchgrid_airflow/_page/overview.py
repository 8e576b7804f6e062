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
from benchgrid_airflow._page.provisional import ProvisionalLeaderboard
from benchgrid_airflow._page.stored_results import Answer, RunSummary, stored_results
from benchgrid_airflow._study_summaries import StudySummary, dag_id_of, study_summaries

# The tasks that fail because their run was stopped.
_AFTER_PLANNING = (Stage.SUBMIT, Stage.WAIT, Stage.REPORT)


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

    @property
    def badge(self) -> str:
        """Its state in a word or two."""
        if self.progress:
            return "running" if self.progress.is_attended else "stalled"
        if self.state != "finished":
            return self.state
        if not self.has_answer:
            return "analysing" if self.is_lease_held else "not analysed"
        return "narrowed" if self.is_narrowed else "finished"

    @property
    def has_answer(self) -> bool:
        return bool(self.stored and self.stored.has_answer) and self.progress is None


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
    running: list[RunEntry] = field(init=False)
    # The newest run that has an answer.
    answered: RunEntry | None = field(init=False)

    def __post_init__(self) -> None:
        self.running = [run for run in self.runs if run.progress]
        self.answered = next((run for run in self.runs if run.has_answer), None)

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
        is_stalled = any(run.progress and not run.progress.is_attended for run in self.running)
        return bool(self.problems or is_stalled or (answer and answer.warnings))


class Overview:
    """The home as one request sees it: the runs' states, the study files and the stored results."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._results = stored_results(home)
        self.states = {state.run_id: state for state in run_states(home)}

    def studies(self, is_shown: Callable[[str], bool]) -> list[StudyEntry]:
        """List the studies: running ones first, then those that need attention, each by its newest run."""
        files = {summary.name: summary for summary in study_summaries(self._home)}
        run_ids = defaultdict(list)
        for run_id in sorted(self.states.keys() | self._results.runs.keys(), reverse=True):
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
        stored = self._results.runs.get(run_id)
        return stored.study if stored else None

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
        state = self.states.get(run_id)
        if state is None:
            return _imported_entry(run_id, self._results.runs[run_id])
        stored = self._results.runs.get(run_id)
        is_running = state.state == "running"
        failures = state.failed
        if stored and stored.has_answer and stored.coverage and not is_running:
            # The state counts only the failures that the run computed itself.
            failures = stored.coverage.failures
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
            failures=failures,
            is_narrowed=state.is_narrowed,
            is_lease_held=Run(self._home, run_id).lease.is_held,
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


def _origin(state: RunState) -> str:
    """Say who started the run."""
    dag_run = dag_run_of(state.driver)
    if dag_run is None:
        return "a terminal or Python"
    dag_id, dag_run_id = dag_run
    if dag_id != dag_id_of(state.study):
        return f"the DAG {dag_id}"
    kinds = {"scheduled": "Airflow's schedule", "asset_triggered": "an Asset's update"}
    run_type, _, _ = dag_run_id.partition("__")
    return kinds.get(run_type, "Airflow")


def _urgency(study: StudyEntry) -> tuple[bool, bool, datetime]:
    return (
        bool(study.running),
        study.needs_attention,
        study.runs[0].started_at if study.runs else datetime.min,
    )
