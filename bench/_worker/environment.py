"""Where a job runs: library versions, the files that it reads, and the processor.

It needs the standard library alone. Run as a program, it prints the versions of its arguments.
"""

from __future__ import annotations

import hashlib
import json
import os
import platform
import re
import site
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

GPU_VARIABLE = "CUDA_VISIBLE_DEVICES"
# Two distributions of one library.
_OTHER_BUILD = {"xgboost": "xgboost-cpu", "xgboost-cpu": "xgboost"}
_SYSTEM_FOLDERS = ("/dev/", "/etc/", "/proc/", "/sys/", "/usr/", "/System/")
_CODE = re.compile(r"\.(pyc?|nb[ic])$|/(site|dist)-packages/|\.(dist|egg)-info/")
_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
)


def thread_limits(cores: int) -> dict[str, str]:
    """Environment variables that hold libraries to a worker's cores, if set before the libraries load."""
    return dict.fromkeys(_THREAD_VARIABLES, str(cores))


def installed_versions(libraries: Iterable[str]) -> dict[str, str]:
    """An absolute path stands for a file, whose version is a hash of its content."""
    versions = {}
    for library in libraries:
        if is_file_entry(library):
            with suppress(OSError), Path(library).open("rb") as file:
                versions[library] = hashlib.file_digest(file, "sha256").hexdigest()[:16]
            continue
        for name in (_OTHER_BUILD.get(library), library):
            with suppress(metadata.PackageNotFoundError):
                versions |= {library: metadata.version(name)} if name else {}
    return versions


def is_file_entry(library: str) -> bool:
    return library.startswith("/")


def environment_text(libraries: Iterable[str], versions: Mapping[str, str]) -> str:
    return json.dumps({library: versions[library] for library in sorted(libraries) if library in versions})


@cache
def installed_environment(libraries: tuple[str, ...]) -> str:
    return environment_text(libraries, installed_versions(libraries))


class ReadFiles:
    """The files that this process reads from now on, apart from code, libraries and what it wrote itself."""

    def __init__(self, workspace: Path) -> None:
        ours = (workspace, Path(__file__).parents[1], sys.prefix, sys.base_prefix, site.getusersitepackages())
        self._ignored = (*_SYSTEM_FOLDERS, *(f"{os.path.realpath(folder)}/" for folder in ours))
        self._seen: set[str] = set()
        self._versions: dict[str, str] = {}
        sys.addaudithook(self._notice)

    def added_to(self, environment: str) -> str:
        """A job may use what an earlier one of its process has read, so all of it counts."""
        return json.dumps(json.loads(environment) | self._versions) if self._versions else environment

    def _notice(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int):
            return
        # Not resolved, since a link such as `latest` may come to lead elsewhere.
        path = str(Path(os.fsdecode(arguments[0])).absolute())
        if arguments[2] & (os.O_WRONLY | os.O_RDWR):
            self._seen.add(path)
            self._versions.pop(path, None)
        elif path not in self._seen and not _CODE.search(path) and os.path.isfile(path):  # noqa: PTH113
            self._seen.add(path)
            if not any(each.startswith(self._ignored) for each in (path, os.path.realpath(path))):
                self._versions |= installed_versions([path])


@cache
def processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


if __name__ == "__main__":
    print(json.dumps(installed_versions(sys.argv[1:])))
