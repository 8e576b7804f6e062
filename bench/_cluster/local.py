"""The local back end: a pool of worker processes on this machine's cores and GPUs."""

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
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import bench
from bench._cluster.backend import (
    UNLIMITED,
    ArrayTask,
    ExitInfo,
    ExitReason,
    Hardware,
    Limits,
    Queue,
    RefusedError,
    SubmitRequest,
    UnreachableError,
)
from bench._home import Home
from bench._host import host_id, machine_id
from bench._worker.environment import GPU_VARIABLE, installed_versions
from bench._worker.journal import running_jobs
from bench._worker.workspace import Workspace

_CHUNKS_PER_WORKER = 16
_LOG_TAIL_CHARACTERS = 2000
_STOP_SECONDS = 10


def local_limits(workers: int | None) -> Limits:
    """Return the limits of this machine, which has none on time, memory or the queue."""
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


class _Pool(NamedTuple):
    """What a pool's lock file says of it."""

    pid: int
    chunks: int
    is_on_this_host: bool


class LocalBackend:
    """Runs each submission as one pool process.

    A pool holds a file lock while it lives, which no reused id can fake.

    The jobs of a pool need the same hardware. A run's pools take turns, so that each has the whole machine. A
    pool may be on any host that shares the home, so it is watched and stopped through files.
    """

    def __init__(self, home: Home, workspace: Workspace, workers: int | None, owner: int | None) -> None:
        self._home, self._workspace, self._owner = home, workspace, owner
        self._workers = workers or available_cores()
        # Unless the user has fixed the number of workers, other runs on the machine get their share.
        self._shares = workers is None
        self.limits = local_limits(workers)

    def versions(self, libraries: Collection[str]) -> dict[str, str]:
        return installed_versions(libraries)

    def has_gpus(self) -> bool:
        return bool(available_gpus())

    def stage(self, tables: Collection[str]) -> None:
        for folder in (self._workspace.results, self._workspace.logs, self._workspace.tables):
            folder.mkdir(parents=True, exist_ok=True)
        for content_hash in tables:
            link = self._workspace.table(content_hash)
            link.unlink(missing_ok=True)
            link.symlink_to(os.path.relpath(self._home.table(content_hash), link.parent))

    def submit(self, request: SubmitRequest) -> None:
        """Start a pool, which inherits the lock that shows it alive."""
        workspace, name = self._workspace, request.submission
        command = self._pool_command(name, request.hardware)
        self._wanted_file(name).touch()
        search_path = [str(Path(bench.__file__).parents[1]), os.environ.get("PYTHONPATH")]
        with self._pool_file(name).open("w") as lock, workspace.log(name, "pool").open("w") as log:
            fcntl.flock(lock, fcntl.LOCK_EX)
            pool = subprocess.Popen(
                [*command, f"--holds={lock.fileno()}"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, search_path))},
            )
            lock.write(f"{pool.pid} {request.chunks} {host_id()}")
        threading.Thread(target=pool.wait, daemon=True).start()

    def _pool_command(self, submission: str, hardware: Hardware) -> list[str]:
        """Build the command line of a submission's pool."""
        command = [sys.executable, "-P", "-m", "bench._worker", str(self._workspace.root), submission]
        command += self._worker_options(hardware)
        if hardware.gpus:
            # Two jobs on one GPU can exhaust its memory, so other runs of this home wait too.
            gpu_lock = self._home.lock(f"gpus-{machine_id()}")
            command.append(f"--turn={gpu_lock.lock_file}")
        command += [
            f"--turn={self._workspace.logs / 'turn.lock'}",
            f"--status-file={self._status_file(submission)}",
            f"--pools={self._home.scratch / 'pools' / machine_id()}",
            f"--while-exists={self._wanted_file(submission)}",
        ]
        if self._shares:
            command.append("--shares")
        if self._owner is not None:
            command.append(f"--owner={self._owner}")
        return command

    def _worker_options(self, hardware: Hardware) -> list[str]:
        """Return the options for as many workers as the cores and GPUs have room for."""
        if lacking := shortfall(hardware, self._workers):
            raise RefusedError(f"a learner {lacking}")
        workers = max(1, self._workers // hardware.cores)
        options = [f"--cores={hardware.cores}"]
        if hardware.gpus:
            devices = available_gpus()
            workers = min(workers, len(devices) // hardware.gpus)
            for first in range(0, workers * hardware.gpus, hardware.gpus):
                options.append(f"--gpus={','.join(devices[first : first + hardware.gpus])}")
        return [*options, f"--workers={workers}"]

    def poll(self) -> Queue:
        pools = self._live_pools()
        heartbeats = [path for name in pools for path in self._workspace.logs.glob(f"{name}-*.alive")]
        return Queue(
            live={ArrayTask(name, index): "" for name, pool in pools.items() for index in range(pool.chunks)},
            preparing="".join(_text(self._status_file(name)) for name in pools),
            running=running_jobs("".join(map(_text, heartbeats))),
        )

    def collect(self) -> list[Path]:
        self._workspace.outbox.mkdir(parents=True, exist_ok=True)
        for path in self._workspace.results.glob("[!.]*.parquet"):
            with suppress(FileNotFoundError):
                path.replace(self._workspace.outbox / path.name)
        return sorted(self._workspace.outbox.iterdir())

    def acknowledge(self) -> None:
        shutil.rmtree(self._workspace.outbox)

    def examine(self, lost: Sequence[tuple[ArrayTask, int]], queue: Queue) -> list[ExitInfo]:
        workspace, exit_infos = self._workspace, []
        for (name, _), chunk in lost:
            log = _text(workspace.log(name, "pool")) + _text(workspace.log(name, chunk))
            journal = _text(workspace.journal(name, chunk))
            exit_infos.append(ExitInfo(ExitReason.OTHER, journal, log[-_LOG_TAIL_CHARACTERS:]))
        return exit_infos

    def cancel(self, submissions: Collection[str]) -> None:
        """Tell the pools to stop, and kill those on this host that do not."""

        def pools() -> list[_Pool]:
            return [pool for name, pool in self._live_pools().items() if name in submissions]

        for name in submissions:
            self._wanted_file(name).unlink(missing_ok=True)
        _wait_while(pools, _STOP_SECONDS)
        # A pool that hangs can be killed only where its pid means that pool.
        for pool in pools():
            if pool.is_on_this_host:
                # macOS refuses to signal a group of which only zombies are left.
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(pool.pid, signal.SIGKILL)
        _wait_while(pools, _STOP_SECONDS)
        if pools():
            raise UnreachableError("local workers were told to stop, and have not done so yet")

    def clean(self) -> None:
        for folder in (self._workspace.results, self._workspace.logs, self._workspace.tables):
            shutil.rmtree(folder, ignore_errors=True)

    def pause(self, seconds: float) -> None:
        _wait_while(self._live_pools, seconds)

    def close(self) -> None:
        """Nothing is held open."""

    def _pool_file(self, submission: str) -> Path:
        return self._workspace.logs / f"{submission}.pool"

    def _status_file(self, submission: str) -> Path:
        return self._workspace.logs / f"{submission}.news"

    def _wanted_file(self, submission: str) -> Path:
        """Return the file whose removal stops the pool."""
        return self._workspace.logs / f"{submission}.wanted"

    def _live_pools(self) -> dict[str, _Pool]:
        """Return the pools that hold their locks, by submission."""
        live = {}
        for path in self._workspace.logs.glob("*.pool"):
            with suppress(FileNotFoundError, ValueError), path.open() as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    pid, chunks, *host = lock.read().split()
                    live[path.stem] = _Pool(int(pid), int(chunks), is_on_this_host=host == [host_id()])
        return live


def _wait_while(condition: Callable[[], object], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and condition():
        time.sleep(0.05)


def _text(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


def available_cores() -> int:
    """Count the cores that this process may use, within its CPU affinity and a container's CPU quota."""
    # It imports numpy, which parsing the DAG file must not wait for.
    import joblib

    return int(joblib.cpu_count())


def available_gpus() -> list[str]:
    """List the GPUs by CUDA's names: those that the environment allows, or else all that the driver has."""
    if GPU_VARIABLE in os.environ:
        named = [name.strip() for name in os.environ[GPU_VARIABLE].split(",")]
        return [name for name in named if name not in ("", "-1")]
    if shutil.which("nvidia-smi") is None:
        return []
    listed = subprocess.run(
        ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True
    )
    return listed.stdout.split() if listed.returncode == 0 else []


def shortfall(hardware: Hardware, workers: int | None) -> str | None:
    """Say why this machine cannot run such a job.

    Asking for more workers than cores overrides their count.
    """
    cores = max(available_cores(), workers or 1)
    if hardware.cores > cores:
        return (
            f"asks for {hardware.cores} cores, and this machine has {cores}. "
            "Lower `cores` in its `resources`, or run on a cluster."
        )
    if hardware.gpus and hardware.gpus > (gpus := len(available_gpus())):
        return (
            f"asks for `gpus: {hardware.gpus}`, and this machine shows {gpus or 'none'}. "
            f"Run on a cluster, or list the GPUs in {GPU_VARIABLE}."
        )
    return None
