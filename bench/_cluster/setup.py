"""Building the workers' Python environment on a cluster, and trying each link from here to it."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager

from bench._cluster import slurm_commands
from bench._cluster.backend import ClusterError
from bench._cluster.settings import Cluster
from bench._cluster.shell import Remote, quote_path
from bench._cluster.slurm import SlurmBackend
from bench._errors import InputError
from bench._home import Home
from bench._wording import Say
from bench._worker.environment import installed_versions
from bench._worker.workspace import Workspace

_Version = tuple[int, int]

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
# Only some jobs import these, so an environment without them passes the check.
OCCASIONAL_LIBRARIES = ("cloudpickle", "pandas")
_OLDEST_PYTHON, _NEWEST_PYTHON = (3, 11), (3, 20)
_SHOW_VERSION = "import sys; print(*sys.version_info[:2])"
_IMPORT_ALL = "import filelock, numba, pyarrow.parquet, pydantic, yaml, skopt"


def set_up(home: Home, cluster: Cluster, extra: list[str], say: Say) -> None:
    """Build the environment in the workdir, with this machine's versions as far as its Python allows."""
    if cluster.python:
        raise InputError(
            f"The cluster file names its own `python`, {cluster.python}. Remove that line first."
        )
    names = list(dict.fromkeys([*WORKER_LIBRARIES, *OCCASIONAL_LIBRARIES, *extra]))
    versions, local_python = installed_versions(names), (sys.version_info[0], sys.version_info[1])
    with closing(SlurmBackend(home, Workspace(home.scratch), "setup", cluster)) as backend:
        python = _environment(backend.remote, quote_path(f"{cluster.workdir}/env"), local_python, say)
        if python != local_python:
            say(f"note: Python is {_dotted(python)} there and {_dotted(local_python)} here")
        for bound in _bounds(python, local_python):
            packages = [f"{name}{bound}{versions[name]}" if name in versions else name for name in names]
            say(f"Installing {', '.join(packages)}")
            # Another Python may lack a wheel, and compiling SciPy on a login node is no way out.
            wheels = "" if python == local_python else f"--only-binary={','.join(WORKER_LIBRARIES)}"
            code, _, errors = backend.remote.attempt(
                f"{backend.python} -m pip install --no-input {wheels} -- {shlex.join(packages)} >&2"
            )
            if code == 0:
                say(f"The environment is ready in {cluster.workdir}/env.")
                return
    raise ClusterError(f"building the environment failed on the cluster: {errors[-2000:]}")


def _bounds(there: _Version, here: _Version) -> list[str]:
    """Return the version operators to try in turn, from the two Pythons. pip takes the newest that fits."""
    if there == here:
        return ["=="]
    return ["<="] if there < here else ["==", ">="]


def _environment(remote: Remote, folder: str, local_python: _Version, say: Say) -> _Version:
    """Make sure that the venv works, and return its Python's version.

    One that is unfinished, or that a purge has broken, is made anew.
    """
    code, output, _ = remote.attempt(f"{folder}/bin/python -c '{_IMPORT_ALL}; {_SHOW_VERSION}'")
    if code == 0:
        remote.run("adding pip", f"[ -x {folder}/bin/pip ] || {folder}/bin/python -m ensurepip >&2")
        return _version(output.splitlines()[-1])
    names = [f"python3.{minor}" for minor in range(_OLDEST_PYTHON[1], _NEWEST_PYTHON[1] + 1)]
    listing = remote.run(
        "looking for Python",
        f"""for name in {" ".join(names)} python3 python; do
            version=$($name -c 'import ensurepip, venv; {_SHOW_VERSION}' 2>/dev/null) && echo $name $version
        done; true""",
    )
    versions = {line.split()[0]: _version(line) for line in listing.splitlines()}
    usable = [name for name in versions if versions[name] >= _OLDEST_PYTHON]
    if not usable:
        raise ClusterError(
            "the cluster has no Python 3.11 or newer with venv. "
            "Load one in a `setup` line of the cluster file."
        )
    # A newer Python can usually take this machine's versions, and an older one often cannot.
    name = min(
        usable, key=lambda name: (versions[name] < local_python, abs(versions[name][1] - local_python[1]))
    )
    # pip would take a package that has lost files for installed. A user may have added to the old one.
    moved = remote.run(
        "building the environment",
        f"""if [ -e {folder} ]; then
            aside=$(mktemp -d {folder}-broken-XXXX) && mv {folder} "$aside" && echo "$aside" || exit
        fi
        {name} -m venv {folder} >&2""",
    )
    if moved:
        say(f"note: the old environment did not work. It is now in {moved.strip()}, and can be deleted.")
    return versions[name]


def _version(line: str) -> _Version:
    major, minor = line.split()[-2:]
    return int(major), int(minor)


def _dotted(version: _Version) -> str:
    return f"{version[0]}.{version[1]}"


def check_links(home: Home, cluster: Cluster, say: Say) -> None:
    """Test every link up to Slurm's controller. Raises ClusterError that names the first broken one."""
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
    """Report the block as a working link, or name it in the ClusterError that it raises."""
    try:
        yield
    except ClusterError as error:
        raise ClusterError(f"Broken link: {name}: {error}") from None
    say(f"ok: {name}")
