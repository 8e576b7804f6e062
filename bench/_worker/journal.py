"""A task's own account of its progress, one line per event.

It lets a requeued task skip what it finished, and tells which job was running when a task died.
"""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

STARTED = "started"
FINISHED = "finished"
OUT_OF_MEMORY = "out-of-memory"
_ALIVE = "alive"
# An older heartbeat was left by a task that has died.
ALIVE_MINUTES = 2


def note(path: Path, event: str, job_key: str) -> None:
    with path.open("a") as journal:
        journal.write(f"{event} {job_key}\n")


def finished_jobs(path: Path) -> set[str]:
    with suppress(FileNotFoundError):
        return {key for event, key in _events(path.read_text()) if event == FINISHED}
    return set()


def interrupted_job(text: str) -> str | None:
    """Return the key of the job that was running when the journal ended, if any was."""
    events = _events(text)
    return events[-1][1] if events and events[-1][0] != FINISHED else None


def write_heartbeat(path: Path, job_key: str, seconds: float) -> None:
    with suppress(OSError):
        path.write_text(f"{_ALIVE} {job_key} {seconds:.0f}\n")


def running_jobs(text: str) -> dict[str, float]:
    """Parse the heartbeats among whatever else the text holds, into each job's seconds so far."""
    return {
        key: float(seconds) for key, seconds in re.findall(rf"^{_ALIVE} (\w+) (\d+)$", text, re.MULTILINE)
    }


def _events(text: str) -> list[tuple[str, str]]:
    return [(event, key) for event, _, key in (line.partition(" ") for line in text.splitlines())]
