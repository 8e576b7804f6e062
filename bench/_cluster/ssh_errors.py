"""What a failed login means, in the same words for OpenSSH and for Airflow's provider."""

from __future__ import annotations

from bench._cluster.backend import ClusterError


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
