#!/bin/bash
# Two hosts, alswr1 and alswr2, in network namespaces with no way out, and Slurm on them.
set -euo pipefail
source "$(dirname "$0")/common.bash"
state=${TMPDIR:-/tmp}/alswr-slurm
on=$(realpath "$(dirname "$0")/../../tests/servers/on-host")
hosts=(alswr1 alswr2)
export SLURM_CONF=$state/slurm.conf

make_hosts() {
    for host in "${hosts[@]}"; do
        ip netns add "$host"
        mkdir -p "/etc/netns/$host"
        printf '127.0.0.1 localhost\n10.77.0.1 alswr1\n10.77.0.2 alswr2\n' >"/etc/netns/$host/hosts"
    done
    ip link add eth0 netns alswr1 type veth peer name eth0 netns alswr2
    for host in "${hosts[@]}"; do
        ip -n "$host" address add "10.77.0.${host#alswr}/24" dev eth0
        ip -n "$host" link set eth0 up
        ip -n "$host" link set lo up
    done
}

start_slurm() {
    mkdir -p "$state"/{munge,state}
    echo CgroupPlugin=cgroup/v1 >"$state/cgroup.conf"
    cat >"$SLURM_CONF" <<END
ClusterName=alswr
SlurmctldHost=alswr1(10.77.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge/socket,cred_expire=5
StateSaveLocation=$state/state
SlurmdSpoolDir=$state/%n
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/%n.pid
SlurmctldLogFile=$state/controller.log
SlurmdLogFile=$state/%n.log
TmpFS=/dev/shm
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MailProg=/bin/true
ReturnToService=2
KillWait=5
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=alswr1 NodeAddr=10.77.0.1 CPUs=2 RealMemory=4000
NodeName=alswr2 NodeAddr=10.77.0.2 CPUs=2 RealMemory=4000
PartitionName=all Nodes=ALL Default=YES State=UP
END
    mungekey --create --keyfile "$state/munge/key"
    munged --force --socket "$state/munge/socket" --key-file "$state/munge/key" \
        --pid-file "$state/munge.pid" --log-file "$state/munge/log" --seed-file "$state/munge/seed"
    "$on" alswr1 slurmctld -c
    for host in "${hosts[@]}"; do "$on" "$host" slurmd -N "$host"; done
    for _ in {1..60}; do
        [[ $("$on" alswr1 sinfo --noheader --states idle --format %D) == 2 ]] && return
        sleep 0.5
    done
    echo "Slurm's nodes did not come up: see $state" >&2
    return 1
}

stop() {
    for host in "${hosts[@]}"; do
        [[ -e /run/netns/$host ]] || continue
        ip netns pids "$host" | xargs --no-run-if-empty kill -KILL || true
        ip netns delete "$host"
        rm -rf "/etc/netns/$host"
    done
    [[ -e $state/munge.pid ]] && { munged --stop --socket "$state/munge/socket" || true; }
    rm -rf "$state"
}

case ${1:-} in
start)
    need slurmctld slurmd slurm-client munge libpmix-dev iproute2 nftables
    { stop; make_hosts; start_slurm; } >&2 </dev/null
    echo "export ALSWR_TEST_SLURM_CONF=$SLURM_CONF"
    ;;
stop) stop ;;
*) echo "usage: $0 start|stop" >&2; exit 2 ;;
esac
