"""The files of a folder, a glob or an object store, as one table."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from errno import EDQUOT, ENOSPC
from pathlib import Path
from typing import Any

import pyarrow as pa

from bench._diagnostics import Diagnostics
from bench._errors import BenchgridError, InputError
from bench._formats.detect import read_unpacked
from bench._formats.long_integers import stackable
from bench._formats.raw_table import NoRowsError, RawTable, normalise_text, stack
from bench._formats.unpack import unpack
from bench._sources import delta
from bench._sources.errors import TransientError, UnavailableError, cause_of, missing_package
from bench._sources.listing import Listing, list_parts
from bench._sources.source import address_of
from bench._sources.spec import DatasetSpec
from bench._wording import quoted

# What a user may have meant to be read: a folder, or a file with the name of a table.
_MAY_HOLD_ROWS = re.compile(r"(?i)(.*/)?[^./][^/]*(/|\.(csv|tsv|parquet|pq|arff|xlsx?|ods|gz|zip)(\.\w+)?)")
_MAX_NAMED = 20


def copy_files(files: Any, path: str, folder: Path) -> Listing:
    """Copy into `folder` what `path` names in `files`, a file system of fsspec."""
    listing = list_parts(files, path)
    if listing.delta_table is not None:
        delta.copy_table(files, listing.delta_table, folder / "table", path)
        return Listing(delta_table=str(folder / "table"))
    copies = [
        part.model_copy(update={"file": str(folder / str(index))}) for index, part in enumerate(listing.parts)
    ]
    files.get([part.file for part in listing.parts], [part.file for part in copies])
    return Listing(parts=copies, skipped=listing.skipped)


@contextmanager
def store_errors(subject: str) -> Iterator[None]:
    """Turn a file system's errors into ours.

    Unknown errors count as transient: a file that vanishes after it was listed, for one, is being replaced.
    """
    try:
        yield
    except BenchgridError:
        raise
    except ImportError as error:
        raise missing_package(subject, error) from None
    except (PermissionError, ValueError, TypeError, NotImplementedError) as error:
        raise UnavailableError(f"{subject} failed: {cause_of(error)}") from None
    except Exception as error:
        if getattr(error, "errno", None) in (ENOSPC, EDQUOT):
            raise
        raise TransientError(f"{subject} failed: {cause_of(error)}") from None


def read_parts(listing: Listing, spec: DatasetSpec, scratch: Path, diagnostics: Diagnostics) -> RawTable:
    """Read and concatenate the parts, adding a column for each Hive partition."""
    tables, empty = [], []
    for part in listing.parts:
        try:
            raw = read_unpacked(
                *unpack(Path(part.file), part.origin, spec.member, scratch), spec, diagnostics
            )
        except NoRowsError:
            # A day without rows still gets its file.
            empty.append(part.name)
            continue
        for column, value in part.partitions:
            if normalise_text(column) not in raw.names:
                raw.names.append(normalise_text(column))
                raw.columns.append(pa.chunked_array([pa.repeat(value, len(raw.lines))]))
        tables.append(raw)
    if not tables:
        raise InputError(f"{spec.path} has no rows of data.")
    _note_skipped(listing.skipped, empty, diagnostics)
    _align_types(tables)
    return stack(tables, address_of(spec))


def _note_skipped(skipped: list[str], empty: list[str], diagnostics: Diagnostics) -> None:
    """Report the files that were left out. Those that may hold rows get a note."""
    if tables := [name for name in skipped if _MAY_HOLD_ROWS.fullmatch(name)]:
        diagnostics.notes.append(
            f"Skipped {quoted(tables, _MAX_NAMED)}: a name that starts with _ or ~, a backup, and a second "
            "link to the same file are no part of the table. To read one, rename it."
        )
    if others := [name for name in skipped if not _MAY_HOLD_ROWS.fullmatch(name)]:
        diagnostics.format.append(
            f"Skipped as hidden files, markers or documentation: {quoted(others, _MAX_NAMED)}."
        )
    if empty:
        diagnostics.notes.append(f"Skipped {quoted(empty, _MAX_NAMED)}, without rows of data.")


def _align_types(parts: list[RawTable]) -> None:
    """Convert each column's parts, in place, so that long integers survive their concatenation."""
    names = parts[0].names
    if any(sorted(part.names) != sorted(names) for part in parts):
        # `stack` says which differ.
        return
    for index, name in enumerate(names):
        positions = [index if part.names == names else part.names.index(name) for part in parts]
        columns = stackable([part.columns[position] for part, position in zip(parts, positions, strict=True)])
        for part, position, column in zip(parts, positions, columns, strict=True):
            part.columns[position] = column
