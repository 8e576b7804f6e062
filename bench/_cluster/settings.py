"""The schema of a cluster file."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StrictInt, field_validator, model_validator

from bench._errors import InputError, unknown_name
from bench._home import Home
from bench._settings import Seconds, Settings, read_yaml, settings_files, validate

LOCAL = "local"
_MEGABYTES_PER_UNIT = {"M": 1, "G": 1024, "T": 1024**2}
_ADDRESS = re.compile(r"(?:(?P<user>.+)@)?(?P<host>[^@:\s]+)(?::(?P<port>\d+))?")
# Unless the file gives caps, recovery may ask for this many times the usual time and memory.
_DEFAULT_CAP = 8


def _megabytes(given: object) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([MGT])(?:I?B)?", str(given).upper())
    if not match or float(match[1]) * _MEGABYTES_PER_UNIT[match[2]] < 1:
        raise ValueError(f"expected an amount such as 500M or 4G, but got {given!r}")
    return round(float(match[1]) * _MEGABYTES_PER_UNIT[match[2]])


_Megabytes = Annotated[int, BeforeValidator(_megabytes)]
_Count = Annotated[StrictInt, Field(ge=1)]
_Line = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$")]


class SshSettings(Settings):
    host: _Line
    user: str | None = None
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    key_file: Path | None = None
    # Beside ~/.ssh/known_hosts.
    known_hosts: Path | None = None
    jump: SshSettings | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_address(cls, given: Any) -> Any:
        if isinstance(given, str):
            match = _ADDRESS.fullmatch(given)
            if not match:
                raise ValueError(f"expected user@host:port or a block with `host`, but got {given!r}")
            return match.groupdict()
        return given

    def anchored(self, folder: Path) -> SshSettings:
        paths = {name: getattr(self, name) for name in ("key_file", "known_hosts")}
        update: dict[str, Any] = {name: folder / path.expanduser() for name, path in paths.items() if path}
        return self.model_copy(update=update | {"jump": self.jump and self.jump.anchored(folder)})


class Cluster(Settings):
    ssh_connection: str | None = None
    ssh: SshSettings | None = None
    workdir: _Line
    python: _Line | None = None
    partition: _Line | None = None
    account: _Line | None = None
    qos: _Line | None = None
    sbatch_options: tuple[_Line, ...] = ()
    setup: tuple[str, ...] = ()
    time_limit: Seconds = 4 * 3600
    memory: _Megabytes = 4096
    max_time_limit: Seconds | None = None
    max_memory: _Megabytes | None = None
    max_array_size: _Count = 1000
    max_queued: _Count = 2000
    max_jobs_per_chunk: _Count | None = None
    # How long a file may take to show on the login node after its task has ended.
    result_delay: Seconds = 60
    # How long the cluster may stay out of reach before a run gives up.
    patience: Seconds = 6 * 3600

    @field_validator("setup", "sbatch_options", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            return [
                f"--{str(name).lstrip('-')}" + (f"={value}" * (value is not True))
                for name, value in given.items()
            ]
        return [given] if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.ssh and self.ssh_connection:
            raise ValueError("give either ssh or ssh_connection")
        if not self.workdir.startswith(("/", "~/")):
            raise ValueError(f"workdir must start with / or ~/, but is {self.workdir!r}")
        if "\\" in self.workdir:
            raise ValueError(
                "workdir must not hold a backslash, which Slurm drops from the names of its logs"
            )
        if self.time_cap < self.time_limit or self.memory_cap < self.memory:
            raise ValueError("max_time_limit and max_memory must not be below time_limit and memory")
        for option in self.sbatch_options:
            if not option.startswith("-"):
                raise ValueError(
                    f"sbatch_options: expected an option such as --constraint=x, but got {option!r}"
                )
        return self

    @property
    def time_cap(self) -> float:
        return self.max_time_limit or _DEFAULT_CAP * self.time_limit

    @property
    def memory_cap(self) -> int:
        return self.max_memory or _DEFAULT_CAP * self.memory

    def as_written(self) -> dict[str, Any]:
        """Settings that validate to this again."""
        amounts = {name: getattr(self, name) for name in ("memory", "max_memory")}
        return self.model_dump(mode="json") | {
            name: f"{amount}M" for name, amount in amounts.items() if amount
        }


def cluster_names(home: Home) -> list[str]:
    return list(dict.fromkeys([LOCAL, *settings_files(home.clusters)]))


def load_cluster(home: Home, name: str) -> Cluster:
    path = settings_files(home.clusters).get(name)
    if path is None:
        raise InputError(
            f"{unknown_name('cluster', name, cluster_names(home))} (cluster files lie in {home.clusters})"
        )
    cluster = validate(Cluster, read_yaml(path), path)
    return cluster.model_copy(update={"ssh": cluster.ssh and cluster.ssh.anchored(path.parent)})
