"""The Slurm back end. Everything goes up and comes back through the shell; no file system is shared."""

from __future__ import annotations

import hashlib
import json
import math
import shlex
import shutil
import tarfile
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import cachetools

import bench
from bench._cluster import slurm_commands, slurm_replies
from bench._cluster.backend import (
    ArrayTask,
    ArrayTooLargeError,
    ClusterError,
    ExitInfo,
    Hardware,
    Limits,
    PurgedError,
    Queue,
    QueueFullError,
    RefusedError,
    Resources,
    SubmitRequest,
    UnreachableError,
)
from bench._cluster.settings import Cluster
from bench._cluster.shell import Remote, open_shell, quote_path
from bench._hashing import digest
from bench._home import Home
from bench._worker import environment
from bench._worker.journal import ALIVE_MINUTES, running_jobs
from bench._worker.workspace import Workspace

# The remote workspace's files, as seen from its own folder.
_REMOTE = Workspace(Path())
# Names all that was uploaded, so that a purge of the scratch file system shows.
_INVENTORY = "inventory"
_MIN_POLL_SECONDS = 1.0
_FULL_BELOW_KILOBYTES = 1024
_PURGED = 96
# A script travels as one argument, which Linux limits to 128 KB.
_NAMES_PER_COMMAND = 200


class SlurmBackend:
    """Runs each submission as a Slurm array.

    Watching and stopping tasks go on after a failed `setup` line, whose files may have been purged.
    """

    def __init__(self, home: Home, workspace: Workspace, run_id: str, cluster: Cluster) -> None:
        self._home, self._workspace, self._cluster = home, workspace, cluster
        self.remote = Remote(open_shell(home, cluster), cluster.setup, home.scratch)
        self._folder = quote_path(f"{cluster.workdir}/runs/{run_id}")
        self.python = quote_path(cluster.python or f"{cluster.workdir}/env/bin/python")
        self.limits = limits_of(cluster)
        self._has_arrays = cluster.max_array_size > 1

    def versions(self, libraries: Collection[str]) -> dict[str, str]:
        """Run `environment.py` with the cluster's Python, and return the versions that it prints."""
        with Path(environment.__file__).open("rb") as program:
            code, output, errors = self.remote.attempt(f"{self.python} - {shlex.join(libraries)}", program)
        if code:
            raise ClusterError(
                f"the cluster has no working Python for benchgrid: {errors}\n"
                "Run `benchgrid cluster setup NAME`, or set `python` in the cluster file."
            )
        return dict(json.loads(output.splitlines()[-1]))

    def has_gpus(self) -> bool:
        """Ask `sbatch --test-only` whether a task with a GPU would be taken."""
        request = SubmitRequest("gpu-probe", 1, 1, self.limits.usual, Hardware(1, 1))
        code, _, errors = self.remote.attempt(slurm_commands.trial_sbatch(self._cluster, request))
        if not code:
            return True
        if isinstance(slurm_replies.submission_error(errors), QueueFullError | UnreachableError):
            # That says nothing about GPUs.
            listed = self.remote.run("listing GPUs", slurm_commands.generic_resources(self._cluster))
            return "gpu:" in listed
        if self._cluster.gpu_sbatch_options:
            raise RefusedError(f"Slurm refuses a task with a GPU and the `gpu_sbatch_options`: {errors}")
        return False

    def stage(self, tables: Collection[str]) -> None:
        """Upload benchgrid's source, the plan, the user's code and the tables, with an inventory of them."""
        # cachetools is plain Python, and travels along so that no cluster's environment has to have it.
        packages = [Path(package.__path__[0]) for package in (bench, cachetools)]
        sources = {
            str(path.relative_to(package.parent)): path
            for package in packages
            for path in sorted(package.rglob("*.py"))
        }
        release = digest(
            {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in sources.items()}
        )
        # One folder per release, shared by all runs, so that its kernels are compiled once.
        shared = quote_path(f"{self._cluster.workdir}/code/{release}")
        user_code = [path for path in self._workspace.user_code.rglob("*") if path.is_file()]
        inputs = {str(_REMOTE.table(name)): self._home.table(name) for name in tables}
        inputs |= self._local_files(self._workspace.plan, *user_code)
        inventory = self._workspace.root / _INVENTORY
        names = [str(_REMOTE.logs), *inputs, *(f"{slurm_commands.CODE_LINK}/{name}" for name in sources)]
        inventory.write_text("".join(f"{name}\0" for name in names))
        self._upload(
            {f"library/{name}": path for name, path in sources.items()}
            | inputs
            | self._local_files(inventory),
            f"""mkdir -p {_REMOTE.results} {_REMOTE.outbox} {_REMOTE.logs} "$(dirname {shared})" || exit
            if [ -d {shared} ] || ! mv -T library {shared}; then
                # Other runs may be using it, so only what a purge took is put back.
                tar -cf - -C library . | tar -xmof - --skip-old-files -C {shared} || exit
            fi
            rm -rf library && ln -sfn {shared} {slurm_commands.CODE_LINK}""",
        )

    def submit(self, request: SubmitRequest) -> None:
        """Upload the chunks, and submit them as an array or, where the site has none, as a plain job."""
        self._upload(
            self._local_files(self._workspace.chunks(request.submission), *request.files),
            f"[ ! -e {_INVENTORY} ] || printf '%s\\0' {_REMOTE.chunks(request.submission)} >>{_INVENTORY}",
        )
        try:
            self._sbatch(request, as_array=self._has_arrays or request.tasks > 1)
        except ArrayTooLargeError:
            if request.tasks > 1:
                raise
            # The site has MaxArraySize=0.
            self._has_arrays = False
            self._sbatch(request, as_array=False)

    def _sbatch(self, request: SubmitRequest, *, as_array: bool) -> None:
        # The job's id is never parsed: sites print all sorts of things. Tasks are found by name.
        code, _, errors = self.remote.attempt(
            slurm_commands.sbatch(self._cluster, request, self._folder, self.python, as_array=as_array)
        )
        if code:
            raise slurm_replies.submission_error(errors)

    def poll(self) -> Queue:
        """List the tasks with squeue, and read the running jobs' heartbeats in the same command."""
        heartbeats = (
            f"find {self._folder}/{_REMOTE.logs} -name '*.alive' -mmin -{ALIVE_MINUTES} -exec cat {{}} +"
        )
        script = f"{slurm_commands.squeue(self._cluster)}\n{heartbeats} 2>/dev/null; true"
        code, listing, errors = self.remote.attempt(script, strict=False)
        if code:
            # The shell's own codes say that there is no such command; any other failure may pass.
            raise (ClusterError if code in (126, 127) else UnreachableError)(f"squeue failed: {errors}")
        return replace(slurm_replies.parse_queue(listing), running=running_jobs(listing))

    def collect(self) -> list[Path]:
        """Move finished results to the remote outbox, and download all of it as a tar stream."""
        inbox = self._workspace.outbox
        shutil.rmtree(inbox, ignore_errors=True)
        inbox.mkdir(parents=True)
        script = f"""cd {self._folder} 2>/dev/null || exit 0
            mkdir -p {_REMOTE.outbox} || exit
            find {_REMOTE.results} -name '[!.]*.parquet' -exec mv -t {_REMOTE.outbox} {{}} + 2>/dev/null
            tar -cf - -C {_REMOTE.outbox} ."""
        with self.remote.reply(script, strict=False) as reply:
            if reply.code:
                raise UnreachableError(f"fetching results failed: {reply.errors}")
            if not reply.output.read(1):
                return []
            reply.output.seek(-1, 1)
            with tarfile.open(fileobj=reply.output, mode="r|") as archive:
                for number, member in enumerate(archive):
                    content = archive.extractfile(member) if member.isfile() else None
                    if content is not None:
                        with (inbox / f"{number}.parquet").open("wb") as copy:
                            shutil.copyfileobj(content, copy)
        return sorted(inbox.iterdir())

    def acknowledge(self) -> None:
        # What stays comes again, and is known at home by then.
        self.remote.attempt(f"find {self._folder}/{_REMOTE.outbox} -type f -delete", strict=False)
        shutil.rmtree(self._workspace.outbox)

    def examine(self, lost: Sequence[tuple[ArrayTask, int]], queue: Queue) -> list[ExitInfo]:
        """Read the ends of the chunks' journals and logs, after checking for a purge and a full disk."""
        script = f"""cd {self._folder} && xargs -0 ls -d <{_INVENTORY} >/dev/null || exit {_PURGED}
            while read -r file; do
                tail -c 2000 "$file" | tr -d '\\0'; printf '\\0'
            done 2>/dev/null
            df -Pk . | awk 'END {{ print $4 }}'"""
        with self.remote.scratch_file() as names:
            for (name, number), chunk in lost:
                files = (
                    _REMOTE.journal(name, chunk),
                    _REMOTE.log(name, chunk),
                    slurm_commands.log(name, number),
                )
                names.write("".join(f"{file}\n" for file in files).encode())
            names.seek(0)
            code, output, errors = self.remote.attempt(script, names)
        if code == _PURGED:
            raise PurgedError(f"files of the run are gone from {self._cluster.workdir}: {errors[:300]}")
        *texts, free = output.split("\0")
        if code or len(texts) != 3 * len(lost):
            raise ClusterError(f"reading logs failed on the cluster: {errors[-2000:]}")
        if free.strip().isdigit() and int(free) < _FULL_BELOW_KILOBYTES:
            raise ClusterError(f"the cluster's disk is full at {self._cluster.workdir}. Free some space.")
        return [
            slurm_replies.exit_info(queue.ended.get(task, ""), *texts[3 * index : 3 * index + 3])
            for index, (task, _) in enumerate(lost)
        ]

    def cancel(self, submissions: Collection[str]) -> None:
        names = list(submissions)
        for first in range(0, len(names), _NAMES_PER_COMMAND):
            script = slurm_commands.scancel(self._cluster, names[first : first + _NAMES_PER_COMMAND])
            code, _, errors = self.remote.attempt(script, strict=False)
            if code:
                raise UnreachableError(f"scancel failed: {errors}")

    def clean(self) -> None:
        # A task that is still being killed may write into the folder; then a little of it stays.
        self.remote.attempt(f"rm -rf {self._folder}", strict=False)

    def pause(self, seconds: float) -> None:
        time.sleep(max(seconds, _MIN_POLL_SECONDS))

    def close(self) -> None:
        self.remote.close()

    def _local_files(self, *paths: Path) -> dict[str, Path]:
        return {str(path.relative_to(self._workspace.root)): path for path in paths}

    def _upload(self, files: Mapping[str, Path], then: str) -> None:
        """Unpack these files in the run's remote folder, and run the script `then` there."""
        with self.remote.scratch_file() as stream:
            with tarfile.open(fileobj=stream, mode="w", dereference=True) as archive:
                for name, path in files.items():
                    archive.add(path, name)
            stream.seek(0)
            script = f"mkdir -p {self._folder} && cd {self._folder} && tar -xmof - || exit\n{then}"
            self.remote.run(f"uploading to {self._cluster.workdir}", script, stream)


def limits_of(cluster: Cluster) -> Limits:
    """Return the limits that a cluster file sets."""
    workers = cluster.workers_per_task
    return Limits(
        # Slurm rounds limits up to minutes.
        usual=Resources(math.ceil(cluster.time_limit / 60) * 60, cluster.task_memory or math.inf),
        caps=Resources(math.ceil(cluster.time_cap / 60) * 60, cluster.memory_cap),
        array_size=cluster.max_array_size,
        queued=cluster.max_queued,
        jobs_per_chunk=cluster.max_jobs_per_chunk or 5000,
        result_delay=cluster.result_delay,
        patience=cluster.patience,
        # About 500 cores at a time, in at least eight tasks, and a minute of work for each task.
        wanted_chunks=workers * min(max(500 // workers, 8), cluster.max_queued),
        shortest_chunk_seconds=60 / workers,
        workers_per_task=workers,
    )
