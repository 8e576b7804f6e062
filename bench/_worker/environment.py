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
# In a failed job's environment, the version of a file that it tried to read and did not find.
ABSENT = "absent"
# Stands for a missing file whose path is not known. Its version never matches, so the job runs again.
_UNIDENTIFIED_FILE = {"/?": "unidentified missing file"}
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
    """Return the variables that hold libraries to a worker's cores, if set before the libraries load."""
    return dict.fromkeys(_THREAD_VARIABLES, str(cores))


def installed_versions(libraries: Iterable[str]) -> dict[str, str]:
    """Return the version of each of these libraries that is installed.

    An absolute path stands for a file, whose version is a hash of its content.
    """
    versions = {}
    for library in libraries:
        if is_file_entry(library):
            with suppress(OSError), Path(library).open("rb") as file:
                versions[library] = hashlib.file_digest(file, "sha256").hexdigest()[:16]
            continue
        for name in filter(None, (_OTHER_BUILD.get(library), library)):
            with suppress(metadata.PackageNotFoundError):
                versions[library] = metadata.version(name)
    return versions


def is_file_entry(library: str) -> bool:
    return library.startswith("/")


def environment_text(libraries: Iterable[str], versions: Mapping[str, str]) -> str:
    return json.dumps({library: versions[library] for library in sorted(libraries) if library in versions})


@cache
def installed_environment(libraries: tuple[str, ...]) -> str:
    return environment_text(libraries, installed_versions(libraries))


class ReadFiles:
    """Tracks the files that this process reads from now on, apart from code and what it wrote itself."""

    def __init__(self, workspace: Path) -> None:
        ours = (workspace, Path(__file__).parents[1], sys.prefix, sys.base_prefix, site.getusersitepackages())
        self._ignored = (*_SYSTEM_FOLDERS, *(f"{os.path.realpath(folder)}/" for folder in ours))
        self._handled: set[str] = set()
        self._versions: dict[str, str] = {}
        self._absent: set[str] = set()
        self._has_unidentified_file = False
        sys.addaudithook(self._notice)

    def added_to(self, environment: str, *, has_failed: bool) -> str:
        """Add the files to a job's environment. It may use what earlier jobs have read, so all of them count.

        A job that has failed also depends on the files that were missing.
        """
        files = {}
        if has_failed:
            files = {path: ABSENT for path in sorted(self._absent) if not self._is_ignored(path)}
            if self._has_unidentified_file:
                files |= _UNIDENTIFIED_FILE
        files |= self._versions
        return json.dumps(json.loads(environment) | files) if files else environment

    def note_error(self, error: BaseException) -> None:
        """Look in a job's error, and in its causes, for a missing file that Python never tried to open.

        `numpy.loadtxt` checks first that the file exists, and compiled code opens files by itself.
        """
        chain = [error]
        while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
            chain.append(cause)
        for link in chain:
            if isinstance(link, FileNotFoundError):
                is_known = isinstance(link.filename, str | bytes) and _absolute(link.filename) in self._absent
                self._has_unidentified_file |= not is_known

    def _notice(self, event: str, arguments: tuple[Any, ...]) -> None:
        """The audit hook, which Python calls before it opens a file."""
        if event != "open" or isinstance(arguments[0], int):
            return
        path = _absolute(arguments[0])
        if arguments[2] & (os.O_WRONLY | os.O_RDWR):
            self._handled.add(path)
            self._versions.pop(path, None)
            self._absent.discard(path)
        elif path in self._handled or _CODE.search(path):
            return
        elif os.path.isfile(path):  # noqa: PTH113
            self._handled.add(path)
            if not self._is_ignored(path):
                self._versions |= installed_versions([path])
        elif not os.path.exists(path):  # noqa: PTH110
            self._absent.add(path)

    def _is_ignored(self, path: str) -> bool:
        return path.startswith(self._ignored) or os.path.realpath(path).startswith(self._ignored)


def _absolute(path: str | bytes) -> str:
    """Make a path absolute without resolving it, since a link such as `latest` may come to lead elsewhere."""
    return str(Path(os.fsdecode(path)).absolute())


@cache
def processor() -> str:
    """Return the name of the CPU's model."""
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


if __name__ == "__main__":
    print(json.dumps(installed_versions(sys.argv[1:])))
