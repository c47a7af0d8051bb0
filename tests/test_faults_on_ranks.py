"""Small inputs that once gave a wrong result, on any number of ranks."""

import bz2
import io
import zlib

import h5py
import numpy as np
import polars as pl
import pytest
import scipy.io
import scipy.sparse

import alswr
from alswr.errors import InputError
from alswr.parallel.frames import gather_frame
from tests.support.reading import rows_of

pytestmark = pytest.mark.mpi

SHOP = [("ann", "rye"), *(("bob", item) for item in ("rye", "milk", "tea", "jam"))]


@pytest.fixture
def model(comm):
    return alswr.cooccur(SHOP, comm=comm)


def items_of(model, **options):
    return set(gather_frame(model.group, model.recommend(**options))["item"])


@pytest.mark.parametrize(
    ("text", "rule", "right"),
    [
        ("item,price\nmilk,3\ntea,20\njam,5\n", "price<=5", {"milk", "jam"}),
        ("item,adult\nmilk,false\ntea,true\njam,TRUE\n", "adult!=True", {"milk"}),
        ("item,genre\ntea,Comedy\njam,Comedy\ntea,Drama\n", "genre!=Drama", {"milk", "jam"}),
        ('item,genre\ntea,"Drama, Romance"\njam,Drama\n', "genre!=Romance", {"milk", "jam"}),
    ],
    ids=["price", "boolean", "rows", "commas"],
)
def test_rules_go_by_type(model, write, text, rule, right):
    (frame := pl.read_csv(text.encode())).write_parquet(packed := io.BytesIO())
    for items in (write("i.csv", text), write("i.parquet", packed.getvalue()), frame):
        assert items_of(model, user="ann", items=items, filter=rule) == right


def test_lists_and_dicts_are_histories_and_pairs(model):
    assert items_of(model, history=["milk"]) == {"rye", "tea", "jam"}
    assert items_of(model, user="ann", deny={"ann": ["jam"]}) == {"milk", "tea"}


def test_details_may_be_named_as_a_lists_columns(model, write):
    items = write("i.csv", "item,rank,item_rank\ntea,7,8\n")
    found = gather_frame(model.group, model.recommend(user="ann", allow=["tea"], items=items))
    assert found["rank", "item_item_rank", "item_rank"].rows() == [(1, "7", "8")]


def test_a_model_replaces_no_table(model, write):
    with pytest.raises(InputError, match="not an alswr model"):
        model.save(table := write("movies.csv", "id,title\n"))
    assert table.read_text() == "id,title\n"


def test_a_model_that_is_open_in_h5py_loads(model, comm, folder):
    model.save(folder / "m.h5")
    with h5py.File(folder / "m.h5"):
        assert items_of(alswr.load(folder / "m.h5", comm=comm), user="bob") == set()


def test_a_fit_without_a_penalty_is_sound_or_refused(comm, folder):
    random = np.random.default_rng(0)
    data = {"user": random.integers(40, size=900), "item": random.integers(300, size=900)}
    data["rating"] = random.integers(1, 6, 900) * 100
    try:
        model = alswr.train(data, explicit=True, factors=32, reg=0, comm=comm, output=folder / "m")
    except InputError as error:
        assert "raise reg=" in str(error) and not list(folder.iterdir())
    else:
        predictions = gather_frame(model.group, model.predict(data))["prediction"]
        assert predictions.is_between(0, 600).all()


def test_short_documents_without_ids_find_their_twins(comm, group, write):
    path = write("d.csv", "shop,text\na,HP\na,HP\n")
    found = alswr.similar(path, text_col="text", id_col="none", token="char", ngrams=3, comm=comm)
    assert gather_frame(group, found).rows() == [(0, 1, 1, 1), (1, 1, 0, 1)]


def test_repeated_cells_add_up(group):
    matrix = scipy.sparse.coo_array(([1, 2, 4], ([0, 1, 0], [1, 1, 1])))
    assert rows_of(matrix, group) == [("0", "1", 5), ("1", "1", 2)]


def test_one_microsecond_decides_which_rating_is_later(comm, write):
    path = write("r.csv", "u,a,5,1700000000000001\nu,a,1,1700000000000000\nv,a,2,1700000000000000")
    assert alswr.info(path, duplicates="last", comm=comm)["value_max"] == 5


def test_the_files_of_other_programs(group, write, folder):
    write("parts/0.bz2", bz2.compress(b""))
    write("parts/1.deflate", zlib.compress(b"1,10\n"))
    write("parts/2.bz2", bz2.compress(b"2,20\n"))
    assert rows_of(folder / "parts", group) == [("1", "10"), ("2", "20")]
    scipy.io.mmwrite(saved := io.BytesIO(), scipy.sparse.coo_array(np.array([[0, 3]], np.uint32)))
    assert rows_of(write("m.mtx", saved.getvalue()), group) == [("1", "2", 3)]
    for text in ("tea,rye bread,jam\nmilk\n", "0 1 2 3\n6 7\n"):
        with pytest.raises(InputError, match='format="basket"'):
            rows_of(write("b", text), group)
