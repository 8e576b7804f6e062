"""A run's progress: a bar in a notebook or on a terminal, and now and then a line in a log."""

from __future__ import annotations

import html
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from bench._wording import Say, WarningLine

if TYPE_CHECKING:
    from bench._runs.state import RunState

_PLAIN_PROGRESS_SECONDS = 15


@contextmanager
def progress_display() -> Iterator[Callable[[RunState], None]]:
    """Yield a callback that shows a run's state: as a bar on a terminal, elsewhere as occasional lines."""
    if not sys.stderr.isatty():
        last, preparing = time.monotonic(), ""

        def print_line(state: RunState) -> None:
            nonlocal last, preparing
            is_new_step = state.preparing not in ("", preparing)
            if state.state == "running" and (
                is_new_step or time.monotonic() - last > _PLAIN_PROGRESS_SECONDS
            ):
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


class ProgressCallbacks(NamedTuple):
    """Where a run's messages and states go."""

    say: Say
    on_progress: Callable[[RunState], None]


@contextmanager
def progress_callbacks(*, is_wanted: bool) -> Iterator[ProgressCallbacks]:
    """Yield the callbacks of `bench.run`: a bar in a notebook or on a terminal, and elsewhere silence."""
    if is_wanted and _is_in_notebook():
        with _notebook_bar() as callbacks:
            yield callbacks
    elif is_wanted and sys.stderr is not None and sys.stderr.isatty():
        with progress_display() as show:
            yield ProgressCallbacks(_say, show)
    else:
        yield ProgressCallbacks(lambda line: None, lambda state: None)


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def _is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@contextmanager
def _notebook_bar() -> Iterator[ProgressCallbacks]:
    """Show a bar as plain HTML, which needs no widget extension."""
    handle = sys.modules["IPython"].display.display(_bar("preparing"), raw=True, display_id=True)

    def show_line(line: str) -> None:
        if isinstance(line, WarningLine):
            _say(line)
        else:
            handle.update(_bar(line), raw=True)

    def show_state(state: RunState) -> None:
        handle.update(_bar(state.progress_line(), f' value="{state.done}" max="{state.jobs}"'), raw=True)

    try:
        yield ProgressCallbacks(show_line, show_state)
    finally:
        handle.update({"text/plain": "", "text/html": ""}, raw=True)


def _bar(text: str, attributes: str = "") -> dict[str, Any]:
    return {"text/plain": text, "text/html": f"<progress{attributes}></progress> {html.escape(text)}"}
