"""Carries an action out, in a task. Its result is for the page alone, and stays out of Airflow's logs."""

from __future__ import annotations

from collections.abc import Callable

from bench._atomic import replacing
from bench._datasets.batch_checks import BrokenBatchError
from bench._errors import BenchgridError, InputError, explained_os_errors
from bench._home import Home
from bench._questions import QuestionError
from bench._runs.sign_off import SignOff
from bench._secrets import masked
from bench._wording import WarningLine
from benchgrid_airflow._actions import new_study
from benchgrid_airflow._actions.store import TOO_LATE, Action, ActionFiles, Kind, Result, is_too_late


def perform(home: Home, action_id: str) -> None:
    """Carry the action out and store its result, unless a task has taken it on before."""
    files = ActionFiles(home, action_id)
    action = files.action()
    if action is None:
        raise InputError("There is no such action. Only benchgrid's pages start this DAG.")
    try:
        files.started.touch(exist_ok=False)
    except FileExistsError:
        # Clearing an old DAG run must not repeat its rollback.
        return
    result = Result()
    try:
        if is_too_late(action):
            raise InputError(TOO_LATE)
        with explained_os_errors():
            _PERFORMERS[action.kind](home, action, result)
    except QuestionError as error:
        result.questions = error.questions
    except BenchgridError as error:
        result.error = str(error)
        if isinstance(error, BrokenBatchError):
            result.error, result.can_be_forced = masked(error.finding), True
    except Exception as error:
        result.error = masked(f"{type(error).__name__}: {error}")
        raise
    finally:
        if action.upload:
            _rename(result, str(action.upload.path(home)), action.upload.name)
        files.save(result)


def _rename(result: Result, path: str, name: str) -> None:
    """Call an upload in all messages what its user calls it."""
    result.error = result.error and result.error.replace(path, name)
    result.notes = [text.replace(path, name) for text in result.notes]
    result.warnings = [text.replace(path, name) for text in result.warnings]
    result.questions = [each._replace(text=each.text.replace(path, name)) for each in result.questions]


def _accept(home: Home, action: Action, result: Result) -> None:
    from bench._runs.driving import finishing
    from bench._runs.stored_studies import stored_study

    study, runs = stored_study(home, str(action.study))
    sign_off = SignOff.of(action.comment, action.user_name)
    reference, closed = finishing.accept(home, runs, sign_off, seen=action.run_id)
    result.notes = [f"Closed: {message}" for message in closed]
    result.notes.append(f"Run {reference} is now the reference of {study}.")


def _roll_back(home: Home, action: Action, result: Result) -> None:
    from bench._publishing.rollback import roll_back

    sign_off = SignOff.of(action.comment, action.user_name)
    result.notes = roll_back(home, str(action.study), action.model_sha256, sign_off)


def _fit(home: Home, action: Action, result: Result) -> None:
    from bench._publishing.on_request import fit_choice

    model = fit_choice(home, str(action.run_id), str(action.dataset))
    result.notes, result.warnings = [f"Fitted {model.label}, as model {model.id}."], model.warnings


def _predict(home: Home, action: Action, result: Result) -> None:
    from bench._model.files import load_model
    from bench._model.predicting import predictions_csv
    from bench._publishing.kept_models import kept_models

    assert action.upload is not None
    kept = [each for each in kept_models(home, [str(action.run_id)]) if each.sha256 == action.model_sha256]
    if not kept:
        raise InputError("The model has been pruned. Choose another.")
    model = load_model(kept[0].intact_path(home)).set_params(force=action.force)
    result.warnings += kept[0].warnings

    def say(line: str) -> None:
        if isinstance(line, WarningLine):
            result.warnings.append(line.removeprefix("Warning: "))
        else:
            result.notes.append(line.removeprefix("Note: "))

    pieces = predictions_csv(model, action.upload.path(home), action.settings, None, say)
    with replacing(ActionFiles(home, action.id).predictions) as draft, draft.open("wb") as file:
        file.writelines(piece.encode() for piece in pieces)
    result.notes.insert(0, f"Predicted with model {kept[0].id}, {kept[0].label}.")


_PERFORMERS: dict[Kind, Callable[[Home, Action, Result], None]] = {
    "accept": _accept,
    "rollback": _roll_back,
    "fit": _fit,
    "predict": _predict,
    "inspect": new_study.inspect_table,
    "create": new_study.create_study,
}
