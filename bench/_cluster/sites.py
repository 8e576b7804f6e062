"""The kinds of place where jobs run. No other module chooses between them."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from bench._atomic import write_text
from bench._cluster.backend import Backend, Hardware, Limits
from bench._cluster.local import LocalBackend, local_limits
from bench._cluster.machine import shortfall
from bench._cluster.settings import LOCAL, Cluster, load_cluster
from bench._cluster.slurm import SlurmBackend, limits_of
from bench._home import Home
from bench._worker.environment import installed_versions
from bench._worker.orders import Workspace


class Site(ABC):
    """All that is known of a place without connecting to it."""

    name: str
    limits: Limits
    # What a run stores, to find the same place again whatever becomes of the cluster file.
    settings: dict[str, Any] | None

    @abstractmethod
    def connect(self, workspace: Workspace, run_id: str, owner: int | None) -> Backend:
        """Where it can, the back end stops its work when the process `owner` ends."""

    @abstractmethod
    def shortfall(self, hardware: Hardware) -> str | None:
        """Why a job with these needs cannot run there, as words to follow its learner's name."""

    @abstractmethod
    def known_versions(self, libraries: Collection[str]) -> dict[str, str]:
        """The libraries' versions there, as far as is known here."""

    @abstractmethod
    def remember_versions(self, versions: Mapping[str, str]) -> None: ...


class LocalSite(Site):
    def __init__(self, home: Home, workers: int | None) -> None:
        self._home, self._workers = home, workers
        self.name, self.settings, self.limits = LOCAL, None, local_limits(workers)

    def connect(self, workspace: Workspace, run_id: str, owner: int | None) -> Backend:
        return LocalBackend(self._home, workspace, self._workers, owner)

    def shortfall(self, hardware: Hardware) -> str | None:
        return shortfall(hardware, self._workers)

    def known_versions(self, libraries: Collection[str]) -> dict[str, str]:
        return installed_versions(libraries)

    def remember_versions(self, versions: Mapping[str, str]) -> None:
        """They can be looked up at any time."""


class SlurmSite(Site):
    def __init__(self, home: Home, name: str, settings: dict[str, Any]) -> None:
        self._home, self._cluster = home, Cluster.model_validate(settings)
        self.name, self.settings, self.limits = name, settings, limits_of(self._cluster)

    def connect(self, workspace: Workspace, run_id: str, owner: int | None) -> Backend:
        return SlurmBackend(self._home, workspace, run_id, self._cluster)

    def shortfall(self, hardware: Hardware) -> str | None:
        """Only Slurm knows, and it says so at submission."""
        return None

    def known_versions(self, libraries: Collection[str]) -> dict[str, str]:
        versions = installed_versions(libraries)
        # The next run on the cluster writes the file again.
        with suppress(FileNotFoundError, ValueError):
            versions |= json.loads(self._home.cluster_versions(self.name).read_text())
        return versions

    def remember_versions(self, versions: Mapping[str, str]) -> None:
        write_text(self._home.cluster_versions(self.name), json.dumps(versions))


def load_site(home: Home, name: str, workers: int | None = None) -> Site:
    """This machine, or the cluster whose file has this name."""
    return stored_site(home, name, None if name == LOCAL else load_cluster(home, name).as_written(), workers)


def stored_site(home: Home, name: str, settings: dict[str, Any] | None, workers: int | None) -> Site:
    """Only this machine has no settings, and every cluster file describes a Slurm cluster."""
    return LocalSite(home, workers) if settings is None else SlurmSite(home, name, settings)
