"""Slurm's commands as shell scripts."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path

from bench._cluster.backend import Hardware, SubmitRequest
from bench._cluster.settings import Cluster, last_value, words
from bench._cluster.shell import setup_script
from bench._cluster.slurm_replies import SQUEUE_FORMAT, TASK_STARTED
from bench._worker.workspace import Workspace

# In a run's folder, the link to benchgrid's code.
CODE_LINK = "source"
# Defaults from the user's login would hide our tasks, spare them from scancel, or divert their logs.
# A cluster that is named for sbatch alone must hold for all three commands.
_WITHOUT_LOGIN_DEFAULTS = """export -n SBATCH_ARRAY_INX SBATCH_ERROR SBATCH_WAIT ${!SQUEUE_@} ${!SCANCEL_@}
[ -z "${SBATCH_CLUSTERS-}" ] || export SLURM_CLUSTERS=$SBATCH_CLUSTERS
"""
_GPU_OPTIONS = ("--gpus", "-G", "--gpus-per-node", "--gpus-per-task", "--gpus-per-socket")
_CPUS_PER_TASK = ("--cpus-per-task", "-c")
_MEMORY_OPTIONS = ("--mem", "--mem-per-cpu", "--mem-per-gpu")


def log(submission: str, task: int | str) -> Path:
    """Return where Slurm writes a task's output, within the run's folder. Each chunk has its own log too."""
    return Workspace(Path()).log(submission, f"task-{task}")


def sbatch(cluster: Cluster, request: SubmitRequest, folder: str, python: str, *, as_array: bool) -> str:
    """Return the script that submits the request. `folder` and `python` are shell text."""
    options = _options(cluster, request)
    first_chunk = task = "0"
    if as_array:
        options.append(f"--array=0-{request.tasks - 1}")
        first_chunk = f"$((SLURM_ARRAY_TASK_ID * {request.chunks_per_task}))"
        task = "%a"
    worker = f"{python} -P -m bench._worker . {request.submission} --chunk={first_chunk}"
    worker += f" --workers={request.chunks_per_task}"
    if request.hardware.cores > 1:
        worker += f" --cores={request.hardware.cores}"
    script = (
        f"#!/bin/bash -l\necho {shlex.quote(TASK_STARTED)}\n{setup_script(cluster.setup)}"
        f"cd {folder} || exit\n"
        f'export PYTHONPATH="$PWD/{CODE_LINK}${{PYTHONPATH:+:$PYTHONPATH}}"\nexec {worker}\n'
    )
    # Slurm expands % in the whole path of the log, the working folder included.
    output = f'--output="${{PWD//%/%%}}"/{log(request.submission, task)}'
    return (
        f"{_WITHOUT_LOGIN_DEFAULTS}"
        f"cd {folder} && printf %s {shlex.quote(script)} | sbatch {shlex.join(options)} {output}"
    )


def trial_sbatch(cluster: Cluster, request: SubmitRequest) -> str:
    """Return a script that fails unless Slurm would take the request, and that queues nothing."""
    return f"{_WITHOUT_LOGIN_DEFAULTS}sbatch --test-only {shlex.join(_options(cluster, request))} --wrap=true"


def generic_resources(cluster: Cluster) -> str:
    """Return a script that prints the generic resources of the partitions that GPU tasks would go to."""
    given = (*cluster.sbatch_options, *cluster.gpu_sbatch_options)
    partitions = last_value(given, "--partition", "-p") or cluster.partition
    if partitions:
        return _on_each_cluster(cluster, [f"sinfo -h -o %G --partition={shlex.quote(partitions)}"])
    # The default partition's name ends with a star.
    return f"""({_on_each_cluster(cluster, ["sinfo -h -o '%P %G'"])}) | grep -F '* '; exit $PIPESTATUS"""


def _options(cluster: Cluster, request: SubmitRequest) -> list[str]:
    """Return sbatch's options for the request, merged with the user's.

    Of two options with one name sbatch takes the later, so ours stand before or after the user's.
    """
    cores, gpus = request.hardware
    if not gpus:
        cores = max(cluster.workers_per_task, cores)
    given = list(cluster.sbatch_options)
    for_gpus = cluster.gpu_sbatch_options if gpus else ()
    if last_value(for_gpus, *_MEMORY_OPTIONS) is not None:
        given = _without(given, *_MEMORY_OPTIONS)
    given = _with_cores([*given, *for_gpus], Hardware(cores, gpus))
    named = {"partition": cluster.partition, "account": cluster.account, "qos": cluster.qos}
    options = [f"--{name}={value}" for name, value in named.items() if value]
    options += words(given)

    if gpus and last_value(given, *_GPU_OPTIONS) is None:
        options.append(f"--gres={_with_gpus(last_value(given, '--gres'), gpus)}")
    if math.isfinite(request.resources.megabytes) and last_value(for_gpus, *_MEMORY_OPTIONS) is None:
        options.append(f"--mem={request.resources.megabytes:.0f}M")
    minutes = math.ceil(request.resources.seconds / 60)
    return [*options, f"--job-name={request.submission}", f"--time={minutes}", "--open-mode=append"]


def _with_cores(given: Sequence[str], hardware: Hardware) -> list[str]:
    """Return the user's options, raised to the cores that a task needs.

    Slurm has three ways to ask for cores, and refuses a mix of them. So the user's way is kept.
    """
    cores, gpus = hardware
    if gpus and (per_gpu := last_value(given, "--cpus-per-gpu")):
        granted_gpus = _count(last_value(given, *_GPU_OPTIONS)) or gpus
        needed = max(math.ceil(cores / granted_gpus), _count(per_gpu))
        return [*_without(given, "--cpus-per-gpu", *_CPUS_PER_TASK), f"--cpus-per-gpu={needed}"]
    given = _without(given, "--cpus-per-gpu")
    per_task = last_value(given, "--tres-per-task") or ""
    if cpus := re.search(r"(?<=\bcpu[=:])\d+", per_task):
        raised = f"{per_task[: cpus.start()]}{max(cores, int(cpus[0]))}{per_task[cpus.end() :]}"
        return [*_without(given, "--tres-per-task", *_CPUS_PER_TASK), f"--tres-per-task={raised}"]
    needed = max(cores, _count(last_value(given, *_CPUS_PER_TASK)))
    return [*_without(given, *_CPUS_PER_TASK), f"--cpus-per-task={needed}"]


def _count(value: str | None) -> int:
    """Return the number in an option's value such as `4` or `a100:4`, or 0."""
    number = (value or "").rpartition(":")[2]
    return int(number) if number.isdecimal() else 0


def _without(options: Sequence[str], *names: str) -> list[str]:
    return [option for option in options if last_value([option], *names) is None]


def _with_gpus(requested: str | None, gpus: int) -> str:
    """Return the user's --gres with this many GPUs, of the model that it names."""
    entries = requested.split(",") if requested else []
    kept, model = [], "gpu"
    for entry in entries:
        if entry.split(":")[0] == "gpu":
            model = re.sub(r":\d+$", "", entry)
        else:
            kept.append(entry)
    return ",".join([*kept, f"{model}:{gpus}"])


def squeue(cluster: Cluster) -> str:
    return _on_each_cluster(cluster, [_list_users_tasks(SQUEUE_FORMAT)])


def scancel(cluster: Cluster, submissions: Collection[str]) -> str:
    return _on_each_cluster(
        cluster, [f'scancel -u "$(id -un)" --name={shlex.quote(name)}' for name in submissions]
    )


def granted_cpus(cluster: Cluster, submission: str) -> str:
    """Return a script that prints the CPUs of a submission's only task, and its node's threads per core."""
    task = f"{_list_users_tasks('%C %N')} --name={shlex.quote(submission)}"
    return f"""granted() {{
        read -r cpus node < <({task} "$@" | grep -v ^CLUSTER)
        [ -z "$node" ] || echo "$cpus" "$(sinfo -h -a -n "$node" -o %Z "$@" | tail -n 1)"
    }}
    {_on_each_cluster(cluster, ["granted"])}"""


def _list_users_tasks(fields: str) -> str:
    return f'squeue -u "$(id -un)" -a -h -r -t all -o {shlex.quote(fields)}'


def _on_each_cluster(cluster: Cluster, commands: Sequence[str]) -> str:
    """Return a script that runs the commands for each cluster that the options name.

    One login may serve several clusters. They are asked one by one, as scancel takes only the first.
    """
    names: list[str] = []
    for given in (cluster.sbatch_options, (*cluster.sbatch_options, *cluster.gpu_sbatch_options)):
        listed = last_value(given, "--clusters", "--cluster", "-M")
        # The empty word stands for the login's own cluster.
        names += map(shlex.quote, listed.split(",")) if listed else ['${usual:-""}']
    body = "".join(f'{command} ${{each:+--clusters="$each"}} || exit\n' for command in commands)
    return (
        f"{_WITHOUT_LOGIN_DEFAULTS}usual=${{SLURM_CLUSTERS-}}; usual=${{usual//,/ }}\n"
        f"for each in {' '.join(dict.fromkeys(names))}; do true\n{body}done"
    )
