"""launch/yarn.sh on a real ResourceManager, with its files on a real HDFS."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest

import alswr
from alswr.io import files
from alswr.io.files import replacing
from tests.support import ROOT

NEEDED = ("ALSWR_TEST_YARN_CONF", "ALSWR_TEST_SPARK", "ALSWR_TEST_HDFS")
pytestmark = [
    pytest.mark.server,
    pytest.mark.skipif(not all(map(os.environ.get, NEEDED)), reason="no YARN, or no HDFS"),
]


def submit(archive, folder, *words, **sizes):
    spark = Path(os.environ["ALSWR_TEST_SPARK"])
    (jars,) = spark.glob("lib/*/site-packages/pyspark/jars")
    in_containers = {
        "SPARK_LOCAL_IP": "127.0.0.1",
        **dict.fromkeys(("FI_TCP_IFACE", "FI_SOCKETS_IFACE", "UCX_NET_DEVICES"), "lo"),
        "ALSWR_CACHE_DIR": folder / "kernels",
    }
    settings = {
        "ui.enabled": "false",
        "yarn.jars": f"local:{jars}/*",
        "yarn.stagingDir": f"file://{folder}",
        "yarn.appMasterEnv.SPARK_LOCAL_IP": "127.0.0.1",
        "yarn.scheduler.heartbeat.interval-ms": 200,
        **{
            f"{part}.extraJavaOptions": "-XX:TieredStopAtLevel=1"
            for part in ("driver", "executor", "yarn.am")
        },
        **{f"executorEnv.{name}": value for name, value in in_containers.items()},
    }
    env = {
        **os.environ,
        "PATH": f"{spark}/bin:{os.environ['PATH']}",
        "HADOOP_CONF_DIR": os.environ["ALSWR_TEST_YARN_CONF"],
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_DRIVER_PYTHON": sys.executable,
        "SPARK_OPTIONS": " ".join(f"--conf spark.{k}={v}" for k, v in settings.items()),
        "MEMORY": "1G",
        **sizes,
    }
    command = [ROOT / "launch/yarn.sh", archive, *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=env, text=True, **pipes)


def container_of_a_rank(model):
    """The Spark executor above one of the ranks that are training this model."""
    for process in psutil.process_iter(["cmdline"]):
        words = process.info["cmdline"] or []
        if words[1:2] == ["yarn_rank.py"] and model in words:
            return next(parent for parent in process.parents() if parent.name() == "java")
    raise AssertionError("the job ended before it could lose a container")


def test_a_packed_job_that_loses_a_container_resumes(tmp_path):
    subprocess.run([ROOT / "launch/pack.sh", packed := tmp_path / "env.tar.gz"], check=True)
    data, model = (f"{os.environ['ALSWR_TEST_HDFS']}/{secrets.token_hex(4)}.{e}" for e in "ab")
    data, saved = f"{data}.csv", f"{model}.saved"
    with replacing(data) as local:
        rows = np.random.default_rng(0).integers(1, [300, 50, 6], (3000, 3))
        np.savetxt(local, rows, "%d", ",")
    alone = alswr.train(data, factors=8, reg=0.1, iterations=1000)
    options = "--factors", 8, "--reg", 0.1, "--iterations", 1000, "--checkpoint", saved
    job = submit(packed, tmp_path, "train", data, "-o", model, "--json", *options)
    with ThreadPoolExecutor(1) as reader:
        streams = reader.submit(job.communicate, timeout=600)
        while not (streams.done() or files.first_bytes(saved)):
            time.sleep(0.05)
        assert not streams.done(), streams.result()
        container_of_a_rank(model).kill()
        output, errors = streams.result()
    assert job.returncode == 0, output + errors
    facts = json.loads(output.splitlines()[-1])
    assert (facts["ranks"], facts["threads"], facts["iterations"]) == (2, 1, 1000)
    assert facts["resumed_from"] > 0
    np.testing.assert_allclose(alswr.load(model).user_factors, alone.user_factors, atol=1e-4)
    assert not files.first_bytes(saved)


def test_a_job_that_yarn_cannot_place_ends_at_the_deadline(tmp_path):
    (tmp_path / "nothing").mkdir()
    archive = shutil.make_archive(tmp_path / "env", "gztar", tmp_path / "nothing")
    job = submit(archive, tmp_path, "doctor", RANKS="2", MEMORY="7G", JOIN_SECONDS="5")
    assert "YARN did not grant 2 containers in 5 s" in job.communicate(timeout=600)[0]
    assert job.returncode == 1
