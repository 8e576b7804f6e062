"""The user behind a request: their login, what they may see and change, and what they have sent."""

from typing import Annotated, Any

from fastapi import Depends, Request, Response
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException

from bench._home import Home
from benchgrid_airflow._internals import login_dependency, may_access_runs, may_edit_every_dag
from benchgrid_airflow._page.background_refresh import BackgroundRefresh
from benchgrid_airflow._page.overview import Overview
from benchgrid_airflow._page.rendering import render
from benchgrid_airflow._study_summaries import dag_id_of

_MAX_FORM_BYTES = 2**18
_NOT_ALLOWED = "Your permissions in Airflow do not allow this."
_background_refresh = BackgroundRefresh()


class Refusal(HTTPException):
    """A request that we turn down. Airflow's own errors of the same status mean that a login is needed."""


class Visitor:
    """The logged-in user of one request."""

    def __init__(self, request: Request, user: Annotated[Any, Depends(login_dependency())]) -> None:
        self.request, self._user = request, user
        self.home = Home.locate()
        self.id, self.name = str(user.get_id()), str(user.get_name())

    def may_see(self, study: str) -> bool:
        return may_access_runs(self._user, "GET", dag_id_of(study))

    def may_edit(self, study: str) -> bool:
        return self.may_see(study) and may_access_runs(self._user, "PUT", dag_id_of(study))

    def may_create(self, name: str = "new-study") -> bool:
        """Whether the user may edit DAGs in general, and so see, edit and trigger a new one of this name."""
        may_trigger = may_access_runs(self._user, "POST", name)
        return may_edit_every_dag(self._user) and self.may_edit(name) and may_trigger

    def require(self, is_allowed: bool) -> None:
        if not is_allowed:
            raise Refusal(403, _NOT_ALLOWED)

    def overview(self) -> Overview:
        """Read the overview, and have the results of running runs loaded for the next request."""
        overview = Overview(self.home)
        _background_refresh.start_if_behind(overview.states.values())
        return overview

    def study_of(self, overview: Overview, run_id: str) -> str:
        """Return a run's study. A run that the user may not see is like one that does not exist."""
        study = overview.study_of(run_id)
        if study is None or not self.may_see(study):
            raise Refusal(404, "There is no such run.")
        return study

    def render(self, template: str, status: int = 200, **values: Any) -> Response:
        rights = {"may_edit": self.may_edit, "may_create": self.may_create()}
        return render(self.request, template, status, **rights, **values)


def refuse_other_sites(request: Request) -> None:
    """Refuse a change that another site asks for. Its forms can send the login's cookie, but no header.

    Its scripts can send one where Airflow's CORS settings let them, and then the browser names their origin.
    """
    if request.method == "GET":
        return
    if "X-Requested-With" not in request.headers:
        raise Refusal(403, "A request for a change needs the header X-Requested-With.")
    if request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
        raise Refusal(403, "A request for a change must come from benchgrid's own pages.")


async def _read_form(request: Request) -> QueryParams:
    """Read a form's fields, up to a limit. FastAPI would read a body of any size, and before the login."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_FORM_BYTES:
            raise Refusal(413, f"The form has more than {_MAX_FORM_BYTES:,} bytes, which is the limit.")
    return QueryParams(body.decode(errors="replace"))


CurrentVisitor = Annotated[Visitor, Depends()]
Form = Annotated[QueryParams, Depends(_read_form)]
