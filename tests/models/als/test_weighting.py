"""Weights and half-lives, against plain training on values that were weighted by hand."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import alswr
from alswr.cli.main import main
from alswr.parallel.frames import gather_frame

DAY = 86_400
FIT = {"factors": 4, "reg": 0.5, "alpha": 2, "iterations": 3}
WEIGHTS = {"view": 0.5, "buy": 3, "return": -3, "ping": 0}
WEIGHED = {"action_col": "kind", "weight": WEIGHTS, "half_life": "10d"}
_random = np.random.default_rng(1)
LOG = pl.DataFrame(
    {
        "user": _random.integers(0, 30, 400),
        "item": _random.integers(0, 40, 400),
        "time": 10**9 + np.sort(_random.integers(0, 50 * DAY, 400)),
        "kind": _random.choice(list(WEIGHTS), 400, p=[0.5, 0.3, 0.05, 0.15]),
    }
)


def by_hand(log):
    log = log.filter(pl.col("kind") != "ping")
    fading = 0.5 ** ((pl.max("time") - pl.col("time")) / (10 * DAY))
    weight = pl.col("kind").replace_strict(WEIGHTS, return_dtype=pl.Float64)
    return log.select("user", "item", value=weight * fading)


def assert_same(found, model, right):
    assert_frame_equal(gather_frame(model.group, found), right, abs_tol=1e-3)


@pytest.mark.mpi
def test_training_histories_and_fold_in_weigh_alike(comm, folder):
    alswr.train(LOG, output=folder / "m.h5", comm=comm, **WEIGHED, **FIT)
    model = alswr.load(folder / "m.h5", comm=comm)
    right = alswr.train(by_hand(LOG), implicit=True, **FIT).recommend(top=3)
    assert_same(model.recommend(top=3), model, right)
    assert_same(model.recommend(history=LOG, top=3), model, right)

    early = alswr.train(LOG[:300], comm=comm, **WEIGHED, **FIT)
    folded = alswr.fold_in(early, LOG[300:])
    users = np.arange(30)
    np.testing.assert_allclose(folded.seen_by(users).values, model.seen_by(users).values, atol=1e-5)
    since = folded.interactions.recent.window[0] // 10**6
    bought = LOG.filter(pl.col("time") > since, kind="buy")["item"]
    counts = folded.group.allgatherv(folded.interactions.recent.counts)
    assert counts.tolist() == np.bincount(bought, minlength=40).tolist()

    again = alswr.train(LOG, init=early, iterations=1, comm=comm)
    assert again.weighting == model.weighting


def test_rows_without_actions_or_times_are_primary_and_of_the_present():
    model = alswr.train(LOG, **WEIGHED, **FIT)
    plain = alswr.train(by_hand(LOG), implicit=True, **FIT)
    right = plain.recommend(history={"new": {1: 3.5, 2: 0.5}})
    assert_same(model.recommend(history={"new": [1]}, also={"view": {"new": [1, 2]}}), model, right)
    later = pl.DataFrame({"user": "new", "item": [1, 2], "time": [2 * 10**9, 2 * 10**9 - 10 * DAY]})
    right = plain.recommend(history={"new": {1: 3.0, 2: 1.5}})
    assert_same(model.recommend(history=later), model, right)


def test_an_old_event_stays_seen():
    model = alswr.train(LOG.drop("kind"), half_life="1s", **FIT)
    assert model.recommend(top=40).join(LOG, ["user", "item"]).is_empty()


@pytest.mark.mpi
def test_hits_are_primary_events_that_were_not_taken_back(comm):
    model = alswr.train(LOG, comm=comm, **WEIGHED, **FIT)
    rows = [(1, "view"), (2, "buy"), (3, "buy"), (3, "return"), (4, "view"), (4, "buy"), (5, "x")]
    test = pl.DataFrame(rows, ["item", "kind"], orient="row").with_columns(user=99)
    assert alswr.evaluate(model, test)["pairs"] == 2
    equal = alswr.train(LOG, action_col="kind", weight=WEIGHTS | {"view": 3}, comm=comm, **FIT)
    assert alswr.evaluate(equal, test, action_col="kind")["pairs"] == 3


def test_validation_takes_new_hits_only():
    options = {**WEIGHED, **FIT}
    model = alswr.train(LOG[:300], validation=LOG, **options)
    test = LOG[300:].filter(kind="buy")
    ndcg = alswr.evaluate(model, test.drop("kind"), top=20)["ndcg"]
    assert 1 - model.training["validation_error"][-1] == pytest.approx(ndcg, abs=1e-6)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--action-col kind", "no weight: 'buy', 'ping', 'return', 'view'"),
        ("--action-col kind --primary buy --weight view=0.2", "no weight: 'ping', 'return'"),
        ("--action-col kind --primary sell", "no row has the action 'sell'"),
        ("--action-col kind --weight buy=-1", "above 0"),
        ("--action-col kind --weight buy=1 --explicit", "leave out --explicit"),
        ("--half-life soon", "a time such as 30d"),
        ("--action-col kind --primary buy --half-life 3d --time-col none", "needs times"),
    ],
)
def test_refusals(tmp_path, capsys, words, message):
    LOG.write_csv(log := tmp_path / "log.csv")
    assert main(["train", str(log), "-o", str(tmp_path / "m.h5"), *words.split()]) == 2
    assert message in capsys.readouterr().err


def test_ratings_do_not_fade_and_weights_need_actions():
    ratings = LOG.drop("kind").with_columns(rating=1 + pl.col("item") % 5)
    with pytest.raises(alswr.InputError, match="no lower for its age"):
        alswr.train(ratings, half_life="30d")
    with pytest.raises(alswr.InputError, match="give their column"):
        alswr.train(ratings, weight="buy=2")
