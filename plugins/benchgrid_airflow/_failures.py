"""Why DAG runs failed, kept where the pages and the run's note can get at it without a task's log."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from bench._atomic import write_text
from bench._hashing import digest
from bench._home import Home

_KEPT_PER_DAG = 100


class TaskFailure(BaseModel):
    """Why one task of a DAG run failed."""

    # These two are None in what an older release recorded.
    study: str | None = None
    dag_id: str | None = None
    dag_run_id: str
    task_id: str
    message: str
    is_alarm: bool
    failed_at: float

    @property
    def stage(self) -> str:
        """The task's name without its group's."""
        return self.task_id.rpartition(".")[2]


class FailureLog:
    """One DAG's failures: for each run, that of the task that failed first."""

    def __init__(self, home: Home, dag_id: str) -> None:
        # Ids come from addresses too, so only their hashes become paths.
        self._folder = home.scratch / "dag-failures" / digest(dag_id)

    def of_run(self, dag_run_id: str) -> TaskFailure | None:
        return _read(self._path(dag_run_id))

    def all(self) -> list[TaskFailure]:
        """Return the failures that are kept, newest first."""
        return [failure for path in reversed(self._oldest_first()) if (failure := _read(path))]

    def add(self, failure: TaskFailure) -> None:
        if self.of_run(failure.dag_run_id) is None:
            write_text(self._path(failure.dag_run_id), failure.model_dump_json())
        for old in self._oldest_first()[:-_KEPT_PER_DAG]:
            old.unlink(missing_ok=True)

    def forget(self, dag_run_id: str) -> None:
        self._path(dag_run_id).unlink(missing_ok=True)

    def _path(self, dag_run_id: str) -> Path:
        return self._folder / f"{digest(dag_run_id)}.json"

    def _oldest_first(self) -> list[Path]:
        written = {}
        for path in self._folder.glob("*.json"):
            with suppress(FileNotFoundError):
                written[path] = path.stat().st_mtime
        return sorted(written, key=written.__getitem__)


def _read(path: Path) -> TaskFailure | None:
    try:
        return TaskFailure.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return None
