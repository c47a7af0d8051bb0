"""Which columns of interactions are read, and what their cells mean."""

import random
import uuid
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import io, sparse

import alswr
from alswr.datasets.dataset import load_dataset
from alswr.datasets.feedback import is_implicit
from alswr.errors import InputError
from alswr.parallel.frames import gather_frame
from tests.support import real_data
from tests.support.reading import ALONE, rows_of

QUICK = {"factors": 2, "iterations": 2, "reg": 0.1}
LOG = "user,item,event\n1,a,view\n1,a,buy\n1,b,remove_from_cart\n2,b,buy\n2,a,view\n3,a,buy\n"


@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        ("B01,UA,5.0,1500000000\n", {"user_col": 1}, [("UA", "B01", 5, 15 * 10**14)]),
        ("u,a,1700000001\n", {}, [("u", "a", 1700000001 * 10**6)]),
        ("u,a,1700000001002\n", {"value_col": "none"}, [("u", "a", 1700000001002 * 10**3)]),
        ("u,a,1700000001\n", {"time_col": "none"}, [("u", "a")]),
        ("u,a,1000000000\n", {"value_col": 2}, [("u", "a", 10**9)]),
        ("u,a,1000000000\nu,b,7\n", {}, [("u", "a", 10**9), ("u", "b", 7)]),
        ("B01,UA,5.0\n", {"item_col": 0}, [("UA", "B01", 5)]),
        (
            "".join(f"{n},u,i{n},3\n" for n in range(12)),
            {"user_col": 1},
            [("u", f"i{n}", 3) for n in range(12)],
        ),
        ("uid\tsid\t3\n0\t7\tcart\n1\t7\tcart\n", {"value_col": "none"}, [("0", "7"), ("1", "7")]),
        ("id,rank,neighbor,score,artist\na,1,b,0.5,Abba\n", {}, [("a", "b", 0.5)]),
        ("id,user,item,neighbor\n1,u,a,x\n", {}, [("u", "a")]),
        ("Score,Neighbor,ID\n0.5,b,a\n", {}, [("a", "b", 0.5)]),
        ("id,rank,neighbor\na,1,b\n", {"user_col": "neighbor", "item_col": "id"}, [("b", "a")]),
        ("liked_item,buyer\n5,6\n", {}, [("6", "5")]),
        ("user,event,thing\n1,view,a\n", {}, [("1", "a")]),
        ("user,event\n1,gig\n2,fair\n", {}, [("1", "gig"), ("2", "fair")]),
        ("1,10\n1.0,11.00\n", {}, [("1", "10"), ("1", "11")]),
        ("user;item\n7,0;a\n", {}, [("7", "a")]),
        ("user,item,date\n1,a,25570.5\n", {}, [("1", "a", 36 * 3600 * 10**6)]),
        ("1.0,a\n1.10,b\n", {}, [("1.0", "a"), ("1.10", "b")]),
        ("user,item,clicked\n1,a,Yes\n1,b,false\n", {}, [("1", "a", 1), ("1", "b", 0)]),
        ("7.0\ta\n\\N\tb\n8\tc\n", {}, [("7", "a"), ("8", "c")]),
        ("user,item,date\n1,a,700102\n", {"date_format": "%y%m%d"}, [("1", "a", 864 * 10**8)]),
        ("user,item,date\n1,a,700102\n", {"date_format": "%s"}, [("1", "a", 700102 * 10**6)]),
        ("user,item\n,a\n7.0,b\n8.0,b\n", {}, [("7", "b"), ("8", "b")]),
    ],
)
def test_evidence_decides(write, text, options, rows):
    assert rows_of(write("r", text), **options) == rows


@pytest.mark.parametrize(
    ("text", "options", "remedy"),
    [
        ("5,-7.8,8.7,99,4.1,2.2,-1.5\n" * 3, {}, "matrix"),
        ("5,0,3,0,4,1\n2,1,0,0,5,3\n", {}, "matrix"),
        ("user,Up,Heat,Jaws,Big\nann,5,,3,NA\nbob,,4,1,2\n", {}, "matrix"),
        ("1,4.5,1374\n2,3.5,31\n", {}, "item_col="),
        ("2024-01-01,ann,tea\n2024-01-02,bob,tea\n", {}, "user_col="),
        ("1500000000,7,9,5\n", {"user_col": 1}, "item_col="),
        ("u,a,1,24-01-28\nu,b,1,24-02-03\n", {}, "date_format='%y-%m-%d' or '%d-%m-%y'"),
        ("u,a,1,24/01/28 10:00\n", {}, "date_format='%y/%m/%d %H:%M' or"),
        ("user,item\n,a\n,b\n1,c\n", {}, "2 of its 3 rows have no user"),
        (LOG, {}, "line 3: .*action_col="),
        (LOG.replace("event", "kind"), {}, "action_col='kind'"),
        ("user,item,behavior_type\n1,a,1\n1,a,4\n", {}, "action_col="),
        ("user,item,event\n" + "1,a,view\n" * 1500 + "1,a,buy\n", {}, "line 1502: .*action_col="),
        ("1,7\n1,9.78031E+12\n", {}, "line 2: .* lost digits"),
        ('// note\n{"user": 1, "item": 2}\n', {}, "line 1: JSON Lines"),
        ("tea\nmilk\n", {}, "basket"),
        ("tea,rye bread,jam\nmilk\n", {"action_col": "none"}, "basket"),
        ("0 1 2 3\n6 7\n", {"value_col": "none"}, "basket"),
        ("user,item,status\n1,a,delivered\n1,b,cancelled\n", {}, "action_col='status'"),
        ("user,item,kind\n1,a,thumbs_up\n1,b,thumbs_down\n", {}, "action_col='kind'"),
        ("user,item,date\n1,a,28012024\n1,b,03022024\n", {}, "date_format="),
    ],
    ids=lambda value: repr(value)[-20:],
)
def test_what_is_open_stops(write, text, options, remedy):
    with pytest.raises(InputError, match=remedy):
        rows_of(write("r", text), **options)


def test_days_are_not_taken_for_a_span_of_years(write):
    (first, _) = rows_of(write("r", "u,a,1,02/01/24\nu,b,1,28/01/24\n"))
    assert first[3] == datetime(2024, 1, 2, tzinfo=UTC).timestamp() * 10**6


@pytest.mark.mpi
def test_parts_agree_in_any_order(group, write, folder):
    for plain, floats in ("ab", "dc"):
        write(f"{plain}/{plain}.csv", "1,10,5\n")
        write(f"{plain}/{floats}.csv", "1.0,11.0,4\n")
        assert sorted(rows_of(folder / plain, group)) == [("1", "10", 5), ("1", "11", 4)]
    write("v/a.csv", "user,item\n1,10\n")
    write("v/b.csv", "user,item,rating\n2,10,4\n")
    with pytest.raises(InputError, match=r"b\.csv has the column rating"):
        rows_of(folder / "v", group)
    assert rows_of(folder / "v", group, value_col="none") == [("1", "10"), ("2", "10")]


def test_uuids_and_bytes_are_distinct_text(tmp_path):
    ids = [uuid.UUID(int=random.Random(n).getrandbits(128)) for n in range(300)]
    raw = pl.DataFrame({"user": [own.bytes for own in ids], "item": "é".encode()})
    raw.write_parquet(tmp_path / "r.parquet")
    columns = {"user": ids, "item": ["é"] * 300}
    for data in (columns, pd.DataFrame(columns), pl.DataFrame(columns), tmp_path / "r.parquet"):
        assert rows_of(data) == [(str(own), "é") for own in ids]
    assert rows_of({"user": [b"\xff", b"\xfe"], "item": [1, 1]}) == [("0xff", "1"), ("0xfe", "1")]
    assert alswr.cooccur(raw).recommend(user=ids[0], include_seen=True)["user"][0] == str(ids[0])


def test_repeated_cells_of_a_matrix_are_summed():
    for height in (2, 10**9):
        matrix = sparse.coo_array(([1, 2, 4], ([0, 1, 0], [1, 1, 1])), (height, 2))
        assert rows_of(matrix) == [("0", "1", 5), ("1", "1", 2)]
        assert matrix.nnz == 3


def test_so_are_those_of_a_matrix_file(tmp_path):
    matrix = sparse.coo_array(([1, 2, 4], ([0, 1, 0], [1, 1, 1])))
    sparse.save_npz(tmp_path / "m.npz", matrix)
    io.mmwrite(tmp_path / "m.mtx", matrix, symmetry="general")
    for path in tmp_path.iterdir():
        assert alswr.info(path)["value_max"] == 5
        assert alswr.info(path, duplicates="last")["value_max"] == 4


@pytest.mark.parametrize(
    ("name", "counts", "implicit"),
    [
        ("quantity", {1: 70, 2: 15, 3: 8, 4: 4, 5: 3}, True),
        ("value", {1: 70, 2: 15, 3: 8, 4: 4, 5: 3}, True),
        ("clicked", {0: 80, 1: 20}, True),
        ("order_qty", {1: 1, 2: 1, 3: 1}, True),
        ("value", {-900: 1, 1: 50, 6: 30, 12: 18, 900: 1}, True),
        ("rating", {1: 70, 2: 15, 3: 8, 4: 4, 5: 3}, False),
        ("value", {1: 12, 2: 5, 3: 8, 4: 18, 5: 57}, False),
        ("weight", {1: 6, 2: 11, 3: 27, 4: 34, 5: 22}, False),
        ("value", {-9.5: 15, -4.2: 20, 0.3: 30, 4.4: 25, 9.1: 10}, False),
        ("value", {0: 60, 5: 5, 7: 10, 8: 15, 10: 10}, False),
        ("value", {1: 40, 2: 25, 3: 15, 4: 12, 5: 8}, None),
        ("rating", {1: 70, 2: 20, 50: 9, 900: 1}, None),
    ],
)
def test_whether_values_are_ratings(name, counts, implicit):
    values = np.repeat(list(counts), list(counts.values()))
    dataset = load_dataset(ALONE, {"user": range(len(values)), "item": 1, name: values})
    if implicit is None:
        with pytest.raises(InputError, match="implicit=True"):
            is_implicit(dataset)
    else:
        assert is_implicit(dataset) == implicit


@pytest.mark.parametrize(
    ("name", "implicit", "guests"),
    [
        ("ml-latest-small/ratings.csv", False, 0),
        ("movietweetings/ratings.dat", False, 0),
        ("lastfm/user_artists.dat", True, 0),
        ("retail/invoices.csv.gz", True, 135_080),
    ],
)
def test_real_feedback(name, implicit, guests):
    dataset = load_dataset(ALONE, real_data(name))
    assert (is_implicit(dataset), dataset.guests) == (implicit, guests)


@pytest.mark.mpi
def test_guests_are_counted_and_returns_are_no_likes(comm, group, write):
    rows = "a,kept,6\na,kept,-1\na,back,2\na,back,-2\na,stray,-1\n,kept,1\n ,back,1\n"
    others = "".join(f"{user},{item},1\n" for user in "bcd" for item in ("x", "y"))
    path = write("r.csv", "user,item,quantity\n" + rows + others)
    assert alswr.info(path, comm=comm)["guests"] == 2
    models = alswr.train(path, alpha=1, comm=comm, **QUICK), alswr.cooccur(path, comm=comm)
    for model in models:
        liked = dict(zip(model.all_item_ids(), model.popularity(), strict=True))
        assert liked == {"back": 0, "kept": 1, "stray": 0, "x": 3, "y": 3}
        assert model.facts()["guests"] == 2
    for similar in (models[1].similar(), alswr.similar(path, comm=comm)):
        assert set().union(*group.gather_all(set(similar["id"]))) == {"x", "y"}
    with pytest.raises(InputError, match="line 7: the user is missing"):
        models[0].predict(path)


@pytest.mark.mpi
def test_a_whole_return_leaves_no_trace_in_a_fresh_history(comm, group, write):
    model = alswr.train([(u, i) for u in "abc" for i in "xyz" if u + i != "ax"], comm=comm, **QUICK)
    log = write("h.csv", "user,item,quantity\nn,x,2\nn,y,1\nn,x,-2\no,x,1\no,x,-1\n")
    lists = gather_frame(group, model.recommend(history=log))
    assert lists.equals(gather_frame(group, model.recommend(history={"n": ["y"], "o": []})))
    assert set(lists.filter(user="n")["item"]) == {"x", "z"}


@pytest.mark.mpi
def test_a_model_remembers_its_action_column(comm, write, folder):
    log = write("log.csv", LOG.replace("event", "did").replace("buy", "4").replace("view", "1"))
    alswr.cooccur(log, action_col="did", primary="4", comm=comm, output=folder / "m.h5")
    model = alswr.load(folder / "m.h5", comm=comm)
    test = write("test.csv", "user,item,did\n1,b,4\n2,a,1\n")
    assert alswr.evaluate(model, test, comm=comm)["users"] == 1
    assert model.recommend(history=test).equals(model.recommend(history=test, action_col="did"))


def test_actions_are_not_all_taken_for_likes(write):
    log = write("log.csv", LOG)
    blind = alswr.train(log, action_col="none", alpha=1, **QUICK)
    assert blind.facts()["ratings"] == alswr.info(log)["ratings"] == len(blind.predict(log)) - 1
    plain = alswr.cooccur([(1, "a"), (2, "b")])
    for call in (alswr.train, alswr.cooccur, alswr.similar, lambda own: alswr.evaluate(plain, own)):
        with pytest.raises(InputError, match="action_col="):
            call(log)
    sides = pl.concat(alswr.split(log, fraction=0.4))
    assert sorted(sides["action"]) == sorted(pl.read_csv(log)["event"])


@pytest.mark.mpi
@pytest.mark.parametrize("seed", range(5))
def test_any_way_of_writing_a_table_gives_the_same_model(comm, write, folder, seed):
    chance = random.Random(seed)
    rows = [
        (chance.randint(1, 12), chance.randint(100, 115), chance.randint(2, 10) / 2, 17 * 10**8 + n)
        for n in range(120)
    ]
    usual = "user,item,rating,time"
    expected = alswr.train(pl.DataFrame(rows, usual.split(","), orient="row"), comm=comm, **QUICK)
    names = chance.choice([usual, "Customer ID,sku,Stars,created_at", "uid,movieId,score,ts", None])
    order = chance.sample(range(4), 4) if names else range(4)
    separator, ending = chance.choice([",", ";", "\t", "|", "::"]), chance.choice(["\n", "\r\n"])
    moment = chance.choice([str, "{}000".format, lambda t: str(datetime.fromtimestamp(t, UTC))])
    chance.shuffle(rows)
    for part in range(parts := chance.randint(1, 3)):
        spelt = chance.choice(["{}", "{}.0", " {} "]).format
        lines = [(spelt(u), spelt(i), str(r), moment(t)) for u, i, r, t in rows[part::parts]]
        lines = [names.split(","), *lines, ("", "100", "1", moment(17 * 10**8))] if names else lines
        text = "".join(separator.join(line[at] for at in order) + ending for line in lines)
        write(f"parts/{part}.txt", text)
    model = alswr.train(folder / "parts", comm=comm, **QUICK)
    assert model.recommend().equals(expected.recommend())
