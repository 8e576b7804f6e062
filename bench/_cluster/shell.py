"""Commands on a login node. Replies are framed, so that a banner or a cut never passes for one."""

from __future__ import annotations

import base64
import mmap
import re
import secrets
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import IO, Protocol

from bench._cluster.backend import ClusterError, UnreachableError
from bench._cluster.openssh import OpenSshShell
from bench._cluster.settings import Cluster
from bench._home import Home

_SETUP_FAILED = 97


class Shell(Protocol):
    """Runs command lines on a login node."""

    def run(self, command: str, stdin: IO[bytes] | None, stdout: IO[bytes]) -> str:
        """Run a command line and return its standard error. Raises UnreachableError or ClusterError."""

    def close(self) -> None: ...


class LoginNodeShell:
    """The shell for a benchgrid that runs on the login node itself."""

    def run(self, command: str, stdin: IO[bytes] | None, stdout: IO[bytes]) -> str:
        finished = subprocess.run(
            shlex.split(command), stdin=stdin or subprocess.DEVNULL, stdout=stdout, stderr=subprocess.PIPE
        )
        return finished.stderr.decode(errors="replace")

    def close(self) -> None:
        """Nothing is held open."""


def open_shell(home: Home, cluster: Cluster) -> Shell:
    """Choose the cluster's shell: the local one, OpenSSH, or Airflow's ssh provider."""
    if cluster.ssh is None and cluster.ssh_connection is None:
        return LoginNodeShell()
    if cluster.ssh is not None and shutil.which("ssh"):
        return OpenSshShell(cluster.ssh)
    # The library must not import Airflow, whose ssh provider makes the connection.
    factory: Callable[[Home, Cluster], Shell] = entry_points(group="benchgrid.shells")["ssh"].load()
    return factory(home, cluster)


def quote_path(path: str) -> str:
    """Quote a path as shell text. Only a leading ~/ keeps its meaning."""
    return f'"$HOME"/{shlex.quote(path[2:])}' if path.startswith("~/") else shlex.quote(path)


def setup_script(lines: Sequence[str], *, strict: bool = True) -> str:
    """Wrap the `setup` lines, so that they can neither read our input nor write into our replies."""
    on_failure = f"exit {_SETUP_FAILED}" if strict else "true"
    return "".join(f"{{ {line}\n}} </dev/null >&2 || {on_failure}\n" for line in lines)


@dataclass(frozen=True)
class Reply:
    """A script's exit code, output and standard error."""

    code: int
    # Positioned at the start of what the script wrote, and cut at its end.
    output: IO[bytes]
    errors: str


class Remote:
    """Runs bash scripts through a shell, after the `setup` lines. Unless `strict`, those may fail."""

    def __init__(self, shell: Shell, setup: Sequence[str], scratch: Path) -> None:
        self._shell, self._setup, self._scratch = shell, setup, scratch

    @contextmanager
    def reply(self, script: str, stdin: IO[bytes] | None = None, *, strict: bool = True) -> Iterator[Reply]:
        """Run a script, and yield its reply with the output in a file."""
        marker = f"benchgrid-{secrets.token_hex(8)}"
        # What we create there holds users' rows, on a file system that many share.
        framed = (
            f"echo {marker}; echo {marker} >&2\n(\n{setup_script(self._setup, strict=strict)}"
            f"umask 077\n{script}\n)\nprintf '\\n{marker} %d\\n' $?"
        )
        # Base64 passes through any login shell, csh and fish included.
        encoded = base64.b64encode(framed.encode()).decode()
        with self.scratch_file() as received:
            errors = self._shell.run(f"""bash -lc 'eval "$(echo {encoded} | base64 -d)"'""", stdin, received)
            errors = errors.rpartition(f"{marker}\n")[2].strip()
            code = _unframe(received, marker.encode())
            if code is None:
                raise UnreachableError(f"the cluster's reply was cut off. {errors}".strip())
            if code == _SETUP_FAILED:
                raise ClusterError(f"a `setup` line of the cluster file failed: {errors}")
            yield Reply(code, received, errors)

    def attempt(
        self, script: str, stdin: IO[bytes] | None = None, *, strict: bool = True
    ) -> tuple[int, str, str]:
        """Run a script, and return its exit code, output and standard error."""
        with self.reply(script, stdin, strict=strict) as reply:
            return reply.code, reply.output.read().decode(errors="replace"), reply.errors

    def run(self, purpose: str, script: str, stdin: IO[bytes] | None = None) -> str:
        """Run a script and return its output. If it fails, raise ClusterError that names its `purpose`."""
        code, output, errors = self.attempt(script, stdin)
        if code:
            raise ClusterError(f"{purpose} failed on the cluster: {errors[-2000:] or f'exit code {code}'}")
        return output

    def scratch_file(self) -> IO[bytes]:
        self._scratch.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryFile(dir=self._scratch)

    def close(self) -> None:
        self._shell.close()


def _unframe(received: IO[bytes], marker: bytes) -> int | None:
    """Cut the file down to what lies between the markers.

    Returns the exit code, or None if it was cut off.
    """
    received.flush()
    if received.seek(0, 2) == 0:
        return None
    with mmap.mmap(received.fileno(), 0, access=mmap.ACCESS_READ) as content:
        start, end = content.find(marker + b"\n"), content.rfind(b"\n" + marker + b" ")
        code = re.match(rb"\n\S+ (\d+)\n", content[end : end + 64]) if 0 <= start < end else None
    if code is None:
        return None
    received.truncate(end)
    received.seek(start + len(marker) + 1)
    return int(code[1])
