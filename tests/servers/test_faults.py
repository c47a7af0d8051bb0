"""Real faults in real processes. They need no server, but are too slow for the plain suite."""

import os
import signal
import subprocess
import time

import pytest

from bench.common import ratings_file
from bench.parallel.faults import Job, campaign
from tests.support import run_alswr

pytestmark = [
    pytest.mark.server,
    pytest.mark.skipif("ALSWR_TEST_OPEN_MPI" not in os.environ, reason="run with the services"),
]


@pytest.fixture
def data():
    return ratings_file(30_000, 2_000, 400_000)


def test_killed_jobs_resume_to_the_unbroken_model(tmp_path):
    results = list(campaign(tmp_path, kills=5, seed=1))
    assert any(resumed_from for _, _, resumed_from, _ in results)


@pytest.mark.parametrize(
    ("number", "status", "message"),
    [
        (signal.SIGTERM, 75, "stopped by SIGTERM"),
        (signal.SIGUSR1, 75, "stopped by SIGUSR1"),
        (signal.SIGINT, 130, "interrupted"),
    ],
)
def test_a_signal_to_one_rank_ends_them_all(tmp_path, data, number, status, message):
    job = Job(tmp_path, data, 2)
    while "Reading" not in job.log.read_text() and job.process.poll() is None:
        time.sleep(0.001)
    job.process.children(recursive=True)[-1].send_signal(number)
    assert job.process.wait(60) == status
    assert job.log.read_text().count(message) == 1
    assert "Traceback" not in job.log.read_text()
    assert os.listdir(tmp_path) == (["saved"] if status == 75 else [])  # noqa: PTH208


def test_a_full_disk_leaves_the_checkpoint_to_resume_from(tmp_path, data):
    def mount(options):
        return subprocess.run(["mount", "-t", "tmpfs", "-o", options, "small", tmp_path])

    if mount("size=3m").returncode:
        pytest.skip("cannot mount a small disk")
    words = "train", data, "-o", tmp_path / "model.h5", "--checkpoint", tmp_path / "saved"
    words += "--factors", 8, "--reg", 0.1, "--iterations", 2
    try:
        done = run_alswr(*words, ranks=2, status=2)
        assert done.stderr.count("model.h5: No space left on device") == 1
        assert [path.name for path in tmp_path.iterdir()] == ["saved"]
        mount("remount,size=32m")
        assert "Resuming from" in run_alswr(*words).stderr
        assert [path.name for path in tmp_path.iterdir()] == ["model.h5"]
    finally:
        subprocess.run(["umount", tmp_path], check=True)
