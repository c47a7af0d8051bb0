"""A standalone Spark cluster on the two test hosts, with a worker of one core on each."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from bench.common import ROOT, SCRATCH
from bench.parallel.hosts import ADDRESSES, NAMES, pinned

MASTER = f"spark://{ADDRESSES[0]}:7077"


def _on_host(host, *words):
    variables = f"SPARK_LOCAL_IP={ADDRESSES[host]}", "OPENBLAS_NUM_THREADS=1"
    variables += f"SPARK_LOCAL_HOSTNAME={ADDRESSES[host]}", f"SPARK_WORKER_DIR={SCRATCH}/work{host}"
    return ["ip", "netns", "exec", NAMES[host], *pinned(host), "env", *variables, *map(str, words)]


def _end(daemon):
    for member in [*daemon.children(recursive=True), daemon]:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    daemon.wait()


def spark_seconds(hosts, *words):
    """Of bench.peers.spark with a block for each host, on a cluster that is already up."""
    import pyspark

    start = Path(pyspark.__file__).with_name("bin") / "spark-class"
    log = SCRATCH / "spark-hosts.log"
    with ExitStack() as stack:
        stream = stack.enter_context(log.open("w"))

        def daemon(host, role, *options):
            command = _on_host(host, start, f"org.apache.spark.deploy.{role}", *options)
            stack.callback(_end, psutil.Popen(command, stdout=stream, stderr=stream))

        daemon(0, "master.Master", "--host", ADDRESSES[0])
        for host in range(hosts):
            daemon(host, "worker.Worker", "--cores", 1, "--memory", "9g", MASTER)
        deadline = time.monotonic() + 120
        while log.read_text().count("Successfully registered with master") < hosts:
            assert time.monotonic() < deadline, f"Spark did not start; see {log}"
            time.sleep(0.5)
        options = "--master", MASTER, "--memory", "2g", "--blocks", hosts
        command = _on_host(0, sys.executable, "-m", "bench.peers.spark", *words, *options)
        started = time.perf_counter()
        output = subprocess.check_output(command, env={**os.environ, "PYTHONPATH": str(ROOT)})
        seconds = time.perf_counter() - started
    assert "JNI" in json.loads(output.splitlines()[-1])["libraries"][0], "Spark has no native BLAS"
    return seconds
