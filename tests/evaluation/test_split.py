import io
from datetime import date

import numpy as np
import polars as pl
import pytest

import alswr
from alswr.errors import InputError
from alswr.evaluation import cut, grouping
from alswr.io import encoders, spool
from alswr.io.formats import parquet
from alswr.parallel.frames import gather_frame

pytestmark = pytest.mark.mpi

WAYS = ["random", "user", "last", "time"]
LOG = "user,item,kind\n1,2,play\n1,3,skip\n"


def events(rows=1500):
    """With repeated pairs, and users who have from one item to dozens."""
    random = np.random.default_rng(3)
    return pl.DataFrame(
        {
            "user": (random.random(rows) ** 4 * 200).astype(int),
            "item": [f"é{n}" if n % 3 else str(n) for n in random.integers(0, 300, rows)],
            "value": random.random(rows),
            "time": 10**9 + random.permutation(rows),
        }
    )


def whole(group, data, **options):
    return [gather_frame(group, side) for side in alswr.split(data, comm=group.comm, **options)]


@pytest.mark.parametrize("by", WAYS)
def test_the_same_on_any_layout(group, write, folder, monkeypatch, by):
    table, options = events(), {"by": by, "fraction": 0.1 if by == "last" else 0.2}
    train, test = alswr.split(table, **options, threads=1)
    assert pl.concat([train, test]).sort("time").equals(table.sort("time"))
    assert by in ("last", "time") or train.join(test, ["user", "item"]).is_empty()
    assert train.equals(table.join(train, "time", "semi", maintain_order="left"))
    assert whole(group, table.reverse(), **options)[1].equals(test.reverse())

    # Pieces that are dealt out in turn, wait on disk, and are judged in several groups.
    monkeypatch.setattr(parquet, "BATCH_ROWS", 200)
    monkeypatch.setattr(spool, "HELD_BYTES", 5000)
    monkeypatch.setattr(grouping, "GROUP_ROWS", 200)
    monkeypatch.setattr(grouping, "PILES", 2)
    table.write_parquet(buffer := io.BytesIO())
    outputs = folder / "train.csv", folder / "test"
    source = write("all.parquet", buffer.getvalue())
    alswr.split(source, *outputs, **options, comm=group.comm)
    assert pl.read_csv(outputs[0], schema=table.schema).equals(train)
    assert pl.read_csv(outputs[1] / "*.csv", schema=table.schema).equals(test)
    assert sorted(path.name for path in folder.iterdir()) == ["all.parquet", "test", "train.csv"]


def test_a_random_verdict_follows_the_ids_and_the_seed_alone(group):
    table = events()
    test = whole(group, table, fraction=0.3)[1]
    assert len(test) == pytest.approx(450, abs=4 * 22)
    numeric = pl.col("item").cast(pl.Int64, strict=False)
    part = table.with_columns(numeric).drop_nulls()
    assert whole(group, part, fraction=0.3)[1].equals(test.with_columns(numeric).drop_nulls())
    other = whole(group, table, fraction=0.3, seed=1)[1]
    assert len(other.join(test, "time")) == pytest.approx(135, abs=4 * 13)


def test_each_user_gives_a_share_and_keeps_an_item(group):
    table = events()
    test = whole(group, table, by="user", fraction=0.25)[1]
    held = dict(test.group_by("user").agg(pl.col("item").n_unique()).rows())
    counts = dict(table.group_by("user").agg(pl.col("item").n_unique()).rows())
    assert {1, 2, 6} <= set(counts.values())
    assert held == {user: max(1, int(n / 4 + 0.5)) for user, n in counts.items() if n > 1}
    assert whole(group, table, by="user", fraction=0.99)[0]["user"].n_unique() == len(counts)


def test_training_never_sees_the_future(group, monkeypatch):
    table = events()
    train, test = whole(group, table, by="time", fraction=0.2)
    late = table.filter(pl.col("time") >= 10**9 + 1200)
    assert test.equals(late) and len(train.join(test, ["user", "item"]))
    monkeypatch.setattr(cut, "SAMPLE_ROWS", 500)
    train = whole(group, table, by="time", fraction=0.2)[0]
    assert train.equals(alswr.split(table.reverse(), by="time", fraction=0.2)[0].reverse())
    assert train["time"].max() == pytest.approx(10**9 + 1200, abs=4 * 27)


@pytest.mark.parametrize(
    "options",
    [
        {"by": "time", "fraction": 0.2},
        {"at": "2024-12-01"},
        {"at": "2024-01-04T01:00:01+01:00"},
        {"at": date(2024, 2, 1)},
        {"at": 1733011200},
        {"at": "1733011200000", "by": "time"},
    ],
)
def test_a_cut_in_time_moves_no_earlier_row(group, write, options):
    january = "ann,milk,2024-01-01\nann,tea,2024-01-02\nbob,milk,2024-01-03\nbob,jam,2024-01-04\n"
    source = write("in.csv", f"user,item,time\n{january}ann,milk,2024-12-01\n")
    train, test = whole(group, source, **options)
    assert (len(train), test.rows()) == (4, [("ann", "milk", "2024-12-01")])


def expected_test_rows(log, by, held_pairs):
    """The rules as the manual words them, one row at a time."""
    rows = sorted(log.to_dicts(), key=lambda row: (row.get("time", 0), row["value"]))
    found, started = [], set()
    for place, row in enumerate(rows):
        key = row["user"] if by == "last" else (row["user"], row["item"])
        if row["action"] == "buy" and by == "last":
            buys = [n for n, r in enumerate(rows) if r["user"] == key and r["action"] == "buy"]
            started |= {key} if len(buys) > 1 and place == buys[-1] else set()
        elif row["action"] == "buy" and key in held_pairs:
            started.add(key)
        if key in started and (row["action"] == "buy" or "time" in row or by == "last"):
            found.append(row["value"])
    return sorted(found)


@pytest.mark.parametrize("has_times", [True, False])
@pytest.mark.parametrize(("by", "seed"), [("random", 0), ("user", 1), ("last", 2), ("last", 3)])
def test_several_actions_lose_no_row_and_give_nothing_away(
    group, write, monkeypatch, by, seed, has_times
):
    random, size = np.random.default_rng(seed), 400
    log = pl.DataFrame(
        {
            "user": (random.random(size) ** 2 * 60).astype(int),
            "item": random.integers(0, 6, size),
            "value": np.arange(size),
            "time": 10**9 + random.integers(0, 5, size),
            "action": random.choice(["view", "cart", "buy"], size),
        }
    ).drop([] if has_times else "time")
    monkeypatch.setattr(parquet, "BATCH_ROWS", 90)
    monkeypatch.setattr(grouping, "GROUP_ROWS", 100)
    log.write_parquet(buffer := io.BytesIO())
    source = write("log.parquet", buffer.getvalue())
    train, test = whole(group, source, by=by, action_col="action", primary="buy")
    assert pl.concat([train, test]).sort("value").equals(log)
    buys = alswr.split(log.filter(action="buy").drop("action"), by=by)[1]
    assert len(buys) and test.filter(action="buy").drop("action").equals(buys)
    assert test["value"].to_list() == expected_test_rows(log, by, set(buys["user", "item"].rows()))
    assert alswr.split(log, by=by, action_col="action")[1].equals(test)


def test_users_with_one_event_keep_it(group):
    train, test = whole(group, [(1, 5), (2, 5)], by="last")
    assert (len(train), len(test)) == (2, 0)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("007,9007199254740993,16777217.0,1700000000123456789", {}, None),
        ('"a,b",NA,0.1234567891,2024-01-31T10:00:00.123456+02:00', {}, None),
        (
            "u;i;1.234,56789012;02/01/2024",
            {"date_format": "%d/%m/%Y", "decimal": ",", "sep": ";"},
            "u,i,1234.56789012,2024-01-02T00:00:00.000000",
        ),
        ("u,i,−1.23456789012,1700000000", {}, "u,i,-1.23456789012,1700000000"),
    ],
)
def test_no_digit_is_lost(group, write, folder, text, options, expected):
    source, train = write("in.txt", text + "\n"), folder / "train.csv"
    options = {**options, "by": "user", "header": False, "comm": group.comm}
    alswr.split(source, train, folder / "test.csv", **options)
    assert train.read_text() == f"user,item,value,time\n{expected or text}\n"


@pytest.mark.parametrize("train", ["train.csv", "train/part-00000.csv"])
def test_neither_output_changes_if_the_second_fails(group, write, folder, monkeypatch, train):
    def full_disk(frames, path):
        raise OSError(28, "No space left on device")

    old = [write(train, "old"), write("test.parquet", "old")]
    before = sorted(folder.rglob("*"))
    monkeypatch.setattr(encoders, "write_parquet", full_disk)
    with pytest.raises(InputError, match=r"/test\.parquet: No space left"):
        alswr.split(events(50), folder / train.split("/")[0], old[1], comm=group.comm, replace=True)
    group.barrier()
    assert [path.read_text() for path in old] == ["old", "old"]
    assert sorted(folder.rglob("*")) == before


@pytest.mark.parametrize(
    ("text", "outputs", "options", "message"),
    [
        ("1,2\n", ("a.csv", "a.csv"), {}, "the other output"),
        ("1,2\n", ("a.csv", "in.csv"), {}, "would overwrite the input"),
        ("1,2\n", ("a.csv", "b.csv"), {"by": "time"}, "needs times"),
        ("1,2,3,1700000000\n1,3,3,1700000000\n", ("a.csv", "b.csv"), {"by": "time"}, "same time"),
        ("1,2,3\n1,3,3\n1,4,oops\n", ("a.csv", "b.csv"), {}, "line 3"),
        ("1,2\n", ("a.csv", "b.csv"), {"fraction": 1}, "one side empty"),
        ("1,2,3,1700000000\n", ("a.csv", "b.csv"), {"at": "2030-01-01"}, "rows run from 2023"),
        ("1,2,3,1700000000\n", ("a.csv", "b.csv"), {"at": "soon"}, "must be a date"),
        ("1,2\n", ("a.csv", "b.csv"), {"at": "2030-01-01", "by": "user"}, "cuts by time"),
        ("1,2\n", ("a.csv", "b.csv"), {"by": "last", "fraction": 0.3}, "has no say"),
        ("1,2\n", ("a.csv", "b.csv"), {"primary": "buy"}, "rows have none"),
        (LOG, ("a.csv", "b.csv"), {"action_col": "kind"}, "are play, skip; name the one"),
        (LOG, ("a.csv", "b.csv"), {"action_col": "kind", "primary": "buy"}, "no row has"),
        ("1,2,3,1700000000\n", ("a.csv", "b.csv"), {"since": "2030-01-01"}, "no rows since"),
    ],
)
def test_refusals(group, write, folder, text, outputs, options, message):
    source = write("in.csv", text)
    with pytest.raises(InputError, match=message):
        alswr.split(source, *(folder / name for name in outputs), comm=group.comm, **options)
    assert list(folder.iterdir()) == [source]
