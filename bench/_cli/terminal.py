"""What the commands show. Results go to standard output, and progress to standard error."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from tabulate import tabulate

if TYPE_CHECKING:
    from bench._runs.state import RunState

_PLAIN_PROGRESS_SECONDS = 15


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Never cut or wrapped, whatever the terminal's width; text that looks like a number stays text."""
    rows = [list(row) for row in rows]
    texts = [place for place in range(len(headers)) if any(isinstance(row[place], str) for row in rows)]
    print(tabulate(rows, headers, disable_numparse=texts, floatfmt=".6g", missingval=""))


@contextmanager
def progress_display() -> Iterator[Callable[[RunState], None]]:
    """A bar on a terminal; an occasional line elsewhere."""
    if not sys.stderr.isatty():
        last, preparing = time.monotonic(), ""

        def print_line(state: RunState) -> None:
            nonlocal last, preparing
            is_news = state.preparing not in ("", preparing)
            if state.state == "running" and (is_news or time.monotonic() - last > _PLAIN_PROGRESS_SECONDS):
                last, preparing = time.monotonic(), state.preparing
                say(state.progress_line())

        yield print_line
        return
    columns = (BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("preparing", total=None)
        yield lambda state: bar.update(
            task, total=state.jobs, completed=state.done, description=state.progress_line()
        )
