import csv
import gzip
import io
import random
import sqlite3

import numpy as np
import polars as pl
import pytest
import scipy.io
import scipy.sparse

from alswr.errors import InputError
from alswr.inputs import Part
from alswr.io.options import ReadOptions, WriteOptions
from alswr.io.output import open_output
from alswr.io.tables import read_items, read_table
from alswr.io.text import blocks, quotes
from tests.support.reading import rows_of, save

pytestmark = pytest.mark.mpi

ROWS = [(str(n // 3), str(n % 7), float(n)) for n in range(1, 30)]
FRAME = pl.DataFrame(ROWS, ["user", "item", "value"], orient="row")


def saved(writer, *arguments):
    writer(buffer := io.BytesIO(), *arguments)
    return buffer.getvalue()


@pytest.mark.parametrize("seed", range(8))
def test_where_the_slices_fall_never_changes_what_is_read(group, write, monkeypatch, seed):
    """The csv module is the judge, of stray quotes too. A bad line keeps its number."""
    pick = random.Random(seed)
    cells = ["7", "007", "é", 'a"b', '"a,b"', '"a\nb"', '"x\n1,2\n""\ny"', '"a,"', '""",\n"""']
    lines = [f"{pick.choice(cells)},{pick.choice(cells)}" for _ in range(12)]
    text = "user,item\n" + "".join(line + pick.choice(["\n", "\r\n", "\n\n"]) for line in lines)
    expected = [tuple(row) for row in csv.reader(io.StringIO(text, "")) if row][1:]
    pack = gzip.compress if seed % 4 == 3 else bytes
    monkeypatch.setattr(blocks, "BLOCK_BYTES", pick.choice([3, 7, 20, 50, 90]))
    monkeypatch.setattr(quotes, "_TAIL_BYTES", 10)
    assert rows_of(write("r", pack(text.rstrip().encode())), group) == expected
    with pytest.raises(InputError, match=f"line {text.count(chr(10)) + 1}: the item is missing"):
        rows_of(write("r", pack(f"{text}u,\n".encode())), group)


def test_every_format_on_any_layout(group, write, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 64)
    users, items, values = np.array(ROWS, float).T
    matrix = scipy.sparse.csr_array((values, (users.astype(int), items.astype(int))))
    netflix = "".join(
        f"{item}:\n" + "".join(f"{u},{v}\n" for u, i, v in ROWS if i == item) for item in "0123456"
    )
    for content in [
        saved(FRAME.write_parquet),
        saved(FRAME.write_ndjson),
        saved(scipy.sparse.save_npz, matrix),
        netflix,
    ]:
        assert sorted(rows_of(write("r", content), group)) == sorted(ROWS)
    market = rows_of(write("r", saved(scipy.io.mmwrite, matrix)), group)
    assert sorted((str(int(u) - 1), str(int(i) - 1), v) for u, i, v in market) == sorted(ROWS)
    baskets = rows_of(write("r", "a b\n" * 40), group, format="basket")
    assert baskets == [(str(line), item) for line in range(1, 41) for item in "ab"]
    assert sorted(rows_of(matrix, group)) == sorted(ROWS)


def test_parts_of_all_sizes_keep_their_order(group, write, folder):
    for number, (start, stop) in enumerate([(0, 1), (1, 25), (25, 25), (25, 27), (27, 29)]):
        write(f"t/part-{number}", FRAME[start:stop].write_csv())
    assert rows_of(folder / "t", group) == ROWS
    shares = group.gather_all(read_table(group, folder / "t", ReadOptions()))
    assert pl.concat(shares).equals(FRAME.cast(pl.String))
    assert max(map(len, shares)) - min(map(len, shares)) <= 1
    write("t/part-5", "u,a,oops\n")
    with pytest.raises(InputError, match="part-5, line 1"):
        rows_of(folder / "t", group)


def test_one_bad_line_ends_every_rank(group, write):
    with pytest.raises(InputError, match=r"r\.csv, line 1000: the value 'oops'"):
        rows_of(write("r.csv", "u1,a,1\n" * 999 + "u9,a,oops\n"), group)


def test_ranks_without_rows(group, write):
    assert rows_of(write("r", "u,a"), group) == [("u", "a")]
    assert read_items(group, write("i", "item,title\n1,Up")).rows() == [("1", "Up")]


def test_whole_and_per_rank_tables_are_told_apart(group):
    mine = FRAME if group.rank == group.size - 1 else FRAME[:0]
    assert rows_of(FRAME, group) == rows_of(Part(mine), group) == ROWS
    block = Part(scipy.sparse.csr_array([[0, 2]]), first_row=group.rank)
    assert rows_of(block, group) == [(str(rank), "1", 2) for rank in range(group.size)]
    if group.size > 1:
        with pytest.raises(InputError, match=r"alswr\.Part"):
            rows_of(FRAME[group.rank : group.rank + 2], group)


@pytest.mark.parametrize("name", ["o.csv", "o.parquet", "o/"])
def test_output_is_in_rank_order_and_whole(group, folder, name):
    def failing():
        yield FRAME[:1]
        if group.rank == culprit:
            raise InputError("stopped")

    mine = FRAME[7 * group.rank : 7 * group.rank + 7]
    save(f"{folder}/{name}", mine[:2], mine[2:], group=group)
    for culprit in {0, group.size - 1}:  # noqa: B007
        with pytest.raises(InputError, match="stopped"):
            open_output(group, f"{folder}/{name}", WriteOptions()).write(failing())
    assert rows_of(folder / name, group) == ROWS[: 7 * group.size]
    assert len(list(folder.iterdir())) == 1


def test_sqlite_in_and_out(group, folder):
    pytest.importorskip("sqlalchemy")
    url = f"sqlite:///{folder}/shop.db"
    save(url, FRAME if group.rank == group.size - 1 else FRAME[:0], group=group, out_table="t")
    assert sqlite3.connect(folder / "shop.db").execute("SELECT * FROM t").fetchall() == ROWS
    assert rows_of(url, group, table="t") == rows_of(url, group, query="SELECT * FROM t") == ROWS
