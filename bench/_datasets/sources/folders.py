"""The files of a folder, a glob or an object store, as one table."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from errno import EDQUOT, ENOSPC
from pathlib import Path
from typing import Any

import pyarrow as pa

from bench._datasets.cells import Cells, Remarks, as_seen, stack
from bench._datasets.errors import NoRowsError, TransientError, UnavailableError, cause_of, missing_package
from bench._datasets.formats.detect import read_cells
from bench._datasets.formats.long_integers import stackable
from bench._datasets.formats.unpack import unpack
from bench._datasets.sources import delta
from bench._datasets.sources.listing import Listing, list_parts
from bench._datasets.sources.source import address_of
from bench._datasets.spec import DatasetSpec
from bench._errors import BenchgridError, InputError
from bench._wording import quoted

# What a user may have meant to be read: a folder, or a file with the name of a table.
_MAY_HOLD_ROWS = re.compile(r"(?i)(.*/)?[^./][^/]*(/|\.(csv|tsv|parquet|pq|arff|xlsx?|ods|gz|zip)(\.\w+)?)")
_MOST_NAMED = 20


def copy_files(files: Any, path: str, folder: Path) -> Listing:
    """Copy into `folder` what `path` names in `files`, a file system of fsspec."""
    listing = list_parts(files, path)
    if listing.delta_table is not None:
        delta.copy_table(files, listing.delta_table, folder / "table", path)
        return Listing(delta_table=str(folder / "table"))
    copies = [
        each.model_copy(update={"file": str(folder / str(at))}) for at, each in enumerate(listing.parts)
    ]
    files.get([each.file for each in listing.parts], [each.file for each in copies])
    return Listing(parts=copies, skipped=listing.skipped)


@contextmanager
def store_errors(subject: str) -> Iterator[None]:
    """Turns a file system's errors into ours. A file that vanishes after it was listed is being replaced."""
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


def read_parts(listing: Listing, spec: DatasetSpec, scratch: Path, remarks: Remarks) -> Cells:
    """The parts' rows end to end, with a column for each partition."""
    read, empty = [], []
    for part in listing.parts:
        try:
            cells = read_cells(*unpack(Path(part.file), part.origin, spec.member, scratch), spec, remarks)
        except NoRowsError:
            # A day without rows still gets its file.
            empty.append(part.name)
            continue
        for column, value in part.partitions:
            if as_seen(column) not in cells.names:
                cells.names.append(as_seen(column))
                cells.columns.append(pa.chunked_array([pa.repeat(value, len(cells.lines))]))
        read.append(cells)
    if not read:
        raise InputError(f"{spec.path} has no rows of data.")
    _note_skipped(listing.skipped, empty, remarks)
    _align_types(read)
    return stack(read, address_of(spec))


def _note_skipped(skipped: list[str], empty: list[str], remarks: Remarks) -> None:
    if tables := [name for name in skipped if _MAY_HOLD_ROWS.fullmatch(name)]:
        remarks.decisions.append(
            f"Skipped {quoted(tables, _MOST_NAMED)}: a name that starts with _ or ~, a backup, and a second "
            "link to the same file are no part of the table. To read one, rename it."
        )
    if others := [name for name in skipped if not _MAY_HOLD_ROWS.fullmatch(name)]:
        remarks.notes.append(
            f"Skipped as hidden files, markers or documentation: {quoted(others, _MOST_NAMED)}."
        )
    if empty:
        remarks.decisions.append(f"Skipped {quoted(empty, _MOST_NAMED)}, without rows of data.")


def _align_types(parts: list[Cells]) -> None:
    names = parts[0].names
    if any(sorted(part.names) != sorted(names) for part in parts):
        # `stack` says which differ.
        return
    for index, name in enumerate(names):
        positions = [index if part.names == names else part.names.index(name) for part in parts]
        columns = stackable([part.columns[at] for part, at in zip(parts, positions, strict=True)])
        for part, at, column in zip(parts, positions, columns, strict=True):
            part.columns[at] = column
