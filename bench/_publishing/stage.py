"""The publish stage: take a run's choice through the gate, put it in place, and record the outcome."""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from filelock import BaseFileLock

from bench._analysis.stored import StoredRun
from bench._errors import BenchgridError, DamagedFileError
from bench._hashing import digest
from bench._home import Home
from bench._model.estimator import FittedModel
from bench._model.from_study import FitPlan, StudyChangedError, plan_fit
from bench._publishing import gate
from bench._publishing.destination import Destination, ModelCard
from bench._publishing.kept_models import keep_model, kept_models
from bench._publishing.model_file import ModelFile
from bench._runs.state import Run, run_states
from bench._store import database
from bench._store.history_rows import Acceptance, Publication
from bench._store.run_tables import (
    read_rows,
    read_run_table,
    run_table_path,
    runs_by_study,
    was_written,
    write_rows,
)
from bench._store.scores import run_metrics
from bench._study.identity import method_hash
from bench._study.loading import StudyFile, load_study
from bench._wording import Say, WarningLine

_HASHED_ROWS = 1000


def publish_choice(home: Home, study: Path, run_id: str, say: Say) -> None:
    """Publish the choice of an analysed run, if its study has `publish`. It can be repeated safely."""
    run = Run(home, run_id)
    if not run.read().publishes:
        return
    stored = StoredRun(home, run_id)
    with publishing_lock(home, stored.study):
        # Recording an outcome would replace a damaged table, and with it the trace of what was published.
        _own_publications(home, run_id)
        attempt = _Attempt(run, stored, say)
        try:
            attempt.publish(load_study(study))
        except gate.Withheld as withheld:
            attempt.record(outcome=withheld.outcome, reason=str(withheld))
        except BenchgridError as error:
            attempt.record(outcome="error", reason=f"Publishing failed: {error}")
            raise
        finally:
            database.refresh_database(home)


def publishing_lock(home: Home, study: str) -> BaseFileLock:
    """Return the lock that whoever changes the study's model in place holds."""
    return home.lock(f"publish-model-{study}")


class _Attempt:
    def __init__(self, run: Run, stored: StoredRun, say: Say) -> None:
        self._run, self._home, self._stored, self._say = run, run.home, stored, say
        self._row = Publication.pending()
        if stored.choice is not None:
            self._row.learner, self._row.variant = stored.choice.learner, stored.choice.variant

    def record(self, **changes: object) -> None:
        """Store the outcome and tell of it. A repeat does not erase that this run has published."""
        self._row = row = replace(self._row, **changes)  # type: ignore[arg-type]
        if row.published or not any(each.published for each in self._own_rows()):
            write_rows(self._home, self._run.run_id, Publication, [row])
        if row.outcome not in ("pending", "error"):
            self._say(row.reason)

    def publish(self, file: StudyFile) -> None:
        stored, destinations = self._stored, destinations_of(self._home, file)
        history = recovered_history(self._home, stored.study, destinations)
        runs = runs_by_study(self._home)[stored.study]
        dataset, pipeline = gate.check_run(self._run, file, stored)
        try:
            plan = plan_fit(self._home, file.path, dataset, *pipeline, self._warn, run_id=stored.run_id)
        except StudyChangedError:
            raise gate.Withheld("study_changed", "the study was changed after this run") from None
        card, metric = model_card(stored, plan), run_metrics(self._home, stored.run_id)[dataset]
        self._row = replace(self._row, identity=card.identity, method=card.method)

        in_place = {each.name: found for each in destinations if (found := each.current())}
        done = {name: found for name, found in in_place.items() if found[1].identity == card.identity}
        sentences = [f"{address} has this model already." for address, _ in done.values()]
        due = [each for each in destinations if each.name not in done]
        if not due:
            keep_models_in_place(self._run, runs, destinations)
            address, current = done[destinations[0].name]
            self.record(outcome="in_place", reason=" ".join(sentences), model=address, sha256=current.sha256)
            return
        for destination in due:
            destination.require_replaceable(stored.study)
        to_replace = {name: current for name, (_, current) in in_place.items() if name not in done}
        if to_replace:
            _require_whole_history(self._home, stored.study)
        accepted = [
            (run_id, row) for run_id, row in history.items() if read_rows(self._home, run_id, Acceptance)
        ]
        for name, current in to_replace.items():
            gate.check_has_won(stored, card, current)
            gate.check_not_rolled_back(card, name, current, list(history.values()))
            # A champion has been compared on the same rows, which says more than its old promise does.
            if not gate.replaces_champion(file, stored):
                gate.check_against_current(card, current, metric, accepted)

        model = plan.fit()
        gate.check_fitted_model(model, card, file, stored, metric)
        card.predictions_hash = _predictions_hash(model, plan)
        for name, current in to_replace.items():
            gate.check_not_rolled_back(card, name, current, list(history.values()))
        keep_models_in_place(self._run, runs, due)
        content = pickle.dumps(model)
        card.sha256 = hashlib.sha256(content).hexdigest()
        card.published_at = datetime.now(UTC).isoformat(timespec="seconds")
        replaced = [current.identity for current in to_replace.values()]
        # Written first, so that the next attempt recognises the model if this one is killed.
        self.record(sha256=card.sha256, card=card.model_dump_json(), replaced=list(filter(None, replaced)))
        addresses = {name: address for name, (address, _) in done.items()}
        for destination in due:
            addresses[destination.name] = destination.put(model, content, card)
            sentences.append(f"Published {pipeline} as {addresses[destination.name]}.")
        self.record(
            published=True,
            outcome="published",
            reason=" ".join(sentences),
            model=addresses[destinations[0].name],
            destinations=list(addresses),
        )
        try:
            keep_model(self._run, content, card, "published")
        except OSError as error:
            # The model is in place all the same, and a file is copied again before it is replaced.
            self._say(WarningLine(f"The home keeps no copy of the model: {error}"))

    def _own_rows(self) -> list[Publication]:
        return read_rows(self._home, self._run.run_id, Publication)

    def _warn(self, text: str) -> None:
        raise gate.Withheld("warning", f"the fit has a warning: {text}")


def destinations_of(home: Home, file: StudyFile) -> list[Destination]:
    wanted = file.study.publish
    destinations: list[Destination] = []
    if wanted and wanted.path:
        destinations.append(ModelFile(file, wanted.path))
    if wanted and wanted.mlflow:
        from bench._publishing.mlflow_registry import MlflowRegistry

        wanted.require_registry()
        destinations.append(MlflowRegistry(home, wanted.mlflow))
    return destinations


def keep_models_in_place(run: Run, runs: Sequence[str], destinations: Sequence[Destination]) -> None:
    """Copy each model in place that none of the study's `runs` keeps yet, such as a user's own champion."""
    for destination in destinations:
        current = destination.current()
        if current is None or any(kept.sha256 == current[1].sha256 for kept in kept_models(run.home, runs)):
            continue
        card, content = current[1], destination.content()
        if content is not None and card.run_id in runs:
            keep_model(Run(run.home, str(card.run_id)), content, card, "published")
        elif content is not None:
            keep_model(run, content, card, "found")


def _own_publications(home: Home, run_id: str) -> list[Publication]:
    """Read a run's outcome. Raises DamagedFileError where other readers would find no row."""
    name = Publication.schema.name
    if not was_written(home, run_id, name):
        return []
    try:
        return Publication.from_arrow(read_run_table(home, run_id, name))
    except DamagedFileError:
        raise DamagedFileError(
            f"{run_table_path(home, run_id, name)} is damaged or missing, so the gate cannot tell whether "
            f"that run's model was rolled back, and replaces no model. Restore the file from a backup, or "
            f"delete {home.runs / run_id}."
        ) from None


def _runs_with_outcomes(home: Home, study: str) -> list[str]:
    """List the study's runs, oldest first, with those that are left out for a damaged manifest."""
    planned = (state.run_id for state in run_states(home) if state.study == study and state.publishes)
    return sorted({*runs_by_study(home).get(study, []), *planned})


def _require_whole_history(home: Home, study: str) -> None:
    for run_id in _runs_with_outcomes(home, study):
        _own_publications(home, run_id)


def recovered_history(home: Home, study: str, destinations: Sequence[Destination]) -> dict[str, Publication]:
    """Read the outcomes of the study's runs, oldest first, and complete any whose model did arrive."""
    history = {
        run_id: row
        for run_id in _runs_with_outcomes(home, study)
        for row in read_rows(home, run_id, Publication)
    }
    for run_id, row in history.items():
        if row.published or row.card is None:
            continue
        card, addresses = ModelCard.model_validate_json(row.card), {}
        for destination in destinations:
            destination.recover(card)
            if (found := destination.current()) and found[1] == card:
                addresses[destination.name] = found[0]
        if addresses:
            row.published, row.outcome, row.destinations = True, "published", list(addresses)
            row.model = next(iter(addresses.values()))
            row.reason = " ".join(f"Published {row.learner} as {each}." for each in addresses.values())
            write_rows(home, run_id, Publication, [row])
    return history


def _predictions_hash(model: FittedModel, plan: FitPlan) -> str:
    """Hash the model's training rows, and its predictions for the newest of them."""
    rows = plan.table.only(plan.rows[-_HASHED_ROWS:])
    predictions = model._predictions_for(rows)
    outputs = predictions.y_pred if predictions.probabilities is None else predictions.probabilities
    return digest(plan.rows_hash, hashlib.sha256(outputs.tobytes()).hexdigest())


def model_card(stored: StoredRun, plan: FitPlan) -> ModelCard:
    """Describe the model that this plan for the run's choice would give."""
    recipe, estimate, choice = plan.recipe, plan.estimate or {}, stored.choice
    assert choice is not None
    with database.connect(stored.home) as connection:
        # The versions of the libraries, and of the files that the user's code has read.
        environments = connection.execute(
            """SELECT DISTINCT environment FROM history
            WHERE run_id = ? AND dataset = ? AND list_contains(?, learner) ORDER BY ALL""",
            [stored.run_id, recipe.dataset, [recipe.learner, *recipe.pipeline.members]],
        ).fetchall()
    method = method_hash(recipe.pipeline)
    return ModelCard(
        identity=digest(plan.rows_hash, method, recipe.seed, recipe.positive, environments),
        study=stored.study,
        run_id=stored.run_id,
        learner=choice.learner,
        variant=choice.variant,
        method=method,
        reason=choice.reason,
        dataset=recipe.dataset,
        rows=len(plan.rows),
        content_hash=stored.datasets[recipe.dataset].content_hash,
        **{name: estimate.get(name) for name in ("metric", "score", "score_low", "score_high")},
    )
