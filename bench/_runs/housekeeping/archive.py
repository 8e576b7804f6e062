"""A study with its results and provenance as one zip file, which merges into another home."""

from __future__ import annotations

import json
import re
import zipfile
import zlib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bench._atomic import replacing
from bench._errors import InputError
from bench._home import FORMAT_VERSION, Home, require_known_format
from bench._runs.state import Run
from bench._store.database import publish
from bench._store.records import gather, read_records, record_files, records_as_bytes
from bench._store.run_tables import RUN_TABLES, read_run_table, run_table_path, write_run_table
from bench._store.schema import conformed

_MANIFEST = "benchgrid.json"
_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}"
_RUN_TABLE = re.compile(r"runs/(\d{8}T\d{9}-[0-9a-f]{4})/(\w+)\.parquet")
_STUDY_FILE = re.compile(r"study/((?:\w[\w-]*/)*\w[\w-]*\.(?:py|yaml))")
_LARGEST_MEMBER_BYTES = 2**30


@dataclass(frozen=True)
class Imported:
    study: str
    runs: int
    records: int
    folder: Path


def export_study(home: Home, study: str, runs: list[str], path: Path) -> int:
    """Returns the number of records. The data sets themselves stay out: they have their own terms."""
    keys = pa.concat_tables(read_run_table(home, run, "run_jobs").select(["job_key"]) for run in runs)
    wanted, count = keys["job_key"].unique(), 0
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive, home.lock("records"):
        archive.writestr(_MANIFEST, json.dumps({"format_version": FORMAT_VERSION, "study": study}))
        archive.writestr(
            f"study/{study.replace('.', '_')}.yaml",
            read_run_table(home, runs[-1], "runs")["definition"][0].as_py(),
        )
        own_code = Run(home, runs[-1]).workspace.own_code
        for source in own_code.rglob("*.py"):
            archive.write(source, f"study/{source.relative_to(own_code)}")
        for run in runs:
            for name in RUN_TABLES:
                if run_table_path(home, run, name).exists():
                    archive.write(run_table_path(home, run, name), f"runs/{run}/{name}.parquet")
        for file in record_files(home):
            records = read_records(file)
            if records is None:
                raise InputError(f"{file} is damaged. Restore it or move it away, and export again.")
            records = records.filter(pc.is_in(records["job_key"], wanted))
            if len(records):
                archive.writestr(f"records/{file.name}", records_as_bytes(records))
                count += len(records)
    return count


def import_study(home: Home, path: Path) -> Imported:
    """Nothing is changed unless the whole archive is sound. Its study file and code are never run."""
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(_read(archive, _MANIFEST))
            require_known_format(manifest["format_version"], path)
            study = manifest["study"]
            if not re.fullmatch(_NAME, study):
                raise ValueError(f"{study!r} is no study name")
            files = {match[1]: _read(archive, match[0]) for match in _matching(archive, _STUDY_FILE)}
            # A first pass only checks.
            deque(chain(_run_tables(archive, study), _records(archive)), maxlen=0)
            # Pruning drops records that no run refers to, and must not come between these.
            with home.lock("planning"):
                records = gather(home, _records(archive))
                runs = _store_runs(home, archive, study)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        KeyError,
        TypeError,
        ValueError,
        pa.ArrowException,
    ) as error:
        raise InputError(f"{path} is not a whole benchgrid export: {error}") from None
    folder = home.root / "imported" / study
    for name, content in files.items():
        # The user may have edited it since an earlier import.
        if not (folder / name).exists():
            with replacing(folder / name) as draft:
                draft.write_bytes(content)
    publish(home)
    return Imported(study, runs, records, folder)


def _store_runs(home: Home, archive: zipfile.ZipFile, study: str) -> int:
    changed = set()
    for run, name, table in _run_tables(archive, study):
        is_same = run_table_path(home, run, name).exists() and _equal(read_run_table(home, run, name), table)
        if not is_same and not Run(home, run).was_planned_here:
            write_run_table(home, run, name, table)
            changed.add(run)
    return len(changed)


def _equal(first: pa.Table, second: pa.Table) -> bool:
    return bool(first.cast(second.schema).equals(second))


def _run_tables(archive: zipfile.ZipFile, study: str) -> Iterator[tuple[str, str, pa.Table]]:
    """The table `runs` comes last, as it makes a run known."""
    for match in sorted(_matching(archive, _RUN_TABLE), key=lambda match: match[2] == "runs"):
        run, name = match.groups()
        table = conformed(pq.read_table(pa.BufferReader(_read(archive, match[0]))), RUN_TABLES[name].arrow)
        names = {
            (row["study"], row["run_id"])
            for row in table.group_by(["study", "run_id"]).aggregate([]).to_pylist()
        }
        if names - {(study, run)} or (name == "runs" and len(table) != 1):
            raise ValueError(f"{match[0]} belongs to another run")
        if name == "runs":
            for needed in ("run_jobs", "run_datasets", "run_pipelines"):
                archive.getinfo(f"runs/{run}/{needed}.parquet")
        if name == "run_datasets" and not all(
            re.fullmatch("[0-9a-f]*", each or "") for each in table["content_hash"].to_pylist()
        ):
            raise ValueError(f"{match[0]} has a content hash that is none")
        yield run, name, table


def _records(archive: zipfile.ZipFile) -> Iterator[pa.Table]:
    for name in archive.namelist():
        if name.startswith("records/") and name.endswith(".parquet"):
            records = read_records(pa.BufferReader(_read(archive, name)))
            if records is None:
                raise ValueError(f"{name} is damaged")
            yield records


def _matching(archive: zipfile.ZipFile, pattern: re.Pattern[str]) -> list[re.Match[str]]:
    return [match for match in map(pattern.fullmatch, archive.namelist()) if match]


def _read(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > _LARGEST_MEMBER_BYTES:
        raise ValueError(f"{name} is larger than 1 GB")
    return archive.read(name)
