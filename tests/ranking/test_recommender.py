"""The base class, through a model whose scores are small whole numbers that a dict can check."""

import itertools
from collections import Counter

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from alswr.datasets.dataset import load_dataset
from alswr.errors import InputError
from alswr.evaluation import scoring
from alswr.evaluation.contenders import Request
from alswr.evaluation.options import EvaluateOptions
from alswr.io.options import ReadOptions
from alswr.kernels.topk import Lists
from alswr.linalg.dense_topk import Candidates
from alswr.parallel.frames import gather_frame
from alswr.ranking import recommender
from alswr.ranking.interactions import Interactions
from alswr.ranking.recommender import Recommender
from alswr.ranking.scorer import Scorer
from tests.support.list_twins import metrics_of_one_list

pytestmark = pytest.mark.mpi

T = [("u1", "a"), ("u1", "b"), ("u2", "a"), ("u2", "c"), ("u3", "a"), ("u3", "d")]
PAIRS = sorted(set(map(tuple, np.random.default_rng(0).integers(0, [23, 14], (70, 2)).tolist())))
USERS, ITEMS = (sorted(set(side)) for side in zip(*PAIRS, strict=True))
SEEN = {user: {i for u, i in PAIRS if u == user} for user in USERS}


def table(rows):
    return pl.DataFrame(rows, ["user", "item", "rating"][: len(rows[0])], orient="row")


class Counting(Recommender):
    """An item scores the number of times that it met the user's items. Zeros are not listed."""

    def __init__(self, group, rows, **others):
        dataset = load_dataset(
            group, table(rows), also={n: table(own) for n, own in others.items()}
        )
        main = dataset.matrix("sum")
        super().__init__(
            Interactions.of(main.users, main.items, main.by_user, explicit=self.explicit)
        )
        self.secondary = {name: dataset.items(name) for name in others}
        self.meetings = group.sum(dense(self.seen).T @ dense(self.seen))

    def scorer(self, queries):
        return Positive(dense(self.rows_of(queries)) @ self.meetings)

    def _best_users(self, items, allowed):
        return Candidates(dense(self.seen)).best(self.group.threads, self.meetings[items], allowed)


class Positive(Scorer):
    def __init__(self, scores):
        self.scores = scores

    def score(self, rows, items):
        return self.scores[rows, items]

    def top_k(self, rows, allowed):
        ids, scores = super().top_k(rows, allowed).best_first()
        return Lists.of(np.where(scores > 0, ids, -1), scores)


def dense(rows):
    ones = np.zeros((len(rows), rows.width))
    ones[rows.entry_rows(), rows.columns] = 1
    return ones


def held(group, rows):
    return load_dataset(group, table(rows))


class AlwaysThree(Counting):
    explicit, duplicates = True, "last"

    def estimates(self, users, items):
        return np.full(len(users), 3.0), None


def score_of(history, item):
    return sum(len(history & theirs) for theirs in SEEN.values() if item in theirs)


def twin(user, history, top, permits=lambda user, item: True, include_seen=False):
    counts = Counter(item for _, item in PAIRS)
    scores = {i: score_of(history, i) for i in ITEMS if include_seen or i not in history}
    order = sorted(scores, key=lambda i: (-scores[i], 0 if scores[i] else -counts[i], i))
    best = [item for item in order if permits(user, item)][:top]
    return [(user, r, i, "model" if scores[i] else "popular") for r, i in enumerate(best, 1)]


def whole(model, **options):
    frame = gather_frame(model.group, model.recommend(**options))
    assert frame.columns[:5] == ["user", "rank", "item", "score", "source"]
    assert frame.select((pl.col("score").diff().over("user") <= 0).all()).item()
    return frame


def rows_of(model, **options):
    return whole(model, **options).drop("score").rows()


@pytest.fixture
def model(group, monkeypatch):
    monkeypatch.setattr(recommender, "_BLOCK_ROWS", 4)
    return Counting(group, PAIRS)


def test_seen_items_stay_out_of_overlong_lists(group):
    model = Counting(group, T)
    assert whole(model, users=["u1"])["item"].to_list() == ["c", "d"]
    assert whole(model, user="u1", allow=["a", "c", "zz"])["item"].to_list() == ["c"]
    assert whole(model, users=[]).schema == whole(model, top=10**12).schema


def test_everybody(model):
    for include_seen in (False, True):
        right = [r for u in USERS for r in twin(u, SEEN[u], 11, include_seen=include_seen)]
        assert rows_of(model, top=11, include_seen=include_seen) == right
        assert {row[3] for row in right} == {"model", "popular"}


def test_chosen_users_keep_their_order_and_strangers_get_popular_items(model, write):
    right = [row for user in (9, 99, 2) for row in twin(user, SEEN.get(user, set()), 3)]
    assert rows_of(model, users=[9, 99, "2", 9], top=3) == right
    assert rows_of(model, user=["9"], users=write("users.txt", "99\n2\n"), top=3) == right
    stranger = whole(model, users=["09", 9], top=1)
    assert stranger.select("user", "source").rows() == [("09", "popular"), ("9", "model")]
    assert stranger["score"][0] == pytest.approx(max(model.popularity()) / len(USERS))


def test_the_shortcut_for_one_user_changes_nothing(group, model):
    for own, users in ((model, [*USERS[:5], -1, 2**70, "3"]), (Counting(group, T), ["u2", "u", 1])):
        for user, top in itertools.product(users, (1, 12)):
            assert_frame_equal(own.recommend([user], top), own.recommend(user=user, top=top))
    for items, top in itertools.product(([4, 3], ["gone"], {5: 2.0}), (1, 12)):
        asked = {"history": {"new": items}, "top": top}
        assert_frame_equal(model.recommend(**asked), model.recommend(**asked, include_seen=False))


def test_allow_and_deny(model, write):
    pairs = [(u, i) for u in [*USERS[::2], 99] for i in ITEMS if (u + i) % 3]
    path = write("pairs.csv", "".join(f"{u},{i}\n" for u, i in pairs))
    users = [99, *USERS]
    for options, permits in [
        ({"allow": path, "deny": [1, 2]}, lambda u, i: (u, i) in pairs and i not in (1, 2)),
        ({"deny": pairs, "allow": range(9)}, lambda u, i: (u, i) not in pairs and i < 9),
    ]:
        right = [row for u in users for row in twin(u, SEEN.get(u, set()), 5, permits)]
        assert rows_of(model, users=users, top=5, **options) == right


def test_a_history_in_any_form(model, write):
    histories = {"ann": [3.0, np.int8(4), 4], "bob": ["no such item"], "cy": ["5", "gone"]}
    rows = [
        (user, str(item).removesuffix(".0")) for user, items in histories.items() for item in items
    ]
    right = twin("ann", {3, 4}, 4) + twin("bob", set(), 4) + twin("cy", {5}, 4)
    valued = {user: {**dict.fromkeys(items, 2.0), 7: 0} for user, items in histories.items()}
    path = write("history.csv", "".join(f"{u},{i}\n" for u, i in rows))
    for history in (histories, valued, table(rows), table(rows).to_dict(as_series=False), path):
        assert rows_of(model, history=history, top=4) == right
    assert rows_of(model, history={"new": {}}, top=2) == twin("new", set(), 2)


def test_a_history_of_several_actions_keeps_its_order_in_time(group, write):
    model = Counting(group, T, view=[("u1", "x"), ("u4", "y")])
    log = "user,item,action,time\nn,d,primary,5\nn,a,primary,9\nm,y,view,1\nn,b,primary,7\n"
    for history, also, reading in [
        (write("log.csv", log), None, ReadOptions(action_col="action")),
        ({"n": ["a", "d", "b", "a"]}, {"view": {"m": ["y", "z"]}}, ReadOptions()),
    ]:
        read = model.read_history(history, also, reading)
        assert sorted(gather_frame(group, read.users.to_frame()).to_series()) == ["m", "n"]
        assert group.allgatherv(read.rows["view"].columns).tolist() == [1]
        assert group.allgatherv(read.events["primary"].rows.columns).tolist()[-3:] == [3, 1, 0]
        for count, latest in ((1, [0]), (2, [0, 1]), (3, [0, 1, 3])):
            assert group.allgatherv(read.latest("primary", count).columns).tolist() == latest
    assert len(whole(model, also={"view": {"m": ["y"]}})) == 4


def test_details_are_joined_and_filtered_on(group, write):
    model = Counting(group, T)
    items = write("items.csv", "item,title,genre,score\nd,Dune,Sand|Worms,9\nb,Big,Fun,7\nq,Q,,\n")
    frame = whole(model, users=["u1"], items=items)
    assert frame.select("item", "title", "item_score").rows() == [
        ("c", None, None),
        ("d", "Dune", "9"),
    ]
    assert whole(model, items=items, filter=["genre=Worms"])["item"].to_list() == ["d", "d"]
    assert whole(model, users=["u1"], items=items, filter="genre!=Sand")["item"].to_list() == ["c"]


def test_best_users(model):
    right = []
    for item in (5, 0):
        scores = {user: score_of(SEEN[user], item) for user in USERS if item not in SEEN[user]}
        best = sorted(scores, key=lambda user: (-scores[user], user))[:6]
        right += [(item, rank, user, scores[user]) for rank, user in enumerate(best, 1)]
    assert gather_frame(model.group, model.best_users([5, "0"], top=6)).rows() == right


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 0}, "top= must be"),
        ({"users": [1], "history": {1: [2]}}, "cannot be combined"),
        ({"history": {1: {2: float("nan")}}}, "item 2 is not a number"),
        ({"history": {1: {2: "good"}}}, "must be numbers"),
        ({"history": {1: [2], "1": [3]}}, "user 1 twice"),
        ({"users": [1, " "]}, "cannot be empty"),
        ({"history": {1: [2.5]}}, "integer or text, not 2.5"),
        (
            {"history": {1: [PAIRS[0][1]] * 2}, "duplicates": "error"},
            "user 1 has item .* more than once",
        ),
        ({"history": {1: 5}}, "a history must be"),
        ({"also": {"view": {1: [2]}}}, "action 'view'; the model knows primary"),
        ({"filter": ["genre=Fun"]}, "need the details"),
        ({"items": pl.DataFrame({"item": ["x"], "title": ["X"]})}, "none of the model's items"),
        ({"for_item": [77]}, "no item 77"),
    ],
)
def test_refusals(group, options, message):
    with pytest.raises(InputError, match=message):
        Counting(group, PAIRS[:20]).recommend(**options)


def evaluate(model, test, top):
    return scoring.evaluate({"model": model}, test, Request(EvaluateOptions(top=top))).first


def test_ranking_metrics_score_what_recommend_lists(model):
    held_out = [(u, i, 1) for u in [*USERS[3:], 99] for i in (u % 14, u % 5, 77)]
    found = evaluate(model, held(model.group, [*held_out, (USERS[0], 1, -1), (99, 2, -1)]), 4)
    held_out = [row for row in held_out if row[1] not in SEEN.get(row[0], ())]
    users = sorted({row[0] for row in held_out})
    wanted = {user: {i for u, i, _ in held_out if u == user} for user in users}
    for figures, is_model in ((found, True), (found["baseline"], False)):
        lists = {}
        for user in users:
            seen = SEEN.get(user, set())
            rows = twin(user, seen if is_model else set(), 4, lambda _, i, seen=seen: i not in seen)
            lists[user] = [row[2] for row in rows]
        right = pl.DataFrame([metrics_of_one_list(lists[u], wanted[u], 4) for u in users]).mean()
        assert {name: figures[name] for name in right.columns} == pytest.approx(
            right.row(0, named=True)
        )
        assert figures["coverage"] == len(set().union(*lists.values())) / len(ITEMS)
    assert found["users"] == len(users) == sum(own["users"] for own in found["by_activity"])
    assert "rmse" not in found


def test_unknown_ids_keep_rmse_finite(group):
    model = AlwaysThree(group, [("u1", "a", 2), ("u2", "b", 4)])
    rows = [("u1", "b", 4), ("ghost", "a", 1), ("ghost", "a", 5), ("spook", "a", 3), ("u1", "a", 2)]
    found = evaluate(model, held(group, rows), 5)
    assert (found["scored"], found["unknown"]) == (3, 2)
    assert (found["rmse"], found["mae"]) == pytest.approx(((5 / 3) ** 0.5, 1))
    assert [(own["from"], own["mae"], own["scored"]) for own in found["by_activity"]] == [
        (0, 1, 2),
        (1, 1, 1),
    ]
    # Both of u1's and a's biases settle at −1/7, and b's at 1/7.
    assert found["baseline"]["mae"] == pytest.approx((1 + 15 / 7 + 1 / 7) / 3, abs=1e-4)
    with pytest.raises(InputError, match="needs ratings"):
        model.recommend(history={"new": ["a"]})
    with pytest.raises(InputError, match="none of the test's items"):
        evaluate(model, held(group, [("a", "u1", 4)]), 5)
