"""Record files: written by workers, checked and gathered into the home, read back as an index."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from bench._atomic import remove_drafts, replacing
from bench._checksums import UNREADABLE, checksum_holds, checksummed_bytes, read_checksummed
from bench._errors import DamagedFileError, warn
from bench._hashing import digest
from bench._home import FORMAT_VERSION, Home
from bench._store.check_cache import failing_files
from bench._store.schema import conform_to_schema
from bench._store.tables import RECORD_FILE
from bench._store.upgrades import TRACE_ERROR, record_columns, upgraded_records

Record = dict[str, Any]

_STAMPED = RECORD_FILE.with_metadata({"benchgrid_format": str(FORMAT_VERSION)})
# Bounds the memory that gathering takes, however many results arrive at once.
_BATCH_BYTES = 32 * 2**20
_BATCH_FILES = 1000
_REQUIRED = ("job_key", "run_id", "status")
_NAME_DIGITS = 24
# Any other file in the folder is not ours, and is neither read nor pruned.
RECORD_FILE_PATTERN = "[0-9a-f]" * _NAME_DIGITS + ".parquet"
_DAMAGED = ".damaged"


def records_table(records: Sequence[Mapping[str, Any]]) -> pa.Table:
    return pa.Table.from_pylist(records, _STAMPED)


def records_as_bytes(records: pa.Table) -> bytes:
    stamped = records.replace_schema_metadata(_STAMPED.metadata)
    return checksummed_bytes(stamped, use_dictionary=False, write_statistics=False)


def write_records(path: Path, records: pa.Table, *, durable: bool = True) -> None:
    with replacing(path, durable=durable) as draft:
        draft.write_bytes(records_as_bytes(records))


def read_records(path: Path) -> pa.Table | None:
    """Read a file's records. None if it is gone, cut off, damaged or of another kind."""
    try:
        return records_from_bytes(path.read_bytes())
    except OSError:
        return None


def records_from_bytes(content: bytes) -> pa.Table | None:
    """Parse a record file of any format into today's columns. None if it is damaged or of another kind."""
    records = read_checksummed(content)
    if records is None or not set(_REQUIRED) <= set(records.column_names):
        return None
    try:
        return conform_to_schema(upgraded_records(records), _STAMPED)
    except UNREADABLE:
        return None


def record_files(home: Home) -> list[Path]:
    """Return the home's intact record files.

    A damaged file is renamed, so that views skip it and its jobs count as missing.
    """
    paths = sorted(home.records.glob(RECORD_FILE_PATTERN))
    damaged = failing_files(home, "records", paths, _is_intact)
    for path in damaged:
        with suppress(FileNotFoundError):
            path.replace(path.with_name(path.name + _DAMAGED))
    for path in sorted(home.records.glob(RECORD_FILE_PATTERN + _DAMAGED)):
        warn(
            f"{path.with_suffix('')} is damaged, so its results are left out until their studies are run "
            f"or imported again. It is kept as {path.name}; delete that to end this warning."
        )
    return [path for path in paths if path not in damaged]


def _is_intact(path: Path) -> bool:
    """Test the file's checksum. A file of format 1 has none, and is read whole instead."""
    holds = checksum_holds(path)
    if holds is None:
        return records_from_bytes(path.read_bytes()) is not None
    return holds


def ensure_every_column(home: Home) -> None:
    """Keep an empty record file that has every column.

    Views read record files in place, and DuckDB refuses a column that none of the files has.
    """
    path = home.records / f"{digest(RECORD_FILE.names)[:_NAME_DIGITS]}.parquet"
    if not path.exists() or not checksum_holds(path):
        write_records(path, RECORD_FILE.append(TRACE_ERROR).empty_table())


def read_index(home: Home, columns: Sequence[str]) -> pa.Table:
    """Read some columns of every stored record."""
    parts = [RECORD_FILE.empty_table().select(columns)]
    # Pruning replaces files, and must not do so between the listing and the reading.
    with home.lock("records"):
        parts += [read_columns(path, columns) for path in record_files(home)]
    return pa.concat_tables(parts)


def find_records(
    home: Home, wanted: Collection[tuple[str, str]], columns: Sequence[str]
) -> Iterator[tuple[tuple[str, str], Record]]:
    """Read some columns of the records with these `identities`. Lists of numbers come as numpy arrays."""
    if not wanted:
        return
    with home.lock("records"):
        for path in record_files(home):
            stored = _identities_in(path)
            rows = [row for row, identity in enumerate(stored) if identity in wanted]
            if rows:
                records = read_columns(path, columns)
                for row in rows:
                    yield stored[row], {name: _value(records[name][row]) for name in columns}


def as_dicts(records: pa.Table) -> Iterator[Record]:
    for row in range(len(records)):
        yield {name: _value(records[name][row]) for name in records.column_names}


def _value(scalar: pa.Scalar) -> Any:
    if scalar.is_valid and pa.types.is_list(scalar.type) and pa.types.is_primitive(scalar.type.value_type):
        return scalar.values.to_numpy(zero_copy_only=False)
    return scalar.as_py()


def read_columns(path: Path, columns: Sequence[str]) -> pa.Table:
    """Read some of today's columns from a record file of any format."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            sources = record_columns(columns) & set(file.schema_arrow.names)
            stored = file.read(sorted(sources), use_threads=False)
        return conform_to_schema(upgraded_records(stored), pa.schema(map(RECORD_FILE.field, columns)))
    except UNREADABLE as error:
        raise DamagedFileError(
            f"{path} is damaged ({error}). Restore it, or move it away to have its jobs computed again."
        ) from None


def identities(records: pa.Table) -> list[tuple[str, str]]:
    """Return what identifies each record: its job's key, and the run that computed it."""
    return list(zip(records["job_key"].to_pylist(), records["run_id"].to_pylist(), strict=True))


def _identities_in(path: Path) -> list[tuple[str, str]]:
    return identities(read_columns(path, ["job_key", "run_id"]))


def gather(home: Home, arrivals: Iterable[pa.Table]) -> int:
    """Add the records that the home lacks, in few files, and return their number."""
    added = 0
    with home.lock("records"):
        known: set[tuple[str, str]] = set()
        for path in record_files(home):
            known.update(_identities_in(path))
        for batch in in_batches(arrivals):
            is_new = []
            for identity in identities(batch):
                is_new.append(identity not in known)
                known.add(identity)
            if any(is_new):
                path = home.records / f"{secrets.token_hex(_NAME_DIGITS // 2)}.parquet"
                write_records(path, batch.filter(is_new))
                added += sum(is_new)
    return added


def retain(home: Home, is_kept: Callable[[tuple[str, str]], bool]) -> None:
    """Drop the other records. Each file is replaced whole, so an interruption loses none that is kept."""
    with home.lock("records"):
        remove_drafts(home.records)
        for path in record_files(home):
            kept = [is_kept(identity) for identity in _identities_in(path)]
            if all(kept):
                continue
            if any(kept):
                write_records(path, read_columns(path, RECORD_FILE.names).filter(kept))
            else:
                path.unlink()


def in_batches(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Concatenate small tables into batches of bounded size."""
    waiting: list[pa.Table] = []
    size = 0
    for table in tables:
        waiting.append(table)
        size += table.nbytes
        if size >= _BATCH_BYTES or len(waiting) >= _BATCH_FILES:
            yield pa.concat_tables(waiting)
            waiting = []
            size = 0
    if waiting:
        yield pa.concat_tables(waiting)
