"""Parquet files that carry a checksum of all their bytes, so that no flipped bit passes for a result.

Parquet's own checksums leave out the footer and the pages' headers, and DuckDB does not test them.
The seal is an entry in the footer, which other readers ignore.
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

_MARK = b"benchgrid-crc32:"
_DIGITS = 8
# What Arrow raises for a file that it cannot make sense of.
UNREADABLE = (OSError, ValueError, pa.ArrowException)

_Content = bytes | bytearray | mmap.mmap


def checksummed_bytes(table: pa.Table, **options: Any) -> bytes:
    sink = pa.BufferOutputStream()
    _write(table, sink, options)
    content = bytearray(sink.getvalue())
    _seal(content)
    return bytes(content)


def write_checksummed(path: Path, table: pa.Table) -> None:
    with replacing(path) as draft:
        _write(table, draft, {})
        with draft.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
            _seal(content)


def read_checksummed(content: bytes) -> pa.Table | None:
    """None if the content is damaged. A file of format 1 has no seal, and at most its pages' checksums."""
    holds = _seal_holds(content)
    if holds is False:
        return None
    try:
        with pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True) as file:
            table = file.read(use_threads=False)
            return table if holds or _looks_whole(table, file.metadata) else None
    except UNREADABLE:
        return None


def _looks_whole(table: pa.Table, footer: pq.FileMetaData) -> bool:
    """The footer states the rows and the columns twice, which shows a changed name or type."""
    table.validate(full=True)
    if len(table) != footer.num_rows:
        return False
    second = (footer.metadata or {}).get(b"ARROW:schema")
    return not second or pa.ipc.read_schema(pa.py_buffer(b64decode(second))) == table.schema


def checksum_holds(path: Path) -> bool | None:
    """None if the file has no seal."""
    if not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return _seal_holds(content)


def _write(table: pa.Table, sink: Any, options: dict[str, Any]) -> None:
    with pq.ParquetWriter(
        sink, table.schema, compression="zstd", write_page_checksum=True, **options
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"benchgrid_seal": _MARK + b"0" * _DIGITS})


def _seal(content: bytearray | mmap.mmap) -> None:
    start = content.rfind(_MARK) + len(_MARK)
    content[start : start + _DIGITS] = _checksum(content, start)


def _seal_holds(content: _Content) -> bool | None:
    place = content.rfind(_MARK)
    if place < 0:
        return None
    start = place + len(_MARK)
    return content[start : start + _DIGITS] == _checksum(content, start)


def _checksum(content: _Content, start: int) -> bytes:
    """Of all but the digits at `start`, which hold it."""
    with memoryview(content) as view:
        return b"%08x" % zlib.crc32(view[start + _DIGITS :], zlib.crc32(view[:start]))
