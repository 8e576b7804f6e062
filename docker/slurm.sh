#!/usr/bin/env bash
# Entry point of the Slurm node: munge, controller, node and sshd. It ends when one of them does.
set -euo pipefail
secrets=${SECRETS:-/run/secrets}
state=${STATE:-/var/lib/slurm-node}
host=$(hostname -s)
PATH=$PATH:/usr/sbin
export SLURM_CONF=$state/slurm.conf

mkdir -p "$state"/{controller,spool}
[ "$(id -u)" != 0 ] || mkdir -p /run/sshd
install -m 600 "$secrets/host_key" "$state/host_key"
install -m 644 "$secrets/user_key.pub" "$state/authorized_keys"
[ -s "$state/munge.key" ] || (umask 077 && head -c 1024 /dev/urandom >"$state/munge.key")
cat >"$SLURM_CONF" <<CONF
ClusterName=benchgrid
SlurmctldHost=$host
SlurmctldPort=${CONTROLLER_PORT:-6817}
SlurmdPort=${NODE_PORT:-6818}
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$state/munge.sock
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/spool
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ReturnToService=2
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
NodeName=$host CPUs=$(nproc) RealMemory=$(awk '/MemTotal/ { print int($2 / 1024) }' /proc/meminfo)
PartitionName=main Nodes=ALL Default=YES State=UP
CONF
# On a host with cgroup v2, slurmd would need systemd's D-Bus and refuse to start. No cgroup is used here.
echo CgroupPlugin=cgroup/v1 >"$state/cgroup.conf"
cat >"$state/sshd.conf" <<CONF
ListenAddress ${LISTEN:-127.0.0.1}:${SSH_PORT:-22}
HostKey $state/host_key
AuthorizedKeysFile $state/authorized_keys
AllowUsers ${SSH_USER:?}
PasswordAuthentication no
KbdInteractiveAuthentication no
PidFile none
StrictModes no
SetEnv SLURM_CONF=$SLURM_CONF
CONF

trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
trap 'exit 0' TERM INT
rm -f "$state/munge.sock"
munged -F --force --socket="$state/munge.sock" --key-file="$state/munge.key" \
    --pid-file="$state/munge.pid" --seed-file="$state/munge.seed" &
for _ in {1..100}; do [ -S "$state/munge.sock" ] || sleep 0.1; done
slurmctld -D &
slurmd -D &
"$(command -v sshd)" -D -e -f "$state/sshd.conf" &
wait -n
exit 1
