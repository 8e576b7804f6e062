"""The copies of a study's models that the home keeps, since a destination has only the last two.

Each lies in the folder of a run, and `prune` drops it with that run. Nothing here loads a model.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from bench._atomic import replacing, write_text
from bench._errors import DamagedFileError
from bench._home import Home
from bench._publishing.destination import ModelCard
from bench._runs.state import Run
from bench._store.history_rows import Publication, Rollback
from bench._store.run_tables import read_rows
from bench._store.tables import PipelineName

# `published` passed the gate. `found` was in place without having been published, as a user's own champion
# is. `fitted` was fitted on request, past the gate.
Origin = Literal["published", "found", "fitted"]
ID_LENGTH = 12


class KeptModel(BaseModel):
    """The facts about a kept model, which are stored beside its file."""

    sha256: str
    # The run in whose folder it lies.
    run_id: str
    origin: Origin
    kept_at: datetime
    card: ModelCard
    # False for a model of another library, which benchgrid can hand back but not predict with.
    is_benchgrid_model: bool
    # What may be wrong with a `fitted` model.
    warnings: list[str] = []

    @property
    def id(self) -> str:
        return self.sha256[:ID_LENGTH]

    @property
    def label(self) -> str:
        """Its pipeline, or else where it came from."""
        if self.card.learner is None:
            return "the model that was in place before"
        return str(PipelineName(self.card.learner, self.card.variant or "none"))

    def path(self, home: Home) -> Path:
        return Run(home, self.run_id).models_folder / f"{self.sha256}.model"

    def intact_path(self, home: Home) -> Path:
        """Return the model's file, after checking it against its hash."""
        if sha256_of(self.path(home)) != self.sha256:
            raise DamagedFileError(f"{self.path(home)} is damaged or missing. Restore it from a backup.")
        return self.path(home)


def keep_model(
    run: Run, content: bytes, card: ModelCard, origin: Origin, warnings: Sequence[str] = ()
) -> KeptModel:
    """Store a copy of a model in the run's folder."""
    # It imports scikit-learn, which those who only list models do not need.
    from bench._model.files import is_model_file

    sha256 = hashlib.sha256(content).hexdigest()
    path = run.models_folder / f"{sha256}.model"
    with replacing(path) as draft:
        draft.write_bytes(content)
    kept = KeptModel(
        sha256=sha256,
        run_id=run.run_id,
        origin=origin,
        kept_at=datetime.fromisoformat(card.published_at) if card.published_at else datetime.now(UTC),
        card=card.model_copy(update={"sha256": sha256}),
        is_benchgrid_model=is_model_file(path),
        warnings=list(warnings),
    )
    write_text(path.with_suffix(".json"), kept.model_dump_json(indent=2))
    return kept


def kept_models(home: Home, runs: Sequence[str]) -> list[KeptModel]:
    """List the models that these runs keep, newest first."""
    models = []
    for run_id in runs:
        for path in Run(home, run_id).models_folder.glob("*.json"):
            # It may have just been pruned. Without its facts, a model is not offered.
            with suppress(OSError, ValueError):
                models.append(KeptModel.model_validate_json(path.read_bytes()))
    # What a run found in place is older than what it published.
    return sorted(models, key=lambda kept: (kept.run_id, kept.origin != "found", kept.kept_at), reverse=True)


def sha256_in_place(home: Home, runs: Sequence[str]) -> str | None:
    """Return the hash of the model in place where the study with these runs last published, if there is one.

    A file is looked at, so a change by hand shows. MLflow is not asked: there, it is the last model that
    benchgrid put in place.
    """
    own_runs = [run_id for run_id in runs if Run(home, run_id).was_planned_here]
    newest_first = (row for run_id in reversed(own_runs) for row in read_rows(home, run_id, Publication))
    publication = next((row for row in newest_first if row.model), None)
    if publication is None:
        return None
    if Path(str(publication.model)).is_absolute():
        return sha256_of(Path(str(publication.model)))
    events = [
        (row.rolled_back_at.replace(tzinfo=UTC), row.restored_sha256)
        for run_id in own_runs
        for row in read_rows(home, run_id, Rollback)
    ]
    events += [(kept.kept_at, kept.sha256) for kept in kept_models(home, runs) if kept.origin == "published"]
    return max(events)[1] if events else publication.sha256


def sha256_of(path: Path) -> str | None:
    """Hash a file once for each of its versions. None if it cannot be read."""
    try:
        status = path.stat()
        return _hash(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except OSError:
        return None


@lru_cache(maxsize=256)
def _hash(path: Path, version: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
