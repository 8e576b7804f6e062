"""Parquet files that carry a CRC-32 of all their bytes, so that corruption cannot pass for a result.

Parquet's own checksums leave out the footer and the page headers, and DuckDB does not verify them. Ours is an
entry in the footer's metadata, which other readers ignore.
"""

from __future__ import annotations

import mmap
import zlib
from base64 import b64decode
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from bench._atomic import replacing

_MARKER = b"benchgrid-crc32:"
_DIGITS = 8
# What Arrow raises for a file that it cannot make sense of.
UNREADABLE = (OSError, ValueError, pa.ArrowException)

_Content = bytes | bytearray | mmap.mmap


def checksummed_bytes(table: pa.Table, **options: Any) -> bytes:
    """Serialise a table as Parquet with a checksum. `options` go to the Parquet writer."""
    sink = pa.BufferOutputStream()
    _write(table, sink, options)
    content = bytearray(sink.getvalue())
    _fill_in_checksum(content)
    return bytes(content)


def write_checksummed(path: Path, table: pa.Table) -> None:
    """Write a table atomically as Parquet with a checksum."""
    with replacing(path) as draft:
        _write(table, draft, {})
        with draft.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
            _fill_in_checksum(content)


def read_checksummed(content: bytes) -> pa.Table | None:
    """Read Parquet bytes, or return None if they are corrupt.

    A file of format 1 has no checksum of ours, and at most those of its pages.
    """
    is_valid = _verify(content)
    if is_valid is False:
        return None
    try:
        with pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True) as file:
            table = file.read(use_threads=False)
            return table if is_valid or _is_consistent(table, file.metadata) else None
    except UNREADABLE:
        return None


def _is_consistent(table: pa.Table, footer: pq.FileMetaData) -> bool:
    """Check a file without a checksum against its footer.

    The footer states the row count and the schema twice, which reveals a changed name or type.
    """
    table.validate(full=True)
    if len(table) != footer.num_rows:
        return False
    arrow_schema = (footer.metadata or {}).get(b"ARROW:schema")
    return not arrow_schema or pa.ipc.read_schema(pa.py_buffer(b64decode(arrow_schema))) == table.schema


def checksum_holds(path: Path) -> bool | None:
    """Return whether a file's checksum matches, or None if it has none."""
    if not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return _verify(content)


def _write(table: pa.Table, sink: Any, options: dict[str, Any]) -> None:
    """Write the table with zeros where the checksum will go."""
    with pq.ParquetWriter(
        sink, table.schema, compression="zstd", write_page_checksum=True, **options
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"benchgrid_seal": _MARKER + b"0" * _DIGITS})


def _fill_in_checksum(content: bytearray | mmap.mmap) -> None:
    start = content.rfind(_MARKER) + len(_MARKER)
    content[start : start + _DIGITS] = _checksum(content, start)


def _verify(content: _Content) -> bool | None:
    """Return whether the checksum matches, or None if there is none."""
    position = content.rfind(_MARKER)
    if position < 0:
        return None
    start = position + len(_MARKER)
    return content[start : start + _DIGITS] == _checksum(content, start)


def _checksum(content: _Content, start: int) -> bytes:
    """Compute the CRC-32 of all bytes but the digits at `start`, which store it."""
    with memoryview(content) as view:
        return b"%08x" % zlib.crc32(view[start + _DIGITS :], zlib.crc32(view[:start]))
