"""Two test hosts with a core each: network namespaces on a shaped link. It needs root."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from bench.common import ROOT
from bench.processes import wait_until

NAMES = "alswr-bench1", "alswr-bench2"
ADDRESSES = "10.78.0.1", "10.78.0.2"
ON_HOST = ROOT / "tests/servers/on-host"


def _run(line):
    subprocess.run(line.split(), check=True)


def _is_up(host):
    return b"state UP" in subprocess.check_output(["ip", "-n", host, "link"])


@contextmanager
def two_hosts():
    """They have no way out, and are gone afterwards. Hosts that are already up are borrowed."""
    if Path("/run/netns", NAMES[0]).exists():
        yield
        return
    known = "".join(f"{a} {name}\n" for a, name in zip(ADDRESSES, NAMES, strict=True))
    try:
        for name in NAMES:
            _run(f"ip netns add {name}")
            Path("/etc/netns", name).mkdir(parents=True, exist_ok=True)
            Path("/etc/netns", name, "hosts").write_text(f"127.0.0.1 localhost\n{known}")
        _run(f"ip link add eth0 netns {NAMES[0]} type veth peer name eth0 netns {NAMES[1]}")
        for name, address in zip(NAMES, ADDRESSES, strict=True):
            _run(f"ip -n {name} address add {address}/24 dev eth0")
            _run(f"ip -n {name} link set eth0 up")
            _run(f"ip -n {name} link set lo up")
        # The kernel may take a second, and MPI skips a link until then.
        wait_until(lambda: all(map(_is_up, NAMES)), 30, "the link between the hosts stayed down")
        yield
    finally:
        for name in NAMES:
            subprocess.run(["ip", "netns", "delete", name])
            shutil.rmtree(Path("/etc/netns", name), ignore_errors=True)


def shape_link(gigabits):
    for name in NAMES:
        limits = f"rate {gigabits}gbit burst 1mb latency 50ms"
        _run(f"tc -n {name} qdisc replace dev eth0 root tbf {limits}")


def pinned(host):
    """The words that keep a program on that host's core."""
    return ["taskset", "-c", str(sorted(os.sched_getaffinity(0))[host])]


def on_hosts(count, *words):
    """The command that runs Python on the first host alone, or with a rank on each of both."""
    program = [sys.executable, *map(str, words)]
    if count == 1:
        return [*pinned(0), *program]
    mpiexec = Path(sys.executable).with_name("mpiexec")
    start = ["ip", "netns", "exec", NAMES[0], "unshare", "--uts", "sh", "-c"]
    start += [f'hostname {NAMES[0]}; exec "$@"', "sh", str(mpiexec)]
    start += ["-launcher", "ssh", "-launcher-exec", str(ON_HOST), "-hosts", ",".join(NAMES)]
    return [*start, "-n", "1", *pinned(0), *program, ":", "-n", "1", *pinned(1), *program]
