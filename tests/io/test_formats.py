import bz2
import gzip
import io
import lzma
import os
import sys
import threading
import zipfile
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.io
import scipy.sparse

from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.io.tables import read_table
from tests.support.reading import ALONE, rows_of

TEXT = b"user,item,rating\n1,10,4.5\n2,20,3\n"
ROWS = [("1", "10", 4.5), ("2", "20", 3.0)]
COLUMNS = {"rating": [4.5, 3.0], "userId": [1, 2], "movieId": [10, 20]}
DAY = 86_400_000_000
DENSE = np.array([[0, 0, 0], [2, 0, -1], [0, 0, 0], [0, 5, 0]], np.float32)
ENTRIES = [("1", "0", 2), ("1", "2", -1), ("3", "1", 5)]


@pytest.mark.parametrize(
    "pack",
    [gzip.compress, bz2.compress, lzma.compress, lambda text: pa.compress(text, "zstd", True)],
)
def test_compression(write, pack):
    assert rows_of(write("r", pack(TEXT[:20]) + pack(TEXT[20:]))) == ROWS
    with pytest.raises(InputError, match=r"cannot unpack .*/r: "):
        rows_of(write("r", pack(TEXT * 50)[:-9]))


def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[TEXT], daemon=True).start()
    assert rows_of(pipe) == ROWS


@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        (
            "17:\n1,4,1970-01-02\n18:\n19:\n2,5,1970-01-03",
            {},
            [("1", "17", 4, DAY), ("2", "19", 5, 2 * DAY)],
        ),
        ("17:\r\n1\r\n2\r\n", {}, [("1", "17"), ("2", "17")]),
        ("17:\n1,1970-01-02\n", {}, [("1", "17", DAY)]),
        (
            "0|1\n7\t90\t1\t00:00:02\n3|1\n8\t0\t2\t00:00:00\n",
            {},
            [("0", "7", 90, DAY + 2_000_000), ("3", "8", 0, 2 * DAY)],
        ),
        ("0|2\n7\t90\n8\t50\n", {}, [("0", "7", 90), ("0", "8", 50)]),
        ("1|2\n3|4\n", {}, [("1", "2"), ("3", "4")]),
        (
            '{"item": 10, "user": 1, "score": 4.5}\n\n{"user": "2", "item": 20, "score": "3"}',
            {},
            ROWS,
        ),
        (
            '{"reviewerID": "007", "asin": "B1", "overall": 5, "unixReviewTime": 2}',
            {},
            [("007", "B1", 5, 2_000_000)],
        ),
        (
            'whole milk,"a, b"\n\ntea,,\n',
            {"format": "basket"},
            [("1", "whole milk"), ("1", "a, b"), ("3", "tea")],
        ),
        ("0 5  6 \n1\n2 5\n", {"format": "adjacency"}, [("0", "5"), ("0", "6"), ("2", "5")]),
        ("u\ta,b\nv\tc\n", {"format": "adjacency"}, [("u", "a"), ("u", "b"), ("v", "c")]),
    ],
)
def test_the_formats_of_the_field(write, text, options, rows):
    assert rows_of(write("r", text), **options) == rows


BANNER = "%%MatrixMarket matrix coordinate real general\n%\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("17:\n1,4,2005-01-02\n18:\n2,x,2005-01-02\n", "line 4: the value 'x'"),
        ('{"user": 1, "item": 2}\n\n{"user": 1}\n', "line 3: the item is missing"),
        ('{"user": 1, "item": 2}\n' * 9000 + '{"user": 1,\n', "line 9001: JSON Lines"),
        ('[{"user": 1, "item": 2}]', "one object a line"),
        (BANNER + "2 2 2\n1 1 1\n", "claims 2 entries, and has 1"),
        (BANNER + "2 2 999999999999\n1 1 1\n", "claims 999,999,999,999 entries"),
        (BANNER + "2 2 1\n1 3 1\n", "line 4: the item is no number from 1 to 2"),
        (BANNER.replace("coordinate", "array") + "1 1\n1\n", "coordinate form"),
        (b"PAR1\x15\x00 cut short", "cannot read"),
        (b"PK\x03\x04 cut short", "cannot read"),
    ],
    ids=lambda value: repr(value[-20:]),
)
def test_broken_files(write, content, message):
    with pytest.raises(InputError, match=message):
        rows_of(write("r", content))


@pytest.mark.parametrize("kind", ["csr", "csc", "coo", "lil"])
def test_sparse_matrices(tmp_path, kind):
    matrix = scipy.sparse.coo_array(DENSE).asformat(kind)
    assert sorted(rows_of(matrix)) == ENTRIES
    if kind != "lil":
        scipy.sparse.save_npz(tmp_path / "m.npz", matrix)
        assert sorted(rows_of(tmp_path / "m.npz")) == ENTRIES


@pytest.mark.parametrize("dense", [DENSE, DENSE.T @ DENSE, DENSE[1:] - DENSE[1:].T])
def test_matrix_market(tmp_path, dense):
    scipy.io.mmwrite(tmp_path / "m.mtx", scipy.sparse.coo_array(dense))
    entries = [(str(row + 1), str(col + 1), dense[row, col]) for row, col in np.argwhere(dense)]
    assert sorted(rows_of(tmp_path / "m.mtx")) == entries


def test_an_array_that_claims_too_much_is_refused(tmp_path):
    np.savez(path := tmp_path / "m.npz", format="csr", shape=[4, 3])
    header = io.BytesIO()
    claim = {"descr": "<f4", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("data.npy", header.getvalue())
    with pytest.raises(InputError, match="claims 1,000,000,000,000 numbers"):
        rows_of(path)


@pytest.mark.parametrize(
    "data",
    [
        pl.DataFrame(COLUMNS),
        pl.LazyFrame(COLUMNS),
        pa.table(COLUMNS),
        pd.DataFrame(COLUMNS, index=[5, 9]),
        pd.DataFrame(COLUMNS).set_index(["userId", "movieId"]),
        pd.DataFrame(COLUMNS).astype({"userId": float, "movieId": "category"}),
        pd.DataFrame([[1, "10", 4.5], ["2", 20, 3]]),
        [(1, 10, 4.5), (2, 20, 3)],
        COLUMNS,
    ],
)
def test_tables_in_memory(data):
    assert rows_of(data) == ROWS


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"item": [1, None], "user": [1, 2]}), "row 1: the item is missing"),
        (pd.DataFrame({"item": [1, "a", None], "user": 1}), "row 2: the item is missing"),
        ({"user": [2.0**53], "item": [1]}, "no exact id"),
        ({"user": [1], "item": [1], "rating": [float("inf")]}, "not a finite"),
        (np.ones((2, 2)), "not ndarray"),
    ],
)
def test_bad_tables_in_memory(data, message):
    with pytest.raises(InputError, match=message):
        rows_of(data)


@pytest.mark.parametrize(
    "kind", [pl.Int8, pl.UInt8, pl.Int32, pl.UInt64, pl.Int128, pl.Float32, pl.Decimal(9, 2)]
)
def test_every_kind_of_number_in_every_role(kind):
    frame = pl.DataFrame({"user": [1], "item": [2], "rating": [3], "time": [4]}).cast(kind)
    assert rows_of(frame) == [("1", "2", 3, 4_000_000)]


def test_parquet_keeps_types(tmp_path):
    users = pl.Series([2**64 - 1], dtype=pl.UInt64)
    frame = pl.DataFrame({"date": [date(1970, 1, 2)], "user": users, "item": ["007"], "v": [[1.0]]})
    frame.write_parquet(path := tmp_path / "odd [name].bin")
    assert rows_of(path) == [(str(2**64 - 1), "007", DAY)]
    assert read_table(ALONE, path, ReadOptions()).equals(frame)


def test_json_lines_keep_lists(write):
    table = read_table(
        ALONE, write("e", '{"id":1,"v":[1,2]}\n{"id":"a","v":[0.5,1]}'), ReadOptions()
    )
    assert table.rows() == [("1", [1.0, 2.0]), ("a", [0.5, 1.0])]


def test_folders_of_parts(write, tmp_path):
    for junk in ("_SUCCESS", "_temporary/0/part-0", "dt=1970-01-02/.part-1.crc", "x.crc"):
        write(f"t/{junk}", "junk,junk,junk\n")
    write("t/dt=1970-01-02/part-0", "")
    write("t/dt=1970-01-02/part-1", "user,item\nu,a\n")
    write("t/dt=1970-01-03/part-0.gz", gzip.compress(b"item,user\nb,v\n"))
    write("t/dt=1970-01-03/part-1", "user,item\n")
    write("t/dt=1970-01-03/part-2", "w,c\n")
    rows = [("u", "a", DAY), ("v", "b", 2 * DAY), ("w", "c", 2 * DAY)]
    for name in ("t", "t/", "t/dt=*", "t/*/part-*", "t/**"):
        assert rows_of(f"{tmp_path}/{name}") == rows
    assert rows_of(f"file://{tmp_path}/t", since="1970-01-03") == rows[1:]
    write("t/dt=1970-01-03/part-3", "user,product\nw,c\n")
    with pytest.raises(InputError, match="part-3 has no column item"):
        rows_of(tmp_path / "t")


def test_only_known_names_give_a_partition_a_role(write, tmp_path):
    write("t/shard=5/day=31/part-0", "1,2\n3,4\n")
    write("t/shard=6/day=01/part-0", "guest,tv\n5,6\n")
    assert rows_of(tmp_path / "t") == [("1", "2"), ("3", "4"), ("guest", "tv"), ("5", "6")]


def test_missing_input(tmp_path):
    with pytest.raises(InputError, match=r"nothing\.csv: no such file"):
        rows_of(tmp_path / "nothing.csv")
    with pytest.raises(InputError, match="has no data files"):
        rows_of(tmp_path / "*.csv")


@pytest.mark.parametrize(
    ("module", "url", "extra"),
    [
        ("s3fs", "s3://b/r", "s3"),
        ("sqlalchemy", "sqlite:///r", "sql"),
        ("fsspec", "memory://r", "remote"),
    ],
)
def test_a_missing_extra_gives_the_install_command(monkeypatch, module, url, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"pip install .*\[{extra}\]"):
        rows_of(url)
