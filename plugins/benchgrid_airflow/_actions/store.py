"""Actions, their results and their uploads, as files that the API server and the tasks share.

Every name of a file here is a random id of ours.
"""

from __future__ import annotations

import re
import secrets
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from bench._atomic import write_text
from bench._home import Home
from bench._questions import Question
from benchgrid_airflow._trigger_queue import Trigger, enqueue

ACTIONS_DAG = "benchgrid_page_actions"
ID_PATTERN = "[0-9a-f]{32}"
KEPT_HOURS = 24
# Nobody expects a rollback that was asked for while Airflow was down to happen hours later.
MAX_WAIT_MINUTES = 15
TOO_LATE = f"Airflow did not start this within {MAX_WAIT_MINUTES} minutes, so nothing was changed. Ask again."

Kind = Literal["accept", "rollback", "fit", "predict", "inspect", "create"]


def new_id() -> str:
    return secrets.token_hex(16)


class Upload(BaseModel):
    """An uploaded file."""

    id: str = Field(default_factory=new_id, pattern=f"^{ID_PATTERN}$")
    # What the user's file was called. It is only shown.
    name: str

    def path(self, home: Home) -> Path:
        return _uploads_folder(home) / self.id


class Action(BaseModel):
    """One request from a page, which was checked against its user's permissions."""

    id: str = Field(default_factory=new_id, pattern=f"^{ID_PATTERN}$")
    asked_at: float = Field(default_factory=time.time)
    kind: Kind
    user_id: str
    user_name: str
    # None for an uploaded table that is no study yet. Only its user sees it.
    study: str | None = None
    run_id: str | None = None
    dataset: str | None = None
    model_sha256: str | None = None
    comment: str | None = None
    upload: Upload | None = None
    # How to read the upload, in the keys of a study's data set.
    settings: dict[str, Any] = {}
    # Whether to predict a batch that looks broken.
    force: bool = False
    # The name of the study to create.
    new_name: str | None = None

    @property
    def dag_run_id(self) -> str:
        return f"{self.kind}__{self.id}"


class Preview(BaseModel):
    """The start of an uploaded table."""

    rows: int
    names: list[str]
    # For each column, its first values.
    examples: list[list[str]]


class InspectedColumn(BaseModel):
    name: str
    kind: str | None
    role: str
    reason: str


class Result(BaseModel):
    """What became of an action."""

    error: str | None = None
    # Whether the error is that a batch looks broken, which its user may overrule.
    can_be_forced: bool = False
    notes: list[str] = []
    warnings: list[str] = []
    # It can go on once these are answered.
    questions: list[Question] = []
    preview: Preview | None = None
    columns: list[InspectedColumn] = []
    # The study file that the upload would get.
    study_text: str | None = None


class ActionFiles:
    """The files of one action."""

    def __init__(self, home: Home, action_id: str) -> None:
        if not re.fullmatch(ID_PATTERN, action_id):
            raise ValueError("An action's id has 32 hex digits.")
        self.folder = _actions_folder(home) / action_id
        self.predictions = self.folder / "predictions.csv"
        # It exists from the moment at which a task takes the action on, which only one may do.
        self.started = self.folder / "started"
        self._action, self._result = self.folder / "action.json", self.folder / "result.json"

    def action(self) -> Action | None:
        with suppress(OSError, ValueError):
            return Action.model_validate_json(self._action.read_bytes())
        return None

    def result(self) -> Result | None:
        with suppress(OSError, ValueError):
            return Result.model_validate_json(self._result.read_bytes())
        return None

    def save(self, content: Action | Result) -> None:
        write_text(self._action if isinstance(content, Action) else self._result, content.model_dump_json())


def submit(home: Home, action: Action) -> None:
    """Store an action, and have a DAG run started for it."""
    ActionFiles(home, action.id).save(action)
    conf = {"action": action.id}
    enqueue(home, Trigger(dag_id=ACTIONS_DAG, dag_run_id=action.dag_run_id, user=action.user_name, conf=conf))


def is_too_late(action: Action) -> bool:
    return time.time() - action.asked_at > 60 * MAX_WAIT_MINUTES


def actions_of(home: Home, study: str) -> list[Action]:
    """List the actions of a study that are still kept, newest first."""
    ids = (path.name for path in _actions_folder(home).glob("*") if re.fullmatch(ID_PATTERN, path.name))
    actions = (ActionFiles(home, action_id).action() for action_id in ids)
    of_study = (action for action in actions if action and action.study == study)
    return sorted(of_study, key=lambda action: action.asked_at, reverse=True)


def remove_old_files(home: Home) -> None:
    """Delete the actions and uploads that have had their time. A study has its own copy of its table."""
    for path in [*_actions_folder(home).glob("*"), *_uploads_folder(home).glob("*")]:
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > 3600 * KEPT_HOURS:
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def _actions_folder(home: Home) -> Path:
    return home.scratch / "page-actions"


def _uploads_folder(home: Home) -> Path:
    return home.scratch / "page-uploads"
