"""The progress of `bench.run`: a bar in a notebook or on a terminal, and nothing in a log."""

from __future__ import annotations

import html
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from bench._runs.progress_bar import progress_display

if TYPE_CHECKING:
    from bench._runs.state import RunState


class Watcher(NamedTuple):
    say: Callable[[str], None]
    on_progress: Callable[[RunState], None]


@contextmanager
def watching(*, is_wanted: bool) -> Iterator[Watcher]:
    if is_wanted and _is_in_notebook():
        with _notebook_bar() as watcher:
            yield watcher
    elif is_wanted and sys.stderr is not None and sys.stderr.isatty():
        with progress_display() as show:
            yield Watcher(_say, show)
    else:
        yield Watcher(lambda line: None, lambda state: None)


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def _is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@contextmanager
def _notebook_bar() -> Iterator[Watcher]:
    """Plain HTML, which needs no widget extension."""
    handle = sys.modules["IPython"].display.display(_bar("preparing"), raw=True, display_id=True)

    def show_line(line: str) -> None:
        if line.startswith("Warning"):
            _say(line)
        else:
            handle.update(_bar(line), raw=True)

    def show_state(state: RunState) -> None:
        handle.update(_bar(state.progress_line(), f' value="{state.done}" max="{state.jobs}"'), raw=True)

    try:
        yield Watcher(show_line, show_state)
    finally:
        handle.update({"text/plain": "", "text/html": ""}, raw=True)


def _bar(text: str, attributes: str = "") -> dict[str, Any]:
    return {"text/plain": text, "text/html": f"<progress{attributes}></progress> {html.escape(text)}"}
