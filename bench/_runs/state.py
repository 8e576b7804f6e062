"""A run's mutable state, and the folder that holds it."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bench._atomic import write_text
from bench._cluster.backend import Backend
from bench._cluster.sites import Site
from bench._errors import DamagedFileError, warn
from bench._home import Home
from bench._runs.budget import Budget
from bench._runs.lease import LeaseFile
from bench._runs.transitions import State, require_transition
from bench._wording import wait_text
from bench._worker.workspace import Workspace

if TYPE_CHECKING:
    from filelock import BaseFileLock

# An alias is a field's name in state.json, which older releases wrote too.
_STORED_BY_ALIAS = ConfigDict(validate_by_name=True, serialize_by_alias=True)


class Submission(BaseModel):
    """One array of tasks on a cluster, or one local pool."""

    name: str
    # None where there are no limits.
    seconds: float | None
    megabytes: float | None
    # Chunks that have neither delivered all their jobs nor been found lost.
    open_chunks: list[int]
    # False until Slurm has been seen to have it.
    confirmed: bool = False
    # When each open chunk was first missed in the queue.
    missed_since: dict[int, float] = {}
    # The chunks that each task runs side by side.
    chunks_per_task: int = 1
    # Since when it has been pending for a reason that may be permanent.
    doubtful_since: float | None = None


class RetryState(BaseModel):
    """How a job is submitted again, after tasks that held it were lost."""

    model_config = _STORED_BY_ALIAS

    # The size of the largest chunk that it may be packed into.
    max_jobs: Annotated[int, Field(alias="most_jobs")]
    time_doublings: int = 0
    memory_doublings: int = 0
    failed_attempts: Annotated[int, Field(alias="strikes")] = 0
    # Preemptions and lost nodes, which are not the job's doing.
    interruptions: int = 0


class RunState(BaseModel):
    """The content of state.json."""

    model_config = _STORED_BY_ALIAS

    run_id: str
    study: str
    # Who planned the run or last attached to it; None once it is detached. Its lease says who is at work.
    driver: str | None
    # Runs with the same one compute the same jobs on the same cluster.
    fingerprint: str
    cluster_name: str
    cluster: dict[str, Any] | None
    workers: int | None
    fail_on_regression: bool
    started_at: float
    state: State = "running"
    # Why the run stopped, or what it waits for.
    message: str = ""
    # Why it ended. `message` adds to that while the cluster has not been cleaned up.
    end_reason: str | None = None
    # What the workers do before their first job, such as compiling. It stands in for the count of jobs.
    preparing: str = ""
    cancel_requested: bool = False
    # Whether only some of the study's jobs were asked for.
    is_narrowed: bool = False
    # Whether the study had `publish` when the run was planned.
    publishes: bool = False
    # Whether it has files where its jobs run, which must be cleaned up.
    is_staged: bool = False
    # The number of submissions so far, and those that still have open chunks.
    submitted: int = 0
    submissions: list[Submission] = []
    retries: Annotated[dict[str, RetryState], Field(alias="setbacks")] = {}
    # Jobs that were given up, with the reason and the end of their log.
    abandoned: dict[str, str] = {}
    # Ceilings that the site turned out to have.
    largest_array: int | None = None
    max_doublings: Annotated[tuple[int, int], Field(alias="most_doublings")] = (64, 64)
    # The size of the next array once the site's limit on submissions has been hit.
    next_array: int | None = None
    # Since when the site has taken no task, though none of ours is in its queue.
    turned_away_since: float | None = None
    # How often the run's files were found gone from the cluster.
    purges: int = 0
    unreachable_since: float | None = None
    jobs: int
    to_compute: int
    missing: int
    failed: int = 0
    # CPU time: measured for the jobs that are done, and estimated from that for the others.
    forecast_seconds: float
    missing_forecast_seconds: float
    last_result_at: float | None = None
    # With a budget, the counts and times above are those of the splits that it is expected to pay for.
    budget: Budget | None = None

    def move_to(self, state: State) -> None:
        """Change the state, if the transition is allowed. Nothing else may change it."""
        require_transition(self.state, state)
        self.state = state

    @property
    def done(self) -> int:
        return self.jobs - self.missing

    @property
    def eta_seconds(self) -> float | None:
        """The estimated time to the end, at the pace that the run had at its last result.

        It counts down while a long job runs. A run that is overdue is expected to take its delay once more.
        """
        achieved = self.forecast_seconds - self.missing_forecast_seconds
        if self.state != "running" or self.last_result_at is None or achieved <= 0:
            return None
        pace = (self.last_result_at - self.started_at) / achieved
        return abs(self.last_result_at + pace * self.missing_forecast_seconds - time.time())

    def progress_line(self) -> str:
        """Describe the progress in one line, such as "40 of 90 jobs, ETA 2 min"."""
        if self.state == "running" and self.preparing:
            return self.preparing
        eta = self.eta_seconds
        parts = [
            f"{self.done:,} of {self.jobs:,} jobs",
            f"{self.failed:,} failed" if self.failed else "",
            "" if eta is None else f"ETA {wait_text(eta)}",
            self.message if self.state == "running" else "",
        ]
        return ", ".join(filter(None, parts))


def utc(timestamp: float) -> datetime:
    return datetime.fromtimestamp(timestamp, UTC).replace(tzinfo=None)


class Run:
    """The files of one run in a home."""

    def __init__(self, home: Home, run_id: str) -> None:
        self.home, self.run_id = home, run_id
        self.folder = home.runs / run_id
        self.workspace = Workspace(self.folder / "work")
        self.lease = LeaseFile(home, run_id)

    @property
    def state_path(self) -> Path:
        return self.home.run_state(self.run_id)

    @property
    def pending_jobs_path(self) -> Path:
        return self.folder / "todo.parquet"

    @property
    def summaries_path(self) -> Path:
        """The data sets as they were when it was planned, which `publish` fits on."""
        return self.folder / "datasets.json"

    @property
    def models_folder(self) -> Path:
        """Where the copies lie of the models that it published or replaced."""
        return self.folder / "models"

    @property
    def was_planned_here(self) -> bool:
        """False for an imported run, which has tables but no state."""
        return self.state_path.exists()

    def lock(self) -> BaseFileLock:
        return self.home.lock(f"run-{self.run_id}")

    def read(self) -> RunState:
        """Read the state, and rebuild it if its file is damaged."""
        try:
            return RunState.model_validate_json(self.state_path.read_bytes())
        except ValidationError:
            # It reads Parquet, which takes long to import.
            from bench._runs.lost_state import rebuilt_state

            state = RunState.model_validate(rebuilt_state(self.home, self.run_id, self.workspace))
            self.save(state)
            # Its driver is forgotten, and so nothing would release a DAG run's lease.
            self.lease.path.unlink(missing_ok=True)
            warn(f"{self.state_path} was damaged, and has been rebuilt from the run's other files.")
            return state

    def save(self, state: RunState) -> None:
        write_text(self.state_path, state.model_dump_json())

    @contextmanager
    def backend(self) -> Iterator[Backend]:
        state = self.read()
        site = Site(self.home, state.cluster_name, state.cluster, state.workers)
        with closing(site.connect(self.workspace, self.run_id, self.lease.local_pid)) as backend:
            yield backend


def run_states(home: Home) -> list[RunState]:
    """Return the states of the runs that this home planned, oldest first. Imported runs have none."""
    states = []
    for path in sorted(home.runs.glob("*/state.json")):
        try:
            states.append(Run(home, path.parent.name).read())
        except DamagedFileError as error:
            warn(f"{path} is damaged too: {error}")
        except FileNotFoundError:
            # It has just been pruned.
            continue
    return states


def run_of_driver(home: Home, driver: str) -> RunState | None:
    return next((state for state in reversed(run_states(home)) if state.driver == driver), None)
