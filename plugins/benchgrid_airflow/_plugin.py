"""The report as a tab of its DAG run, behind Airflow's login."""

from __future__ import annotations

import html
from functools import cached_property
from typing import Any, ClassVar
from urllib.parse import urlsplit

from airflow.configuration import conf
from airflow.plugins_manager import AirflowPlugin

from bench._home import Home
from bench._runs.request import airflow_driver
from bench._runs.state import run_of_driver
from benchgrid_airflow._listener import SchedulerListener

# The page gets an origin of its own, so that nothing in it could act as the logged-in user.
_HEADERS = {"Content-Security-Policy": "sandbox allow-scripts", "Cache-Control": "no-store"}
_WAITING_PAGE = (
    '<!doctype html><meta charset="utf-8"><body style="font: 16px system-ui; margin: 2em; background: white">'
    "<p>{}</p></body>"
)
_BASE_PATH = urlsplit(conf.get("api", "base_url", fallback="") or "").path.rstrip("/")


def _report_app() -> Any:
    from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
    from airflow.api_fastapi.core_api.security import requires_access_dag
    from fastapi import Depends, FastAPI
    from fastapi.responses import FileResponse, HTMLResponse

    app = FastAPI(openapi_url=None, dependencies=[Depends(requires_access_dag("GET", DagAccessEntity.RUN))])

    @app.get("/report/{dag_id}/{run_id:path}")
    def report(dag_id: str, run_id: str) -> Any:
        # The address only picks among known runs; no part of it becomes a path.
        home = Home.locate()
        state = run_of_driver(home, airflow_driver(dag_id, run_id))
        if state is None:
            text = "There is no benchgrid report for this run, or none yet."
            return HTMLResponse(_WAITING_PAGE.format(text), 404, _HEADERS)
        path = home.report(state.study, state.run_id)
        if path.exists():
            return FileResponse(path, headers=_HEADERS)
        text = f"The report is not written yet: {state.progress_line()}."
        if state.state in ("incomplete", "cancelled"):
            text = f"{state.message} `benchgrid report {state.study}` reports on the finished jobs."
        return HTMLResponse(_WAITING_PAGE.format(html.escape(text)), headers=_HEADERS)

    return app


class _LazyApp:
    """Every Airflow process loads plugins, and only the API server needs the web framework."""

    @cached_property
    def _app(self) -> Any:
        return _report_app()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        await self._app(scope, receive, send)


class BenchgridPlugin(AirflowPlugin):
    name = "benchgrid"
    listeners: ClassVar[list[Any]] = [SchedulerListener()]  # type: ignore[misc]
    fastapi_apps: ClassVar[list[Any]] = [{"app": _LazyApp(), "url_prefix": "/benchgrid", "name": "benchgrid"}]  # type: ignore[misc]
    external_views: ClassVar[list[Any]] = [  # type: ignore[misc]
        {
            "name": "Report",
            "href": _BASE_PATH + "/benchgrid/report/{DAG_ID}/{RUN_ID}",
            "destination": "dag_run",
            "url_route": "report",
        }
    ]
