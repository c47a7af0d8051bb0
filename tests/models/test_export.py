import json

import numpy as np
import polars as pl
import pytest

import alswr
from alswr.compat.spark import read_spark_sides
from alswr.errors import InputError
from alswr.parallel.frames import gather_frame

pytestmark = pytest.mark.mpi

RATINGS = pl.DataFrame(
    [(1, 10, 5), (1, 20, 1), (-2, 10, 4), (-2, 30, 2), (3, 20, 3), (3, 30, 1), (1, 30, 2)],
    ["user", "item", "value"],
    orient="row",
)


def trained(comm, ratings=RATINGS, **options):
    return alswr.train(ratings, comm=comm, factors=3, reg=0.1, iterations=2, **options)


def scores(model):
    """Unclipped, by user and item."""
    lists = gather_frame(model.group, model.recommend(include_seen=True))
    return lists.sort("user", "item")["score"].to_numpy().reshape(3, 3)


@pytest.mark.parametrize("options", [{"explicit": True}, {"implicit": True, "alpha": 2}])
def test_tables_and_spark_folders_give_the_model_s_scores(group, folder, options):
    model = trained(group.comm, **options)
    alswr.export(model, folder / "factors.csv")
    table = pl.read_csv(folder / "factors.csv")
    assert table["side", "id"].rows() == [("user", n) for n in (-2, 1, 3)] + [
        ("item", n) for n in (10, 20, 30)
    ]
    vectors = table["f0", "f1", "f2"].to_numpy()
    bias = table["bias"].to_numpy() if model.explicit else np.zeros(6)
    assert ("bias" in table.columns) == model.explicit
    found = vectors[:3] @ vectors[3:].T + bias[:3, None] + bias[3:]
    np.testing.assert_allclose(found, scores(model), atol=1e-5)
    items = gather_frame(group, alswr.export(model, of="items"))
    assert items.equals(table[3:].drop("side").cast(items.schema))

    for _ in range(2):  # the second replaces the first
        alswr.export(model, folder / "spark", format="spark")
    users, items = (s.factors.gathered(group) for s in read_spark_sides(group, folder / "spark"))
    np.testing.assert_allclose(users.unpadded @ items.unpadded.T, scores(model), atol=1e-5)
    metadata = json.loads((folder / "spark/metadata/part-00000").read_text())
    assert metadata["rank"] == users.count == (5 if model.explicit else 3)


@pytest.mark.parametrize("kind", [pl.UInt64, pl.Int128])
def test_ids_beyond_int64_are_exported_as_text(group, kind):
    ratings = RATINGS.with_columns((pl.col("user") + 2).cast(kind) + pl.lit(2**63 - 4, kind))
    model = trained(group.comm, ratings, explicit=True)
    users = sorted(map(str, set(ratings["user"])))
    for of in "users", None:
        assert gather_frame(group, alswr.export(model, of=of))["id"][:3].to_list() == users
    assert gather_frame(group, model.predict(ratings))["user"].equals(ratings["user"])


@pytest.mark.parametrize("odd", ["007", "ann", "2147483648"])
def test_spark_gets_only_ids_that_it_can_hold(group, folder, odd):
    ratings = RATINGS.with_columns(pl.col("item").cast(pl.String).replace("20", odd))
    model = trained(group.comm, ratings, explicit=True)
    with pytest.raises(InputError, match=f"the item {odd} is none.*export a table"):
        alswr.export(model, folder / "spark", format="spark")
    assert not list(folder.iterdir())
    assert odd in gather_frame(group, alswr.export(model))["id"].cast(pl.String)


def test_other_files_are_never_replaced(group, write, folder):
    model, notes = trained(group.comm, explicit=True), write("work/notes.txt", "mine")
    with pytest.raises(InputError, match=r"holds notes\.txt"):
        alswr.export(model, folder / "work", format="spark")
    assert notes.read_text() == "mine"


def test_indicators_of_every_action(group, folder):
    buys = pl.DataFrame({"user": ["u1", "u2", "u3"], "item": ["tv", "tv", "pen"]})
    views = pl.DataFrame({"user": ["u1", "u2", "u3", "u4"], "item": [1, 1, 2, 2]})
    model = alswr.cooccur(buys, also={"view": views}, comm=group.comm)
    assert gather_frame(group, alswr.export(model)).rows() == [
        ("pen", "view", 1, "2", pytest.approx(1.726092)),
        ("tv", "view", 1, "1", pytest.approx(5.545177)),
    ]
    with pytest.raises(InputError, match="Spark has no cooccurrence model"):
        alswr.export(model, folder / "spark", format="spark")
