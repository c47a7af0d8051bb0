"""`evaluate` against figures that are worked out by hand or from `recommend`'s own table."""

import json

import numpy as np
import polars as pl
import pytest

import alswr
from alswr.cli.main import main
from alswr.parallel.frames import gather_frame
from alswr.ranking.metrics import RANKING_METRICS
from tests.models.kinds import FITS, TEST, TRAIN
from tests.support.list_twins import metrics_of_one_list

DAY = 86_400
SHOP = pl.DataFrame(
    [
        *(("ann", "milk", 1, 0), ("bob", "milk", 1, 1), ("cy", "milk", 1, 2), ("bob", "tea", 1, 3)),
        *(
            ("cy", "tea", 1, 4),
            ("di", "rye", 1, 160),
            ("di", "jam", 1, 199),
            ("ed", "rye", -1, 200),
        ),
    ],
    ["user", "item", "value", "time"],
    orient="row",
).with_columns(time=10**9 + pl.col("time") * DAY)


def shop_model(comm=None):
    return alswr.train(SHOP, implicit=True, factors=2, reg=0.1, alpha=1, iterations=2, comm=comm)


def per_user(lists, test, top):
    return pl.DataFrame(
        metrics_of_one_list(lists.filter(user=user)["item"].to_list()[:top], set(own["item"]), top)
        for (user,), own in test.group_by("user", maintain_order=True)
    )


def metrics(figures):
    return {name: figures[name] for name in RANKING_METRICS}


@pytest.mark.mpi
def test_only_what_a_list_could_find_and_training_would_like_counts(comm):
    model = shop_model(comm)
    rows = [("ann", "milk", 1), ("ann", "tea", 1), ("ann", "new", 1), ("bob", "milk", 2)]
    rows += [("cy", "jam", 0), ("di", "tea", 3), ("di", "tea", -3), ("ann", "tea", 1)]
    test = pl.DataFrame(rows, ["user", "item", "value"], orient="row")
    for include_seen, expected in ((False, (1, 2, 2, 1 / 2)), (True, (2, 4, 2, (2 / 3 + 1) / 2))):
        found = alswr.evaluate(model, test, include_seen=include_seen)
        assert [found[key] for key in ("users", "pairs", "in_training", "recall")] == pytest.approx(
            expected
        )
    with pytest.raises(alswr.InputError, match="every test pair is also in training"):
        alswr.evaluate(model, SHOP)


@pytest.mark.mpi
def test_recent_bestsellers(comm, folder):
    shop_model(comm).save(path := folder / "model.h5")
    found = alswr.evaluate(path, [("new", "jam")], comm=comm)
    assert (found["recent_days"], found["recent_baseline"]["mrr"]) == (30, 1)
    assert found["baseline"]["mrr"] == pytest.approx(1 / 3)
    week = alswr.cooccur(SHOP.head(5), comm=comm)
    assert alswr.evaluate(week, [("new", "tea")])["recent_days"] == 1
    timeless = alswr.cooccur(SHOP.drop("time"), comm=comm)
    assert "recent_baseline" not in alswr.evaluate(timeless, [("new", "jam")])


@pytest.mark.mpi
def test_several_models_lengths_and_lists_under_rules(comm):
    models = [FITS[name](TRAIN, comm) for name in ("als explicit", "cooccurrence")]
    items = pl.DataFrame({"item": range(25), "shelf": ["a", "a", "b", "a", "a"] * 5})
    rules = {"items": items, "filter": "shelf=a", "deny": [3, 4]}
    lists = [gather_frame(own.group, own.recommend(top=8, **rules)) for own in models]
    found = alswr.evaluate(models, TEST, top=[3, 8], lists=lists[0].reverse(), **rules)
    assert "recall" not in found and [own["name"] for own in found["ratings"]] == ["als", "biases"]
    for top, rows in ((3, found["results"][:5]), (8, found["results"][5:])):
        names = [own["name"] for own in rows]
        assert names == ["als", "cooccurrence", "lists", "popular", "recent"]
        right = [per_user(own, TEST, top) for own in (*lists, lists[0])]
        for row, own in zip(rows, right, strict=False):
            assert metrics(row) == pytest.approx(own.mean().row(0, named=True))
            errors = (own.std() / len(own) ** 0.5).row(0, named=True)
            assert row["standard_error"] == pytest.approx(errors)
        assert rows[0]["coverage"] == rows[2]["coverage"]
        gaps = right[0]["ndcg"] - right[1]["ndcg"]
        assert rows[0]["ndcg_against_best"] == pytest.approx(
            {"difference": gaps.mean(), "standard_error": gaps.std() / len(gaps) ** 0.5}, rel=1e-5
        )
    alone = alswr.evaluate(test=TEST, lists=lists[1], top=8, comm=comm)
    assert metrics(alone) == pytest.approx(metrics(found["results"][6]))


def test_models_of_different_data_get_the_same_pairs_and_candidates():
    more = pl.concat([SHOP, SHOP.head(1).with_columns(item=pl.lit("tea"))])
    test = [("ann", "tea"), ("ann", "jam")]
    found = alswr.evaluate([alswr.cooccur(SHOP), alswr.cooccur(more)], test, top=1)
    assert (found["pairs"], found["in_training"]) == (1, 1)
    assert [own["recall"] for own in found["results"][:2]] == [1, 1]


def test_the_standard_error_of_ratings_takes_users_as_the_samples():
    model, test = FITS["als explicit"](TRAIN), TEST.unique("user")
    errors = np.abs(model.predict(test)["prediction"] - test["rating"]).to_numpy()
    found, root = alswr.evaluate(model, pl.concat([test, TRAIN])), len(test) ** 0.5
    assert found["scored"] == len(test)
    assert [found["standard_error"][name] for name in ("mae", "rmse")] == pytest.approx(
        [errors.std(ddof=1) / root, (errors**2).std(ddof=1) / root / 2 / found["rmse"]], rel=1e-4
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("user,rank,item\nann,2,tea\nann,1,rye\n", 1 / 4),
        ("ann,0,rye\nann,1,tea\n", 1 / 4),
        ("item_id,position,user_id\ntea,4,ann\ntea,5,ann\njam,1,bob\n", (1 / 4 + 1) / 2),
        ("user,rank,item\nann,11,tea\n", 0),
        ("user,rank,item\nann,1,rye\nann,1,tea\n", "two items of one rank"),
        ("user,rank,item\nann,0.5,tea\n", "whole number, not '0.5'"),
        ("user,item,score\nann,tea,3\n", "needs the columns user, rank and item"),
        ("ann,17,1\nann,12,2\n", "has no header"),
        ("user,rank,item\nzoe,1,tea\n", "none of the test's users"),
    ],
)
def test_any_programs_lists(write, text, expected):
    given = {"test": [("ann", "tea"), ("bob", "jam")], "lists": write("lists.csv", text)}
    if isinstance(expected, str):
        with pytest.raises(alswr.InputError, match=expected):
            alswr.evaluate(**given)
    else:
        found = alswr.evaluate(**given)
        assert (found["users"], found["mrr"], found["map"]) == (2, expected, expected)


def test_only_the_primary_action_is_a_hit():
    test = pl.DataFrame({"user": "ann", "item": ["tea", "jam", "rye"], "kind": ["a", "b", "b"]})
    named = alswr.cooccur(SHOP, primary="a")
    assert alswr.evaluate(named, test, action_col="kind")["pairs"] == 1
    assert alswr.evaluate(shop_model(), test, action_col="kind", primary="b")["pairs"] == 2
    both = alswr.evaluate([shop_model(), named], test.rename({"kind": "event"}), primary="b")
    assert both["pairs"] == 2
    with pytest.raises(alswr.InputError, match="the actions are a, b"):
        alswr.evaluate(shop_model(), test, action_col="kind")


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("als implicit", "cooccurrence"):
        FITS[name](TRAIN).save(f"{name[:3]}.h5")
    TEST.write_csv("test.csv")
    alswr.recommend("als.h5", output="lists.csv")

    def printed(words):
        assert main(words.split()) == 0
        return capsys.readouterr().out

    own = json.loads(printed("evaluate als.h5 test.csv --json"))
    given = json.loads(printed("evaluate test.csv --lists lists.csv --json"))
    assert metrics(given) == pytest.approx(metrics(own))
    lines = printed("evaluate als.h5 coo.h5 test.csv --top 10 --top 2").splitlines()
    assert lines[0].split()[4:] == ["als.h5", "coo.h5", "popular", "recent"]
    shown = ["ndcg", f"{own['ndcg']:.4f}", f"±{own['standard_error']['ndcg']:.4f}"]
    assert lines[4].split()[:3] == shown and lines[9].startswith("Top 2,")
    assert main(["evaluate", "als.h5"]) == 2
