"""Compressed parts, workbooks, Delta tables, and the folders and files that are refused."""

import bz2
import gzip
import io
import json
import pickle
import struct
import tarfile
import zlib
from datetime import UTC, datetime

import deltalake
import fsspec
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
import scipy.io
import scipy.sparse
import xlsxwriter

from alswr.errors import InputError
from alswr.io.listing import list_files
from alswr.io.tables import read_items
from tests.support.reading import ALONE, rows_of

TEXT = b"user,item,rating\n1,10,4.5\n2,20,3\n"
ROWS = [("1", "10", 4.5), ("2", "20", 3.0)]
FRAME = pl.DataFrame({"user": [1, 2, 3], "item": ["a b", "b/%20", "a b"], "rating": [1.0, 2, 3]})


def test_the_parts_of_hadoop_and_pzstd(write, folder):
    frame = pa.compress(TEXT, "zstd", asbytes=True)
    write("t/0.bz2", bz2.compress(b""))
    write("t/1.deflate", zlib.compress(TEXT[:20], 1) + zlib.compress(TEXT[20:]))
    write("t/2.deflate", zlib.compress(b""))
    write("t/3.zst", struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame)
    write("t/4.bz2", bz2.compress(b""))
    write("t/5", zlib.compress(TEXT * 9000))
    assert rows_of(folder / "t") == ROWS * 9002
    with pytest.raises(InputError, match="cannot unpack"):
        rows_of(write("cut.deflate", zlib.compress(TEXT)[:-5]))


def test_unsigned_matrix_market(tmp_path):
    scipy.io.mmwrite(tmp_path / "m.mtx", scipy.sparse.coo_array(np.array([[0, 7]], np.uint32)))
    assert rows_of(tmp_path / "m.mtx") == [("1", "2", 7)]


def saved(writer):
    writer(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (saved(FRAME.write_ipc), "Arrow"),
        (saved(FRAME.write_avro), "Avro"),
        (gzip.compress(saved(FRAME.write_parquet)), "Parquet"),
        (gzip.compress(tarfile.TarInfo("r.csv").tobuf()), "tar archive"),
        (pickle.dumps(ROWS), "pickle"),
        (saved(lambda stream: np.save(stream, np.ones(3))), "NumPy"),
        (np.random.default_rng(0).bytes(500), "binary data"),
    ],
    ids=range(7),
)
def test_other_binary_files_are_named(write, content, kind):
    with pytest.raises(InputError, match=kind) as caught:
        rows_of(write("r", content))
    assert "encoding" not in str(caught.value)


def workbook(**sheets):
    book = xlsxwriter.Workbook(buffer := io.BytesIO(), {"default_date_format": "dd/mm/yy"})
    for name, rows in sheets.items():
        sheet = book.add_worksheet(name)
        for at, row in enumerate(rows):
            sheet.write_row(at, 0, row)
    book.close()
    return buffer.getvalue()


@pytest.mark.mpi
def test_workbooks(group, write):
    day = datetime(2024, 2, 1)
    top = [["Ratings"], [], ["user", "item", "rating", "date"]]
    cells = [[123456789012345, "007", 2**-40, day], ["NA", 'a, "b"', 4, day]]
    text = f'user,item,r,date\n123456789012345,007,{2**-40},{day}\nNA,"a, ""b""",4,{day}\n'
    expected = rows_of(write("r.csv", text), group)
    assert rows_of(write("r.xlsx", workbook(Empty=[], Data=top + cells)), group) == expected
    with pytest.raises(InputError, match=r"bad\.xlsx, line 6: the value 'x'"):
        rows_of(write("bad.xlsx", workbook(Data=[*top, *cells, [1, 2, "x", day]])), group)


def test_one_of_several_sheets_must_be_named(write):
    path = write("shop.xlsx", workbook(Wide=[["user", "a"], ["u", 2]], Items=[[7, "Up, again"]]))
    with pytest.raises(InputError, match=r"several sheets.*shop\.xlsx#Wide"):
        rows_of(path)
    with pytest.raises(InputError, match="no sheet 'Sales'"):
        rows_of(f"{path}#Sales")
    assert rows_of(f"{path}#Wide", format="matrix") == [("u", "a", 2)]
    assert read_items(ALONE, f"{path}#Items").rows() == [("7", "Up, again")]


def test_a_sheet_with_a_far_cell_is_refused(write):
    with pytest.raises(InputError, match="cell XFD9000, past the limit"):
        rows_of(write("r.xlsx", workbook(S=[[1, 2], *[[]] * 8998, [None] * 16383 + [1]])))


@pytest.mark.parametrize("name", ["t", "t/part-*", "t/dt=1", "*", ""])
def test_an_unfinished_job_is_refused(write, folder, name):
    write("t/part-0", TEXT)
    write("t/dt=1/part-0", TEXT)
    (folder / "t/_temporary/0").mkdir(parents=True)
    with pytest.raises(InputError, match="_temporary and no _SUCCESS"):
        rows_of(folder / name)
    write("t/_SUCCESS", "")
    assert rows_of(folder / name, time_col="none")[:2] == ROWS


@pytest.mark.parametrize(
    ("marker", "name", "kind"),
    [
        (".hoodie/hoodie.properties", "t", "Hudi"),
        ("metadata/v1.metadata.json", "t", "Iceberg"),
        ("metadata/v1.metadata.json", "t/data/dt=1", "Iceberg"),
        ("delete_delta_0000002_0000002_0000/bucket_0", "t", "Hive"),
    ],
)
def test_other_tables_with_old_rows_are_refused(write, folder, marker, name, kind):
    write("t/data/dt=1/0.parquet", saved(FRAME.write_parquet))
    write(f"t/{marker}", "{}")
    with pytest.raises(InputError, match=f"{kind} table"):
        rows_of(folder / name)


def test_hives_default_partition_is_a_missing_value(write, folder):
    write("t/item=7/part-0", "user,rating\nu,1\n")
    write("t/item=__HIVE_DEFAULT_PARTITION__/part-0", "user,rating\nv,2\n")
    assert [file.partitions for file in list_files(folder / "t")] == [{"item": "7"}, {"item": None}]


@pytest.mark.mpi
@pytest.mark.parametrize("mapping", ["none", "name"])
def test_a_delta_table_is_its_current_snapshot(group, folder, mapping):
    if group.is_root:
        settings = {"configuration": {"delta.columnMapping.mode": mapping}, "partition_by": "item"}
        deltalake.write_deltalake(folder / "t", FRAME, **settings)
        deltalake.DeltaTable(folder / "t").delete("user = 1")
    group.barrier()
    for name in ("t", "t/*/*.parquet", ""):
        assert sorted(rows_of(folder / name, group)) == [("2", "b/%20", 2), ("3", "a b", 3)]


def test_a_delta_table_by_partition_and_by_url(tmp_path):
    frame = FRAME.with_columns(time=datetime(2024, 1, 31, 12, tzinfo=UTC))
    deltalake.write_deltalake(tmp_path / "t", frame, partition_by="time")
    deltalake.DeltaTable(tmp_path / "t").update({"rating": "5"}, predicate="user = 2")
    expected = rows_of(frame.with_columns(rating=pl.Series([1, 5, 3])))
    assert sorted(rows_of(next(tmp_path.glob("t/time=*")))) == expected
    fsspec.filesystem("memory").put(str(tmp_path / "t"), "/lake", recursive=True)
    assert sorted(rows_of("memory://lake")) == expected


def test_delta_tables_that_cannot_be_read_rightly_are_refused(tmp_path):
    settings = {"delta.enableDeletionVectors": "true"}
    deltalake.write_deltalake(tmp_path, FRAME, configuration=settings)
    assert len(rows_of(tmp_path)) == 3
    next(tmp_path.glob("*.parquet")).unlink()
    with pytest.raises(InputError, match="not in its folder"):
        rows_of(tmp_path)
    (log,) = tmp_path.glob("_delta_log/*.json")
    actions = [json.loads(line) for line in log.read_text().splitlines()]
    vector = {"storageType": "u", "pathOrInlineDv": "0" * 20, "offset": 1, "sizeInBytes": 34}
    next(a["add"] for a in actions if "add" in a)["deletionVector"] = vector | {"cardinality": 1}
    log.write_text("\n".join(map(json.dumps, actions)))
    with pytest.raises(InputError, match="deletion vectors"):
        rows_of(tmp_path)
