"""The addresses of studies and runs. Each needs the permission to see the runs of the study's DAG."""

from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from bench._home import Home
from bench._runs.planning.unplanned import ask_to_cancel as ask_to_cancel_fetching
from bench._runs.planning.unplanned import unplanned_runs
from bench._runs.request import dag_run_of
from bench._runs.stages import Stage
from bench._runs.state import run_states
from benchgrid_airflow._failures import FailureLog
from benchgrid_airflow._internals import dag_run_status, dag_status
from benchgrid_airflow._page.models import models_of
from benchgrid_airflow._page.overview import Overview, StudyEntry
from benchgrid_airflow._page.uploads import max_upload_bytes
from benchgrid_airflow._page.visitor import CurrentVisitor, Refusal, Visitor
from benchgrid_airflow._study_summaries import dag_id_of
from benchgrid_airflow._trigger_queue import is_queued

# A report gets an origin of its own, so that nothing in it could act as the logged-in user.
FILE_HEADERS = {
    "Content-Security-Policy": "sandbox allow-scripts",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}
REPORT = "report.html"

router = APIRouter()


def study_named(visitor: Visitor, name: str) -> StudyEntry:
    """Return the study with this name or DAG id, if the visitor may see it."""
    visitor.require(visitor.may_see(name))
    matches = visitor.overview().studies(lambda other: dag_id_of(other) == dag_id_of(name))
    if not matches:
        raise Refusal(404, f"{name} is not a benchgrid study.")
    return matches[0]


@router.get("/")
def index(visitor: CurrentVisitor) -> Response:
    return visitor.render("index", studies=visitor.overview().studies(visitor.may_see))


@router.get("/studies/{name}")
def study(visitor: CurrentVisitor, name: str) -> Response:
    entry = study_named(visitor, name)
    files = _downloads(visitor.home, entry.name, entry.answered.run_id) if entry.answered else {}
    return visitor.render(
        "study",
        study=entry,
        dag=dag_status(entry.dag_id),
        is_queued=is_queued(visitor.home, entry.dag_id),
        models=models_of(visitor.home, entry),
        max_upload_bytes=max_upload_bytes(),
        **files,
    )


@router.get("/runs/{run_id}")
def run(visitor: CurrentVisitor, run_id: str) -> Response:
    overview = visitor.overview()
    files = _downloads(visitor.home, visitor.study_of(overview, run_id), run_id)
    return visitor.render("run", run=overview.run(run_id), **files)


@router.get("/runs/{run_id}/files/{name:path}")
def file(visitor: CurrentVisitor, run_id: str, name: str, download: bool = False) -> Response:
    files = report_files(visitor.home, visitor.study_of(Overview(visitor.home), run_id), run_id)
    if name not in files:
        raise Refusal(404, "The run's report has no such file.")
    is_shown = name == REPORT and not download
    return FileResponse(files[name], headers=FILE_HEADERS, filename=None if is_shown else files[name].name)


@router.get("/runs/{run_id}/models/{sha256}")
def model(visitor: CurrentVisitor, run_id: str, sha256: str) -> Response:
    from bench._publishing.kept_models import kept_models

    name = visitor.study_of(Overview(visitor.home), run_id)
    for kept in kept_models(visitor.home, [run_id]):
        if kept.sha256 == sha256:
            path = kept.intact_path(visitor.home)
            return FileResponse(path, headers=FILE_HEADERS, filename=f"{name}-{kept.id}.model")
    raise Refusal(404, "The run keeps no such model.")


@router.post("/runs/{run_id}/stop")
def stop(visitor: CurrentVisitor, run_id: str) -> Response:
    from bench._runs.driving.closing import ask_to_cancel

    overview = Overview(visitor.home)
    visitor.require(visitor.may_edit(visitor.study_of(overview, run_id)))
    if run_id in overview.states:
        ask_to_cancel(visitor.home, run_id)
    return Response(status_code=204)


@router.post("/studies/{name}/stop-fetching")
def stop_fetching(visitor: CurrentVisitor, name: str) -> Response:
    visitor.require(visitor.may_edit(name))
    for unplanned in unplanned_runs(visitor.home):
        if dag_id_of(unplanned.study) == dag_id_of(name):
            ask_to_cancel_fetching(visitor.home, unplanned.driver)
    return Response(status_code=204)


@router.get("/report/{dag_id}/{dag_run_id:path}")
def report_tab(visitor: CurrentVisitor, dag_id: str, dag_run_id: str) -> Response:
    """Show a DAG run's report, and until there is one its progress or its error."""
    visitor.require(visitor.may_see(dag_id))
    home = visitor.home
    # A user's DAG may hold studies that this visitor must not see.
    driven = [state for state in run_states(home) if dag_run_of(state.driver) == (dag_id, dag_run_id)]
    state = next((state for state in reversed(driven) if visitor.may_see(state.study)), None)
    entry = visitor.overview().run(state.run_id) if state else None
    failure = FailureLog(home, dag_id).of_run(dag_run_id)
    if failure and failure.study and not visitor.may_see(failure.study):
        failure = None
    files = report_files(home, state.study, state.run_id) if state else {}
    report_explains_failure = failure is None or failure.stage == Stage.REPORT
    if entry and entry.state != "running" and REPORT in files and report_explains_failure:
        # A report cannot know what became of its alarms, nor close them.
        if entry.alarms:
            return visitor.render("report_with_alarms", run=entry)
        return FileResponse(files[REPORT], headers=FILE_HEADERS)
    return visitor.render(
        "dag_run",
        200 if state or failure else 404,
        run=entry,
        failure=failure,
        has_report=REPORT in files,
        dag_run=dag_run_status(dag_id, dag_run_id),
    )


def _downloads(home: Home, study: str, run_id: str) -> dict[str, Any]:
    """Return what a template needs to link a run's report and its files."""
    files = report_files(home, study, run_id)
    return {"has_report": REPORT in files, "downloads": _by_folder_and_stem(list(files))}


def report_files(home: Home, study: str, run_id: str) -> dict[str, Path]:
    """Return a report's files by their names in its folder. A link that leads out of it is left out.

    An address only picks among these; no part of it becomes a path.
    """
    folder = home.report(study, run_id).parent
    inside = home.reports.resolve() / study / run_id
    return {
        path.relative_to(folder).as_posix(): path
        for path in sorted(folder.rglob("[!.]*"))
        if path.is_file() and path.resolve().is_relative_to(inside)
    }


def _by_folder_and_stem(names: list[str]) -> dict[str, dict[str, list[str]]]:
    """Group the files of the subfolders, so that each table or figure has a list of its formats."""
    groups: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path in map(PurePosixPath, names):
        if path.parent.name:
            groups[str(path.parent)][path.stem].append(str(path))
    return dict(sorted(groups.items(), reverse=True))
