"""The shell on a login node, through the ssh provider's hook. Host keys are checked."""

from __future__ import annotations

import logging
import re
import select
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import paramiko
from airflow.providers.ssh.hooks.ssh import SSHHook
from airflow.sdk.exceptions import AirflowException

from bench._cluster import ssh_config
from bench._cluster.backend import ClusterError, UnreachableError
from bench._cluster.openssh import CONNECT_SECONDS, SILENCE_SECONDS
from bench._cluster.settings import Cluster, SshSettings

_BLOCK_BYTES = 2**16
_KNOWN_HOSTS = "~/.ssh/known_hosts"
# A connection's extras that turn the check of host keys off.
_UNCHECKED_HOST_KEYS = ("no_host_key_check", "ignore_hostkey_verification", "allow_host_key_change")


class _QuietHook(SSHHook):
    """Its warning that host keys go unchecked would be untrue after `_pin_host_key`."""

    @property
    def log(self) -> Any:
        return logging.getLogger("paramiko")


class ProviderShell:
    """The shell for Airflow connections, and for `ssh` blocks on a machine without OpenSSH."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        logging.getLogger("paramiko").setLevel(logging.CRITICAL)
        # The jump hosts' connections, then the login node's.
        self._clients: list[Any] = []

    def run(self, command: str, stdin: IO[bytes] | None, stdout: IO[bytes]) -> str:
        """Run a command line on the login node, and return its standard error."""
        try:
            with self._transport().open_session(timeout=CONNECT_SECONDS) as channel:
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
            settings = self._cluster.ssh
            self._connect(_hook_for(settings) if settings else _hook_from_connection(self._cluster), settings)
        return self._clients[-1].get_transport()

    def _connect(self, hook: Any, settings: SshSettings | None, jumps: int = 0) -> None:
        """Connect to a host, after connecting to its jump hosts."""
        address = f"{hook.username}@{hook.remote_host}:{hook.port}"
        settings = settings or SshSettings(host=hook.remote_host)
        jump = ssh_config.jump_host(settings, _configured(settings).get("proxyjump"))
        _pin_host_key(hook, address)
        try:
            if jump and jumps < ssh_config.MAX_JUMPS:
                self._connect(_hook_for(jump), jump, jumps + 1)
                through_jump = self._clients[-1].get_transport()
                hook.host_proxy = through_jump.open_channel(
                    "direct-tcpip", (hook.remote_host, hook.port), ("127.0.0.1", 0), timeout=CONNECT_SECONDS
                )
            self._clients.append(hook.get_conn())
        except (paramiko.SSHException, OSError, EOFError, ValueError) as error:
            self.close()
            raise _explained(address, error) from None


def _explained(address: str, error: Exception) -> ClusterError:
    """Turn a failed connection into an error with a hint.

    paramiko raises a plain SSHException for most causes, so only its text can tell those apart.
    """
    text = str(error)
    if isinstance(error, paramiko.BadHostKeyException):
        return ssh_config.changed_host_key(address)
    if "known_hosts" in text:
        return ssh_config.unknown_host_key(address)
    if isinstance(error, FileNotFoundError | PermissionError):
        return ssh_config.unreadable_key(address, error)
    is_refusal = isinstance(error, paramiko.AuthenticationException | ValueError) or any(
        words in text
        for words in ("No authentication methods", "private key", "Invalid key", "key, expected")
    )
    if is_refusal and not any(words in text for words in ("timeout", "shut down")):
        return ssh_config.refused_login(address, text)
    return UnreachableError(f"no connection to {address}: {text}")


def _new_hook(**options: Any) -> Any:
    """Create a hook that checks host keys and makes one attempt to connect."""
    try:
        # Reconciling tries again by itself, and knows which faults are worth it.
        hook = _QuietHook(conn_timeout=CONNECT_SECONDS, conn_retry_attempts=1, **options)
    except paramiko.ConfigParseError as error:
        raise ClusterError(f"Airflow's ssh provider cannot read ~/.ssh/config: {error}") from None
    # Before release 7 of the provider, the check is off by default, and no argument turns it on.
    hook.no_host_key_check = False
    return hook


def _hook_from_connection(cluster: Cluster) -> Any:
    """Create the hook for the cluster's Airflow connection, and refuse one that checks no host keys."""
    name = str(cluster.ssh_connection)
    try:
        hook = _new_hook(ssh_conn_id=name)
        extra = hook.get_connection(name).extra_dejson
    except (AirflowException, ValueError) as error:
        raise ClusterError(
            f"the Airflow connection {name!r} cannot be used: {error}. Define it under Admin > Connections, "
            f"or as AIRFLOW_CONN_{name.upper()}."
        ) from None
    if any(str(extra.get(switch)).lower() == "true" for switch in _UNCHECKED_HOST_KEYS):
        raise ClusterError(
            f"the Airflow connection {name!r} turns the host key check off. Give it a `host_key` instead."
        )
    # The hook does not follow an Include in ~/.ssh/config.
    hook.host_proxy_cmd = hook.host_proxy_cmd or _configured(
        SshSettings(host=hook.remote_host, port=hook.port)
    ).get("proxycommand")
    return hook


def _hook_for(settings: SshSettings) -> Any:
    """Create the hook for an `ssh` block. It ignores most of ~/.ssh/config, so aliases are resolved here."""
    configured = _configured(settings)
    keys = (Path(path).expanduser() for path in configured.get("identityfile", []))
    identities = [str(path) for path in keys if path.exists()]
    hook = _new_hook(
        remote_host=configured.get("hostname", settings.host),
        username=settings.user or configured.get("user"),
        port=settings.port or int(configured.get("port", 22)),
        key_file=str(settings.key_file) if settings.key_file else next(iter(identities), None),
        host_proxy_cmd=configured.get("proxycommand"),
    )
    known_hosts = settings.known_hosts or next(iter(configured.get("userknownhostsfile", "").split()), None)
    hook.host_key = _known_key(hook, known_hosts) if known_hosts else None
    return hook


def _configured(settings: SshSettings) -> dict[str, Any]:
    """Return the host's ssh options in paramiko's form. Its own reading of ~/.ssh/config skips Include."""
    if shutil.which("ssh") is None:
        path = Path("~/.ssh/config").expanduser()
        return dict(paramiko.SSHConfig.from_path(str(path)).lookup(settings.host)) if path.is_file() else {}
    shown = ssh_config.configured(settings)
    options: dict[str, Any] = {name: values[0] for name, values in shown.items()}
    if "proxycommand" in options:
        tokens = {
            "%h": options["hostname"],
            "%p": options["port"],
            "%r": options["user"],
            "%n": settings.host,
            "%%": "%",
        }
        options["proxycommand"] = re.sub(
            "%.", lambda token: tokens.get(token[0], token[0]), options["proxycommand"]
        )
    return options | {"identityfile": shown.get("identityfile", [])}


def _pin_host_key(hook: Any, address: str) -> None:
    """Keep paramiko from reading a known_hosts file that it fails on, as it does on @cert-authority.

    The switch that does so still refuses any key but the hook's `host_key`.
    """
    path = Path(_KNOWN_HOSTS).expanduser()
    try:
        with suppress(OSError):
            paramiko.HostKeys(str(path))
    except paramiko.hostkeys.InvalidHostKey:
        hook.host_key = hook.host_key or _known_key(hook, path)
        if hook.host_key is None:
            raise ClusterError(
                f"the host key of {address} is unknown, and Airflow's ssh provider takes no certificates. "
                "Give the connection a `host_key`, or use an `ssh` block."
            ) from None
        hook.allow_host_key_change = True


def _known_key(hook: Any, known_hosts: str | Path) -> Any:
    """Return the host's key, from the lines of this file that paramiko can read."""
    path = Path(known_hosts).expanduser()
    lines = path.read_text(errors="replace").splitlines() if path.is_file() else []
    revoked = {word for line in lines if line.startswith("@revoked") for word in line.split()[3:4]}
    known = paramiko.HostKeys()
    for line in lines:
        with suppress(paramiko.hostkeys.InvalidHostKey, paramiko.SSHException):
            entry = None if line.startswith(("#", "@")) else paramiko.hostkeys.HostKeyEntry.from_line(line)
            if entry is not None and entry.key.get_base64() not in revoked:
                for name in entry.hostnames:
                    known.add(name, entry.key.get_name(), entry.key)
    keys = known.lookup(hook.remote_host if hook.port == 22 else f"[{hook.remote_host}]:{hook.port}")
    return next(iter(keys.values())) if keys else None


def _send(stdin: IO[bytes] | None, channel: Any) -> None:
    # A command may end without reading all of it, and a broken connection shows in the reply.
    with suppress(OSError, EOFError, paramiko.SSHException):
        while stdin is not None and (block := stdin.read(_BLOCK_BYTES)):
            channel.sendall(block)
        channel.shutdown_write()


def _receive(channel: Any, stdout: IO[bytes]) -> str:
    """Copy a command's output to `stdout` until it ends, and return its standard error."""
    errors, last_received = bytearray(), time.monotonic()
    while time.monotonic() - last_received < SILENCE_SECONDS:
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
        last_received = time.monotonic()
    raise TimeoutError(f"silent for {SILENCE_SECONDS} s")
