"""SQL from someone who is not trusted with the home, and may see only some studies.

A query runs in a process of its own, on a copy in memory that has only those studies' rows. So no SQL can
reach another row or change a stored one, and DuckDB's access to files and the network is off by then.
"""

from __future__ import annotations

import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb
import psutil
from pydantic import BaseModel

from bench._errors import BenchgridError, InputError
from bench._home import Home
from bench._store.database import comment_on, connect
from bench._store.database_file import literal
from bench._store.schema import RUN_TABLES
from bench._store.tables import RECORDS
from bench._store.views import ANALYSIS_VIEWS, RESULT_VIEWS, output_views

MAX_SECONDS = 20
MAX_MEMORY_MIB = 1024
MAX_ROWS = 100_000
MAX_RESULT_MIB = 20
# DuckDB does not count all that it allocates, so the whole process is watched too.
_MAX_PROCESS_MIB = MAX_MEMORY_MIB + 512
_POLL_SECONDS = 0.05
_RECORDS_AT_ONCE = 200
# Its quotes and its comma, on the way to the server.
_CHARACTERS_AROUND_VALUE = 3
_OUT_OF_MEMORY = f"The query was stopped, as it needs more than {MAX_MEMORY_MIB:,} MiB of memory."
_NOT_A_SELECT = "The results are read-only here. Give one SELECT, PIVOT, DESCRIBE, SUMMARIZE or SHOW."
_NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)")


class QueryResult(BaseModel):
    """A query's rows, with each value as text."""

    names: list[str] = []
    are_numbers: list[bool] = []
    row_count: int = 0
    # The first of them, as many as were wanted.
    rows: list[list[str | None]] = []
    # False if it has been cut off at the limit on rows or on size.
    is_whole: bool = True
    error: str | None = None


def confined_query(
    home: Home, query: str, studies: Sequence[str], rows_wanted: int = MAX_ROWS, seconds: float = MAX_SECONDS
) -> QueryResult:
    """Run a query on these studies' rows. Raises InputError if it is wrong or goes past a limit."""
    # This builds the database if it is missing.
    with connect(home):
        request = {
            "database": str(home.database),
            "query": query,
            "studies": list(studies),
            "rows_wanted": rows_wanted,
        }
    result = QueryResult.model_validate_json(_ask_child(json.dumps(request).encode(), seconds))
    if result.error:
        raise InputError(result.error)
    return result


def _ask_child(request: bytes, seconds: float) -> bytes:
    """Return the child process's reply, or kill it once it goes past the limit on time or memory."""
    # It gets none of the server's secrets.
    environment = {name: os.environ[name] for name in ("PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ}
    deadline = time.monotonic() + seconds
    with tempfile.TemporaryFile() as given:
        given.write(request)
        given.seek(0)
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        )
    with child:
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    reply, errors = child.communicate(timeout=_POLL_SECONDS)
                    break
                if time.monotonic() > deadline:
                    raise InputError(f"The query was stopped after {seconds:g} seconds, which is the limit.")
                with suppress(psutil.NoSuchProcess):
                    if psutil.Process(child.pid).memory_info().rss > _MAX_PROCESS_MIB * 2**20:
                        raise InputError(_OUT_OF_MEMORY)
        finally:
            child.kill()
    if child.returncode:
        cause = errors.decode(errors="replace").strip().rpartition("\n")[2]
        raise BenchgridError(f"The query's process ended with code {child.returncode}. {cause}")
    return reply


def _attached(path: Path) -> duckdb.DuckDBPyConnection:
    """Open a database in memory, with one thread and no file to spill to, and attach the stored one."""
    database = duckdb.connect(
        config={
            "threads": 1,
            "memory_limit": f"{MAX_MEMORY_MIB}MiB",
            "temp_directory": "",
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_persistent_secrets": False,
        }
    )
    database.execute("SET python_enable_replacements = false; SET enable_progress_bar = false")
    database.execute(f"ATTACH {literal(str(path))} AS stored (READ_ONLY)")
    return database


def _copy_of(path: Path, studies: Sequence[str], *, with_outputs: bool) -> duckdb.DuckDBPyConnection:
    """Copy the studies' rows and the views into memory, and then shut the connection off from all else."""
    database = _attached(path)
    is_visible = f"list_contains([{', '.join(map(literal, studies))}]::VARCHAR[], study)"
    # A record belongs to no study. It is visible where a visible run uses it.
    used = f"(SELECT job_key, computed_by AS run_id FROM run_jobs WHERE {is_visible})"
    only_used = f"SEMI JOIN {used} USING (job_key, run_id)"
    for name in RUN_TABLES:
        database.execute(f'CREATE TABLE "{name}" AS FROM stored."{name}" WHERE {is_visible}')
    database.execute(f"CREATE TABLE records AS FROM stored.records {only_used}")
    database.execute("DETACH stored")

    views = [*RESULT_VIEWS, *ANALYSIS_VIEWS]
    if with_outputs:
        of_files, *derived = output_views("")
        database.register(of_files.name, _Stream(path, f"FROM {of_files.name} {only_used}"))
        views += derived
    for table in (RECORDS, *RUN_TABLES.values()):
        comment_on(database, table)
    for view in views:
        database.execute(f'CREATE VIEW "{view.name}" AS {view.sql}')
        comment_on(database, view)
    database.execute(
        """SET enable_external_access = false; SET disabled_filesystems = 'LocalFileSystem';
        SET lock_configuration = true"""
    )
    return database


class _Stream:
    """A query on the stored database, as an Arrow stream that can be read again and again.

    Predictions are too many to copy. They come from another connection, which the user's SQL cannot reach.
    """

    def __init__(self, path: Path, query: str) -> None:
        self._database, self._query = _attached(path), query
        self._cursors: list[duckdb.DuckDBPyConnection] = []

    def __arrow_c_stream__(self, requested_schema: object = None) -> Any:
        cursor = self._database.cursor()
        self._cursors.append(cursor)
        cursor.execute("USE stored; SET enable_progress_bar = false")
        reader: Any = cursor.sql(self._query).to_arrow_reader(_RECORDS_AT_ONCE)
        return reader.__arrow_c_stream__()


def _require_one_select(query: str) -> None:
    statements = duckdb.extract_statements(query)
    if not statements:
        raise InputError("The query is empty. Try: SELECT * FROM leaderboard")
    # DuckDB splits a PIVOT into several statements of its own making.
    is_pivot = statements[0].type == duckdb.StatementType.MULTI and re.search(r"(?i)\bpivot\b", query)
    if len(statements) > 1 or not (is_pivot or statements[0].type == duckdb.StatementType.SELECT):
        raise InputError(_NOT_A_SELECT)


def _fetch(database: duckdb.DuckDBPyConnection, query: str, rows_wanted: int) -> QueryResult:
    relation = database.sql(query)
    if relation is None:
        raise InputError(_NOT_A_SELECT)
    are_numbers = [bool(_NUMERIC.fullmatch(str(kind))) for kind in relation.types]
    result, characters = QueryResult(names=relation.columns, are_numbers=are_numbers), 0
    for row in relation.limit(MAX_ROWS + 1).project("COLUMNS(*)::VARCHAR").fetchall():
        characters += sum(len(value or "") + _CHARACTERS_AROUND_VALUE for value in row)
        if result.row_count == MAX_ROWS or characters > MAX_RESULT_MIB * 2**20:
            result.is_whole = False
            break
        result.row_count += 1
        if result.row_count <= rows_wanted:
            result.rows.append(list(row))
    return result


def _answer(database: str, query: str, studies: Sequence[str], rows_wanted: int) -> QueryResult:
    # Opening the record files takes time, so their views are there only for a query that may want them.
    wanted = "|".join([*(view.name for view in output_views("")), "show", "duckdb_", "information_schema"])
    try:
        _require_one_select(query)
        copy = _copy_of(Path(database), studies, with_outputs=bool(re.search(f"(?i){wanted}", query)))
        return _fetch(copy, query, rows_wanted)
    except (duckdb.OutOfMemoryException, MemoryError):
        return QueryResult(error=_OUT_OF_MEMORY)
    except duckdb.PermissionException:
        return QueryResult(error="A query here cannot reach files or the network.")
    except (duckdb.Error, InputError) as error:
        return QueryResult(error=str(error))


def main() -> None:
    """Answer the request on standard input. This is what the child process runs."""
    os.nice(10)
    # It ends even if the server that would stop it has died, and leaves no dump.
    resource.setrlimit(resource.RLIMIT_CPU, (2 * MAX_SECONDS, 2 * MAX_SECONDS))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.stdout.buffer.write(_answer(**json.load(sys.stdin)).model_dump_json().encode())
    sys.stdout.flush()
    # A stream that was cut off is not worth taking apart.
    os._exit(0)


if __name__ == "__main__":
    main()
