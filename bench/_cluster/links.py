"""Trying each link from here to Slurm's controller and the workers' Python."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager

from bench._cluster import slurm_commands
from bench._cluster.backend import ClusterError
from bench._cluster.settings import Cluster
from bench._cluster.setup import OCCASIONAL_LIBRARIES, WORKER_LIBRARIES, Say
from bench._cluster.shell import quote_path
from bench._cluster.slurm import SlurmBackend
from bench._home import Home
from bench._worker.environment import installed_versions
from bench._worker.orders import Workspace


def check_links(home: Home, cluster: Cluster, say: Say) -> None:
    """Every link up to Slurm's controller. Raises ClusterError that names the first broken one."""
    with closing(SlurmBackend(home, Workspace(home.scratch), "check", cluster)) as backend:
        remote, workdir = backend.remote, quote_path(cluster.workdir)
        with link("login and setup lines", say):
            remote.run("a first command", "true")
        with link("workdir", say):
            remote.run(
                "writing",
                f'mkdir -p {workdir} && file=$(mktemp -p {workdir}) && echo x >"$file" && rm "$file"',
            )
        with link("Slurm's commands", say):
            missing = 'command -v $each >/dev/null || { echo "$each is not on the PATH" >&2; exit 1; }'
            remote.run("finding them", f"for each in sbatch squeue scancel; do {missing}; done")
        with link("Slurm's controller", say):
            backend.poll()
        with link("Python and its libraries", say):
            libraries = (*WORKER_LIBRARIES, *OCCASIONAL_LIBRARIES, "lightgbm", "xgboost", "catboost")
            there, here = backend.versions(libraries), installed_versions(libraries)
            absent = [name for name in WORKER_LIBRARIES if name not in there]
            if absent:
                raise ClusterError(f"missing: {', '.join(absent)}. Run `benchgrid cluster setup NAME`.")
    for name in libraries:
        if there.get(name) != here.get(name):
            say(f"note: {name} is {there.get(name, 'missing')} there and {here.get(name, 'missing')} here")


def note_idle_cores(home: Home, cluster: Cluster, submission: str, say: Say) -> None:
    """Say so if Slurm gave this submission's task more cores than it has workers."""
    with closing(SlurmBackend(home, Workspace(home.scratch), "check", cluster)) as backend:
        _, output, _ = backend.remote.attempt(slurm_commands.granted_cpus(cluster, submission))
    granted = re.search(r"^(\d+) (\d+)", output, re.MULTILINE)
    cores = int(granted[1]) // int(granted[2]) if granted else 0
    if cores > cluster.workers_per_task:
        say(
            f"note: Slurm gave the task {cores} cores, and it used {cluster.workers_per_task}. "
            f"If the partition gives out whole nodes, write `workers_per_task: {cores}` in the cluster file."
        )


@contextmanager
def link(name: str, say: Say) -> Iterator[None]:
    try:
        yield
    except ClusterError as error:
        raise ClusterError(f"Broken link: {name}: {error}") from None
    say(f"ok: {name}")
