"""What the server lists, for every kind of model, against the public functions."""

import json
import threading
import time
from functools import cache, partial

import numpy as np
import polars as pl
import pytest

import alswr
from alswr.io.options import ReadOptions
from alswr.io.ratings import read_ratings
from alswr.ranking.later_events import actions_of, caught_up
from alswr.serving.http import answers, requests, snapshot
from alswr.serving.http.event_log import EventLog
from alswr.serving.http.event_rows import past_rows, posted_rows
from alswr.serving.http.listing import lists_for
from alswr.serving.http.servable import Servable
from alswr.serving.http.warming import warm_up
from tests.models.kinds import FITS, TRAIN, als

DETAILS = pl.DataFrame({"item": range(24), "kind": ["a", "b", "a|c"] * 8, "score": range(24)})
NOW = TRAIN["time"].max() + 3600
LOG = TRAIN.with_columns(action=pl.Series(["buy", "view"] * len(TRAIN))[: len(TRAIN)])
WEIGHTED = als(implicit=True, alpha=2, weight={"buy": 3, "view": 0.5}, half_life="5d")


@cache
def fitted(name):
    return FITS[name](TRAIN)


def shared(model, written=0.0, items=None):
    """As a worker has it."""
    servable = Servable.of(model, written, None if items is None else model.catalog(items))
    warm_up(servable)
    with snapshot.new_file() as file:
        snapshot.write(servable, file)
        return snapshot.read(file.fileno())


def served(servable, asked, events=None):
    parsed = [requests.from_json(json.dumps(own), requests.ListRequest) for own in asked]
    return [json.loads(body)["items"] for body in lists_for(servable, events, parsed)]


def assert_same(found, frame):
    rows = frame.drop("user", "rank").cast({"item": pl.String}).to_dicts()
    assert found == [row | {"score": pytest.approx(row["score"], 1e-3, 1e-5)} for row in rows]


@pytest.fixture
def events(tmp_path):
    with EventLog.created(tmp_path / "events.db") as log:
        yield log


def post(events, servable, rows):
    events.append(
        posted_rows(servable.model, requests.from_json(json.dumps(rows), requests.Events))
    )


@pytest.mark.parametrize("name", FITS)
def test_a_batch_of_unlike_requests_gets_each_its_own_list(name):
    whom = [{"user": 3}, {"user": "7"}, {"user": "nobody"}, {"history": {"2": 5.0, "x": 1.0}}]
    whom += [{"history": {"ann": {"9": 4.0, "11": 2.0}}}, {"history": []}]
    rules = [{}, {"top": 30, "include_seen": True}, {"filter": "kind=a", "deny": [4, "6", "x"]}]
    rules += [{"allow": [1, 2, 24], "top": 2}, {"allow": []}]
    rules += [{"boost": ["kind=b:2"], "max_per": "kind=2", "filter": ["score>2"]}]
    asked, model = [one | other for one in whom for other in rules], fitted(name)
    for own, found in zip(asked, served(shared(model, items=DETAILS), asked), strict=True):
        assert_same(found, model.recommend(items=DETAILS, **own))


@pytest.mark.parametrize("name", FITS)
def test_events_add_to_the_stored_history(name, events):
    model = fitted(name)
    servable, had = shared(model), TRAIN.filter(user=3)["item"][0]
    new = [(3, 20, 4.0, NOW), (99, 5, 5.0, NOW), (3, had, 1.0, NOW + 5), (3, 17, 2.0, NOW - 1)]
    new = pl.DataFrame([*new, (4, 1000, 5.0, NOW)], TRAIN.columns, orient="row")
    post(events, servable, new.rename({"rating": "value"}).to_dicts())
    users = [4, 3, 99, 5]
    found = dict(
        zip(users, served(servable, [{"user": own} for own in users], events), strict=True)
    )
    for user in (3, 99):
        views = TRAIN.reverse().head(200).filter(user=user)
        also = {"view": views} if "view" in model.secondary and len(views) else None
        history = pl.concat([TRAIN, new]).filter(user=user)
        assert_same(found[user], model.recommend(history=history, also=also))
    for user in (4, 5):
        assert_same(found[user], model.recommend(user=user))


def test_they_are_weighted_and_age_the_rest(events):
    servable = shared(model := WEIGHTED(LOG))
    new = [(3, 20, 1.0, NOW + 500_000, "view"), (3, 21, 2.0, NOW, "buy")]
    new = pl.DataFrame(new, LOG.columns, orient="row")
    post(events, servable, new.rename({"rating": "value"}).to_dicts())
    history = pl.concat([LOG, new]).filter(user=3)
    assert_same(served(servable, [{"user": 3}], events)[0], model.recommend(history=history))


@pytest.mark.parametrize("name", ["als implicit", "hybrid"])
def test_a_new_model_counts_each_event_once(name, events):
    """Three repeats of one pair arrive before training reads, while it runs, and after it."""
    old, repeat = shared(fitted(name)), TRAIN.filter(user=3)[:1]
    held, during, after = (
        repeat.with_columns(time=NOW + gap).cast(TRAIN.schema) for gap in (0, 9, -9)
    )

    def arrive(row):
        post(events, old, row.rename({"rating": "value"}).to_dicts())

    def check(*rows):
        history, views = pl.concat([trained, *rows]).filter(user=3), trained.reverse().head(200)
        also = {"view": views.filter(user=3)} if model.secondary else None
        right = model.recommend(history=history, also=also) if rows else model.recommend(user=3)
        assert_same(served(new, [{"user": 3}], events)[0], right)

    arrive(held)
    model = FITS[name](trained := pl.concat([TRAIN, held]))
    new = shared(model, time.time() + 1000)
    check()
    arrive(during)
    check(during)
    new = shared(model, time.time())
    arrive(after)
    check(during, after)


@pytest.mark.parametrize("has_actions", [False, True])
def test_the_file_feeds_a_model_that_then_holds_all_of_it(has_actions, events, tmp_path):
    rows = (LOG if has_actions else TRAIN).with_columns(item=pl.format("0{}", "item"))
    fit = partial(alswr.train, implicit=True, factors=6, reg=0.1, alpha=2, iterations=2)
    if has_actions:
        fit = partial(alswr.hybrid, action_col="action", primary="buy", parts="indicators,next")
    old = shared(model := fit(rows))
    batches = read_ratings(model.group, rows, ReadOptions(), model.known())
    events.append(past_rows(batches, model.primary, keeps_actions=has_actions))
    for action in actions_of(model) * 2:
        post(events, old, [{"user": user, "item": "07", "action": action} for user in (3, "new")])
    later = fit(f"sqlite:///{tmp_path}/events.db", table="events")
    assert list(later.item_ids) == sorted({*model.item_ids, "07"})
    numbers = later.users.numbers(pl.Series(["3", "new"]))
    assert caught_up(later, numbers, events.latest(["3", "new"], time.time())) is None
    assert caught_up(later, numbers, events.latest(["3", "new"], 0)) is not None


def test_an_explanation_is_of_the_listed_score(events):
    servable = shared(fitted("als implicit"))
    post(events, servable, [{"user": "new", "item": 5}])
    ((best, *_),) = served(servable, [{"user": "new"}], events)
    asked = requests.ExplainRequest(user="new", item=best["item"])
    parts = json.loads(answers.explain(servable, events, asked))["items"]
    assert [own["item"] for own in parts] == ["5", None]
    assert sum(own["contribution"] for own in parts) == pytest.approx(best["score"])


def test_workers_map_a_models_arrays_and_do_not_copy_them():
    model = shared(fitted("als implicit")).model
    for array in (model.user_factors, model.seen.columns, model.candidates().vectors):
        while isinstance(array, np.ndarray):
            array = array.base
        assert type(array.obj).__name__ == "mmap"
    assert model.item_side.factors.vectors.ctypes.data % 64 == 0


def test_a_kind_whose_attributes_do_not_pickle_is_shared_by_its_state():
    model = FITS["bestsellers"](TRAIN)
    model.lock = threading.Lock()
    assert_same(served(shared(model), [{"user": 3}])[0], model.recommend(user=3))
