"""The cores and GPUs that local workers may use."""

from __future__ import annotations

import os
import shutil
import subprocess

from bench._cluster.backend import Hardware
from bench._worker.environment import GPU_VARIABLE


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def available_gpus() -> list[str]:
    """As CUDA names them: those that the user's environment allows, or else all that the driver lists."""
    if GPU_VARIABLE in os.environ:
        named = [name.strip() for name in os.environ[GPU_VARIABLE].split(",")]
        return [name for name in named if name not in ("", "-1")]
    if shutil.which("nvidia-smi") is None:
        return []
    listed = subprocess.run(
        ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True
    )
    return listed.stdout.split() if listed.returncode == 0 else []


def shortfall(hardware: Hardware, workers: int | None) -> str | None:
    """Why this machine cannot run such a job. Asking for more workers than cores overrides their count."""
    cores = max(available_cores(), workers or 1)
    if hardware.cores > cores:
        return (
            f"asks for {hardware.cores} cores, and this machine has {cores}. "
            "Lower `cores` in its `resources`, or run on a cluster."
        )
    if hardware.gpus and hardware.gpus > (gpus := len(available_gpus())):
        return (
            f"asks for `gpus: {hardware.gpus}`, and this machine shows {gpus or 'none'}. "
            f"Run on a cluster, or list the GPUs in {GPU_VARIABLE}."
        )
    return None
