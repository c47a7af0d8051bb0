import subprocess
import sys
import uuid
from pathlib import Path

import polars as pl
import pytest

from alswr.io import files
from alswr.io.filesystems.base import hidden_beside
from tests.support.reading import rows_of, save

FRAME = pl.DataFrame({"user": ["a", "b"], "item": ["x", "y"]})


@pytest.fixture(params=["local", "remote"])
def root(request, tmp_path):
    return tmp_path if request.param == "local" else f"memory://{uuid.uuid4().hex}"


@pytest.mark.parametrize("name", ["r.csv", "r.parquet", "parts/"])
def test_outputs_are_replaced_whole(root, name):
    for frame in FRAME, FRAME[:1]:
        save(f"{root}/{name}", frame)
        assert rows_of(f"{root}/{name}") == frame.rows()


def test_files_are_found_and_removed(root):
    save(path := f"{root}/r.csv", FRAME)
    assert files.first_bytes(path)
    for _ in range(2):
        files.remove(path)
    assert not files.first_bytes(path)


def test_long_names_that_end_alike_are_kept_apart(tmp_path):
    first, second = (tmp_path / f"{start}-{'x' * 70}.h5" for start in "ab")
    with files.claimed(first), files.claimed(second), files.replacing(second) as running:
        running.touch()
        killed = Path(hidden_beside(str(first)))
        killed.touch()
        files.remove_unfinished(first)
        assert running.exists() and not killed.exists()


def test_local_files_need_no_fsspec(tmp_path):
    code = (
        "import sys; sys.modules['fsspec'] = None; import alswr;"
        "alswr.split([(1, 2), (2, 3)], sys.argv[1] + '/a.csv', sys.argv[1] + '/b/');"
        "alswr.split(sys.argv[1] + '/*.csv')"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
