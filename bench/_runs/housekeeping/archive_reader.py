"""Reading an export, which may be damaged or come from anyone."""

from __future__ import annotations

import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyarrow as pa

from bench._errors import InputError
from bench._home import require_known_format
from bench._runs.housekeeping.exported_files import study_file_name
from bench._settings import require_plain_name, short_repr
from bench._store.records import records_from_bytes
from bench._store.run_tables import run_table_from_bytes
from bench._store.schema import RUN_TABLES
from bench._store.tables import MANIFEST
from bench._yaml import as_yaml, parse_yaml

HEADER_MEMBER = "benchgrid.json"
_RUN_TABLE = re.compile(r"runs/(\d{8}T\d{9}-[0-9a-f]{4})/\w+\.parquet")
# The folds and the published scores of an anonymous export.
_PROTOCOL_FILE = r"(?:splits/\d+|published)(?:\.\w+)*"
_STUDY_FILE = re.compile(rf"study/((?:\w[\w .-]*/)*\w[\w .-]*\.py|{_PROTOCOL_FILE})")
_MAX_MEMBER_BYTES = 2**30
# zipfile raises the last two for a flipped bit that reads as encryption or an unknown compression.
_DAMAGE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    TypeError,
    ValueError,
    OSError,
    RuntimeError,
)


class ArchiveReader:
    """Reads and validates the members of an export."""

    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self.path, self._archive = path, archive
        header = json.loads(self._read(HEADER_MEMBER))
        require_known_format(header["format_version"], path)
        try:
            self._exported_as: str = require_plain_name(header["study"])
        except ValueError:
            raise ValueError(f"{short_repr(header['study'])} is no study name") from None
        # Set it to read the study under another name.
        self.study = self._exported_as
        self._members = set(archive.namelist())
        self.runs = sorted({match[1] for match in map(_RUN_TABLE.fullmatch, self._members) if match})

    def check(self) -> None:
        """Read every member once, so that any damage raises before anything is imported."""
        if not self.runs:
            raise ValueError("it has no run")
        # Opening a member compares its two stored names, so that a damaged name cannot hide it.
        for member in self._archive.infolist():
            self._archive.open(member).close()
        for run in self.runs:
            self.tables(run)
        self.study_files()
        for _ in self.records():
            pass

    def tables(self, run: str) -> dict[str, pa.Table]:
        names = [name for name in RUN_TABLES if name in MANIFEST or _member(run, name) in self._members]
        return {name: self.table(run, name) for name in names}

    def table(self, run: str, name: str) -> pa.Table:
        """Read one table of a run, and check that it belongs to that run."""
        member = _member(run, name)
        table = run_table_from_bytes(name, self._read(member))
        if table is None:
            raise ValueError(f"{member} is damaged")
        owners = table.group_by(["study", "run_id"]).aggregate([]).to_pylist()
        if any(owner != {"study": self._exported_as, "run_id": run} for owner in owners):
            raise ValueError(f"{member} belongs to another run")
        # A content hash becomes a file's name.
        if name == "run_datasets" and not all(
            re.fullmatch("[0-9a-f]*", content_hash or "")
            for content_hash in table["content_hash"].to_pylist()
        ):
            raise ValueError(f"{member} has a content hash that is none")
        return table if self.study == self._exported_as else self._renamed(table)

    def records(self) -> Iterator[pa.Table]:
        for member in self._archive.namelist():
            if member.startswith("records/") and member.endswith(".parquet"):
                records = records_from_bytes(self._read(member))
                if records is None:
                    raise ValueError(f"{member} is damaged")
                yield records

    def study_files(self) -> dict[str, bytes]:
        """Return the study file and the modules of the newest run, by their path."""
        matches = filter(None, map(_STUDY_FILE.fullmatch, sorted(self._members)))
        definition = self.table(self.runs[-1], "runs")["definition"][0].as_py() or ""
        modules = {match[1]: self._read(match[0]) for match in matches}
        return modules | {study_file_name(self.study): definition.encode()}

    def _renamed(self, table: pa.Table) -> pa.Table:
        columns = {name: table[name] for name in table.column_names}
        columns["study"] = pa.repeat(self.study, len(table))
        if "definition" in columns:
            settings = parse_yaml(table["definition"][0].as_py().encode(), self.path)
            columns["definition"] = [as_yaml(settings | {"name": self.study})]
        return pa.table(columns, table.schema)

    def _read(self, member: str) -> bytes:
        if self._archive.getinfo(member).file_size > _MAX_MEMBER_BYTES:
            raise ValueError(f"{member} is larger than 1 GB")
        return self._archive.read(member)


@contextmanager
def open_archive(path: Path) -> Iterator[ArchiveReader]:
    """Open an export, and raise InputError unless all of it is intact."""
    with ExitStack() as stack:
        try:
            reader = ArchiveReader(path, stack.enter_context(zipfile.ZipFile(path)))
            reader.check()
        except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
            raise InputError(f"{error.filename}: {error.strerror}") from None
        except _DAMAGE_ERRORS as error:
            raise InputError(f"{path} is not a whole benchgrid export: {error}") from None
        yield reader


def is_export(path: Path) -> bool:
    """Whether the file is an export with nothing else in it, and so may be overwritten."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except _DAMAGE_ERRORS:
        return False
    own = {HEADER_MEMBER}
    if any(name.startswith("folds/") for name in names):
        own |= {"README.md", "requirements.txt", "datasets.csv"}
    # An export to which the user has added files is no longer only ours.
    return HEADER_MEMBER in names and all(
        re.fullmatch(
            rf"study/(.*\.(py|yaml)|{_PROTOCOL_FILE})|(runs|records)/.*\.parquet|folds/.*\.csv", name
        )
        or name in own
        for name in names
    )


def _member(run: str, table: str) -> str:
    return f"runs/{run}/{table}.parquet"
