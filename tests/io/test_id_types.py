import polars as pl
import pytest
import scipy.sparse

import alswr
from alswr.data.batch import in_input_order
from alswr.data.ids import as_integers
from alswr.io.options import ReadOptions
from alswr.io.ratings import read_ratings
from alswr.parallel.frames import gather_frame

pytestmark = pytest.mark.mpi

FRAME = pl.DataFrame({"user": [str(10 + n % 5) for n in range(40)], "item": range(40)})


def batches(group, data):
    return list(read_ratings(group, data, ReadOptions()))


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Int32, pl.UInt64])
def test_ids_come_back_as_given(comm, group, folder, kind):
    given = FRAME.cast({"user": kind, "item": pl.Int16})
    read = batches(group, given)
    assert all(batch.id_types == {"user": kind.__name__, "item": "Int16"} for batch in read)
    assert all(batch.rows["user"].dtype == pl.Int64 for batch in read)
    table = in_input_order(group, read, ["user", "item"])
    assert table.schema == given.schema
    assert gather_frame(group, table).equals(given)
    assert all(side.schema == given.schema for side in alswr.split(given, comm=comm))
    alswr.split(given, folder / "train.parquet", folder / "test.csv", comm=comm)
    assert pl.read_parquet(folder / "train.parquet").schema == given.schema


def test_untyped_inputs_name_no_types(group, write):
    floats = FRAME.cast(pl.Float64)
    for data in write("r.csv", FRAME.write_csv()), scipy.sparse.eye(9, format="csr"), floats:
        assert not any(batch.id_types for batch in batches(group, data))


def test_parts_that_differ_keep_every_id(group, folder):
    if group.is_root:
        pl.DataFrame({"user": [1], "item": [2]}).cast(pl.Int8).write_parquet(folder / "a.parquet")
        pl.DataFrame({"user": ["ann"], "item": [999]}).write_parquet(folder / "b.parquet")
    group.barrier()
    table = in_input_order(group, batches(group, folder), ["user", "item"])
    assert gather_frame(group, table).rows() == [("1", 2), ("ann", 999)]


def test_only_plainly_written_integers_are_integers():
    odd = ["007", "+7", "-0", "-07", "7 ", " 7", "7.0", "", "a", str(2**63), None]
    assert as_integers(pl.Series(["0", "-7", "70", *odd])).to_list() == [0, -7, 70] + [None] * 11


@pytest.mark.parametrize("trained", ["{}.0", "{}"])
def test_text_that_looks_like_floats_comes_back_as_given(comm, group, write, trained):
    """The model's own spelling decides how the tables that go with it are read."""
    a, b, c, ann, bob = map(trained.format, (1, 2, 3, 17850, 17851))
    given = pl.DataFrame({"user": [ann, bob, bob, bob], "item": [a, a, b, c]})
    model = alswr.cooccur(given, comm=comm)
    denied, details = {"item": ["2.0"]}, {"item": ["3.0"], "title": ["tea"]}
    files = write("d.csv", "2.0\n"), write("i.csv", "item,title\n3.0,tea\n")
    for deny, items in (map(pl.DataFrame, (denied, details)), files):
        found = gather_frame(group, model.recommend(deny=deny, items=items))
        assert found["user", "item", "title"].rows() == [(ann, c, "tea")]
    assert alswr.evaluate(model, write("t.csv", "17850.0,3.0\n"))["recall"] == 1
    texts = pl.DataFrame({"id": [a, b], "text": "red hat"})
    assert gather_frame(group, alswr.similar(texts, text_col="text", comm=comm))["id"][0] == a
