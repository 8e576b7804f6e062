"""Preparing a cluster, and trying each link from here to a running array task."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from bench._cluster.backend import ClusterError
from bench._cluster.settings import Cluster
from bench._cluster.shell import quote_path
from bench._cluster.slurm import SlurmBackend
from bench._errors import InputError
from bench._home import Home
from bench._worker.environment import installed_versions
from bench._worker.orders import Workspace

Say = Callable[[str], None]

# All that a worker imports. Airflow is not among them.
WORKER_LIBRARIES = (
    "filelock",
    "numba",
    "numpy",
    "pyarrow",
    "pydantic",
    "pyyaml",
    "scikit-learn",
    "scikit-optimize",
    "scipy",
    "threadpoolctl",
)
_PYTHONS = "python3.11 python3.12 python3.13 python3.14 python3 python"


def set_up(home: Home, cluster: Cluster, extra: list[str], say: Say) -> None:
    """Build the environment in the workdir, with the versions that are installed here."""
    if cluster.python:
        raise InputError(
            f"The cluster file names its own `python`, {cluster.python}. Remove that line first."
        )
    here = installed_versions([*WORKER_LIBRARIES, *extra])
    packages = [f"{name}=={here[name]}" if name in here else name for name in (*WORKER_LIBRARIES, *extra)]
    environment = quote_path(f"{cluster.workdir}/env")
    script = f"""for python in {_PYTHONS} ""; do
            "$python" -c 'import sys, venv; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
        done
        if [ -z "$python" ]; then
            echo 'there is no Python 3.11 or newer. Load one in a `setup` line of the cluster file.' >&2
            exit 1
        fi
        [ -x {environment}/bin/pip ] || "$python" -m venv {environment} >&2 || exit
        {environment}/bin/python -m pip install --no-input -- {shlex.join(packages)} >&2"""
    say(f"Installing {', '.join(packages)}")
    with closing(SlurmBackend(home, Workspace(home.scratch), "setup", cluster)) as backend:
        backend.remote.run("building the environment", script)
    say(f"The environment is ready in {cluster.workdir}/env.")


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
            there, here = backend.versions(WORKER_LIBRARIES), installed_versions(WORKER_LIBRARIES)
            absent = [name for name in WORKER_LIBRARIES if name not in there]
            if absent:
                raise ClusterError(f"missing: {', '.join(absent)}. Run `benchgrid cluster setup NAME`.")
    for name in WORKER_LIBRARIES:
        if there[name] != here.get(name):
            say(f"note: {name} is {there[name]} there and {here.get(name)} here")


@contextmanager
def link(name: str, say: Say) -> Iterator[None]:
    try:
        yield
    except ClusterError as error:
        raise ClusterError(f"Broken link: {name}: {error}") from None
    say(f"ok: {name}")
