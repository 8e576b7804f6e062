"""Identifiers of this host, for a home that several hosts share."""

from __future__ import annotations

import socket
from contextlib import suppress
from functools import cache
from pathlib import Path

from bench._hashing import digest


@cache
def machine_id() -> str:
    """An id that is equal for processes that share cores and GPUs, as the containers of one machine do."""
    with suppress(OSError):
        return digest(Path("/proc/sys/kernel/random/boot_id").read_text())[:12]
    return digest(socket.gethostname())[:12]


@cache
def host_id() -> str:
    """An id that is equal only for processes among which a pid has the same meaning.

    Host names would not do: containers may share one, and each has a PID namespace of its own.
    """
    with suppress(OSError):
        return digest(machine_id(), str(Path("/proc/self/ns/pid").readlink()))[:12]
    return machine_id()
