"""A standalone Spark cluster on the two test hosts, with a worker of one core on each."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil

from bench.common import ROOT, SCRATCH, timed
from bench.parallel.hosts import ADDRESSES, NAMES, pinned
from bench.processes import kill_and_wait, wait_until

MASTER = f"spark://{ADDRESSES[0]}:7077"


def _on_host(host, *words):
    variables = f"SPARK_LOCAL_IP={ADDRESSES[host]}", "OPENBLAS_NUM_THREADS=1"
    variables += f"SPARK_LOCAL_HOSTNAME={ADDRESSES[host]}", f"SPARK_WORKER_DIR={SCRATCH}/work{host}"
    return ["ip", "netns", "exec", NAMES[host], *pinned(host), "env", *variables, *map(str, words)]


def _end(daemon):
    kill_and_wait(daemon, daemon.children(recursive=True))


def timed_spark(hosts, *words):
    """A run of bench.peers.spark with a block for each host, on a cluster that is already up."""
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
        wait_until(
            lambda: log.read_text().count("Successfully registered with master") >= hosts,
            failure=f"Spark did not start; see {log}",
        )
        options = "--master", MASTER, "--memory", "2g", "--blocks", hosts
        command = _on_host(0, sys.executable, "-m", "bench.peers.spark", *words, *options)
        env = {**os.environ, "PYTHONPATH": str(ROOT)}
        run = timed(lambda: subprocess.check_output(command, env=env))
    blas = json.loads(run.result.splitlines()[-1])["libraries"][0]
    assert "JNI" in blas, "Spark has no native BLAS"
    return run
