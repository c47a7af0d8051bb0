"""Made-up shops in which one kind of signal is planted, so that it is known what must be found."""

import json
import signal

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import alswr
from alswr.cli.main import main
from alswr.errors import Interrupted
from alswr.models.hybrid.fitting import HybridFit
from alswr.parallel.frames import gather_frame
from tests.support import real_data

DAY, START = 86_400, 1_700_000_000


def shop(next_item, users=300, length=8, seed=0):
    """Each user has an event a day. `next_item(random, last items, day)` gives the day's items."""
    random = np.random.default_rng(seed)
    items = [random.integers(100, size=users)]
    for day in range(1, length):
        items.append(next_item(random, items[-1], day))
    days = np.repeat(np.arange(length), users)
    return pl.DataFrame(
        {
            "user": np.tile(np.arange(users), length),
            "item": np.concatenate(items),
            "time": START + DAY * days,
        }
    )


def serial(random, last, day):
    return np.where(
        random.random(len(last)) < 0.7, (last + 1) % 100, random.integers(100, size=len(last))
    )


def weights(model):
    return {term["part"]: term["weight"] for term in model.training["terms"]}


def test_the_next_episode_follows_the_latest_one():
    model = alswr.hybrid(shop(serial))
    assert model.settings["horizon"] == "next" and weights(model)["next"] > 0
    found = model.recommend(history={"one": [10, 70, 40], "two": [40, 10, 70]}, top=1)
    assert found["item"].to_list() == [41, 71]
    assert model.similar(top=1, id=40)["neighbor"].to_list() == [41]
    explained = model.explain(item=41, history=[10, 70, 40])
    assert explained.row(0, named=True) | {"contribution": 0} == {
        "item": 40,
        "contribution": 0,
        "action": "primary",
        "part": "next",
    }
    assert explained["contribution"][-1] == pytest.approx(0, abs=1e-5)


def test_what_sells_now_beats_what_sold_most_also_for_a_stranger():
    def seasonal(random, last, day):
        return random.integers(40, size=len(last)) + (0 if day < 8 else 60)

    model = alswr.hybrid(shop(seasonal, length=11), horizon="1d")
    assert model.recommend(top=3)["item"].min() >= 60
    stranger = model.recommend(user="new", top=3)
    assert stranger["item"].min() >= 60 and set(stranger["source"]) == {"popular"}


def test_people_who_buy_again_get_their_own_items_only_on_request():
    rows = shop(
        lambda random, last, day: np.where(
            random.random(300) < 0.6, last, random.integers(100, size=300)
        )
    )
    model, latest = alswr.hybrid(rows), rows.tail(300)
    assert weights(model)["repeat"] > 0
    assert len(model.recommend(top=1, include_seen=True).join(latest, ["user", "item"])) > 270
    assert model.recommend().join(rows, ["user", "item"]).is_empty()


@pytest.mark.parametrize("shift", [0, 5000])
def test_views_lead_to_purchases_whatever_their_ids(shift):
    views = shop(lambda random, last, day: random.integers(100, size=600), 600).drop("time")
    buys = views.head(600 * 4)
    model = alswr.hybrid(buys, also={"view": views.with_columns(pl.col("item") + shift)})
    assert model.settings["horizon"] == "any" and "trend" not in weights(model)
    found = model.recommend(also={"view": {"new": [7 + shift, 55 + shift]}}, top=2)
    assert set(found["item"]) == {7, 55}


def test_views_after_a_hidden_purchase_do_not_flatter_it():
    buys = shop(lambda random, last, day: random.integers(100, size=300))
    model = alswr.hybrid(buys, also={"view": buys.with_columns(pl.col("time") + 60)})
    assert model.training["ndcg"] < 0.15  # chance gives 0.08, and the leak nearly 1


def test_a_returned_item_is_no_like():
    rows = shop(serial).with_columns(quantity=1)
    model = alswr.hybrid(rows, parts="next")
    history = pl.DataFrame(
        {"user": "u", "item": [10, 40, 40], "quantity": [1, 2, -2], "time": [1e9, 2e9, 3e9]}
    )
    assert model.recommend(history=history, top=1)["item"].to_list() == [11]


def test_stored_users_get_the_lists_of_their_own_histories():
    rows = shop(serial)
    model = alswr.hybrid(
        rows, parts=["indicators,next", "als", "trend"], validation=shop(serial, seed=1)
    )
    assert model.settings["parts"] == ["trend", "indicators", "next", "als"]
    assert_frame_equal(model.recommend(top=3), model.recommend(history=rows, top=3), abs_tol=1e-4)


@pytest.mark.mpi
@pytest.mark.parametrize("horizon", ["next", "any", "2d"])
def test_any_ranks_threads_and_order_of_rows_choose_alike(comm, horizon):
    rows = shop(serial, 120)
    model = alswr.hybrid(rows.reverse(), horizon=horizon, comm=comm, threads=1)
    if comm.rank == 0:
        alone = alswr.hybrid(rows, horizon=horizon, threads=2).recommend()
    found = gather_frame(model.group, model.recommend())
    if comm.rank == 0:
        assert_frame_equal(found, alone, rel_tol=1e-5)


@pytest.mark.mpi
@pytest.mark.parametrize(("rows", "best"), [("ab", None), ("ab ac bb", "c")])
def test_a_handful_of_rows_gives_a_model(comm, rows, best):
    table = pl.DataFrame(
        [(*pair, START) for pair in rows.split()], ["user", "item", "time"], orient="row"
    )
    model = alswr.hybrid(table, comm=comm)
    assert gather_frame(model.group, model.recommend())["item"].first() == best


@pytest.mark.mpi
def test_a_stopped_fit_resumes_on_other_ranks_to_the_same_model(comm, folder, monkeypatch):
    rows, path, step = shop(serial, 120), folder / "fit.checkpoint", HybridFit._blend

    def then_stop(fit):
        step(fit)
        signal.raise_signal(signal.SIGUSR1)

    with monkeypatch.context() as patch, pytest.raises(Interrupted, match="SIGUSR1 after step"):
        patch.setattr(HybridFit, "_blend", then_stop)
        alswr.hybrid(rows, checkpoint=path, comm=comm)
    with pytest.raises(alswr.InputError, match="other settings: horizon"):
        alswr.hybrid(rows, checkpoint=path, horizon="any", comm=comm)
    if comm.rank == 0:
        right = alswr.hybrid(rows).recommend()
        monkeypatch.setattr(HybridFit, "_tune", lambda fit: pytest.fail("a step ran again"))
        assert_frame_equal(
            alswr.hybrid(rows, checkpoint=path, output=folder / "m.h5").recommend(),
            right,
            rel_tol=1e-5,
        )
        assert not path.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": "30"}, "must be next, any or a time"),
        ({"horizon": "30d"}, "needs times"),
        ({"parts": "indicators,magic"}, "must be some of"),
        ({"parts": "next"}, "next, which needs times"),
        ({"validation": [(1, "nothing")]}, "no row of validation"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(alswr.InputError, match=message):
        alswr.hybrid(shop(serial, 20).drop("time"), **options)


def test_the_command_logs_reports_and_publishes_its_parts(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shop(serial).write_csv("rows.csv")
    words = "hybrid rows.csv -o m.h5 --parts indicators,next --report page.html --json"
    assert main(words.split()) == 0
    printed = capsys.readouterr()
    for term in json.loads(printed.out)["terms"]:
        assert f"{term['part']} alone: NDCG@20 {term['alone']:.4f}" in printed.err
        assert f"{term['part']}: weight {term['weight']:.3g}" in printed.err
        assert f">{term['alone']:.4g}<" in (tmp_path / "page.html").read_text()
    assert main(["index", "m.h5", "--to", "documents.jsonl", "--json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["left_out"] == ["next"] and "left out" in printed.err
    assert pl.read_ndjson("documents.jsonl")["indicators_primary"].list.len().min() > 0


def test_it_beats_a_dense_ease_on_steam():
    model = alswr.hybrid(real_data("steam/train.csv.gz"))
    assert alswr.evaluate(model, real_data("steam/test.csv.gz"))["ndcg"] > 0.5
