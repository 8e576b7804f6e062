"""Puts an earlier model of a study back in place. The gate then withholds the one that was taken out."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime

from filelock import Timeout

from bench._errors import InputError
from bench._home import Home
from bench._model.from_study import study_path
from bench._publishing.destination import Destination, ModelCard
from bench._publishing.kept_models import KeptModel, kept_models
from bench._publishing.model_file import ModelFile
from bench._publishing.stage import destinations_of, keep_models_in_place, publishing_lock, recovered_history
from bench._runs.sign_off import SignOff
from bench._runs.state import Run
from bench._runs.stored_studies import stored_study
from bench._store.database import refresh_database
from bench._store.history_rows import Rollback
from bench._store.run_tables import read_rows, write_rows
from bench._study.loading import StudyFile, load_study

_LOCK_SECONDS = 20


def roll_back(home: Home, reference: str, model_id: str | None, sign_off: SignOff) -> list[str]:
    """Put a kept model in place at each of the study's destinations, and say what was done.

    `reference` is a study's name or file. `model_id` is the start of the model's hash, and by default it is
    the model before the one in place.
    """
    study, stored_runs = stored_study(home, reference)
    runs = [run_id for run_id in stored_runs if Run(home, run_id).was_planned_here]
    if not runs:
        raise InputError(f"Study {study} has only imported runs, and an export holds no models.")
    file = load_study(study_path(home, reference))
    if file.study.name != study:
        raise InputError(f"{file.path} is no longer called {study}, so nothing says where its model goes.")
    try:
        with publishing_lock(home, study).acquire(timeout=_LOCK_SECONDS):
            sentences = _roll_back(home, file, runs, model_id, sign_off)
    except Timeout:
        raise InputError(
            f"A run of {study} is publishing just now, so nothing was changed. Try again when it has ended."
        ) from None
    refresh_database(home)
    return sentences


def _roll_back(
    home: Home, file: StudyFile, runs: Sequence[str], model_id: str | None, sign_off: SignOff
) -> list[str]:
    study, destinations = file.study.name, destinations_of(home, file)
    if not destinations:
        raise InputError(f"Study {study} has no `publish`, so there is no model in place to roll back.")
    # A model whose publishing was killed halfway must be on record before it is taken out.
    recovered_history(home, study, destinations)
    in_place = [(destination, _card_in_place(destination)) for destination in destinations]
    eligible = [kept for kept in kept_models(home, runs) if kept.origin != "fitted"]
    wanted = _named(eligible, model_id, study) if model_id else _before(eligible, in_place[0][1], study)
    content = wanted.intact_path(home).read_bytes()

    differing = [(destination, card) for destination, card in in_place if card.sha256 != wanted.sha256]
    if not differing:
        raise InputError(f"Model {wanted.id} is in place already.")
    due = [pair for pair in differing if wanted.is_benchgrid_model or isinstance(pair[0], ModelFile)]
    if not due:
        raise InputError(f"Model {wanted.id} is no benchgrid model, so it cannot be put into MLflow.")
    for destination, _ in due:
        destination.require_replaceable(study)
    keep_models_in_place(Run(home, runs[-1]), runs, [destination for destination, _ in due])

    card = wanted.card.model_copy(update={"study": study})
    addresses = {destination.name: destination.restore(content, card) for destination, _ in due}
    _record(home, runs, due[0][1], wanted, sign_off)
    return [
        f"Rolled {addresses[destination.name]} back to model {wanted.id}, {wanted.label}."
        if destination.name in addresses
        else f"{destination.name} stays as it is, since it takes only benchgrid models."
        for destination, _ in differing
    ]


def _card_in_place(destination: Destination) -> ModelCard:
    current = destination.current()
    if current is None:
        # On a host that lacks the workers' storage, a new file would be a model that nobody reads.
        raise InputError(
            f"This host finds no model at {destination.name}, so nothing was changed. Roll back on a host "
            "that has it, or download a model and put it there."
        )
    return current[1]


def _named(models: list[KeptModel], model_id: str, study: str) -> KeptModel:
    matching = {kept.sha256: kept for kept in models if kept.sha256.startswith(model_id)}
    if len(matching) != 1:
        problem = "several models that start" if matching else "no published model that starts"
        raise InputError(f"Study {study} has {problem} with {model_id!r}. See `benchgrid models {study}`.")
    return matching.popitem()[1]


def _before(models: list[KeptModel], current: ModelCard, study: str) -> KeptModel:
    hashes = [kept.sha256 for kept in models]
    if current.sha256 not in hashes[:-1]:
        raise InputError(
            f"The home keeps no model of {study} from before the one in place. `benchgrid models {study}` "
            "lists those that --to can name."
        )
    return models[hashes.index(current.sha256) + 1]


def _record(
    home: Home, runs: Sequence[str], removed: ModelCard, restored: KeptModel, sign_off: SignOff
) -> None:
    """Store the rollback with the run whose model was taken out, or else with the newest."""
    run_id = removed.run_id if removed.run_id in runs else runs[-1]
    assert run_id is not None
    row = Rollback(
        rolled_back_at=datetime.now(UTC).replace(tzinfo=None),
        rolled_back_by=sign_off.by,
        comment=sign_off.comment,
        removed_sha256=removed.sha256,
        restored_sha256=restored.sha256,
        restored_run_id=restored.run_id,
    )
    write_rows(home, run_id, Rollback, [*read_rows(home, run_id, Rollback), row])
