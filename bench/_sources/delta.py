"""Delta Lake tables, read with the package deltalake."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from bench import _limits as limits
from bench._diagnostics import Diagnostics
from bench._errors import BenchgridError, InputError
from bench._formats.detect import refuse_settings
from bench._formats.options import LAYOUT_SETTINGS, ReadOptions
from bench._formats.parquet import from_arrow
from bench._formats.raw_table import RawTable
from bench._sources.downloads import file_hash
from bench._sources.errors import cause_of
from bench._sources.table_formats import DELTA_LOG


class DeltaFolder:
    """The newest version of a table on this machine. `origin` is how messages name it."""

    def __init__(self, folder: Path, origin: str) -> None:
        try:
            from deltalake import DeltaTable
        except ImportError:
            raise InputError(
                f"{origin} is a Delta table, and deltalake is not installed. In benchgrid's folder, run: "
                "pip install '.[delta]'"
            ) from None
        self._folder = folder
        self._origin = origin
        with self._as_input_error():
            self._table = DeltaTable(folder)
            paths = pa.table(self._table.get_add_actions()).column("path").to_pylist()
        # The files of its current rows, within the folder.
        self.live_files: list[str] = [unquote(path) for path in paths]
        for name in self.live_files:
            if ":/" in name or name.startswith("/") or ".." in name.split("/"):
                raise InputError(
                    f"{origin} has files outside its folder, as a shallow clone does: {name}. Set `path` to "
                    "the table that it was cloned from, or read it with `sql`."
                )

    def fingerprint(self) -> object:
        """Return JSON that changes with the table's content: its id, its version and the commit's hash."""
        version = self._table.version()
        commit = sorted((self._folder / DELTA_LOG).glob(f"{version:020}.*"))
        return [self._table.metadata().id, version, list(map(file_hash, commit))]

    def read(self, options: ReadOptions, diagnostics: Diagnostics) -> RawTable:
        """Read the current rows."""
        refuse_settings(options, LAYOUT_SETTINGS, self._origin, "a Delta table")
        batches = []
        rows = 0
        with self._as_input_error():
            reader = pa.RecordBatchReader.from_stream(self._table.scan())
            for batch in reader:
                rows += batch.num_rows
                limits.require_cells(rows, batch.num_columns, self._origin)
                batches.append(batch)
        diagnostics.format.append(f"Format: Delta Lake, at version {self._table.version()} of the table.")
        return from_arrow(pa.Table.from_batches(batches, reader.schema), self._origin, options)

    @contextmanager
    def _as_input_error(self) -> Iterator[None]:
        try:
            yield
        except BenchgridError:
            raise
        except Exception as error:
            raise InputError(f"{self._origin} cannot be read as a Delta table: {cause_of(error)}") from None


def copy_table(files: Any, root: str, into: Path, origin: str) -> None:
    """Copy the log and the current files from a store, so that the store's own login is all that it takes."""

    def copy(names: list[str]) -> None:
        for name in names:
            (into / name).parent.mkdir(parents=True, exist_ok=True)
        if names:
            files.get([f"{root}/{name}" for name in names], [str(into / name) for name in names])

    def names_below(folder: str) -> list[str]:
        paths = files.find(folder)
        names = [name.lstrip("/")[len(root.lstrip("/")) + 1 :] for name in paths if not name.endswith("/")]
        return [name for name in names if ".." not in name.split("/")]

    copy(names_below(f"{root}/{DELTA_LOG}"))
    live_files = DeltaFolder(into, origin).live_files
    # These mark the deleted rows of files that are still current.
    vectors = [name for name in names_below(root) if PurePosixPath(name).match("deletion_vector_*.bin")]
    copy([*live_files, *vectors])
