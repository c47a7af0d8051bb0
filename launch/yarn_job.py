"""The Spark program that launch/yarn.sh submits: RANKS CORES JOIN_SECONDS COMMAND [OPTIONS].

Spark's barrier mode starts all tasks or none. Task 0 runs MPICH's mpiexec, which prints a command
for each rank instead of using ssh, and each task runs one of them in its own container. If a
container is lost, all tasks are started again, and `--checkpoint` resumes the training.
"""

import ctypes
import ipaddress
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from py4j.protocol import Py4JJavaError
from pyspark import BarrierTaskContext, SparkContext

ATTEMPTS = 4
PR_SET_PDEATHSIG = 1
TOOLS = Path("environment/bin")
# Each container has a folder of its own, which only its task knows.
RANK = ["sh", "-c", f'cd "$ALSWR_CONTAINER" && exec {TOOLS}/python yarn_rank.py "$@"', "rank"]


def main(ranks, cores, join_seconds, *words):
    ranks, join_seconds = int(ranks), float(join_seconds)
    if not any(word.startswith("--threads") for word in words):
        words = (*words, "--threads", cores)  # YARN seldom binds a container to its cores
    deadline = count_down(ranks, join_seconds)
    with SparkContext() as spark:
        for attempt in range(1, ATTEMPTS + 1):
            # The driver counts as one.
            while len(spark._jsc.sc().statusTracker().getExecutorInfos()) <= ranks:
                time.sleep(0.2)
            deadline.cancel()
            tasks = spark.parallelize(range(ranks), ranks).barrier()
            try:
                ((status, output, messages),) = tasks.mapPartitions(
                    lambda _: run_task(words, join_seconds)
                ).collect()
                break
            except Py4JJavaError as error:  # Spark itself never retries a job's last barrier stage
                if "ExecutorLostFailure" not in str(error) or attempt == ATTEMPTS:
                    raise
            print("alswr: a container was lost, so the command starts again", flush=True)
            deadline = count_down(ranks, join_seconds)
    print(messages + output, end="")  # spark-submit would merge the two streams anyway
    return status


def count_down(ranks, seconds):
    deadline = threading.Timer(seconds, give_up, [ranks, seconds])
    deadline.daemon = True
    deadline.start()
    return deadline


def give_up(ranks, seconds):
    print(
        f"alswr: YARN did not grant {ranks} containers in {seconds:g} s; "
        "lower RANKS, CORES or MEMORY, or raise JOIN_SECONDS",
        flush=True,
        file=sys.stderr,
    )
    os._exit(1)  # the main thread may be waiting inside Spark


def run_task(words, join_seconds):
    """Task 0 gives the job's exit status, standard output and standard error."""
    task = BarrierTaskContext.get()
    is_first = task.partitionId() == 0
    hosts = [info.address.rpartition(":")[0] for info in task.getTaskInfos()]
    mpiexec, commands, messages = None, [], []
    if is_first:
        mpiexec, commands = start_mpiexec(hosts, words)
        relay = threading.Thread(target=copy_to_log, args=(mpiexec.stderr, messages))
        relay.start()
    _, *arguments = json.loads(task.allGather(json.dumps(commands))[0])[task.partitionId()]
    with tempfile.TemporaryDirectory(dir=".") as folder:
        joined = Path(folder, "joined").resolve()
        env = {"ALSWR_CONTAINER": str(Path.cwd()), "ALSWR_JOINED": str(joined)}
        env = {"OPENBLAS_NUM_THREADS": "1", **os.environ, **env}
        proxy = start([TOOLS / "hydra_pmi_proxy", *arguments], env=env, stdout=sys.stderr)
        deadline = time.monotonic() + join_seconds
        while proxy.poll() is None and not joined.exists():
            # mpiexec itself would wait for ever for a rank that cannot reach it.
            if time.monotonic() > deadline:
                raise TimeoutError(f"the ranks did not find each other in {join_seconds:g} s")
            time.sleep(0.1)
        if not joined.exists() and proxy.returncode:
            raise RuntimeError(f"MPI did not start: see the log of the container in {Path.cwd()}")
    output = mpiexec.stdout.read() if is_first else ""
    proxy.wait()
    if not is_first:
        return []
    relay.join()
    return [(mpiexec.wait(), output, "".join(messages))]


def start_mpiexec(hosts, words):
    # mpiexec would merge the ranks of one host into one command, so each gets a name of its own.
    # These are only labels; numeric ones are not looked up.
    names = [f"{ipaddress.ip_address('127.1.0.0') + rank}:1" for rank in range(len(hosts))]
    options = ["-launcher", "manual", "-localhost", hosts[0], "-hosts", ",".join(names)]
    mpiexec = start(
        [TOOLS / "mpiexec.hydra", *options, "-genvnone", "-wdir", "/", *RANK, *words],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    commands = []
    for line in mpiexec.stdout:
        if line.startswith("HYDRA_LAUNCH_END"):
            return mpiexec, commands
        if line.startswith("HYDRA_LAUNCH:"):
            commands.append(line.split()[1:])
    raise RuntimeError(f"mpiexec did not start: {mpiexec.stderr.read()}")


def start(command, **options):
    """A child that ends with this task's process."""

    def bind():
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)

    return subprocess.Popen(command, stdin=subprocess.DEVNULL, preexec_fn=bind, **options)


def copy_to_log(stream, lines):
    for line in stream:
        print(line, end="", file=sys.stderr, flush=True)
        lines.append(line)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
