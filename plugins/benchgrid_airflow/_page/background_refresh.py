"""Loads the results of running runs into the database while somebody watches them.

The leaderboard so far needs them. Loading takes a process of its own: it may run a study's metric, and must
not hold up a request.
"""

from __future__ import annotations

import subprocess
import sys
import threading
import time
from collections.abc import Iterable

from bench._home import Home
from bench._runs.state import RunState

# After a refresh, it rests for so many times as long, which leaves most of a core to the jobs.
_REST_FACTOR = 5


class BackgroundRefresh:
    """Runs at most one refresh at a time."""

    def __init__(self) -> None:
        self._busy = threading.Lock()
        # How many jobs of each run were done when the last refresh began.
        self._loaded: dict[str, int] = {}

    def start_if_behind(self, states: Iterable[RunState]) -> None:
        """Start a refresh if a running run has new results, and none is under way."""
        done = {state.run_id: state.done for state in states if state.state == "running"}
        behind = [run_id for run_id in done if self._loaded.get(run_id) != done[run_id]]
        if behind and self._busy.acquire(blocking=False):
            self._loaded = done
            threading.Thread(target=self._refresh, args=(behind,), daemon=True).start()

    def _refresh(self, run_ids: list[str]) -> None:
        started = time.monotonic()
        try:
            subprocess.run([sys.executable, "-P", "-m", __name__, *run_ids], stdin=subprocess.DEVNULL)
            time.sleep(_REST_FACTOR * (time.monotonic() - started))
        finally:
            self._busy.release()


def main(run_ids: list[str]) -> None:
    """Score these runs and refresh the database. This is what the child process runs."""
    from bench._store.database import refresh_database
    from bench._store.scores import score_run

    home = Home.locate()
    try:
        for run_id in run_ids:
            score_run(home, run_id)
    finally:
        refresh_database(home)


if __name__ == "__main__":
    main(sys.argv[1:])
