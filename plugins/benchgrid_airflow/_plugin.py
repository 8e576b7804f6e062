"""What benchgrid adds to Airflow: its pages, and its listener in the scheduler."""

from __future__ import annotations

from typing import Any, ClassVar
from urllib.parse import quote, urlsplit

from airflow.configuration import conf
from airflow.plugins_manager import AirflowPlugin

from benchgrid_airflow._listener import SchedulerListener

_PREFIX = "/benchgrid"
_PAGES = urlsplit(conf.get("api", "base_url", fallback="") or "").path.rstrip("/") + _PREFIX


async def _pages(scope: Any, receive: Any, send: Any) -> None:
    """Serve the pages, which are imported at the first request.

    Every Airflow process loads plugins, and only the API server needs the pages.
    """
    from benchgrid_airflow._page.app import app

    await app(scope, receive, send)


def _podium_icon(colour: str) -> str:
    """Return the menu's icon as a data URL."""
    drawing = (
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'>"
        f"<path d='M2 21V11h6.5V4h7v10H22v7zM8.5 11v10m7-7v7' fill='none' stroke='{colour}' stroke-width='2' "
        "stroke-linejoin='round'/></svg>"
    )
    return f"data:image/svg+xml,{quote(drawing)}"


class BenchgridPlugin(AirflowPlugin):
    """Registers the pages, their links in Airflow's UI, and the listener."""

    name = "benchgrid"
    listeners: ClassVar[list[Any]] = [SchedulerListener()]  # type: ignore[misc]
    fastapi_apps: ClassVar[list[Any]] = [{"app": _pages, "url_prefix": _PREFIX, "name": "benchgrid"}]  # type: ignore[misc]
    external_views: ClassVar[list[Any]] = [  # type: ignore[misc]
        {
            "name": "Results",
            "href": f"{_PAGES}/",
            "destination": "nav",
            "url_route": "benchgrid",
            "nav_top_level": True,
            "icon": _podium_icon("#66789a"),
            "icon_dark_mode": _podium_icon("#e8ecf4"),
        },
        {
            "name": "Results",
            "href": _PAGES + "/studies/{DAG_ID}",
            "destination": "dag",
            "url_route": "results",
        },
        {
            "name": "Report",
            "href": _PAGES + "/report/{DAG_ID}/{RUN_ID}",
            "destination": "dag_run",
            "url_route": "report",
        },
    ]
