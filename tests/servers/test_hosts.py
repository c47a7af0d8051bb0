"""The scripts in slurm/ and launch/, on the two hosts of .ci/services/slurm.sh."""

import json
import os
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

import alswr
from tests.support import ROOT

pytestmark = [
    pytest.mark.server,
    pytest.mark.skipif("ALSWR_TEST_SLURM_CONF" not in os.environ, reason="no Slurm"),
]
ON_HOST = ROOT / "tests/servers/on-host"
SETTINGS = {"factors": 8, "reg": 0.1, "iterations": 2}


def flags(**changes):
    return [f"--{name}={value}" for name, value in (SETTINGS | changes).items()]


class Cluster:
    """Runs commands on the first host, in a folder that has ratings.csv."""

    def __init__(self, folder):
        self.folder, self.log = folder, folder / "log"
        rows = np.random.default_rng(0).integers(1, [300, 50, 6], (3000, 3))
        np.savetxt(folder / "ratings.csv", rows, "%d", ",")
        (folder / "hosts").write_text("alswr1  # this one\n\nalswr2\n")

    def start(self, *words, log=None, **env):
        env = {
            **os.environ,
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT),
            "SLURM_CONF": os.environ["ALSWR_TEST_SLURM_CONF"],
            "REMOTE_SHELL": str(ON_HOST),
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            **env,
        }
        # A file, as a daemon on the far side of a cut link would hold a pipe open.
        with (log or self.log).open("a") as file:
            command = [ON_HOST, "alswr1", "exec " + shlex.join(map(str, words))]
            return subprocess.Popen(command, env=env, cwd=self.folder, stdout=file, stderr=file)

    def run(self, *words, status=0, **env):
        log = self.folder / "command"
        log.write_text("")
        assert self.start(*words, log=log, **env).wait(120) == status, log.read_text()
        return log.read_text()

    def wait_for(self, text, count=1):
        deadline = time.monotonic() + 120
        while not (self.log.exists() and self.log.read_text().count(text) >= count):
            assert time.monotonic() < deadline, self.log.read_text()[-3000:]
            time.sleep(0.01)

    def assert_trained(self, name, **changes):
        alone = alswr.train(self.folder / "ratings.csv", **SETTINGS | changes)
        found = alswr.load(self.folder / name).user_side.factors.vectors
        np.testing.assert_allclose(found, alone.user_side.factors.vectors, atol=1e-4)


@pytest.fixture
def cluster(tmp_path):
    cluster = Cluster(tmp_path)
    yield cluster
    cluster.run("scancel", "--partition=all")


def test_srun_without_an_mpi_plugin_is_refused_once(cluster):
    words = "alswr", "train", "ratings.csv", "-o", "model.h5"
    said = cluster.run("srun", "--nodes=2", "--mpi=none", *words, status=2)
    assert said.count("srun --mpi=pmi2") == 1
    assert not (cluster.folder / "model.h5").exists()


@pytest.mark.parametrize("plugin", ["none", "pmi2", "pmix"])
def test_the_shell_of_srun_pty_is_alone_and_can_launch(cluster, plugin):
    doctor = "alswr doctor --json"
    typed = f"{doctor} >alone; mpiexec -launcher fork -n 2 {doctor} >both; touch done; exit"
    shell = f"script -qec 'srun -N 1 -n 2 --mpi={plugin} --pty bash --norc' /dev/null"
    cluster.run("sh", "-c", f"(echo '{typed}'; until [ -e done ]; do sleep 1; done) | {shell}")
    for name, ranks in ("alone", 1), ("both", 2):
        assert json.loads((cluster.folder / name).read_text())["ranks_per_host"] == {
            "alswr1": ranks
        }


def test_srun_with_pmix_loads_open_mpi(cluster):
    said = cluster.run("srun", "--nodes=2", "--mpi=pmix", "alswr", "doctor", "--json")
    facts = json.loads(said.splitlines()[-1])
    assert facts["mpi_library"].startswith("Open MPI")
    assert facts["ranks_per_host"] == {"alswr1": 1, "alswr2": 1}


def test_training_survives_a_requeue_and_its_time_limit(cluster):
    script = ROOT / "slurm/train.sbatch"
    words = "ratings.csv", "model.h5", *flags(iterations=1500), "--json"
    job = cluster.run("sbatch", "--parsable", "--output=log", script, *words).strip()
    cluster.wait_for("Iteration 2:")
    cluster.run("scontrol", "requeue", job)
    cluster.wait_for("Resuming from")
    cluster.run("scancel", "--signal=USR1", job)  # what --signal sends before the time limit
    cluster.wait_for('"resumed_from"')
    log = cluster.log.read_text()
    assert "stopped by SIGTERM" in log
    assert "stopped by SIGUSR1" in log
    assert log.count("Resuming from") == 2
    assert log.count(": loss ") == 1500
    assert not (cluster.folder / "model.h5.checkpoint").exists()
    cluster.assert_trained("model.h5", iterations=1500)


def test_cooccurrence_script(cluster):
    cluster.run("sbatch", "--wait", ROOT / "slurm/cooccur.sbatch", "ratings.csv", "model.h5")
    alone = alswr.cooccur(cluster.folder / "ratings.csv")
    assert alswr.load(cluster.folder / "model.h5").similar().equals(alone.similar())


def test_scaling_sweep_skips_finished_runs(cluster):
    (cluster.folder / "runs").mkdir()
    (cluster.folder / "runs/alswr-0-8-1-1-0.json").write_text('{"seconds": 700.0}')
    words = ROOT / "slurm/scaling.sbatch", "runs", "--input=ratings.csv", "--repeats=1"
    cluster.run("sbatch", "--wait", "--output=log", *words, "--factors=8", "--iterations=2")
    rows = [line.split(" | ") for line in cluster.log.read_text().splitlines()[-3:]]
    assert [row[3] for row in rows] == ["1", "2", "4"]
    assert rows[0][5] == "700"
    assert alswr.load(cluster.folder / "runs/model.h5").training["ranks"] == 4


def test_multicore_launch(cluster):
    said = cluster.run(ROOT / "launch/multicore.sh", "doctor", "--json", RANKS="2")
    assert json.loads(said.splitlines()[-1])["ranks_per_host"] == {"alswr1": 2}


@pytest.mark.parametrize("mpiexec", ["mpiexec", "mpirun.openmpi"])
def test_a_cut_link_ends_a_hostfile_launch_which_then_resumes(cluster, mpiexec):
    words = ROOT / "launch/hostfile.sh", "hosts", "train", "ratings.csv", "-o", "model.h5"
    words += (*flags(iterations=500), "--checkpoint=saved")
    job = cluster.start(*words, MPIEXEC=mpiexec, ALSWR_LINK_TIMEOUT="4")
    cluster.wait_for("Iteration 2:")
    started = psutil.Process(job.pid).children(recursive=True)
    ranks = [process for process in started if process.cmdline()[0].count("python")]
    link = "ip", "-n", "alswr2", "link", "set", "eth0"
    subprocess.run([*link, "down"], check=True)
    try:
        assert job.wait(30) != 0
        assert len(ranks) == 2
        psutil.wait_procs(ranks, timeout=10)
        assert not [r for r in ranks if r.is_running() and r.status() != psutil.STATUS_ZOMBIE]
    finally:
        for process in started:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        subprocess.run([*link, "up"], check=True)
    assert "heard nothing from rank 1 for 4 s" in cluster.log.read_text()
    assert "Resuming from" in cluster.run(*words, MPIEXEC=mpiexec)
    cluster.assert_trained("model.h5", iterations=500)
