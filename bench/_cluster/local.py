"""The local back end: a pool of worker processes on this machine."""

from __future__ import annotations

import fcntl
import math
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

import bench
from bench._cluster.backend import UNLIMITED, Autopsy, Ending, Limits, Queue, Resources, Task
from bench._home import Home
from bench._worker.environment import installed_versions
from bench._worker.orders import Workspace

_CHUNKS_PER_WORKER = 16
_LOG_TAIL_CHARACTERS = 2000
_STOP_SECONDS = 10


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def local_limits(workers: int | None) -> Limits:
    workers = workers or available_cores()
    return Limits(
        usual=UNLIMITED,
        caps=UNLIMITED,
        array_size=sys.maxsize,
        queued=sys.maxsize,
        jobs_per_chunk=1000,
        result_delay=0,
        patience=math.inf,
        # Small chunks even out the load, which a single worker has no use for.
        wanted_chunks=_CHUNKS_PER_WORKER * workers if workers > 1 else 1,
        shortest_chunk_seconds=0.5,
    )


class LocalBackend:
    """A submission is one pool process. It holds a file lock while it lives, which no reused id can fake."""

    def __init__(self, home: Home, workspace: Workspace, workers: int | None, owner: int | None) -> None:
        self._home, self._workspace, self._owner = home, workspace, owner
        self._workers = workers or available_cores()
        self.limits = local_limits(workers)

    def versions(self, libraries: Collection[str]) -> dict[str, str]:
        return installed_versions(libraries)

    def stage(self, tables: Collection[str]) -> None:
        for folder in (self._workspace.results, self._workspace.logs, self._workspace.tables):
            folder.mkdir(parents=True, exist_ok=True)
        for content_hash in tables:
            link = self._workspace.table(content_hash)
            link.unlink(missing_ok=True)
            link.symlink_to(os.path.relpath(self._home.table(content_hash), link.parent))

    def submit(self, submission: str, chunks: int, resources: Resources) -> None:
        command = [sys.executable, "-P", "-m", "bench._worker", str(self._workspace.root), submission]
        command += [f"--workers={self._workers}"] + [f"--owner={self._owner}"] * (self._owner is not None)
        search_path = [str(Path(bench.__file__).parents[1]), os.environ.get("PYTHONPATH")]
        with (
            self._pool_file(submission).open("w") as lock,
            self._workspace.log(submission, "pool").open("w") as log,
        ):
            fcntl.flock(lock, fcntl.LOCK_EX)
            pool = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, search_path))},
            )
            lock.write(f"{pool.pid} {chunks}")
        threading.Thread(target=pool.wait, daemon=True).start()

    def poll(self) -> Queue:
        pools = self._live_pools()
        return Queue(
            {Task(name, index): "RUNNING" for name, (_, chunks) in pools.items() for index in range(chunks)},
            {},
            {},
        )

    def collect(self) -> list[Path]:
        self._workspace.outbox.mkdir(parents=True, exist_ok=True)
        for path in self._workspace.results.glob("[!.]*.parquet"):
            with suppress(FileNotFoundError):
                path.replace(self._workspace.outbox / path.name)
        return sorted(self._workspace.outbox.iterdir())

    def acknowledge(self) -> None:
        shutil.rmtree(self._workspace.outbox)

    def examine(self, tasks: Sequence[Task], queue: Queue) -> list[Autopsy]:
        workspace = self._workspace
        return [
            Autopsy(
                Ending.OTHER,
                _text(workspace.journal(*task)),
                (_text(workspace.log(task.submission, "pool")) + _text(workspace.log(*task)))[
                    -_LOG_TAIL_CHARACTERS:
                ],
            )
            for task in tasks
        ]

    def cancel(self, submissions: Collection[str]) -> None:
        for how in (signal.SIGTERM, signal.SIGKILL):
            for name, (pid, _) in self._live_pools().items():
                if name in submissions:
                    with suppress(ProcessLookupError):
                        os.killpg(pid, how)
            self.pause(_STOP_SECONDS)

    def clean(self) -> None:
        for folder in (self._workspace.results, self._workspace.logs, self._workspace.tables):
            shutil.rmtree(folder, ignore_errors=True)

    def pause(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and self._live_pools():
            time.sleep(0.05)

    def close(self) -> None:
        """Nothing is held open."""

    def _pool_file(self, submission: str) -> Path:
        return self._workspace.logs / f"{submission}.pool"

    def _live_pools(self) -> dict[str, tuple[int, int]]:
        """Submission to process id and number of chunks."""
        live = {}
        for path in self._workspace.logs.glob("*.pool"):
            with suppress(FileNotFoundError, ValueError), path.open() as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    pid, chunks = map(int, lock.read().split())
                    live[path.stem] = (pid, chunks)
        return live


def _text(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""
