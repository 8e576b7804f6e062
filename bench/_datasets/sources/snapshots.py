"""Data that change between runs: a query, or the files of a folder, a glob or an object store.

They are read once for a run, into a table with a hash. Workers get that table, and so need no credentials.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from glob import has_magic
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench._datasets.cells import Cells, Remarks, stack
from bench._datasets.errors import NoRowsError, UnavailableError
from bench._datasets.formats.detect import read_cells
from bench._datasets.formats.unpack import unpack
from bench._datasets.sources.downloads import file_hash
from bench._datasets.sources.source import Source, address_of
from bench._datasets.spec import DatasetSpec
from bench._errors import BenchgridError, InputError
from bench._home import Home
from bench._secrets import remember
from bench._wording import quoted

# Hidden files, what Spark and Hive leave beside their parts, and documentation.
_NO_PART = re.compile(r"(?i)(^|/)([._~]|readme|licen[cs]e)|\.(md|crc|ya?ml|tmp)$")
# Hive keeps a column's value in the name of a folder.
_PARTITION = re.compile(r"([^/=]+)=([^/]*)/")
_BATCH_CELLS = 1_000_000
_LISTING = "parts.json"


def snapshot_source(
    spec: DatasetSpec, sql: str | None, path: str | None, connection: str | None, home: Home, scratch: Path
) -> Source:
    """The spec's texts are given with the values of their variables."""
    if connection and "://" not in connection:
        # The library must not import Airflow, which holds the connection.
        entry_points(group="benchgrid.connections")["airflow"].load()(home, connection, sql, path, scratch)
    elif sql:
        with explained("the connection"):
            copy_rows(_engine(str(connection)), sql, scratch)
    elif "://" in str(path):
        from fsspec.core import url_to_fs

        with explained(str(path)):
            copy_files(url_to_fs(path, skip_instance_cache=True)[0], str(path), scratch)
    if sql or "://" in str(path):
        names = json.loads((scratch / _LISTING).read_bytes())
        parts = {name: scratch / str(number) for number, name in enumerate(names)}
    else:
        from fsspec.implementations.local import LocalFileSystem

        parts = {name: Path(name) for name in _find(LocalFileSystem(), str(path))}

    def load(scratch: Path, remarks: Remarks) -> Cells:
        cells = _read_parts(parts, partitions, spec, scratch, remarks)
        if sql:
            cells.origin, cells.parts, cells.lines = spec.name, (), np.arange(1, len(cells.lines) + 1)
        return cells

    base = len(_base(str(path)).rpartition("://")[2])
    partitions = [_PARTITION.findall(name.rpartition("://")[2][base:]) for name in parts]
    return Source([list(map(file_hash, parts.values())), partitions], spec, load)


@contextmanager
def explained(subject: str) -> Iterator[None]:
    """Every driver and file system has errors of its own."""
    try:
        yield
    except BenchgridError:
        raise
    except ImportError as error:
        raise InputError(f"{subject} needs a package that is not installed: {error}") from None
    except Exception as error:
        raise UnavailableError(f"{subject} failed: {_cause(error)}") from None


def copy_rows(engine: Any, sql: str, folder: Path) -> None:
    """Write a query's result into `folder`. Nothing is committed."""
    from sqlalchemy.exc import DBAPIError, ResourceClosedError

    remember(engine.url.password)
    names: list[str] = []
    try:
        with engine.connect() as connection:
            try:
                # As it is typed, so that % and : mean what they do in SQL.
                options = {"no_parameters": True, "stream_results": True}
                result = connection.exec_driver_sql(sql, execution_options=options)
                columns = list(result.keys())
                if repeated := sorted({name for name in columns if columns.count(name) > 1}):
                    raise InputError(
                        f"The query gives several columns called {quoted(repeated)}. Rename them with AS."
                    )
                for rows in result.partitions(1 + _BATCH_CELLS // len(columns)):
                    batch = pa.table([_array(cells) for cells in zip(*rows, strict=True)], columns)
                    pq.write_table(batch, folder / str(len(names)))
                    names.append(f"batch {len(names) + 1}")
            except (DBAPIError, ResourceClosedError) as error:
                if getattr(error, "connection_invalidated", False):
                    raise UnavailableError(
                        f"the connection was lost during the query: {_cause(error)}"
                    ) from None
                raise InputError(f"The database refused the query: {_cause(error)}") from None
    finally:
        engine.dispose()
    if not names:
        raise InputError(f"The query gave no rows: {sql[:200]}")
    (folder / _LISTING).write_text(json.dumps(names))


def copy_files(files: Any, path: str, folder: Path) -> None:
    """Copy into `folder` what `path` names in `files`, a file system of fsspec."""
    names = _find(files, path)
    files.get(names, [str(folder / str(number)) for number in range(len(names))])
    (folder / _LISTING).write_text(json.dumps([files.unstrip_protocol(name) for name in names]))


def _engine(url: str) -> Any:
    from sqlalchemy import create_engine
    from sqlalchemy.exc import ArgumentError

    try:
        engine = create_engine(url.replace("postgres://", "postgresql://", 1))
    except (ArgumentError, ValueError) as error:
        raise InputError(f"`connection` is no URL that SQLAlchemy can use: {error}") from None
    file = engine.url.database
    # SQLite would make an empty one.
    if engine.name == "sqlite" and file and not (file.startswith((":", "file:")) or Path(file).is_file()):
        raise InputError(f"{file} does not exist. Check `connection`.")
    return engine


def _array(cells: Sequence[Any]) -> pa.Array:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds and kinds <= {Decimal, float, int} and kinds != {int}:
        return pa.array([None if cell is None else float(cell) for cell in cells])
    if kinds in ({int}, {bool}):
        return pa.array(cells)
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


def _cause(error: Exception) -> str:
    lines = str(getattr(error, "orig", None) or error).strip().splitlines() or [type(error).__name__]
    return f"{lines[0].rstrip('.')}."


def _base(path: str) -> str:
    """Of a glob, the folder in which its search starts."""
    return re.sub(r"[^/]*[*?[].*", "", path) if has_magic(path) else path


def _find(files: Any, path: str) -> list[str]:
    """The parts in the order that people number them: part-9 comes before part-10."""
    is_glob = has_magic(path) and not files.isdir(path)
    matches = files.glob(path, detail=True) if is_glob else {path: {"type": "directory"}}
    found = [
        name
        for match, about in matches.items()
        for name in ([match] if about["type"] == "file" else files.find(match))
    ]
    base = len((_base(path) if is_glob else path).rpartition("://")[2])
    if not (names := [name for name in found if not _NO_PART.search(name[base:])]):
        raise InputError(f"{path} {'matches' if is_glob else 'holds'} no file. Check `path`.")
    return sorted(set(names), key=lambda name: (re.sub(r"\d+", lambda run: run[0].zfill(20), name), name))


def _read_parts(
    parts: dict[str, Path],
    partitions: list[list[tuple[str, str]]],
    spec: DatasetSpec,
    scratch: Path,
    remarks: Remarks,
) -> Cells:
    read = []
    for (name, file), values in zip(parts.items(), partitions, strict=True):
        try:
            cells = read_cells(*unpack(file, name, spec.member, scratch), spec, remarks)
        except NoRowsError:
            # A day without rows still gets its file.
            continue
        for column, value in values:
            if column not in cells.names:
                cell = "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
                cells.names.append(column)
                cells.columns.append(pa.chunked_array([pa.repeat(cell, len(cells.lines))]))
        read.append(cells)
    if not read:
        raise InputError(f"{spec.path} has no rows of data.")
    return stack(read, address_of(spec))
