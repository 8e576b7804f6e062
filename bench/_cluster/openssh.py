"""The shell on a login node, through the `ssh` program. It checks host keys, and never prompts."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import IO

from bench._cluster import ssh_config
from bench._cluster.backend import ClusterError, UnreachableError
from bench._cluster.settings import SshSettings

# sbatch can block for two minutes without a word, and pip for longer.
SILENCE_SECONDS = 900
CONNECT_SECONDS = 30
_SSH_FAILED = 255
# These win over the user's configuration, which may be written for a person at a terminal.
_ALWAYS = {
    "BatchMode": "yes",
    "StrictHostKeyChecking": "yes",
    "UpdateHostKeys": "no",
    "ConnectTimeout": CONNECT_SECONDS,
    "ServerAliveInterval": 30,
    "LogLevel": "ERROR",
    "RequestTTY": "no",
    "RemoteCommand": "none",
    "PermitLocalCommand": "no",
    "ClearAllForwardings": "yes",
    "ForwardAgent": "no",
    "ForwardX11": "no",
}
_USUAL_KEYS = ("id_rsa", "id_ecdsa", "id_ed25519")


class OpenSshShell:
    """Runs commands through `ssh`.

    All commands share one connection: the user's own if it is open, as a second factor needs, or ours.
    """

    def __init__(self, settings: SshSettings) -> None:
        self._settings = settings
        self._folder: Path | None = None
        self._command: list[str] = []
        self._user_shares_connections = False

    def run(self, command: str, stdin: IO[bytes] | None, stdout: IO[bytes]) -> str:
        """Run a command line on the login node, and return its standard error."""
        with tempfile.TemporaryFile() as stderr:
            try:
                code = _call([*self._ssh(), command], stdin, stdout, stderr)
            except ClusterError:
                self.close()
                raise
            stderr.seek(0)
            errors = stderr.read().decode(errors="replace")
        if code == _SSH_FAILED:
            self.close()
            raise self._explained(errors.strip())
        return errors

    def close(self) -> None:
        """End our own shared connection, and leave the user's open."""
        if self._folder is not None:
            if (self._folder / "socket").exists():
                _control(
                    "exit", ["-S", str(self._folder / "socket"), *ssh_config.destination(self._settings)]
                )
            shutil.rmtree(self._folder, ignore_errors=True)
        self._folder, self._command = None, []

    def _ssh(self) -> list[str]:
        """Return the `ssh` command up to the host, with the options that share one connection."""
        if not self._command:
            # Not in TMPDIR, since a socket's path is limited to about 100 characters.
            self._folder = Path(tempfile.mkdtemp(prefix="benchgrid-ssh-", dir="/tmp"))
            destination = ssh_config.destination(self._settings)
            options = self._options(self._settings, self._folder)
            if self._user_shares_connections and _control("check", destination):
                # From OpenSSH 9.6 on, %C in the path also hashes ProxyJump, which our options replace.
                [path] = ssh_config.configured(self._settings)["controlpath"]
                options += ["-oControlMaster=no", "-S", _no_tokens(path)]
            else:
                # If this process is killed, the connection ends by itself once it has been idle so long.
                options += ["-oControlMaster=auto", "-oControlPersist=60", "-S", str(self._folder / "socket")]
            self._command = ["ssh", "-C", *options, *destination]
        return self._command

    def _options(self, settings: SshSettings, folder: Path, jumps: int = 0) -> list[str]:
        """Return the options for one host, with a ProxyCommand for its jump host."""
        configured = ssh_config.configured(settings)
        self._user_shares_connections |= "controlpath" in configured
        options = [f"-o{name}={value}" for name, value in _ALWAYS.items()]
        options += _known_hosts_options(settings, configured) + _key_options(settings, folder)
        jump = ssh_config.jump_host(settings, configured.get("proxyjump", [None])[0])
        if jump is not None:
            if jumps == ssh_config.MAX_JUMPS:
                raise ClusterError(
                    f"{self._settings.host} lies behind over {jumps} jump hosts. Is there a loop?"
                )
            # ssh would start a ProxyJump without our options.
            before = shlex.join(["ssh", "-oControlMaster=no", *self._options(jump, folder, jumps + 1)])
            after = shlex.join(ssh_config.destination(jump))
            options.append(f"-oProxyCommand={_no_tokens(before)} -W '[%h]:%p' {_no_tokens(after)}")
        return options

    def _explained(self, errors: str) -> ClusterError:
        """Turn ssh's standard error into an error with a hint.

        Its exit code is 255 whatever the cause, so only the text can tell.
        """
        address = self._settings.host
        if re.search(r"HOST IDENTIFICATION HAS CHANGED|REVOKED HOST KEY", errors):
            return ssh_config.changed_host_key(
                _named_host(r"ost key for (\S+) (?:has|is|was)", errors, address)
            )
        if "Host key verification failed" in errors:
            return ssh_config.unknown_host_key(_named_host(r"is known for (\S+) and", errors, address))
        refusal = re.search(r"(\S+): (Permission denied \((.*)\))|Too many authentication failures", errors)
        if refusal is None:
            return UnreachableError(f"no connection to {address}: {errors[-500:] or 'it was cut'}")
        wants_a_person = re.search("keyboard-interactive|password", refusal[3] or "")
        if wants_a_person and self._user_shares_connections:
            return UnreachableError(
                f"{refusal[1]} wants a password or a second factor. "
                f"Open the shared connection with `ssh {address}`."
            )
        error = ssh_config.refused_login(refusal[1] or address, refusal[2] or refusal[0])
        if wants_a_person:
            return ClusterError(f"{error} For a second factor, share a connection: see docs/clusters.md.")
        return error


def _known_hosts_options(settings: SshSettings, configured: dict[str, list[str]]) -> list[str]:
    """Return the option that adds further known_hosts files.

    Further files join the system's list, which ssh never writes to.
    """
    files = [str(settings.known_hosts)] if settings.known_hosts else []
    if folder := ssh_config.moved_folder():
        files.append(str(folder / "known_hosts"))
    files += " ".join(configured.get("globalknownhostsfile", [])).split()
    files = [file for file in files if file != "none"]
    return [f"-oGlobalKnownHostsFile={' '.join(map(_quoted, files))}"] if files else []


def _key_options(settings: SshSettings, folder: Path) -> list[str]:
    """Return the options that name the private keys to try."""
    if settings.key_file:
        try:
            keys, options = [_private(settings.key_file, folder)], ["-oIdentitiesOnly=yes"]
        except OSError as error:
            raise ssh_config.unreadable_key(settings.host, error) from None
    else:
        moved = ssh_config.moved_folder()
        keys, options = [moved / name for name in _USUAL_KEYS if moved and (moved / name).exists()], []
    return options + [f"-oIdentityFile={_quoted(_no_tokens(str(key)))}" for key in keys]


def _private(key: Path, folder: Path) -> Path:
    """Return a key file that only its owner can read.

    ssh ignores a key that others may read, as a container's mounted secret often is, so it gets a copy.
    """
    if not key.stat().st_mode & 0o077:
        return key
    descriptor, copy = tempfile.mkstemp(dir=folder)
    with os.fdopen(descriptor, "wb") as file:
        file.write(key.read_bytes())
    return Path(copy)


def _call(command: list[str], stdin: IO[bytes] | None, stdout: IO[bytes], stderr: IO[bytes]) -> int:
    """Run ssh and return its exit code. Raises UnreachableError once no byte has moved for long."""

    def traffic() -> list[int]:
        return [
            os.lseek(file.fileno(), 0, os.SEEK_CUR) for file in (stdin, stdout, stderr) if file is not None
        ]

    # In a session of its own, so that the connection outlives Ctrl-C and can still cancel the tasks.
    ssh = subprocess.Popen(
        command, stdin=stdin or subprocess.DEVNULL, stdout=stdout, stderr=stderr, start_new_session=True
    )
    try:
        while True:
            before = traffic()
            try:
                return ssh.wait(SILENCE_SECONDS)
            except subprocess.TimeoutExpired:
                if traffic() == before:
                    raise UnreachableError(f"the cluster was silent for {SILENCE_SECONDS} s") from None
    finally:
        ssh.kill()
        ssh.wait()


def _control(request: str, arguments: list[str]) -> bool:
    """Send a request to a shared connection's master process, and return whether it succeeded."""
    command = ["ssh", "-O", request, *arguments]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0


def _named_host(pattern: str, errors: str, otherwise: str) -> str:
    """Return the host that ssh's error names, which may be a jump host."""
    match = re.search(pattern, errors)
    return match[1] if match else otherwise


def _no_tokens(text: str) -> str:
    return text.replace("%", "%%")


def _quoted(value: str) -> str:
    escaped = value.replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"'
