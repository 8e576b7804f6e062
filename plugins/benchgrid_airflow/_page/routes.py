"""The page's addresses. Each needs a login, and the permission to see the runs of the study's DAG."""

from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

from fastapi import Depends, FastAPI, Header, Request, Response
from fastapi.responses import FileResponse
from starlette.exceptions import HTTPException

from bench._errors import BenchgridError
from bench._home import Home
from bench._runs.request import dag_run_of
from bench._runs.stages import Stage
from bench._runs.state import run_states
from benchgrid_airflow._failures import FailureLog
from benchgrid_airflow._internals import dag_run_status, login_dependency, may_access_runs
from benchgrid_airflow._page.background_refresh import BackgroundRefresh
from benchgrid_airflow._page.overview import Overview
from benchgrid_airflow._page.rendering import render
from benchgrid_airflow._study_summaries import dag_id_of

# A report gets an origin of its own, so that nothing in it could act as the logged-in user.
_FILE_HEADERS = {
    "Content-Security-Policy": "sandbox allow-scripts",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}
REPORT = "report.html"


class Visitor:
    """The logged-in user of one request, and what they may see."""

    def __init__(self, request: Request, user: Annotated[Any, Depends(login_dependency())]) -> None:
        self._request, self._user = request, user
        self.home = Home.locate()

    def may_see(self, study: str) -> bool:
        return may_access_runs(self._user, "GET", dag_id_of(study))

    def may_stop(self, study: str) -> bool:
        return may_access_runs(self._user, "PUT", dag_id_of(study))

    def require(self, method: Literal["GET", "PUT"], study: str) -> None:
        if not may_access_runs(self._user, method, dag_id_of(study)):
            raise HTTPException(403, "Your permissions in Airflow do not allow this.")

    def overview(self) -> Overview:
        """Read the overview, and have the results of running runs loaded for the next request."""
        overview = Overview(self.home)
        _background_refresh.start_if_behind(overview.states.values())
        return overview

    def study_of(self, overview: Overview, run_id: str) -> str:
        """Return a run's study. A run that the user may not see is like one that does not exist."""
        study = overview.study_of(run_id)
        if study is None or not self.may_see(study):
            raise HTTPException(404, "There is no such run.")
        return study

    def downloads(self, study: str, run_id: str) -> dict[str, Any]:
        """Return what a template needs to link a run's report and its files."""
        files = report_files(self.home, study, run_id)
        return {"has_report": REPORT in files, "downloads": _by_folder_and_stem(list(files))}

    def render(self, template: str, status: int = 200, **values: Any) -> Response:
        return render(self._request, template, status, may_stop=self.may_stop, **values)


_Visitor = Annotated[Visitor, Depends()]
_background_refresh = BackgroundRefresh()
app = FastAPI(openapi_url=None, dependencies=[Depends(login_dependency())])


@app.exception_handler(HTTPException)
def _http_error_page(request: Request, error: HTTPException) -> Response:
    text = "Log in to Airflow to see this page." if error.status_code == 401 else error.detail
    return render(request, "message", error.status_code, text=text)


@app.exception_handler(BenchgridError)
def _error_page(request: Request, error: BenchgridError) -> Response:
    return render(request, "message", 500, text=str(error))


@app.get("/")
def index(visitor: _Visitor) -> Response:
    return visitor.render("index", studies=visitor.overview().studies(visitor.may_see))


@app.get("/studies/{name}")
def study(visitor: _Visitor, name: str) -> Response:
    visitor.require("GET", name)
    matches = visitor.overview().studies(lambda other: dag_id_of(other) == dag_id_of(name))
    if not matches:
        raise HTTPException(404, f"{name} is not a benchgrid study.")
    answered = matches[0].answered
    files = visitor.downloads(answered.study, answered.run_id) if answered else {}
    return visitor.render("study", study=matches[0], **files)


@app.get("/runs/{run_id}")
def run(visitor: _Visitor, run_id: str) -> Response:
    overview = visitor.overview()
    files = visitor.downloads(visitor.study_of(overview, run_id), run_id)
    return visitor.render("run", run=overview.run(run_id), **files)


@app.get("/runs/{run_id}/files/{name:path}")
def file(visitor: _Visitor, run_id: str, name: str, download: bool = False) -> Response:
    files = report_files(visitor.home, visitor.study_of(Overview(visitor.home), run_id), run_id)
    if name not in files:
        raise HTTPException(404, "The run's report has no such file.")
    is_shown = name == REPORT and not download
    return FileResponse(files[name], headers=_FILE_HEADERS, filename=None if is_shown else files[name].name)


@app.post("/runs/{run_id}/stop")
def stop(visitor: _Visitor, run_id: str, x_requested_with: Annotated[str, Header()] = "") -> Response:
    from bench._runs.driving.closing import ask_to_cancel

    # A form on another site can send the login's cookie, but no header.
    if not x_requested_with:
        raise HTTPException(403, "A request to stop a run needs the header X-Requested-With.")
    overview = Overview(visitor.home)
    visitor.require("PUT", visitor.study_of(overview, run_id))
    if run_id in overview.states:
        ask_to_cancel(visitor.home, run_id)
    return Response(status_code=204)


@app.get("/report/{dag_id}/{dag_run_id:path}")
def report_tab(visitor: _Visitor, dag_id: str, dag_run_id: str) -> Response:
    """Show a DAG run's report, and until there is one its progress or its error."""
    visitor.require("GET", dag_id)
    home = visitor.home
    # A user's DAG may hold studies that this visitor must not see.
    driven = [state for state in run_states(home) if dag_run_of(state.driver) == (dag_id, dag_run_id)]
    state = next((state for state in reversed(driven) if visitor.may_see(state.study)), None)
    failure = FailureLog(home, dag_id).of_run(dag_run_id)
    files = report_files(home, state.study, state.run_id) if state else {}
    report_explains_failure = failure is None or failure.stage == Stage.REPORT
    if state and state.state != "running" and REPORT in files and report_explains_failure:
        return FileResponse(files[REPORT], headers=_FILE_HEADERS)
    status = dag_run_status(dag_id, dag_run_id)
    return visitor.render(
        "dag_run",
        200 if state or failure else 404,
        run=state and visitor.overview().run(state.run_id),
        failure=failure,
        has_report=REPORT in files,
        is_under_way=status is not None and not status.has_ended,
    )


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
