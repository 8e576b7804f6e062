"""What the commands show. Results go to standard output, and progress to standard error."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from tabulate import tabulate


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a table that is never cut or wrapped. Text that looks like a number stays text."""
    rows = [list(row) for row in rows]
    text_columns = [
        column for column in range(len(headers)) if any(isinstance(row[column], str) for row in rows)
    ]
    print(tabulate(rows, headers, disable_numparse=text_columns, floatfmt=".6g", missingval=""))
