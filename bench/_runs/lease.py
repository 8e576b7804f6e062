"""A run's lease, which alone says whether anybody is taking the run to its end.

The driver acquires it when it plans or attaches to the run, renews it at each poll, and releases it once the
report is written or the run is detached. While it is held, no other driver attaches and `prune` keeps away.
"""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict, ValidationError

from bench._atomic import write_text
from bench._home import Home
from bench._runs.request import is_on_this_host, is_running_here, process_of

if TYPE_CHECKING:
    from filelock import BaseFileLock

# The descriptors of the locks by which this process shows other hosts that it is alive.
_liveness_locks: dict[Path, int] = {}


class Lease(BaseModel):
    """Says which driver is taking a run to its end."""

    model_config = ConfigDict(frozen=True)

    # A driver: a command or a DAG run.
    holder: str
    renewed_at: float
    # The Airflow whose tasks poll the run. Several may use one home.
    airflow: str | None = None
    # Why Airflow starts no task of the holder's DAG for now.
    pause_reason: str | None = None

    @property
    def seconds_since_renewal(self) -> float:
        return time.time() - self.renewed_at


class LeaseFile:
    """Where a run's lease is stored. A missing or damaged file means that nobody holds it."""

    def __init__(self, home: Home, run_id: str) -> None:
        self._home, self._run_id = home, run_id
        self.path = home.runs / run_id / "lease.json"
        self._liveness_path = home.root / "locks" / f"holder-{run_id}.lock"

    def read(self) -> Lease | None:
        try:
            return Lease.model_validate_json(self.path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    @property
    def is_held(self) -> bool:
        """Whether a live driver holds the lease.

        A command's lease ends with its process.

        A DAG run's never lapses, as its scheduler may come back. The watchdog releases it instead.
        """
        lease = self.read()
        if lease is None or process_of(lease.holder) is None:
            return lease is not None
        return is_running_here(lease.holder) if is_on_this_host(lease.holder) else self._is_alive_elsewhere()

    @property
    def local_pid(self) -> int | None:
        """The holder's pid, if it is a live process on this host."""
        lease = self.read()
        return process_of(lease.holder) if lease and is_running_here(lease.holder) else None

    def acquire(self, holder: str, *, airflow: str | None = None) -> None:
        """Give the lease to this driver. The caller has made sure that no other one holds it."""
        with self._lock():
            if is_on_this_host(holder) and self._liveness_path not in _liveness_locks:
                _liveness_locks[self._liveness_path] = os.open(
                    self._liveness_path, os.O_RDWR | os.O_CREAT, 0o666
                )
                # Unlike `flock`, this kind is not passed on to a fork, which might outlive the holder.
                fcntl.lockf(_liveness_locks[self._liveness_path], fcntl.LOCK_SH)
            self._write(Lease(holder=holder, renewed_at=time.time(), airflow=airflow))

    def renew(self) -> None:
        self._update(renewed_at=time.time())

    def set_pause_reason(self, reason: str | None) -> None:
        self._update(pause_reason=reason)

    def release(self, holder: str) -> None:
        """Remove the lease, unless another driver has acquired it since."""
        with self._lock():
            lease = self.read()
            if lease is None or lease.holder == holder:
                self.path.unlink(missing_ok=True)
                if self._liveness_path in _liveness_locks:
                    os.close(_liveness_locks.pop(self._liveness_path))

    @contextmanager
    def held_by(self, holder: str) -> Iterator[None]:
        self.acquire(holder)
        try:
            yield
        finally:
            self.release(holder)

    def _is_alive_elsewhere(self) -> bool:
        """Probe the holder's lock. Probes take turns, or one would take another for the holder."""
        with self._lock(), self._liveness_path.open("a") as probe:
            try:
                fcntl.lockf(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError):
                return True
        return False

    def _update(self, **changes: object) -> None:
        with self._lock():
            lease = self.read()
            if lease is not None and (changed := lease.model_copy(update=changes)) != lease:
                self._write(changed)

    def _write(self, lease: Lease) -> None:
        write_text(self.path, lease.model_dump_json())

    def _lock(self) -> BaseFileLock:
        """Return the lease's own lock. A poll may hold the run's lock for minutes."""
        return self._home.lock(f"lease-{self._run_id}")
