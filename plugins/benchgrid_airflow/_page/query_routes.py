"""The addresses that ask about results: SQL, and two runs side by side."""

import csv
import io
import threading
from typing import Annotated

from fastapi import APIRouter, Query, Response

from bench._errors import InputError
from bench._store import confined_query as limits
from bench._store.confined_query import QueryResult, confined_query
from bench._wording import escape_formula
from benchgrid_airflow._page.comparison import compare_runs
from benchgrid_airflow._page.routes import FILE_HEADERS
from benchgrid_airflow._page.sql_reference import recipes, relations
from benchgrid_airflow._page.stored_results import stored_results
from benchgrid_airflow._page.visitor import CurrentVisitor, Refusal, Visitor

_ROWS_SHOWN = 500
_MAX_QUERIES_AT_ONCE = 2
_query_slots = threading.BoundedSemaphore(_MAX_QUERIES_AT_ONCE)

router = APIRouter()


def _visible_studies(visitor: Visitor) -> list[str]:
    """List the studies in the database that the visitor may see, with the one that ran last first."""
    runs = stored_results(visitor.home).runs
    names = dict.fromkeys(runs[run_id].study for run_id in sorted(runs, reverse=True))
    return [name for name in names if visitor.may_see(name)]


def _run_query(visitor: Visitor, query: str, studies: list[str], rows_wanted: int) -> QueryResult:
    # A query that waited would hold one of the threads that serve the pages.
    if not _query_slots.acquire(blocking=False):
        raise InputError(
            f"{_MAX_QUERIES_AT_ONCE} queries are running, which is the limit. Try again shortly."
        )
    try:
        return confined_query(visitor.home, query, studies, rows_wanted)
    finally:
        _query_slots.release()


@router.get("/sql")
def sql(visitor: CurrentVisitor, query: str = "") -> Response:
    studies, result, error = _visible_studies(visitor), None, None
    try:
        result = _run_query(visitor, query, studies, _ROWS_SHOWN) if query.strip() else None
    except InputError as problem:
        error = str(problem)
    return visitor.render(
        "sql",
        400 if error else 200,
        query=query,
        result=result,
        error=error,
        limits=limits,
        recipes=recipes(next(iter(studies), None)),
        relations=relations(visitor.home),
    )


@router.get("/sql.csv")
def sql_as_csv(visitor: CurrentVisitor, query: str = "") -> Response:
    result = _run_query(visitor, query, _visible_studies(visitor), limits.MAX_ROWS)
    if not result.is_whole:
        raise InputError(
            f"The result has more than {limits.MAX_ROWS:,} rows or {limits.MAX_RESULT_MIB} MiB, which is the "
            "limit. Narrow the query."
        )
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(escape_formula, result.names))
    for row in result.rows:
        cells = zip(row, result.are_numbers, strict=True)
        writer.writerow(value if is_number else escape_formula(value) for value, is_number in cells)
    headers = FILE_HEADERS | {"Content-Disposition": 'attachment; filename="query.csv"'}
    return Response(text.getvalue(), headers=headers, media_type="text/csv")


@router.get("/compare")
def compare(visitor: CurrentVisitor, runs: Annotated[list[str] | None, Query()] = None) -> Response:
    overview = visitor.overview()
    run_ids = [run_id.strip() for given in runs or [] for run_id in given.split(",") if run_id.strip()]
    for run_id in run_ids:
        visitor.study_of(overview, run_id)
    if len(run_ids) > 2:
        raise Refusal(400, "Name two runs, as in compare?runs=A,B.")
    return visitor.render(
        "compare",
        studies=overview.studies(visitor.may_see),
        runs=[overview.run(run_id) for run_id in run_ids],
        comparison=compare_runs(visitor.home, *run_ids) if len(run_ids) == 2 else None,
    )
