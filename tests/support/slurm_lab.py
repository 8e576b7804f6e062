"""A real one-node Slurm with sshd, on loopback, with all its state in a scratch folder."""

import getpass
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import yaml

from tests.support.needs import program
from tests.support.studies import wait_for

SLURM_CONF = """
ClusterName=lab
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
SlurmUser={user}
SlurmdUser={user}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ReturnToService=2
KillWait=5
MessageTimeout=4
MaxArraySize=201
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=500
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherParams=OverMemoryKill
JobAcctGatherFrequency=task=2
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
NodeName={host} NodeAddr=127.0.0.1 CPUs={cpus} RealMemory=64000
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=short Nodes=ALL MaxTime=1 State=UP
"""
SSHD_CONF = """
ListenAddress 127.0.0.1:{ssh_port}
HostKey {folder}/host_key
AuthorizedKeysFile {folder}/user_key.pub
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
SetEnv SLURM_CONF={folder}/slurm.conf HOME={folder}/home
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


class Lab:
    def __init__(self, folder, cpus):
        self.folder, self.user, self.ssh_port = folder, getpass.getuser(), free_port()
        self.workdir = folder / "work"
        self.environment = os.environ | {"SLURM_CONF": str(folder / "slurm.conf")}
        self.daemons = {}
        host = socket.gethostname().partition(".")[0]
        assert socket.gethostbyname(host).startswith("127."), (
            f"Slurm would listen on {host}, which is not loopback"
        )
        values = vars(self) | {
            "host": host,
            "cpus": cpus,
            "controller_port": free_port(),
            "node_port": free_port(),
        }
        for name in ("state", "spool", "home"):
            (folder / name).mkdir()
        (folder / "slurm.conf").write_text(SLURM_CONF.format(**values))
        (folder / "sshd.conf").write_text(SSHD_CONF.format(**values))
        (folder / "munge.key").write_bytes(os.urandom(1024))
        (folder / "munge.key").chmod(0o600)
        for name in ("host_key", "user_key"):
            subprocess.run(
                [program("ssh-keygen"), "-qt", "ed25519", "-N", "", "-f", folder / name], check=True
            )
        self.host_key = " ".join((folder / "host_key.pub").read_text().split()[:2])

    def start(self, name):
        folder = self.folder
        munge_files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        arguments = {
            "munged": ["-F", "--force", f"--socket={folder}/munge.sock", *munge_files],
            "slurmctld": ["-D"],
            "slurmd": ["-D"],
            "sshd": ["-D", "-e", "-f", folder / "sshd.conf"],
        }[name]
        with (folder / f"{name}.log").open("a") as log:
            self.daemons[name] = subprocess.Popen(
                [program(name), *arguments],
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def stop(self, name):
        daemon = self.daemons.pop(name)
        daemon.terminate()
        try:
            daemon.wait(20)
        except subprocess.TimeoutExpired:
            daemon.kill()
            daemon.wait()

    def slurm(self, *command):
        return subprocess.run(command, env=self.environment, capture_output=True, text=True).stdout

    def queue(self, fields="%i", states="PD,R,CG"):
        return self.slurm("squeue", "-h", "-r", "-t", states, "-o", fields).split()

    def drain(self):
        self.slurm("scancel", "-u", self.user)
        wait_for(lambda: not self.queue())

    def ssh(self, port=None):
        port = port or self.ssh_port
        with (self.folder / "known_hosts").open("a") as known:
            known.write(f"[127.0.0.1]:{port} {self.host_key}\n")
        files = {"key_file": str(self.folder / "user_key"), "known_hosts": str(self.folder / "known_hosts")}
        return {"host": "127.0.0.1", "port": port, "user": self.user, **files}

    def write_cluster(self, home, name="lab", **settings):
        usual = {
            "ssh": self.ssh(),
            "workdir": str(self.workdir),
            "python": sys.executable,
            "result_delay": "0.1s",
        }
        home.clusters.mkdir(exist_ok=True)
        given = {key: value for key, value in (usual | settings).items() if value is not None}
        (home.clusters / f"{name}.yaml").write_text(yaml.safe_dump(given))


@contextmanager
def running_lab(cpus=2):
    for name in ("munged", "slurmctld", "slurmd", "sbatch", "sshd"):
        program(name)
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    with ExitStack() as stack:
        # Short, because a socket's path is limited to about 100 characters.
        folder = Path(tempfile.mkdtemp(prefix="lab-"))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        lab = Lab(folder, cpus)
        stack.callback(lambda: [lab.stop(name) for name in reversed(list(lab.daemons))])
        lab.start("munged")
        wait_for((folder / "munge.sock").exists)
        for name in ("slurmctld", "slurmd", "sshd"):
            lab.start(name)
        wait_for(lambda: "idle" in lab.slurm("sinfo", "-h") and is_listening(lab.ssh_port))
        stack.callback(lab.drain)
        yield lab
