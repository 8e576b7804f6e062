"""Detecting table formats (Delta, Iceberg, Hudi and others) whose folders also hold deleted rows.

Only their log or manifest says which files are current.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

from bench._errors import InputError

DELTA_LOG = "_delta_log"
_BY_MARKER = {
    ".hoodie": "an Apache Hudi table",
    "_spark_metadata": "the output of Spark Structured Streaming",
}
# A folder with a common name, and the files that tell the format within it.
_BY_CONTENT = {
    "metadata": ("an Apache Iceberg table", re.compile(r".*\.metadata\.json(\.gz)?")),
    "snapshot": ("an Apache Paimon table", re.compile(r".*/snapshot-\d+")),
}
_HIVE_TRANSACTION = re.compile(r"(base_\d{7,}|(delete_)?delta_\d{7,}_\d{7,}(_\d{4})?)(_v\d+)?")


def info(files: Any, name: str) -> dict[str, Any] | None:
    """Return fsspec's info on a file or folder, or None if there is none.

    fsspec's `exists` cannot be used, since it also returns False when a request fails.
    """
    try:
        return dict(files.info(name))
    except (FileNotFoundError, NotADirectoryError):
        return None


def refuse(files: Any, folder: str, shown: str, entries: Collection[str] | None) -> None:
    """Raise InputError if `folder` is such a table. `entries` are the names in it, if it has been listed."""
    if entries is None:
        markers = (DELTA_LOG, *_BY_MARKER, *_BY_CONTENT)
        entries = [name for name in markers if _is_visible(files, f"{folder}/{name}")]
    if DELTA_LOG in entries:
        raise InputError(
            f"{shown} is a Delta table, whose files also hold deleted rows. Set `path` to exactly that "
            "folder, so that its log is read."
        )
    if kind := _kind(files, folder, entries):
        raise InputError(
            f"{shown} is {kind}, whose files can hold deleted or uncommitted rows, and which benchgrid does "
            "not read. Read it with `sql` over Trino, Athena or Databricks, or export it to Parquet."
        )


def _kind(files: Any, folder: str, entries: Collection[str]) -> str | None:
    """Name the table format of a folder, or return None for plain files."""
    for marker, kind in _BY_MARKER.items():
        if marker in entries:
            return kind
    for inner, (kind, pattern) in _BY_CONTENT.items():
        if inner in entries and any(map(pattern.fullmatch, _names_in(files, f"{folder}/{inner}"))):
            return kind
    return "a transactional Hive table" if any(map(_HIVE_TRANSACTION.fullmatch, entries)) else None


def _is_visible(files: Any, name: str) -> bool:
    """Return whether a file exists and may be seen. A login may be confined to its own folder."""
    try:
        return info(files, name) is not None
    except PermissionError:
        return False


def _names_in(files: Any, folder: str) -> list[str]:
    try:
        return list(files.ls(folder, detail=False))
    except PermissionError:
        return []
