"""The shell on a login node, through the ssh provider's hook. Host keys are checked."""

from __future__ import annotations

import logging
import os
import select
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import paramiko

from bench._cluster.backend import ClusterError, UnreachableError
from bench._cluster.settings import Cluster, SshSettings
from bench._home import Home
from benchgrid_airflow._environment import airflow_environment, ensure_database

_CONNECT_SECONDS = 30
# sbatch can block for two minutes without a word, and pip for longer.
_SILENCE_SECONDS = 900
_BLOCK_BYTES = 2**16
_MOST_JUMPS = 5


class SshShell:
    def __init__(self, home: Home, cluster: Cluster) -> None:
        self._home, self._cluster = home, cluster
        # The jump hosts' connections, then the login node's.
        self._clients: list[Any] = []

    def run(self, command: str, stdin: IO[bytes] | None, stdout: IO[bytes]) -> str:
        try:
            with self._transport().open_session(timeout=_CONNECT_SECONDS) as channel:
                channel.exec_command(command)
                sender = threading.Thread(target=_send, args=(stdin, channel), daemon=True)
                sender.start()
                errors = _receive(channel, stdout)
            sender.join()
        except (paramiko.SSHException, EOFError, ConnectionError, TimeoutError) as error:
            self.close()
            raise UnreachableError(f"the SSH connection broke: {error or type(error).__name__}") from None
        return errors

    def close(self) -> None:
        while self._clients:
            self._clients.pop().close()

    def _transport(self) -> Any:
        if not (self._clients and self._clients[-1].get_transport().is_active()):
            self.close()
            _prepare_airflow(self._home, needs_connections=self._cluster.ssh_connection is not None)
            settings = self._cluster.ssh
            self._connect(_hook_for(settings) if settings else _hook_from_connection(self._cluster), settings)
        return self._clients[-1].get_transport()

    def _connect(self, hook: Any, settings: SshSettings | None, jumps: int = 0) -> None:
        address = f"{hook.username}@{hook.remote_host}:{hook.port}"
        jump = _jump_host(settings or SshSettings(host=hook.remote_host))
        try:
            if jump and jumps < _MOST_JUMPS:
                self._connect(_hook_for(jump), jump, jumps + 1)
                hook.host_proxy = (
                    self._clients[-1]
                    .get_transport()
                    .open_channel(
                        "direct-tcpip",
                        (hook.remote_host, hook.port),
                        ("127.0.0.1", 0),
                        timeout=_CONNECT_SECONDS,
                    )
                )
            self._clients.append(hook.get_conn())
        except (paramiko.SSHException, OSError, EOFError, ValueError) as error:
            self.close()
            raise _explained(address, error) from None


def _explained(address: str, error: Exception) -> ClusterError:
    text = str(error)
    if isinstance(error, paramiko.BadHostKeyException):
        return ClusterError(
            f"the host key of {address} is not the known one. Ask the site whether it changed."
        )
    if "known_hosts" in text:
        return ClusterError(
            f"the host key of {address} is unknown. Log in once with ssh and check it, "
            "or name a `known_hosts` file."
        )
    if isinstance(error, FileNotFoundError | PermissionError):
        return ClusterError(f"the key for {address} cannot be read: {error}")
    is_refusal = isinstance(error, paramiko.AuthenticationException | ValueError) or any(
        words in text
        for words in ("No authentication methods", "private key", "Invalid key", "key, expected")
    )
    if is_refusal and not any(words in text for words in ("timeout", "shut down")):
        return ClusterError(f"{address} refused the login ({text}). Check the user and the key.")
    return UnreachableError(f"no connection to {address}: {text}")


def _prepare_airflow(home: Home, *, needs_connections: bool) -> None:
    """Outside a task, connections come from the Airflow that AIRFLOW_HOME names, or from the embedded one."""
    logging.getLogger("paramiko").setLevel(logging.CRITICAL)
    if "airflow" in sys.modules:
        return
    if "AIRFLOW_HOME" not in os.environ:
        if needs_connections:
            ensure_database(home)
        os.environ.update(airflow_environment(home))
    # The first lets the hook read Airflow's database; the second keeps Airflow off our output.
    os.environ.update({"_AIRFLOW_PROCESS_CONTEXT": "server", "AIRFLOW__LOGGING__LOGGING_LEVEL": "CRITICAL"})


def _new_hook(**options: Any) -> Any:
    from airflow.providers.ssh.hooks.ssh import SSHHook

    # Reconciling tries again by itself, and knows which faults are worth it.
    return SSHHook(conn_timeout=_CONNECT_SECONDS, conn_retry_attempts=1, **options)


def _hook_from_connection(cluster: Cluster) -> Any:
    from airflow.sdk.exceptions import AirflowException

    name = str(cluster.ssh_connection)
    try:
        hook = _new_hook(ssh_conn_id=name)
    except (AirflowException, ValueError) as error:
        raise ClusterError(
            f"the Airflow connection {name!r} cannot be used: {error}. Define it under Admin > Connections, "
            f"or as AIRFLOW_CONN_{name.upper()}."
        ) from None
    if hook.no_host_key_check or hook.allow_host_key_change:
        raise ClusterError(
            f"the Airflow connection {name!r} turns the host key check off. Give it a `host_key` instead."
        )
    return hook


def _hook_for(settings: SshSettings) -> Any:
    """The hook ignores most of ~/.ssh/config, so aliases are resolved here."""
    configured = _ssh_config(settings.host)
    identities = [path for path in configured.get("identityfile", []) if Path(path).exists()]
    hook = _new_hook(
        remote_host=configured.get("hostname", settings.host),
        username=settings.user or configured.get("user"),
        port=settings.port or int(configured.get("port", 22)),
        key_file=str(settings.key_file) if settings.key_file else next(iter(identities), None),
        host_proxy_cmd=configured.get("proxycommand"),
        no_host_key_check=False,
    )
    known_hosts = settings.known_hosts or next(iter(configured.get("userknownhostsfile", "").split()), None)
    if known_hosts and Path(known_hosts).expanduser().is_file():
        name = hook.remote_host if hook.port == 22 else f"[{hook.remote_host}]:{hook.port}"
        known = paramiko.HostKeys(str(Path(known_hosts).expanduser())).lookup(name)
        hook.host_key = next(iter(known.values())) if known else None
    return hook


def _jump_host(settings: SshSettings) -> SshSettings | None:
    jump = settings.jump
    if jump is None:
        for address in str(_ssh_config(settings.host).get("proxyjump", "none")).split(","):
            if address != "none":
                jump = SshSettings.model_validate(address.strip()).model_copy(update={"jump": jump})
        return jump
    inherited = {
        name: getattr(jump, name) or getattr(settings, name) for name in ("user", "key_file", "known_hosts")
    }
    return jump.model_copy(update=inherited)


def _ssh_config(host: str) -> dict[str, Any]:
    path = Path("~/.ssh/config").expanduser()
    return dict(paramiko.SSHConfig.from_path(str(path)).lookup(host)) if path.is_file() else {}


def _send(stdin: IO[bytes] | None, channel: Any) -> None:
    # A command may end without reading all of it, and a broken connection shows in the reply.
    with suppress(OSError, EOFError, paramiko.SSHException):
        while stdin is not None and (block := stdin.read(_BLOCK_BYTES)):
            channel.sendall(block)
        channel.shutdown_write()


def _receive(channel: Any, stdout: IO[bytes]) -> str:
    errors, heard = bytearray(), time.monotonic()
    while time.monotonic() - heard < _SILENCE_SECONDS:
        has_ended = channel.eof_received or channel.closed
        if channel.recv_ready():
            stdout.write(channel.recv(_BLOCK_BYTES))
        elif channel.recv_stderr_ready():
            errors += channel.recv_stderr(_BLOCK_BYTES)
        elif has_ended:
            return errors.decode(errors="replace")
        else:
            select.select([channel], [], [], 0.2)
            continue
        heard = time.monotonic()
    raise TimeoutError(f"silent for {_SILENCE_SECONDS} s")
