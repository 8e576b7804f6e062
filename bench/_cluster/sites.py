"""Sites: this machine, or a Slurm cluster. No other module chooses between them."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from bench._atomic import write_text
from bench._cluster.backend import Backend, Hardware
from bench._cluster.local import LocalBackend, local_limits, shortfall
from bench._cluster.settings import LOCAL, Cluster, load_cluster
from bench._cluster.slurm import SlurmBackend, limits_of
from bench._home import Home
from bench._worker.environment import installed_versions
from bench._worker.workspace import Workspace


class Site:
    """All that is known of a site without connecting to it."""

    def __init__(self, home: Home, name: str, settings: dict[str, Any] | None, workers: int | None) -> None:
        """A run stores `settings`, which outlast the cluster's file. This machine has none."""
        self._home, self._workers, self.name, self.settings = home, workers, name, settings
        self._cluster = None if settings is None else Cluster.model_validate(settings)
        self.limits = local_limits(workers) if self._cluster is None else limits_of(self._cluster)

    def connect(self, workspace: Workspace, run_id: str, owner: int | None) -> Backend:
        """Open the site's back end. Where it can, that stops its work when the process `owner` ends."""
        if self._cluster is None:
            return LocalBackend(self._home, workspace, self._workers, owner)
        return SlurmBackend(self._home, workspace, run_id, self._cluster)

    def shortfall(self, hardware: Hardware) -> str | None:
        """Say why such a job cannot run there, to follow its learner's name. Slurm says so later."""
        return shortfall(hardware, self._workers) if self._cluster is None else None

    def known_versions(self, libraries: Collection[str]) -> dict[str, str]:
        """Return the libraries' versions at the site, as far as they are known here."""
        versions = installed_versions(libraries)
        # The next run on the cluster writes the file again.
        with suppress(FileNotFoundError, ValueError):
            versions |= json.loads(self._home.cluster_versions(self.name).read_text())
        return versions

    def remember_versions(self, versions: Mapping[str, str]) -> None:
        if self._cluster is not None:
            write_text(self._home.cluster_versions(self.name), json.dumps(versions))


def load_site(home: Home, name: str, workers: int | None = None) -> Site:
    """Return this machine, or the cluster whose file has this name."""
    return Site(home, name, None if name == LOCAL else load_cluster(home, name).as_written(), workers)
