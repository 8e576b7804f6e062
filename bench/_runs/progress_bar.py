"""A run's progress on standard error."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

if TYPE_CHECKING:
    from bench._runs.state import RunState

_PLAIN_PROGRESS_SECONDS = 15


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
                print(state.progress_line(), file=sys.stderr, flush=True)

        yield print_line
        return
    columns = (BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("preparing", total=None)
        yield lambda state: bar.update(
            task, total=state.jobs, completed=state.done, description=state.progress_line()
        )
