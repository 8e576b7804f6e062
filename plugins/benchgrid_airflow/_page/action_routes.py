"""The addresses that ask for a change. Each checks the user's rights, and hands the work to a task."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Response
from fastapi.responses import FileResponse, JSONResponse

from bench._runs.sign_off import SignOff
from benchgrid_airflow._actions import new_study, store
from benchgrid_airflow._actions.store import ACTIONS_DAG, Action, ActionFiles, Kind
from benchgrid_airflow._internals import dag_run_status, dag_status
from benchgrid_airflow._page import table_form
from benchgrid_airflow._page.models import models_of
from benchgrid_airflow._page.overview import Overview
from benchgrid_airflow._page.routes import FILE_HEADERS, study_named
from benchgrid_airflow._page.uploads import max_upload_bytes, receive_upload
from benchgrid_airflow._page.visitor import CurrentVisitor, Form, Refusal, Visitor

router = APIRouter()


def _submit(visitor: Visitor, kind: Kind, **details: Any) -> Response:
    """Queue an action, and answer with the address of the page that follows it."""
    action = Action(kind=kind, user_id=visitor.id, user_name=visitor.name, **details)
    store.submit(visitor.home, action)
    address = f"{visitor.request.scope['root_path']}/actions/{action.id}"
    return JSONResponse({"location": address}, 202, {"Location": address})


def _editable_run(visitor: CurrentVisitor, run_id: str) -> dict[str, str]:
    study = visitor.study_of(Overview(visitor.home), run_id)
    visitor.require(visitor.may_edit(study))
    return {"study": study, "run_id": run_id}


def _editable_model(visitor: CurrentVisitor, name: str, sha256: str) -> dict[str, str]:
    study = study_named(visitor, name)
    visitor.require(visitor.may_edit(study.name))
    for kept in models_of(visitor.home, study).kept:
        if kept.sha256 == sha256:
            return {"study": study.name, "run_id": kept.run_id, "model_sha256": sha256}
    raise Refusal(404, "The study keeps no such model.")


def _require_creator(visitor: CurrentVisitor) -> None:
    visitor.require(visitor.may_create())


def _visible_action(visitor: CurrentVisitor, action_id: str) -> Action:
    """Return an action. One that the user may not see is like one that does not exist."""
    try:
        action = ActionFiles(visitor.home, action_id).action()
    except ValueError:
        action = None
    if action is None or not (
        visitor.may_see(action.study) if action.study else action.user_id == visitor.id
    ):
        raise Refusal(
            404, f"There is no such page. Uploads and predictions are kept for {store.KEPT_HOURS} hours."
        )
    return action


_EditableRun = Annotated[dict[str, str], Depends(_editable_run)]
_EditableModel = Annotated[dict[str, str], Depends(_editable_model)]
_VisibleAction = Annotated[Action, Depends(_visible_action)]


@router.post("/runs/{run_id}/accept")
def accept(visitor: CurrentVisitor, run: _EditableRun, form: Form) -> Response:
    alarms = Overview(visitor.home).run(run["run_id"]).alarms
    if alarms is None or not alarms.can_be_accepted:
        raise Refusal(409, "This run has no open alarm, or is no longer the newest. Reload the page.")
    return _submit(visitor, "accept", comment=SignOff.of(form.get("comment")).comment, **run)


@router.post("/runs/{run_id}/fit")
def fit(visitor: CurrentVisitor, run: _EditableRun, form: Form) -> Response:
    models = models_of(visitor.home, study_named(visitor, run["study"]))
    dataset = form.get("dataset")
    if dataset not in models.datasets_to_fit or models.run_to_fit != run["run_id"]:
        raise Refusal(409, "This run has no such model to fit, or is no longer the newest. Reload the page.")
    return _submit(visitor, "fit", dataset=dataset, **run)


@router.post("/studies/{name}/models/{sha256}/rollback")
def rollback(visitor: CurrentVisitor, model: _EditableModel, form: Form) -> Response:
    return _submit(visitor, "rollback", comment=SignOff.of(form.get("comment")).comment, **model)


@router.post("/studies/{name}/models/{sha256}/predict")
async def predict(visitor: CurrentVisitor, model: _EditableModel, force: bool = False) -> Response:
    upload = await receive_upload(visitor.request, visitor.home)
    return _submit(visitor, "predict", upload=upload, force=force, **model)


@router.get("/new", dependencies=[Depends(_require_creator)])
def new(visitor: CurrentVisitor) -> Response:
    return visitor.render("new", max_upload_bytes=max_upload_bytes(), kept_hours=store.KEPT_HOURS)


@router.post("/new", dependencies=[Depends(_require_creator)])
async def upload_table(visitor: CurrentVisitor) -> Response:
    return _submit(visitor, "inspect", upload=await receive_upload(visitor.request, visitor.home))


@router.get("/actions/{action_id}")
def action_page(visitor: CurrentVisitor, action: _VisibleAction) -> Response:
    files = ActionFiles(visitor.home, action.id)
    # In this order, a task that ends just now is not taken for one that has ended without a result.
    dag_run, result = dag_run_status(ACTIONS_DAG, action.dag_run_id), files.result()
    is_started = files.started.exists()
    if result is None and dag_run and dag_run.has_ended:
        cause = f"The task ended without a result. The log of the DAG run {action.dag_run_id} may say why."
        result = store.Result(error=cause)
    elif result is None and not is_started and store.is_too_late(action):
        result = store.Result(error=store.TOO_LATE)
    return visitor.render(
        "action",
        action=action,
        result=result,
        is_started=is_started,
        actions_dag=ACTIONS_DAG,
        is_paused=bool((dag := dag_status(ACTIONS_DAG)) and dag.is_paused),
        has_predictions=files.predictions.exists(),
        kept_hours=store.KEPT_HOURS,
        name_pattern=new_study.NAME_PATTERN,
        suggested_name=table_form.suggested_name(action),
        reader_choices=table_form.READER_CHOICES,
    )


@router.post("/actions/{action_id}/continue")
def go_on(visitor: CurrentVisitor, action: _VisibleAction, form: Form) -> Response:
    """Read an upload again with what the user has answered, and create its study if they ask for that."""
    visitor.require(visitor.may_edit(action.study) if action.study else visitor.may_create())
    result = ActionFiles(visitor.home, action.id).result()
    if result is None or action.upload is None:
        raise Refusal(409, "There is nothing to answer here.")
    details: dict[str, Any] = {
        "upload": action.upload,
        "settings": table_form.settings_from(form, action.settings, result),
    }
    if action.kind == "predict":
        model = action.model_dump(include={"study", "run_id", "model_sha256"})
        return _submit(visitor, "predict", force=action.force or "force" in form, **model, **details)
    if form.get("step") != "create":
        return _submit(visitor, "inspect", **details)
    name = form.get("name", "").strip()
    new_study.require_free_name(visitor.home, name)
    visitor.require(visitor.may_create(name))
    # A study of another DAG's name would take over that DAG, and its permissions.
    if dag_status(name) is not None:
        raise Refusal(400, new_study.NAME_TAKEN)
    if "target" not in details["settings"]:
        raise Refusal(409, "Choose the target first.")
    return _submit(visitor, "create", new_name=name, **details)


@router.get("/actions/{action_id}/predictions.csv")
def predictions(visitor: CurrentVisitor, action: _VisibleAction) -> Response:
    path = ActionFiles(visitor.home, action.id).predictions
    if not path.exists():
        raise Refusal(404, "There are no predictions here.")
    return FileResponse(path, headers=FILE_HEADERS, filename=f"{action.study}-predictions.csv")
