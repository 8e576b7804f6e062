"""Where a job runs: library versions and the processor. Importing this loads no numerical library."""

from __future__ import annotations

import json
import platform
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

GPU_VARIABLE = "CUDA_VISIBLE_DEVICES"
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
    versions = {}
    for library in libraries:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions


def environment_text(libraries: Iterable[str], versions: Mapping[str, str]) -> str:
    return json.dumps({library: versions[library] for library in sorted(libraries) if library in versions})


@cache
def own_environment(libraries: tuple[str, ...]) -> str:
    return environment_text(libraries, installed_versions(libraries))


@cache
def processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
