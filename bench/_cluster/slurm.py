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
from pathlib import Path

import bench
from bench._cluster import slurm_replies
from bench._cluster.backend import (
    Autopsy,
    ClusterError,
    Limits,
    Queue,
    Resources,
    Task,
    UnreachableError,
)
from bench._cluster.settings import Cluster
from bench._cluster.shell import Remote, open_shell, quote_path, setup_script
from bench._hashing import digest
from bench._home import Home
from bench._worker.orders import Workspace

# The remote workspace's files, as seen from its own folder.
_THERE = Workspace(Path())
_VERSIONS_PROGRAM = """import importlib.metadata as m, json, sys
found = {}
for name in sys.argv[1:]:
    try: found[name] = m.version(name)
    except m.PackageNotFoundError: pass
print(json.dumps(found))"""
_SHORTEST_POLL_SECONDS = 1.0
_FULL_BELOW_KILOBYTES = 1024


class SlurmBackend:
    def __init__(self, home: Home, workspace: Workspace, run_id: str, cluster: Cluster) -> None:
        self._home, self._workspace, self._cluster = home, workspace, cluster
        self.remote = Remote(open_shell(home, cluster), cluster.setup, home.scratch)
        self._folder = quote_path(f"{cluster.workdir}/runs/{run_id}")
        self.python = quote_path(cluster.python or f"{cluster.workdir}/env/bin/python")
        self.limits = limits_of(cluster)

    def versions(self, libraries: Collection[str]) -> dict[str, str]:
        code, output, errors = self.remote.attempt(
            f"{self.python} -c {shlex.join([_VERSIONS_PROGRAM, *libraries])}"
        )
        if code:
            raise ClusterError(
                f"the cluster has no working Python for benchgrid: {errors}\n"
                "Run `benchgrid cluster setup NAME`, or set `python` in the cluster file."
            )
        return dict(json.loads(output.splitlines()[-1]))

    def stage(self, tables: Collection[str]) -> None:
        package = Path(bench.__file__).parent
        sources = {f"bench/{path.relative_to(package)}": path for path in sorted(package.rglob("*.py"))}
        release = digest(
            {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in sources.items()}
        )
        # One folder per release, shared by all runs, so that its kernels are compiled once.
        shared = quote_path(f"{self._cluster.workdir}/code/{release}")
        files = {f"library/{name}": path for name, path in sources.items()}
        files |= {str(_THERE.table(name)): self._home.table(name) for name in tables}
        files |= self._local_files(self._workspace.plan, *self._workspace.own_code.rglob("*.py"))
        self._upload(
            files,
            f"""mkdir -p {_THERE.results} {_THERE.outbox} {_THERE.logs} "$(dirname {shared})" || exit
            [ -d {shared} ] || mv -T library {shared} || [ -d {shared} ] || exit
            rm -rf library && ln -sfn {shared} release""",
        )

    def submit(self, submission: str, chunks: int, resources: Resources) -> None:
        self._upload(self._local_files(self._workspace.chunks(submission)), "true")
        cluster = self._cluster
        named = {"partition": cluster.partition, "account": cluster.account, "qos": cluster.qos}
        options = [
            "--cpus-per-task=1",
            *(f"--{name}={value}" for name, value in named.items() if value),
            *(word for option in cluster.sbatch_options for word in _option_words(option)),
            f"--job-name={submission}",
            f"--array=0-{chunks - 1}",
            f"--time={math.ceil(resources.seconds / 60)}",
            f"--mem={resources.megabytes:.0f}M",
            "--open-mode=append",
        ]
        script = (
            f"#!/bin/bash -l\n{setup_script(cluster.setup)}cd {self._folder} || exit\n"
            'export PYTHONPATH="$PWD/release${PYTHONPATH:+:$PYTHONPATH}"\n'
            f'exec {self.python} -P -m bench._worker . {submission} --chunk="$SLURM_ARRAY_TASK_ID"\n'
        )
        # Slurm expands % in the whole path of the log, the working folder included.
        log = f'--output="${{PWD//%/%%}}"/{_THERE.log(submission, "%a")}'
        # The job's id is never parsed: sites print all sorts of things. Tasks are found by name.
        code, _, errors = self.remote.attempt(
            f"cd {self._folder} && printf %s {shlex.quote(script)} | sbatch {shlex.join(options)} {log}"
        )
        if code:
            raise slurm_replies.submission_error(errors)

    def poll(self) -> Queue:
        code, listing, errors = self.remote.attempt(
            f'squeue -u "$(id -un)" -a -h -r -t all -o {shlex.quote(slurm_replies.SQUEUE_FORMAT)}'
        )
        if code:
            # The shell's own codes say that there is no such command; any other failure may pass.
            raise (ClusterError if code in (126, 127) else UnreachableError)(f"squeue failed: {errors}")
        return slurm_replies.parse_queue(listing)

    def collect(self) -> list[Path]:
        inbox = self._workspace.outbox
        shutil.rmtree(inbox, ignore_errors=True)
        inbox.mkdir(parents=True)
        script = f"""cd {self._folder} 2>/dev/null || exit 0
            find {_THERE.results} -name '[!.]*.parquet' -exec mv -t {_THERE.outbox} {{}} + 2>/dev/null
            tar -cf - -C {_THERE.outbox} ."""
        with self.remote.reply(script) as reply:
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
        self.remote.run("removing fetched results", f"find {self._folder}/{_THERE.outbox} -type f -delete")
        shutil.rmtree(self._workspace.outbox)

    def examine(self, tasks: Sequence[Task], queue: Queue) -> list[Autopsy]:
        script = f"""cd {self._folder} || exit 0
            while read -r journal log; do
                tail -n 2 "$journal" | tr -d '\\0'; printf '\\0'
                tail -c 2000 "$log" | tr -d '\\0'; printf '\\0'
            done 2>/dev/null
            df -Pk . | awk 'END {{ print $4 }}'"""
        with self.remote.scratch_file() as names:
            names.write("".join(f"{_THERE.journal(*task)} {_THERE.log(*task)}\n" for task in tasks).encode())
            names.seek(0)
            *texts, free = self.remote.run("reading logs", script, names).split("\0")
        if len(texts) != 2 * len(tasks):
            raise ClusterError(
                f"the run's folder below {self._cluster.workdir} is gone. Run the study again."
            )
        if free.strip().isdigit() and int(free) < _FULL_BELOW_KILOBYTES:
            raise ClusterError(f"the cluster's disk is full at {self._cluster.workdir}. Free some space.")
        return [
            Autopsy(slurm_replies.ending(queue.ended.get(task, ""), journal, log), journal, log)
            for task, journal, log in zip(tasks, texts[::2], texts[1::2], strict=True)
        ]

    def cancel(self, submissions: Collection[str]) -> None:
        loop = (
            f'for name in {shlex.join(submissions)}; do scancel -u "$(id -un)" --name="$name" || exit; done'
        )
        code, _, errors = self.remote.attempt(loop)
        if code:
            raise UnreachableError(f"scancel failed: {errors}")

    def clean(self) -> None:
        # A task that is still being killed may write into the folder; then a little of it stays.
        self.remote.attempt(f"rm -rf {self._folder}")

    def pause(self, seconds: float) -> None:
        time.sleep(max(seconds, _SHORTEST_POLL_SECONDS))

    def close(self) -> None:
        self.remote.close()

    def _local_files(self, *paths: Path) -> dict[str, Path]:
        return {str(path.relative_to(self._workspace.root)): path for path in paths}

    def _upload(self, files: Mapping[str, Path], then: str) -> None:
        with self.remote.scratch_file() as stream:
            with tarfile.open(fileobj=stream, mode="w", dereference=True) as archive:
                for name, path in files.items():
                    archive.add(path, name)
            stream.seek(0)
            script = f"umask 077; mkdir -p {self._folder} && cd {self._folder} && tar -xmof - || exit\n{then}"
            self.remote.run(f"uploading to {self._cluster.workdir}", script, stream)


def limits_of(cluster: Cluster) -> Limits:
    return Limits(
        # Slurm rounds limits up to minutes.
        usual=Resources(math.ceil(cluster.time_limit / 60) * 60, cluster.memory),
        caps=Resources(math.ceil(cluster.time_cap / 60) * 60, cluster.memory_cap),
        array_size=cluster.max_array_size,
        queued=cluster.max_queued,
        jobs_per_chunk=cluster.max_jobs_per_chunk or 5000,
        result_delay=cluster.result_delay,
        patience=cluster.patience,
        wanted_chunks=min(500, cluster.max_queued),
        shortest_chunk_seconds=60,
    )


def _option_words(option: str) -> list[str]:
    """`--name=a b` is one word, and `-C a b` two."""
    return [option] if "=" in option.split()[0] else option.split(maxsplit=1)
