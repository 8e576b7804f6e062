"""What OpenSSH and Airflow's provider share: the user's configuration, and the words for a failed login."""

from __future__ import annotations

import os
import pwd
import subprocess
from collections import defaultdict
from pathlib import Path

from bench._cluster.backend import ClusterError
from bench._cluster.settings import SshSettings

MAX_JUMPS = 5


def moved_folder() -> Path | None:
    """Return ~/.ssh if HOME differs from the account's home folder, which is the only one OpenSSH reads."""
    folder = Path.home() / ".ssh"
    return folder if folder.is_dir() and Path.home() != Path(pwd.getpwuid(os.getuid()).pw_dir) else None


def destination(settings: SshSettings) -> list[str]:
    """Return the last arguments of an `ssh` command, up to the host."""
    arguments = []
    if (folder := moved_folder()) and (folder / "config").is_file():
        arguments += ["-F", str(folder / "config")]
    if settings.user:
        arguments += ["-l", settings.user]
    if settings.port:
        arguments += ["-p", str(settings.port)]
    return [*arguments, "--", settings.host]


def configured(settings: SshSettings) -> dict[str, list[str]]:
    """Return the values of each ssh option that applies to this host, by its name in lower case."""
    shown = subprocess.run(
        ["ssh", "-G", *destination(settings)], stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if shown.returncode:
        raise ClusterError(f"ssh cannot read its settings for {settings.host}: {shown.stderr.strip()}")
    options = defaultdict(list)
    for line in shown.stdout.splitlines():
        name, _, value = line.partition(" ")
        options[name].append(value)
    return dict(options)


def jump_host(settings: SshSettings, proxy_jump: str | None) -> SshSettings | None:
    """Return the host before this one: the cluster file's, which inherits its login, or else ProxyJump's."""
    jump = settings.jump
    if jump is not None:
        names = ("user", "key_file", "known_hosts")
        return jump.model_copy(
            update={name: getattr(jump, name) or getattr(settings, name) for name in names}
        )
    if proxy_jump and proxy_jump != "none":
        for address in proxy_jump.split(","):
            jump = SshSettings.model_validate(address.strip().removeprefix("ssh://")).model_copy(
                update={"jump": jump}
            )
    return jump


def changed_host_key(address: str) -> ClusterError:
    return ClusterError(f"the host key of {address} is not the known one. Ask the site whether it changed.")


def unknown_host_key(address: str) -> ClusterError:
    return ClusterError(
        f"the host key of {address} is unknown. "
        "Log in once with ssh and check it, or name a `known_hosts` file."
    )


def unreadable_key(address: str, error: OSError) -> ClusterError:
    return ClusterError(f"the key for {address} cannot be read: {error}")


def refused_login(address: str, reason: str) -> ClusterError:
    return ClusterError(f"{address} refused the login ({reason}). Check the user and the key.")
