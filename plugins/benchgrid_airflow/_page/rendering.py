"""Turns the templates into responses."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse

from bench._limits import size
from bench._runs.state import utc
from bench._wording import counted, duration, p_value, score_text

SPARKLINE_WIDTH = 120
SPARKLINE_HEIGHT = 24
# Scores that differ by less than this share of their size are drawn nearly flat, not as a cliff.
_MIN_DRAWN_RANGE = 0.05


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    """Render a template as a response that is not cached and allows no other script."""
    nonce = secrets.token_urlsafe(16)
    page = _TEMPLATES.get_template(f"{template}.html.jinja").render(
        root=request.scope["root_path"],
        airflow_root=airflow_root(request),
        nonce=nonce,
        # An open page asks only for its content. Its policy would refuse a style with another nonce.
        is_refresh=request.headers.get("X-Requested-With") == "refresh",
        **values,
    )
    # The page shares Airflow's origin, so only its own script may run.
    policy = (
        f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; "
        "img-src data:; frame-src 'self'; frame-ancestors 'self'; form-action 'self'; base-uri 'none'"
    )
    return HTMLResponse(page, status, {"Content-Security-Policy": policy, "Cache-Control": "no-store"})


def airflow_root(request: Request) -> str:
    """Return the path under which Airflow's own UI is served, without a slash at its end."""
    return str(request.scope["root_path"]).rpartition("/")[0]


def sparkline_points(scores: Sequence[float]) -> list[tuple[float, float]]:
    """Return the coordinates of two or more scores in a sparkline."""
    middle = (min(scores) + max(scores)) / 2
    span = max(max(scores) - min(scores), _MIN_DRAWN_RANGE * abs(middle)) or 1
    step = SPARKLINE_WIDTH / (len(scores) - 1)
    return [
        (round(index * step, 1), round(SPARKLINE_HEIGHT * (0.5 - (score - middle) / span), 1))
        for index, score in enumerate(scores)
    ]


def rounded(number: str) -> str:
    """Shorten a number's text to six significant digits, or to its whole part if that is longer."""
    whole, point, _ = number.lstrip("-").partition(".")
    return f"{float(number):.{max(6, len(whole))}g}" if point else number


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    score=lambda score: "" if score is None else score_text(score),
    counted=counted,
    size=size,
    rounded=rounded,
    utc=utc,
    p_value=p_value,
    sparkline_points=sparkline_points,
    seconds=lambda seconds: "" if seconds is None else duration(seconds),
    number=lambda number: "" if number is None else f"{number:,}",
    segment=lambda text: quote(text, safe=""),
)
_TEMPLATES.globals.update(sparkline_width=SPARKLINE_WIDTH, sparkline_height=SPARKLINE_HEIGHT)
