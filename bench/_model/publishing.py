"""`publish`: a run's choice, fitted on that run's data, takes the place of the model before it."""

from __future__ import annotations

import hashlib
import json
import pickle
import shutil
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from bench._analysis.stored import StoredRun
from bench._atomic import replacing, write_text
from bench._errors import InputError
from bench._hashing import digest
from bench._home import Home
from bench._model.files import require_replaceable
from bench._model.from_study import StudyChangedError, fit_study
from bench._runs.outcome import Publication
from bench._runs.state import Run, run_states
from bench._secrets import expanded
from bench._store.run_tables import read_run_table
from bench._study.loading import StudyFile, load_study
from bench._wording import Say


def publish_choice(home: Home, study: Path, run_id: str, say: Say) -> None:
    """For an analysed run. Nothing happens if the study has no `publish`. It can be repeated safely."""
    run = Run(home, run_id)
    if not run.read().publishes:
        return
    file, stored = load_study(study), StoredRun(home, run_id)
    with home.lock(f"publish-model-{stored.study}"):
        try:
            obstacle = _obstacle(run, file, stored)
            done = _withheld(obstacle) if obstacle else _publish(run, file, stored, say)
        except StudyChangedError:
            done = _withheld("the study was changed after this run")
    write_text(run.publication_path, done.model_dump_json())
    say(done.sentence)


def _withheld(reason: str) -> Publication:
    return Publication(sentence=f"Nothing was published, as {reason}.")


def _obstacle(run: Run, file: StudyFile, stored: StoredRun) -> str | None:
    state, choice = run.read(), stored.choice
    later = [
        each.run_id
        for each in run_states(run.home)
        if each.study == state.study
        and each.run_id > run.run_id
        and each.state == "finished"
        and not each.is_narrowed
    ]
    if file.study.publish is None:
        return "the study's `publish` has been removed"
    if state.state != "finished" or state.is_narrowed:
        return "only a part of the study was run"
    if later:
        return f"run {later[-1]} is newer"
    if about_data := [alarm.message for alarm in stored.alarms if alarm.is_about_data]:
        return f"an alarm about the data is open: {about_data[0].rstrip('.')}"
    if choice is None or choice.learner is None:
        return "the run has chosen no pipeline"
    if choice.reason == "no_skill":
        return "no pipeline was shown to be better than guessing"
    return f"the control, {choice.pipeline}, stays" if choice.reason == "control_stays" else None


def _publish(run: Run, file: StudyFile, stored: StoredRun, say: Say) -> Publication:
    places, choice = file.study.publish, stored.choice
    assert places is not None and choice is not None  # noqa: PT018
    dataset = stored.datasets[places.dataset or next(iter(stored.datasets))]
    jobs = read_run_table(run.home, run.run_id, "run_jobs").filter(
        (pc.field("dataset") == dataset.dataset)
        & (pc.field("learner") == choice.learner)
        & (pc.field("variant") == choice.variant)
    )
    if len(stored.datasets) > 1 and not places.dataset:
        raise InputError(f"{file.path}: publish: the study has several data sets. Name one as `dataset`.")
    about: dict[str, Any] = {
        "study": stored.study,
        "run_id": run.run_id,
        "learner": choice.learner,
        "variant": choice.variant,
        "reason": choice.reason,
        "dataset": dataset.dataset,
        "rows": dataset.rows,
        "content_hash": dataset.content_hash,
        # Equal for two runs that would fit the same model.
        "identity": digest(dataset.content_hash, jobs.select(["job_key", "computed_by"]).to_pylist()),
    }

    @cache
    def fitted() -> Any:
        model = fit_study(
            run.home,
            file.path,
            dataset.dataset,
            choice.learner,
            choice.variant,
            lambda text: say(f"Warning: {text}"),
            run_id=run.run_id,
        )
        estimate = model.estimate_ or {}
        about.update({name: estimate.get(name) for name in ("metric", "score", "score_low", "score_high")})
        about["published_at"] = datetime.now(UTC).isoformat(timespec="seconds")
        return model

    results = []
    if places.path:
        results.append(_to_path(run, file, places.path, about, fitted))
    if places.mlflow:
        from bench._model.mlflow_format import register

        results.append(register(run.home, places.mlflow, about, fitted))
    sentences = [
        f"Published {choice.pipeline} as {place}." if is_new else f"{place} has this model already."
        for place, is_new in results
    ]
    return Publication(model=results[0][0], sentence=" ".join(sentences))


def _to_path(
    run: Run, file: StudyFile, written: str, about: dict[str, Any], fitted: Callable[[], Any]
) -> tuple[str, bool]:
    """The file, and whether it was written now. Beside it lie its description and the model before it."""
    try:
        path = (file.path.parent / Path(expanded(written)).expanduser()).resolve()
    except ValueError as error:
        raise InputError(f"{file.path}: publish: {error}") from None
    previous = path.with_name(f"{path.stem}.previous{path.suffix}")
    present = _hash_of(path)
    described = _description(path)
    if present and (described.get("identity"), described.get("sha256")) == (about["identity"], present):
        return str(path), False
    # The model in production may be any that the study names, and it is kept.
    if path not in _entered_models(file):
        require_replaceable(path)
    for each in (path, previous):
        if _beside(each).exists() and "identity" not in _description(each):
            raise InputError(f"{_beside(each)} exists and is not benchgrid's. Move it, or publish elsewhere.")
    content = pickle.dumps(fitted())
    about = about | {"sha256": hashlib.sha256(content).hexdigest()}
    # A try that was killed after its rename has left its own model here, and the real one as `previous`.
    begun = run.publication_path.with_suffix(".begun")
    if present and not (begun.exists() and begun.read_text() == present):
        with replacing(previous) as draft:
            shutil.copy2(path, draft)
        is_described = described.get("sha256") == present
        write_text(
            _beside(previous),
            json.dumps(described if is_described else {"identity": None, "sha256": present}, indent=2),
        )
    write_text(begun, about["sha256"])
    with replacing(path) as draft:
        draft.write_bytes(content)
        if present:
            shutil.copymode(path, draft)
    write_text(_beside(path), json.dumps(about, indent=2, ensure_ascii=False))
    begun.unlink()
    return str(path), True


def _entered_models(file: StudyFile) -> set[Path]:
    named = (getattr(learner, "model", None) for learner in file.study.learners)
    return {(file.path.parent / each).resolve() for each in named if each}


def _beside(model: Path) -> Path:
    return model.with_name(f"{model.name}.json")


def _description(model: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(_beside(model).read_bytes()))
    return {}


def _hash_of(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
