"""The schema of a cluster file, and the options in it that are for sbatch."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StrictInt, field_validator, model_validator

from bench._errors import InputError, unknown_name
from bench._home import Home
from bench._settings import Seconds, Settings, settings_files, validate
from bench._yaml import read_yaml

LOCAL = "local"
_MEGABYTES_PER_UNIT = {"M": 1, "G": 1024, "T": 1024**2}
_ADDRESS = re.compile(r"(?:(?P<user>.+)@)?(?P<host>[^@:\s]+|\[[^\]\s]+\])(?::(?P<port>\d+))?")
# Unless the file gives caps, recovery may ask for this many times the usual time and memory.
_DEFAULT_CAP = 8
# Stands for `memory: null`, since any other key without a value means its default.
_LEFT_TO_SITE = object()


def _megabytes(given: object) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([MGT])(?:I?B)?", str(given).upper())
    if not match or float(match[1]) * _MEGABYTES_PER_UNIT[match[2]] < 1:
        raise ValueError(f"expected an amount such as 500M or 4G, but got {given!r}")
    return round(float(match[1]) * _MEGABYTES_PER_UNIT[match[2]])


def _megabytes_or_none(given: object) -> int | None:
    return None if given is _LEFT_TO_SITE else _megabytes(given)


_Megabytes = Annotated[int, BeforeValidator(_megabytes)]
_Count = Annotated[StrictInt, Field(ge=1)]
_Line = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$")]


class SshSettings(Settings):
    """A cluster file's `ssh` block, or a jump host's."""

    host: _Line = Field(description="The login node, or an alias from `~/.ssh/config`.")
    user: str | None = Field(default=None, description="Your login there.")
    port: Annotated[int, Field(ge=1, le=65535)] | None = Field(default=None, description="Its SSH port.")
    key_file: Path | None = Field(
        default=None, description="A private key. By default, those of your agent and of `~/.ssh/config`."
    )
    known_hosts: Path | None = Field(
        default=None, description="A file of host keys, beside `~/.ssh/known_hosts`."
    )
    jump: SshSettings | None = Field(default=None, description="A jump host, in any form that `ssh` takes.")

    @model_validator(mode="before")
    @classmethod
    def _from_address(cls, given: Any) -> Any:
        if isinstance(given, str):
            match = _ADDRESS.fullmatch(given)
            if not match:
                raise ValueError(f"expected user@host:port or a block with `host`, but got {given!r}")
            return match.groupdict() | {"host": match["host"].strip("[]")}
        return given

    def anchored(self, folder: Path) -> SshSettings:
        """Return a copy whose relative paths start from `folder`."""
        paths = {name: getattr(self, name) for name in ("key_file", "known_hosts")}
        update: dict[str, Any] = {name: folder / path.expanduser() for name, path in paths.items() if path}
        return self.model_copy(update=update | {"jump": self.jump and self.jump.anchored(folder)})


class Cluster(Settings):
    """A validated cluster file."""

    ssh_connection: str | None = Field(
        default=None,
        description="An Airflow connection, in place of `ssh`. With neither, benchgrid is on the login node.",
    )
    ssh: SshSettings | None = Field(
        default=None, description="How to log in: an alias, `user@host:port`, or a block."
    )
    workdir: _Line = Field(
        description="A folder of your own that login and compute nodes see. It starts with `/` or `~/`."
    )
    python: _Line | None = Field(
        default=None,
        description="The Python of an environment that is ready. By default, the one that `cluster setup` "
        "builds.",
    )
    partition: _Line | None = Field(default=None, description="The partition, for `sbatch`.")
    account: _Line | None = Field(default=None, description="The account, for `sbatch`.")
    qos: _Line | None = Field(default=None, description="The quality of service, for `sbatch`.")
    sbatch_options: tuple[_Line, ...] = Field(
        default=(), description="Further options for `sbatch`, such as `[--constraint=avx2]`."
    )
    gpu_sbatch_options: tuple[_Line, ...] = Field(
        default=(), description="Further options for learners with GPUs, such as `[--partition=gpu]`."
    )
    workers_per_task: _Count = Field(
        default=1, description="The cores of each array task, which run jobs side by side."
    )
    setup: tuple[str, ...] = Field(
        default=(),
        description="Shell lines that run before every command and task, such as `module load python`.",
    )
    time_limit: Seconds = Field(
        default=4 * 3600, description="Wall time for each array task. By default, `4h`."
    )
    memory: Annotated[int | None, BeforeValidator(_megabytes_or_none)] = Field(
        default=4096,
        description="Memory for each array task. `null` leaves it to the site. By default `4G`, for a task "
        "with one worker.",
    )
    max_time_limit: Seconds | None = Field(
        default=None,
        description="The most time that a task gets after running out of it. By default, 8 times "
        "`time_limit`.",
    )
    max_memory: _Megabytes | None = Field(
        default=None,
        description="The most memory that a task gets after running out of it. By default, 8 times `memory`.",
    )
    max_array_size: _Count = Field(default=1000, description="The most tasks in one array.")
    max_queued: _Count = Field(default=2000, description="The most tasks of benchgrid in the queue.")
    max_jobs_per_chunk: _Count | None = Field(
        default=None, description="The most jobs that one worker is given at a time. By default, 5,000."
    )
    result_delay: Seconds = Field(
        default=60, description="How long a file may take to show on the login node. By default, `60s`."
    )
    patience: Seconds = Field(
        default=6 * 3600,
        description="How long the cluster may be out of reach, or start nothing, before the run gives up. "
        "By default, `6h`.",
    )

    @model_validator(mode="before")
    @classmethod
    def _keep_null_memory(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and given.get("memory", "") is None:
            return {**given, "memory": _LEFT_TO_SITE}
        return given

    @field_validator("setup", "sbatch_options", "gpu_sbatch_options", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            options = {f"--{str(name).lstrip('-')}": value for name, value in given.items()}
            return [name if value is True else f"{name}={value}" for name, value in options.items()]
        return [given] if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        """Refuse keys that contradict each other, and values that Slurm would misread."""
        if self.ssh and self.ssh_connection:
            raise ValueError("give either ssh or ssh_connection")
        if not self.workdir.startswith(("/", "~/")):
            raise ValueError(f"workdir must start with / or ~/, but is {self.workdir!r}")
        if "\\" in self.workdir:
            raise ValueError(
                "workdir must not hold a backslash, which Slurm drops from the names of its logs"
            )
        if self.time_cap < self.time_limit or self.memory_cap < (self.task_memory or 0):
            raise ValueError("max_time_limit and max_memory must not be below time_limit and memory")
        for option in (*self.sbatch_options, *self.gpu_sbatch_options):
            if not option.startswith("-"):
                raise ValueError(
                    f"sbatch_options: expected an option such as --constraint=x, but got {option!r}"
                )
        return self

    @property
    def time_cap(self) -> float:
        return self.max_time_limit or _DEFAULT_CAP * self.time_limit

    @property
    def task_memory(self) -> int | None:
        """Megabytes for --mem. None leaves the memory to the site or to `sbatch_options`."""
        if _memory_per_unit(self.sbatch_options):
            return None
        # The default suits one worker, and only where nothing else is said.
        is_default_unfit = self.workers_per_task > 1 or last_value(self.sbatch_options, "--mem")
        return None if is_default_unfit and "memory" not in self.model_fields_set else self.memory

    @property
    def memory_cap(self) -> float:
        if self.task_memory is None:
            return math.inf
        return self.max_memory or _DEFAULT_CAP * self.task_memory

    def as_written(self) -> dict[str, Any]:
        """Return settings that validate to the same cluster again."""
        written = self.model_dump(mode="json")
        for name, amount in (("memory", self.task_memory), ("max_memory", self.max_memory)):
            written[name] = None if amount is None else f"{amount}M"
        return written


def _memory_per_unit(options: Sequence[str]) -> bool:
    return last_value(options, "--mem-per-cpu", "--mem-per-gpu") is not None


def cluster_names(home: Home) -> list[str]:
    return list(dict.fromkeys([LOCAL, *settings_files(home.clusters)]))


def load_cluster(home: Home, name: str) -> Cluster:
    """Read and validate the home's cluster file of this name."""
    path = settings_files(home.clusters).get(name)
    if path is None:
        raise InputError(
            f"{unknown_name('cluster', name, cluster_names(home))} (cluster files lie in {home.clusters})"
        )
    cluster = validate(Cluster, read_yaml(path), path)
    if "memory" in cluster.model_fields_set and cluster.memory and _memory_per_unit(cluster.sbatch_options):
        raise InputError(f"{path}: Slurm takes `memory` or --mem-per-cpu or --mem-per-gpu. Remove one.")
    return cluster.model_copy(update={"ssh": cluster.ssh and cluster.ssh.anchored(path.parent)})


def words(options: Sequence[str]) -> list[str]:
    """Split options into shell words: `--name=a b` is one word, and `-C a b` two."""
    split = []
    for option in options:
        split += [option] if "=" in option.split()[0] else option.split(maxsplit=1)
    return split


def last_value(options: Sequence[str], *names: str) -> str | None:
    """Return the value that sbatch takes for the option with these spellings, if it is given."""
    for option in reversed(options):
        for name in names:
            rest = option.removeprefix(name)
            # Only a short option's value may follow without a separator, as in -Mname.
            if rest != option and (rest.startswith(("=", " ")) or not name.startswith("--")):
                return rest.lstrip("= ").strip()
    return None
