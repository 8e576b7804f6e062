"""A job's peak memory and its model's size."""

from __future__ import annotations

import pickle
import re
from contextlib import suppress
from pathlib import Path


def reset_peak_memory() -> None:
    """Start the process's high-water mark of resident memory anew. Only Linux can."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_bytes(b"5")


def peak_memory_bytes() -> int | None:
    """Return the most memory that the process has held since the reset, or None off Linux."""
    try:
        match = re.search(rb"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_bytes())
    except OSError:
        return None
    return match and int(match[1]) * 1024


class _ByteCounter:
    """A file that keeps only its length."""

    length = 0

    def write(self, content: bytes) -> None:
        self.length += memoryview(content).nbytes


def pickled_bytes(model: object) -> int | None:
    """Return the size of the model's pickle, without holding it in memory. None if it has none."""
    counter = _ByteCounter()
    try:
        pickle.dump(model, counter, protocol=5)
    except Exception:
        return None
    return counter.length
