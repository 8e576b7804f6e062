"""Logins as users have them set up, against a real sshd."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest

from bench._cluster.backend import ClusterError, UnreachableError
from bench._cluster.settings import load_cluster
from bench._cluster.shell import Remote, open_shell
from tests.support.slurm_lab import free_port, is_listening
from tests.support.studies import wait_for

# Prints what a login did to the process that opened it.
LOG_IN = """
import io, json, os, sys, tempfile
from bench._cluster.backend import ClusterError
from bench._cluster.settings import load_cluster
from bench._cluster.shell import Remote, open_shell
from bench._home import Home
home, before, answers = Home.open(sys.argv[1]), dict(os.environ), []
for name in sys.argv[2:]:
    remote = Remote(open_shell(home, load_cluster(home, name)), [], home.scratch)
    with tempfile.TemporaryFile() as text:
        text.write(b"hello"), text.seek(0)
        try:
            answers.append(remote.run("echoing", "cat", text) + remote.run("echoing", "printf !"))
        except ClusterError as error:
            answers.append(str(error))
    remote.close()
changed = sorted(name for name in os.environ if os.environ[name] != before.get(name))
print(json.dumps({"answers": answers, "changed": changed}))
"""


@pytest.fixture
def dot_ssh(tmp_path, monkeypatch):
    folder = tmp_path / "user's 100% home" / ".ssh"
    folder.mkdir(parents=True, mode=0o700)
    monkeypatch.setenv("HOME", str(folder.parent))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    return folder


@pytest.fixture
def other_sshd(lab, tmp_path):
    """Starts an sshd with further settings, and returns its port."""

    def start(*settings):
        port = free_port()
        usual = (lab.folder / "sshd.conf").read_text().replace(f":{lab.ssh_port}", f":{port}")
        (tmp_path / "sshd.conf").write_text("\n".join([*settings, usual]))
        lab.start("other-sshd", [*lab.command("sshd")[:-1], tmp_path / "sshd.conf"])
        wait_for(lambda: is_listening(port))
        return port

    yield start
    lab.stop("other-sshd")


def connections(home, lab, **settings):
    """The connection over which each of two commands came."""
    lab.write_cluster(home, **settings)
    with closing(Remote(open_shell(home, load_cluster(home, "lab")), [], home.scratch)) as remote:
        return [remote.run("asking", "echo $SSH_CONNECTION") for _ in range(2)]


def log_in(home, *clusters):
    return json.loads(subprocess.check_output([sys.executable, "-c", LOG_IN, home.root, *clusters]))


def host_block(lab, name, port, *more):
    lines = ["HostName 127.0.0.1", f"Port {port}", f"IdentityFile {lab.folder}/user_key", *more]
    return "\n  ".join([f"Host {name}", *lines]) + "\n"


def test_a_host_certificate_is_trusted_through_its_authority(home, lab, dot_ssh, other_sshd, tmp_path):
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / "authority"], check=True)
    key = shutil.copy(lab.folder / "host_key.pub", tmp_path)
    subprocess.run(
        ["ssh-keygen", "-qs", tmp_path / "authority", "-hI", "lab", "-n", "127.0.0.1", key], check=True
    )
    port = other_sshd(f"HostCertificate {tmp_path}/host_key-cert.pub")
    (dot_ssh / "known_hosts").write_text(f"@cert-authority * {(tmp_path / 'authority.pub').read_text()}")
    first, second = connections(home, lab, ssh=lab.ssh() | {"port": port, "known_hosts": None})
    assert first == second
    assert first.split()[-1] == str(port)


def test_an_alias_and_its_jump_host_may_come_from_an_included_file(home, lab, dot_ssh, tmp_path):
    known = f"UserKnownHostsFile {lab.ssh()['known_hosts']}"
    at_a_terminal = ["RequestTTY force", "RemoteCommand tmux attach"]
    (tmp_path / "sites").write_text(
        host_block(lab, "hpc.localhost", lab.ssh_port, known, "ProxyJump gate.localhost", *at_a_terminal)
        + host_block(lab, "gate.localhost", lab.ssh_port, known)
    )
    (dot_ssh / "config").write_text(
        f"Include {tmp_path}/sites\nHost *\n  HostName 127.0.0.1\n  Port {free_port()}\n"
    )
    assert connections(home, lab, ssh="hpc.localhost")[0].split()[-1] == str(lab.ssh_port)


def test_the_users_shared_connection_gets_past_a_second_factor(home, lab, dot_ssh, other_sshd, tmp_path):
    second_key = tmp_path / "second"
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", second_key], check=True)
    port = other_sshd(
        f"AuthorizedKeysFile {lab.folder}/user_key.pub {second_key}.pub",
        "PasswordAuthentication yes",
        "AuthenticationMethods publickey,publickey publickey,password",
    )
    known = f"UserKnownHostsFile {lab.ssh(port)['known_hosts']}"
    # With a jump host, whose name OpenSSH hashes into %C from 9.6 on.
    (dot_ssh / "config").write_text(
        host_block(lab, "hpc", port, known, f"ControlPath {lab.folder}/shared-%C", "ProxyJump gate")
        + host_block(lab, "gate", lab.ssh_port, f"UserKnownHostsFile {lab.folder}/gate_hosts")
    )
    (lab.folder / "gate_hosts").write_text(f"[127.0.0.1]:{lab.ssh_port} {lab.host_key}\n")
    with pytest.raises(UnreachableError, match="Open the shared connection with `ssh hpc`"):
        connections(home, lab, ssh="hpc")
    # ssh hands its jump host this path without quotes.
    config = shutil.copy(dot_ssh / "config", tmp_path)
    by_hand = subprocess.Popen(["ssh", "-F", config, "-i", second_key, "-oBatchMode=yes", "-MN", "hpc"])
    try:
        wait_for(lambda: list(lab.folder.glob("shared-" + "?" * 40)))
        assert connections(home, lab, ssh="hpc")[0].split()[-1] == str(port)
        assert by_hand.poll() is None
    finally:
        by_hand.terminate()
        by_hand.wait()


def test_a_key_that_others_may_read_still_works_also_on_a_jump_host(home, lab, dot_ssh):
    key = shutil.copy(lab.folder / "user_key", dot_ssh / "a key")
    key.chmod(0o644)
    known = shutil.copy(lab.ssh()["known_hosts"], dot_ssh / "known hosts")
    ssh = lab.ssh() | {"key_file": str(key), "known_hosts": str(known), "jump": f"127.0.0.1:{lab.ssh_port}"}
    assert connections(home, lab, ssh=ssh)[0].split()[-1] == str(lab.ssh_port)


def test_the_users_settings_cannot_turn_the_host_key_check_off(home, lab, dot_ssh):
    (dot_ssh / "config").write_text("StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n")
    with pytest.raises(ClusterError, match=r"host key .* is unknown"):
        connections(home, lab, ssh=lab.ssh() | {"known_hosts": None})


def test_a_login_leaves_the_callers_environment_alone(home, lab, dot_ssh, monkeypatch):
    monkeypatch.delenv("AIRFLOW_HOME")
    lab.write_cluster(home)
    assert log_in(home, "lab") == {"answers": ["hello!"], "changed": []}


@pytest.mark.slow_fault
def test_connections_check_host_keys_beside_an_authority_and_change_no_environment(
    home, lab, dot_ssh, monkeypatch
):
    wrong_key = (lab.folder / "user_key.pub").read_text().strip()
    (dot_ssh / "known_hosts").write_text(
        f"@cert-authority *.example.org {wrong_key}\n[127.0.0.1]:{lab.ssh_port} {lab.host_key}\n"
    )
    login = {"conn_type": "ssh", "host": "127.0.0.1", "port": lab.ssh_port, "login": lab.user}
    key = {"key_file": str(lab.folder / "user_key")}
    stored = {
        "known": login | {"extra": key},
        "wrong": login | {"extra": key | {"host_key": wrong_key}},
        "unknown": login | {"host": "localhost", "extra": key},
    }
    for name in stored:
        lab.write_cluster(home, name, ssh=None, ssh_connection=name)
        monkeypatch.setenv(f"AIRFLOW_CONN_{name.upper()}", json.dumps(stored[name]))
    outcome = log_in(home, *stored)
    known, wrong, unknown = outcome["answers"]
    assert (known, outcome["changed"]) == ("hello!", [])
    assert "is not the known one" in wrong
    assert "is unknown" in unknown


@pytest.mark.slow_fault
def test_the_provider_checks_host_keys_whatever_its_own_default(home, lab, dot_ssh, monkeypatch):
    login = {"conn_type": "ssh", "host": "127.0.0.1", "port": lab.ssh_port, "login": lab.user}
    for name, extra in (("usual", {}), ("unchecked", {"no_host_key_check": "true"})):
        lab.write_cluster(home, name, ssh=None, ssh_connection=name)
        extra["key_file"] = str(lab.folder / "user_key")
        monkeypatch.setenv(f"AIRFLOW_CONN_{name.upper()}", json.dumps(login | {"extra": extra}))
    lab.write_cluster(home, "block", ssh=lab.ssh() | {"known_hosts": None})
    monkeypatch.setenv("PATH", str(dot_ssh))
    usual, block, unchecked = log_in(home, "usual", "block", "unchecked")["answers"]
    assert ("is unknown" in usual, "is unknown" in block) == (True, True)
    assert "turns the host key check off" in unchecked


@pytest.mark.slow_fault
def test_a_connection_in_the_embedded_airflow_is_found_and_its_secrets_stay_there(home, lab, monkeypatch):
    from benchgrid_airflow._environment import AIRFLOW, airflow_environment, ensure_database

    monkeypatch.delenv("AIRFLOW_HOME")
    ensure_database(home)
    extra = {"key_file": str(lab.folder / "user_key"), "host_key": lab.host_key}
    stored = {
        "conn_type": "ssh",
        "host": "127.0.0.1",
        "port": lab.ssh_port,
        "login": lab.user,
        "extra": extra,
    }
    add = [*AIRFLOW, "connections", "add", "lab", "--conn-json", json.dumps(stored)]
    subprocess.run(add, env=os.environ | airflow_environment(home), check=True)
    lab.write_cluster(home, ssh=None, ssh_connection="lab")
    assert log_in(home, "lab") == {"answers": ["hello!"], "changed": []}


@pytest.mark.slow_fault
def test_an_ssh_block_works_without_openssh(home, lab, dot_ssh, monkeypatch):
    lab.write_cluster(home, ssh=lab.ssh() | {"jump": f"127.0.0.1:{lab.ssh_port}"})
    monkeypatch.setenv("PATH", str(dot_ssh))
    assert log_in(home, "lab") == {"answers": ["hello!"], "changed": []}
