"""A site on loopback: two nodes with accounting, and a second cluster that has no working node."""

import subprocess

from tests.support.needs import program
from tests.support.slurm_lab import Lab, free_port, is_listening
from tests.support.studies import wait_for

SLURMDBD_CONF = """
AuthInfo=socket={folder}/munge.sock
CommunicationParameters=NoInAddrAny
DbdHost={host}
DbdAddr=127.0.0.1
DbdPort={dbd_port}
SlurmUser={user}
PidFile={folder}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort={database_port}
StorageUser=root
"""
ACCOUNTING = """
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort={dbd_port}
AccountingStoragePass={folder}/munge.sock
AccountingStorageEnforce=limits,qos
SlurmdTimeout=20
"""
MAX_SUBMITTED = 3


class AccountingLab(Lab):
    def open(self):
        self.dbd_port, self.database_port = free_port(), free_port()
        accounting = ACCOUNTING.format(**vars(self))
        self.configure(nodes=("node1", "node2"), more=accounting)
        self.configure(name="other", file="other.conf", nodes=("absent",), more=accounting)
        self._start_accounting()
        self.account("add", "cluster", "lab,other")
        self.account("add", "account", "science")
        self.account("add", "qos", "capped", f"MaxSubmitJobsPerUser={MAX_SUBMITTED}")
        self.account("add", "qos", "closed", "MaxSubmitJobsPerUser=0")
        self.account("add", "user", self.user, "Account=science")
        self.account("modify", "user", self.user, "set", "QOS=normal,capped,closed", "DefaultQOS=normal")
        for name in ("slurmctld", "slurmd", "sshd"):
            self.start(name)
        self.start_node("node2")
        self.start("other", [program("slurmctld"), "-D", "-f", self.folder / "other.conf"])
        wait_for(lambda: self.node_states() == ["idle", "idle"] and "main" in self.slurm("sinfo", "-Mother"))

    def start_node(self, node):
        self.start(node, [program("slurmd"), "-D", "-N", node])

    def node_states(self):
        return self.slurm("sinfo", "-h", "-N", "-p", "main", "-o", "%T").split()

    def account(self, *words):
        subprocess.run(
            ["sacctmgr", "-i", "-Q", *words], env=self.environment, check=True, stdout=subprocess.DEVNULL
        )

    def _start_accounting(self):
        data = self.folder / "database"
        options = ["--no-defaults", f"--datadir={data}", f"--user={self.user}", "--innodb-log-file-size=8M"]
        subprocess.run(
            [program("mariadb-install-db"), *options, "--auth-root-authentication-method=normal"],
            check=True,
            capture_output=True,
        )
        listening = ["--bind-address=127.0.0.1", f"--port={self.database_port}", f"--socket={data}/socket"]
        self.start("mariadbd", [program("mariadbd"), *options, *listening])
        wait_for(lambda: is_listening(self.database_port))
        (self.folder / "slurmdbd.conf").write_text(SLURMDBD_CONF.format(**vars(self)))
        (self.folder / "slurmdbd.conf").chmod(0o600)
        self.start("slurmdbd", [program("slurmdbd"), "-D"])
        wait_for(lambda: is_listening(self.dbd_port))
