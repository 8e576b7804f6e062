"""The pages as one application. Each address needs Airflow's login."""

from urllib.parse import quote

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.exceptions import HTTPException

from bench._errors import BenchgridError, InputError
from benchgrid_airflow._internals import login_dependency
from benchgrid_airflow._page import action_routes, query_routes, routes
from benchgrid_airflow._page.rendering import airflow_root, render
from benchgrid_airflow._page.visitor import Refusal, refuse_other_sites

app = FastAPI(openapi_url=None, dependencies=[Depends(login_dependency()), Depends(refuse_other_sites)])
for module in (routes, query_routes, action_routes):
    app.include_router(module.router)


def _message(request: Request, status: int, text: str, login: str | None = None) -> Response:
    """Answer with a page or, for a change, with what the page's script shows beside the form."""
    if request.method != "GET":
        return JSONResponse({"detail": text}, status)
    return render(request, "message", status, text=text, login=login)


@app.exception_handler(HTTPException)
def _http_error(request: Request, error: HTTPException) -> Response:
    # Airflow answers 403 to a token that it cannot verify, such as the cookie of another installation.
    if isinstance(error, Refusal) or error.status_code not in (401, 403):
        return _message(request, error.status_code, error.detail)
    here = quote(request.scope["path"]) + (f"?{request.url.query}" if request.url.query else "")
    login = f"{airflow_root(request)}/api/v2/auth/login?next={quote(here, safe='')}"
    if request.method == "GET" and "text/html" in request.headers.get("Accept", ""):
        return RedirectResponse(login)
    return _message(request, 401, "You are not logged in to Airflow.", login)


@app.exception_handler(RequestValidationError)
def _bad_address(request: Request, error: RequestValidationError) -> Response:
    problem = error.errors()[0]
    return _message(request, 400, f"{problem['loc'][-1]}: {problem['msg']}.")


@app.exception_handler(BenchgridError)
def _own_error(request: Request, error: BenchgridError) -> Response:
    return _message(request, 400 if isinstance(error, InputError) else 500, str(error))
