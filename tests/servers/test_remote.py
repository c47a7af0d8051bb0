"""Files on a real HDFS and on a local S3 server, which .ci/services starts."""

import gzip
import os
import uuid

import polars as pl
import pytest
import scipy.sparse

import alswr
from alswr.errors import InputError
from alswr.io.files import check_writable, claimed, local_copy, replacing
from alswr.io.filesystems.remote import fsspec_client
from alswr.io.text import blocks
from tests.support import run_alswr
from tests.support.reading import rows_of, save

pytestmark = pytest.mark.server

ROWS = [(str(n // 3), str(n % 7), float(n)) for n in range(1, 300)]
FRAME = pl.DataFrame(ROWS, ["user", "item", "value"], orient="row")


@pytest.fixture(params=["hdfs", "s3"])
def remote(request, monkeypatch):
    """The URL of a new folder."""
    address = os.environ.get(f"ALSWR_TEST_{request.param.upper()}")
    if not address:
        pytest.skip(f"no server: start it with .ci/services/{request.param}.sh")
    if request.param == "s3":
        monkeypatch.setenv("AWS_ENDPOINT_URL", address)
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test-only")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test-only")
        address = "s3:/"
    system, path = fsspec_client(url := f"{address}/test-{uuid.uuid4().hex}")
    system.mkdir(path)
    yield url
    system.rm(path, recursive=True)


def put(url, content):
    system, path = fsspec_client(url)
    system.pipe_file(path, content)


def listing(url):
    system, path = fsspec_client(url)
    names = (name.removeprefix(path + "/") for name in system.find(path))
    return sorted(name for name in names if "_ALSWR_" not in name)


@pytest.mark.parametrize("name", ["r.csv", "r.csv.gz", "r.parquet", "r.jsonl", "r/", "r.parquet/"])
def test_tables_go_there_and_back(remote, monkeypatch, name):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1000)
    for frame in (FRAME[:5], FRAME):
        save(f"{remote}/{name}", frame)
    assert rows_of(f"{remote}/{name}") == ROWS
    part = f"{name}part-00000.{'parquet' if 'parquet' in name else 'csv'}"
    assert listing(remote) == ([f"{name}_SUCCESS", part] if name.endswith("/") else [name])
    with pytest.raises(InputError, match="would overwrite the input"):
        save(f"{remote}/{name}", FRAME, inputs=[remote])


def test_a_hive_table(remote):
    put(f"{remote}/t/dt=1970-01-02/000000_0.gz", gzip.compress(b"u\x01a\n"))
    put(f"{remote}/t/dt=1970-01-03/000000_0", b"v\x01b\n")
    put(f"{remote}/t/_temporary/0", b"junk\x01junk\n")
    with pytest.raises(InputError, match="has _temporary and no _SUCCESS"):
        rows_of(f"{remote}/t")
    put(f"{remote}/t/_SUCCESS", b"")
    rows = [("u", "a", 86_400 * 10**6), ("v", "b", 172_800 * 10**6)]
    assert (
        rows_of(f"{remote}/t") == rows_of(f"{remote}/t/dt=*") == rows_of(f"{remote}/t/*/0*") == rows
    )
    with pytest.raises(InputError, match="absent: no such file"):
        rows_of(f"{remote}/absent")


@pytest.mark.parametrize("name", ["a#1", "a;b", "a b%20", "é=1"])
def test_odd_letters_in_paths(remote, name):
    save(f"{remote}/a", FRAME[:1])
    for place in f"{remote}/{name}.csv", f"{remote}/{name}/":
        for frame in FRAME[:2], FRAME:
            save(place, frame)
        assert rows_of(place) == ROWS
    assert rows_of(f"{remote}/a") == ROWS[:1]


def test_globs(remote):
    for day in 1, 10, 11, 20:
        put(f"{remote}/t/part={day}/rows.csv", b"u%d,a\n" % day)
    for pattern in "part=1?", "part=1[01]/", "part=1?/*.csv":
        assert [row[0] for row in rows_of(f"{remote}/t/{pattern}")] == ["u10", "u11"]


@pytest.mark.parametrize("remote", ["hdfs"], indirect=True)
def test_a_name_service_keeps_its_capitals(remote, monkeypatch, tmp_path):
    _, _, address, path = remote.split("/")
    settings = {
        "dfs.nameservices": "ProdCluster",
        "dfs.ha.namenodes.ProdCluster": "one",
        "dfs.namenode.rpc-address.ProdCluster.one": address,
    }
    lines = (
        f"<property><name>{k}</name><value>{v}</value></property>" for k, v in settings.items()
    )
    (tmp_path / "hdfs-site.xml").write_text(f"<configuration>{''.join(lines)}</configuration>")
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    save(f"hdfs://ProdCluster/{path}/r/", FRAME)
    assert rows_of(f"hdfs://ProdCluster/{path}/r") == rows_of(f"{remote}/r") == ROWS
    with pytest.raises(InputError, match="would overwrite the input"):
        save(f"hdfs://ProdCluster/{path}/r/", FRAME, inputs=[f"{remote}/r"])


def test_row_groups_and_matrices(remote, monkeypatch):
    monkeypatch.setattr("alswr.io.formats.parquet.BATCH_ROWS", 70)
    with replacing(f"{remote}/r") as path:
        FRAME.write_parquet(path, row_group_size=50)
    assert rows_of(f"{remote}/r") == ROWS
    with replacing(f"{remote}/m.npz") as path:
        scipy.sparse.save_npz(path, scipy.sparse.csr_array([[0, 2]]))
    assert rows_of(f"{remote}/m.npz") == [("0", "1", 2)]


def test_a_failed_run_leaves_the_old_file(remote):
    put(url := f"{remote}/model.h5", b"old")
    check_writable(url)
    with pytest.raises(KeyError), replacing(url) as path:
        path.write_bytes(b"new")
        raise KeyError
    with local_copy(url) as path:
        assert path.read_bytes() == b"old"
    assert listing(remote) == ["model.h5"]


def test_nothing_there_is_destroyed(remote):
    put(table := f"{remote}/theirs/part-0.csv", FRAME.write_csv().encode())
    model = alswr.train(table, factors=2, iterations=1, output=(url := f"{remote}/m.h5"))
    with pytest.raises(InputError, match="was trained on"):
        alswr.recommend(url, output=f"{remote}/theirs/", replace=True)
    with pytest.raises(InputError, match="did not write"):
        save(f"{remote}/theirs/", FRAME)
    with pytest.raises(InputError, match="not an alswr model"):
        model.save(table)
    with pytest.raises(InputError, match="is a model"):
        save(url, FRAME, out_format="csv")
    first, second = (alswr.fold_in(url, [(user, "1", 2.0)]) for user in ("ann", "bob"))
    with claimed(url), pytest.raises(InputError, match="another process"):
        first.save(url)
    first.save(url)
    with pytest.raises(InputError, match="run fold-in again"):
        second.save(url)
    assert listing(remote) == ["m.h5", "theirs/part-0.csv"]


def test_a_job_that_keeps_everything_there(remote):
    save(f"{remote}/ratings.csv", FRAME["user", "item"])
    run_alswr("train", f"{remote}/ratings.csv", "-o", f"{remote}/m.h5", "--factors", 4, ranks=3)
    run_alswr("recommend", f"{remote}/m.h5", "-o", f"{remote}/top/", "--top", 2, ranks=2)
    assert listing(f"{remote}/top") == ["_SUCCESS", "part-00000.csv", "part-00001.csv"]
    listed = {row[:2] for row in rows_of(f"{remote}/top")}
    assert len(listed) == 2 * FRAME["user"].n_unique()
    assert not listed & {row[:2] for row in ROWS}
