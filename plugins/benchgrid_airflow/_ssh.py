"""The shell for Airflow's ssh provider, which leaves its caller's environment alone.

Airflow takes its settings, secrets among them, from the environment as it is imported. A process that has
not imported it therefore leaves the connection to a helper: `python -m benchgrid_airflow._ssh`.
"""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, suppress
from typing import IO

from bench._cluster.backend import ClusterError, UnreachableError
from bench._cluster.settings import Cluster
from bench._cluster.shell import Shell
from bench._home import Home
from benchgrid_airflow._environment import helper_environment


class SshShell:
    """Uses the provider directly where Airflow is imported, and elsewhere through a helper process."""

    def __init__(self, home: Home, cluster: Cluster) -> None:
        self._shell = _provider_shell(cluster) if "airflow" in sys.modules else _HelperShell(home, cluster)

    def run(self, command: str, stdin: IO[bytes] | None, stdout: IO[bytes]) -> str:
        return self._shell.run(command, stdin, stdout)

    def close(self) -> None:
        self._shell.close()


def _provider_shell(cluster: Cluster) -> Shell:
    from benchgrid_airflow._ssh_provider import ProviderShell

    return ProviderShell(cluster)


class _HelperShell:
    """Sends commands to the helper process over a socket.

    A request is the command's open files and then a line of JSON. The answer is a line of JSON.
    """

    def __init__(self, home: Home, cluster: Cluster) -> None:
        self._home, self._cluster = home, cluster
        self._socket: socket.socket | None = None
        self._cleanup = ExitStack()

    def run(self, command: str, stdin: IO[bytes] | None, stdout: IO[bytes]) -> str:
        """Run a command line through the helper, and return its standard error."""
        helper, answer = self._socket or self._start(), ""
        try:
            with suppress(ConnectionError), helper.makefile() as answers:
                socket.send_fds(
                    helper, [b"."], [file.fileno() for file in (stdout, stdin) if file is not None]
                )
                helper.sendall(f"{json.dumps(command)}\n".encode())
                answer = answers.readline()
            if not answer:
                self._log.seek(0)
                raise ClusterError(f"Airflow's ssh provider failed: {self._log.read()[-2000:]}")
        except BaseException:
            # After Ctrl-C the helper would answer the next request with this one's reply.
            self.close()
            raise
        outcome, text = json.loads(answer)
        if outcome == "unreachable":
            raise UnreachableError(text)
        if outcome == "failed":
            raise ClusterError(text)
        return str(text)

    def close(self) -> None:
        self._socket = None
        self._cleanup.close()

    def _start(self) -> socket.socket:
        """Start the helper, and return the socket to it."""
        environment = helper_environment(self._home, needs_database=self._cluster.ssh_connection is not None)
        self._log = self._cleanup.enter_context(tempfile.TemporaryFile("w+", errors="replace"))  # noqa: SIM115
        self._socket, theirs = socket.socketpair()
        self._cleanup.enter_context(self._socket)
        with theirs:
            helper = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, json.dumps(self._cluster.as_written())],
                env=environment,
                stdin=theirs.fileno(),
                stdout=self._log,
                stderr=self._log,
                start_new_session=True,
            )
        self._cleanup.callback(helper.wait)
        self._cleanup.callback(helper.kill)
        return self._socket


def _serve(cluster: Cluster) -> None:
    """Answer requests until the caller has gone."""
    caller = socket.socket(fileno=sys.stdin.fileno())
    with closing(_provider_shell(cluster)) as shell, caller.makefile() as requests:
        while descriptors := socket.recv_fds(caller, 1, 2)[1]:
            command = json.loads(requests.readline())
            with ExitStack() as files:
                stdout = files.enter_context(os.fdopen(descriptors[0], "wb"))
                stdin = files.enter_context(os.fdopen(descriptors[1], "rb")) if descriptors[1:] else None
                try:
                    answer = ["done", shell.run(command, stdin, stdout)]
                except UnreachableError as error:
                    answer = ["unreachable", str(error)]
                except ClusterError as error:
                    answer = ["failed", str(error)]
            caller.sendall(f"{json.dumps(answer)}\n".encode())


if __name__ == "__main__":
    _serve(Cluster.model_validate_json(sys.argv[1]))
