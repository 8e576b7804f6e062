"""A run's lease, which alone says whether anybody is taking the run to its end.

The driver acquires it when it plans or attaches to the run, renews it at each poll, and releases it once the
report is written or the run is detached. While it is held, no other driver attaches and `prune` keeps away.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict, ValidationError

from bench._atomic import write_text
from bench._home import Home
from bench._runs.request import is_running_here, process_of

if TYPE_CHECKING:
    from filelock import BaseFileLock


class Lease(BaseModel):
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

    @property
    def is_valid(self) -> bool:
        """A command's lease ends with its process.

        A DAG run's never lapses, as its scheduler may come back. The warden releases it instead.
        """
        return process_of(self.holder) is None or is_running_here(self.holder)


class LeaseFile:
    """Where a run's lease is stored. A missing or damaged file means that nobody holds it."""

    def __init__(self, home: Home, run_id: str) -> None:
        self._home, self._run_id = home, run_id
        self.path = home.runs / run_id / "lease.json"

    def read(self) -> Lease | None:
        try:
            return Lease.model_validate_json(self.path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    @property
    def is_held(self) -> bool:
        lease = self.read()
        return lease is not None and lease.is_valid

    @property
    def local_pid(self) -> int | None:
        """The holder's pid, if it is a live process on this host."""
        lease = self.read()
        return process_of(lease.holder) if lease and is_running_here(lease.holder) else None

    def acquire(self, holder: str, *, airflow: str | None = None) -> None:
        """Give the lease to this driver. The caller has made sure that no other one holds it."""
        with self._lock():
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

    @contextmanager
    def held_by(self, holder: str) -> Iterator[None]:
        self.acquire(holder)
        try:
            yield
        finally:
            self.release(holder)

    def _update(self, **changes: object) -> None:
        with self._lock():
            lease = self.read()
            if lease is not None and (changed := lease.model_copy(update=changes)) != lease:
                self._write(changed)

    def _write(self, lease: Lease) -> None:
        write_text(self.path, lease.model_dump_json())

    def _lock(self) -> BaseFileLock:
        """Not the run's lock, which a poll may hold for minutes."""
        return self._home.lock(f"lease-{self._run_id}")
