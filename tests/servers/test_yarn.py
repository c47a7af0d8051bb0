"""launch/yarn.sh on a real ResourceManager, with its files on a real HDFS."""

import json
import os
import secrets
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pytest

import alswr
from alswr.io import files
from alswr.io.files import replacing
from alswr.kernels.compiling import cache_folder
from tests.support import ROOT

NEEDED = ("ALSWR_TEST_YARN_CONF", "ALSWR_TEST_SPARK", "ALSWR_TEST_HDFS")
pytestmark = [
    pytest.mark.server,
    pytest.mark.skipif(not all(map(os.environ.get, NEEDED)), reason="no YARN, or no HDFS"),
]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Laid out as launch/pack.sh does, but pointing at the libraries here, to unpack quickly."""
    if given := os.environ.get("ALSWR_TEST_ARCHIVE"):
        return given
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "here.pth").write_text("\n".join([str(ROOT), *site.getsitepackages()]))
    for tool in ("mpiexec.hydra", "hydra_pmi_proxy"):
        shutil.copy(Path(sys.prefix, "bin", tool), folder / "bin")
    return shutil.make_archive(str(folder), "gztar", folder)


def submit(archive, folder, *words, **sizes):
    spark = Path(os.environ["ALSWR_TEST_SPARK"])
    (jars,) = spark.glob("lib/*/site-packages/pyspark/jars")
    in_containers = {
        "SPARK_LOCAL_IP": "127.0.0.1",
        **dict.fromkeys(("FI_TCP_IFACE", "FI_SOCKETS_IFACE", "UCX_NET_DEVICES"), "lo"),
        "MPI4PY_LIBMPI": Path(sys.prefix, "lib"),
        "ALSWR_CACHE_DIR": cache_folder().parent,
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
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)


def test_two_containers_train_the_model_of_one_process(archive, tmp_path):
    data, model = (f"{os.environ['ALSWR_TEST_HDFS']}/{secrets.token_hex(4)}.{e}" for e in "ab")
    data += ".csv"
    with replacing(data) as local:
        rows = np.random.default_rng(0).integers(1, [300, 50, 6], (3000, 3))
        np.savetxt(local, rows, "%d", ",")
    alone = alswr.train(data, factors=8, reg=0.1, iterations=3)
    options = "--factors", 8, "--reg", 0.1, "--iterations", 3, "--checkpoint", f"{model}.saved"
    done = submit(archive, tmp_path, "train", data, "-o", model, "--json", *options)
    assert done.returncode == 0, done.stdout + done.stderr
    facts = json.loads(done.stdout.splitlines()[-1])
    assert (facts["ranks"], facts["threads"]) == (2, 1)
    found = alswr.load(model).user_side.factors.vectors
    np.testing.assert_allclose(found, alone.user_side.factors.vectors, atol=1e-4)
    assert not files.first_bytes(f"{model}.saved")


def test_a_job_that_yarn_cannot_place_ends_at_the_deadline(archive, tmp_path):
    done = submit(archive, tmp_path, "doctor", RANKS="2", MEMORY="7G", JOIN_SECONDS="5")
    assert done.returncode == 1
    assert "YARN did not grant 2 containers in 5 s" in done.stdout
