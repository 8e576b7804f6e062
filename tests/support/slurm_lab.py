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
ClusterName={name}
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller_port}
SlurmUser={user}
SlurmdUser={user}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.sock,cred_expire=30
StateSaveLocation={folder}/state-{name}
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld-{name}.pid
SlurmdPidFile={folder}/slurmd-%n.pid
MailProg=/bin/true
MpiDefault=none
ReturnToService=2
KillWait=5
MessageTimeout=4
MaxArraySize={array_size}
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
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
JobSubmitPlugins=lua
GresTypes=gpu
{nodes}
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=short Nodes=ALL MaxTime=1 State=UP
PartitionName=lean Nodes=ALL MaxMemPerNode=1000 State=UP
PartitionName=whole Nodes=ALL OverSubscribe=EXCLUSIVE State=UP
PartitionName=urgent Nodes=ALL PriorityTier=2 State=UP
{more}
"""
SITE_RULES = """
function slurm_job_submit(job, partitions, user)
    if job.partition == "whole" and job.min_mem_per_node ~= nil then
        slurm.log_user("--mem is not allowed here")
        return slurm.ERROR
    end
    return slurm.SUCCESS
end
function slurm_job_modify(job, record, partitions, user) return slurm.SUCCESS end
"""
SSHD_CONF = """
ListenAddress 127.0.0.1:{ssh_port}
HostKey {folder}/host_key
AuthorizedKeysFile {folder}/user_key.pub
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
SetEnv SLURM_CONF={folder}/slurm.conf HOME={folder}/home {numerics}
"""
# These choose a numerical library's kernels, and so its rounding. A login through sshd would lose them.
NUMERICAL_VARIABLES = ("OPENBLAS_", "MKL_", "NVPL_", "NPY_", "NUMBA_CPU_", "GLIBC_TUNABLES")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


class Lab:
    def __init__(self, folder, cpus, array_size=201):
        self.folder, self.user, self.ssh_port = folder, getpass.getuser(), free_port()
        self.cpus, self.array_size = cpus, array_size
        self.workdir = folder / "work"
        self.environment = os.environ | {"SLURM_CONF": str(folder / "slurm.conf")}
        self.daemons = {}
        self.host = socket.gethostname().partition(".")[0]
        assert socket.gethostbyname(self.host).startswith("127."), (
            f"Slurm would listen on {self.host}, which is not loopback"
        )
        (folder / "home").mkdir()
        (folder / "job_submit.lua").write_text(SITE_RULES)
        # Slurm hands out any device as a GPU.
        for name in ("gpu0", "gpu1"):
            (folder / name).symlink_to("/dev/null")
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-1]\n")
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        numerics = " ".join(
            f'"{name}={value}"' for name, value in os.environ.items() if name.startswith(NUMERICAL_VARIABLES)
        )
        (folder / "sshd.conf").write_text(SSHD_CONF.format(**vars(self), numerics=numerics))
        (folder / "munge.key").write_bytes(os.urandom(1024))
        (folder / "munge.key").chmod(0o600)
        for name in ("host_key", "user_key"):
            subprocess.run(
                [program("ssh-keygen"), "-qt", "ed25519", "-N", "", "-f", folder / name], check=True
            )
        self.host_key = " ".join((folder / "host_key.pub").read_text().split()[:2])

    def configure(self, name="lab", file="slurm.conf", nodes=("node1",), more=""):
        hardware = f"CPUs={self.cpus} RealMemory=64000 Gres=gpu:2"
        lines = [
            f"NodeName={node} NodeHostname={self.host} NodeAddr=127.0.0.1 Port={free_port()} {hardware}"
            for node in nodes
        ]
        values = {"name": name, "controller_port": free_port(), "nodes": "\n".join(lines), "more": more}
        (self.folder / file).write_text(SLURM_CONF.format(**vars(self), **values))

    def open(self):
        self.configure()
        for name in ("slurmctld", "slurmd", "sshd"):
            self.start(name)

    def command(self, name):
        folder = self.folder
        munge_files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        arguments = {
            "munged": ["-F", "--force", f"--socket={folder}/munge.sock", *munge_files],
            "slurmctld": ["-D"],
            "slurmd": ["-D", "-N", "node1"],
            "sshd": ["-D", "-e", "-f", folder / "sshd.conf"],
        }[name]
        return [program(name), *arguments]

    def start(self, name, command=None):
        with (self.folder / f"{name}.log").open("a") as log:
            self.daemons[name] = subprocess.Popen(
                command or self.command(name),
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
        (home.clusters / f"{name}.yaml").write_text(yaml.safe_dump(usual | settings))


@contextmanager
def running_lab(cpus=2, kind=Lab, **options):
    for name in ("munged", "slurmctld", "slurmd", "sbatch", "sshd"):
        program(name)
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    with ExitStack() as stack:
        # Short, because a socket's path is limited to about 100 characters.
        folder = Path(tempfile.mkdtemp(prefix="lab-"))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        lab = kind(folder, cpus, **options)
        stack.callback(lambda: [lab.stop(name) for name in reversed(list(lab.daemons))])
        lab.start("munged")
        wait_for((folder / "munge.sock").exists)
        lab.open()
        wait_for(lambda: "idle" in lab.slurm("sinfo", "-h") and is_listening(lab.ssh_port))
        stack.callback(lab.drain)
        yield lab
