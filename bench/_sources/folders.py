"""Copying the files of a folder or a glob from an object store."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from errno import EDQUOT, ENOSPC
from pathlib import Path
from typing import Any

from bench._errors import BenchgridError
from bench._sources import delta
from bench._sources.errors import TransientError, UnavailableError, cause_of, missing_package
from bench._sources.listing import Listing, list_parts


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
