"""The errors that reach users as one message, without a traceback."""

from __future__ import annotations

import difflib
import errno
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

from bench._secrets import masked

_MAX_NAMES_LISTED = 20


class BenchgridError(Exception):
    """Base of benchgrid's own errors. The message names the cause and the fix."""

    exit_code = 1

    def __str__(self) -> str:
        return masked(super().__str__())


class InputError(BenchgridError):
    """A study file, data file, cluster file or argument is wrong."""

    exit_code = 2


class DamagedFileError(BenchgridError):
    """A file in the home is damaged, and cannot be rebuilt."""


class IncompleteRunError(BenchgridError):
    """A run has no answer: it stopped early, or ranked nothing. Finished results are kept."""


class RegressionError(BenchgridError):
    """A study with `fail_on_regression` got significantly worse. Its results and report are stored."""


@cache
def warn(text: str) -> None:
    """Print a warning about a problem that does not stop the command, once in each process."""
    print(f"Warning: {masked(text)}", file=sys.stderr, flush=True)


@contextmanager
def explained_os_errors() -> Iterator[None]:
    """Turn the OS errors that a user can fix, such as a full disk, into a BenchgridError."""
    try:
        yield
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise IncompleteRunError(
                f"The disk is full{where}. Free some space and run the command again; "
                "finished results are kept."
            ) from None
        if error.errno in (errno.EACCES, errno.EROFS, errno.ENOTDIR, errno.EISDIR):
            raise InputError(f"{error.strerror}{where}") from None
        raise


def unknown_name(kind: str, name: object, known: Iterable[str]) -> str:
    """Return a message that `name` is not a known `kind`, suggesting the nearest known name."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    message = f"unknown {kind} {name!r}."
    nearest = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1, cutoff=0.5)
    if nearest:
        return f"{message} Did you mean {by_lower_case[nearest[0]]!r}?"
    names = sorted(by_lower_case.values())
    if not names:
        return f"{message} There are none."
    more = ", ..." if len(names) > _MAX_NAMES_LISTED else ""
    return f"{message} Known: {', '.join(names[:_MAX_NAMES_LISTED])}{more}"
