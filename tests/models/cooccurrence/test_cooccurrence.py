import numpy as np
import polars as pl
import pytest
import scipy.sparse

import alswr
from alswr.parallel.frames import gather_frame
from tests.support.similarity_twin import all_pairs, cut, skewed, without_diagonal

pytestmark = pytest.mark.mpi

P, Q, R, S = 1.7260924347106847, 0.6795961471815897, 4.498681156950466, 5.545177444479561
BUYS = "u1 iphone ipad; u2 nexus galaxy; u3 surface; u4 iphone galaxy"
VIEWS = (
    "u1 iphone ipad nexus galaxy; u2 iphone ipad nexus galaxy; u3 surface nexus; "
    "u4 iphone ipad galaxy"
)
RATINGS = pl.DataFrame(
    {
        "user": [1, 1, 1, 2, 2, 2, 3, 3, 4, 4],
        "item": [1, 2, 3, 1, 3, 4, 2, 4, 1, 4],
        "rating": [5, 5, 2, 2, 3, 5, 5, 3, 3, 5],
    }
)


def log(text):
    rows = [line.split() for line in text.split(";")]
    pairs = [(user, item) for user, *items in rows for item in items]
    return pl.DataFrame(pairs, ["user", "item"], orient="row")


def rows(model, frame, *columns):
    return gather_frame(model.group, frame).select(*columns).rows()


def indicators(model, action=None):
    found = rows(model, model.similar(top=50, action=action), "id", "neighbor", "score")
    return {(one, other): score for one, other, score in found}


def listed(model, **options):
    found = rows(model, model.recommend(**options), "user", "item", "score", "source")
    return {(user, item): score for user, item, score, source in found if source == "model"}


def test_mahouts_purchases_and_views(comm, write):
    both = pl.concat(
        log(text).with_columns(did=pl.lit(name)) for name, text in (("buy", BUYS), ("view", VIEWS))
    )
    one_log = write("log.csv", both.write_csv())
    phones = "iphone", "ipad", "nexus", "galaxy"
    cross = {(a, b): P if a in ("iphone", "galaxy") else Q for a in phones for b in phones}
    cross |= {("surface", "surface"): R, ("surface", "nexus"): Q}
    pairs = ("iphone", "ipad"), ("ipad", "iphone"), ("nexus", "galaxy"), ("galaxy", "nexus")
    for model in (
        alswr.cooccur(log(BUYS), also={"view": log(VIEWS)}, unsigned=True, comm=comm),
        alswr.cooccur(one_log, action_col="did", primary="buy", unsigned=True, comm=comm),
    ):
        assert indicators(model) == pytest.approx(dict.fromkeys(pairs, P))
        assert indicators(model, "view") == pytest.approx(cross)


def test_mahouts_ties_and_threshold(comm):
    def matrix(text):
        return scipy.sparse.csr_array([list(map(int, row)) for row in text.split()])

    a, also = matrix("11000 00110 00001 10010") * -1000, {"b": matrix("0110 1110 0010 1101")}
    strong = {(0, 1): P, (0, 2): P, (2, 0): P, (3, 0): S, (3, 1): P}
    weak = dict.fromkeys([(1, 1), (1, 2), (2, 1), (4, 2)], Q)
    for threshold, expected in ((None, strong | weak), (1.7, strong)):
        model = alswr.cooccur(a, also=also, top=2, unsigned=True, threshold=threshold, comm=comm)
        assert indicators(model, "b") == pytest.approx(expected)


def test_cross_occurrence_counts_the_users_of_every_action(comm):
    buys, views = log("u1 tv tv; u2 tv; u3 pen"), log("u1 hdmi; u2 hdmi; u3 ink; u4 ink")
    model = alswr.cooccur(buys, also={"view": views}, comm=comm)
    assert indicators(model, "view") == pytest.approx({("tv", "hdmi"): S, ("pen", "ink"): P})
    assert listed(model, users=["u4"]) == {("u4", "pen"): 1}
    assert listed(model, also={"view": {"new": ["hdmi"]}}) == {("new", "tv"): 1}


def test_a_long_history_is_sampled_alike_on_any_ranks_and_stays_seen(comm):
    heavy = pl.DataFrame({"user": 1, "item": range(1000)})
    data = pl.concat(
        [heavy, pl.DataFrame({"user": [2, 2], "item": [0, 1000]})], how="vertical_relaxed"
    )

    def counted(seed, comm):
        model = alswr.cooccur(data, measure="count", top=1, seed=seed, comm=comm)
        return model, {one for one, _ in indicators(model)} - {1000}

    model, sample = counted(0, comm)
    assert len(sample - {0}) in (499, 500)
    assert 200 < sum(item < 500 for item in sample) < 300
    assert sample == counted(0, None)[1] != counted(1, None)[1]
    assert rows(model, model.recommend(users=[1]), "item") == [(1000,)]


def test_mahouts_recommendations_and_predictions(comm):
    model = alswr.cooccur(RATINGS, measure="jaccard", votes="mean", comm=comm)
    expected = {(1, 4): 4.25, (2, 2): 3.3, (3, 3): 4.142857, (3, 1): 3.666667}
    assert listed(model) == pytest.approx(expected | {(4, 2): 4, (4, 3): 3.545455})
    assert listed(model, history={"one vote": {1: 5}}) == {}
    assert rows(model, model.explain(3, 3), pl.col("contribution").sum()) == [
        (pytest.approx(4.142857),)
    ]
    predicted = model.predict([(1, 4), (3, 1), (3, 9), (9, 1), (3, 2)])
    estimates, known = zip(*rows(model, predicted, "prediction", "known"), strict=True)
    assert estimates == pytest.approx([4.25, 3.666667, 4, 3.8, 4])
    assert known == (True, True, False, False, False)
    boolean = alswr.cooccur(RATINGS, measure="count", votes="sum", comm=comm)
    assert listed(boolean, users=[3]) == {(3, 1): 3, (3, 3): 2}


@pytest.fixture
def shop():
    """Purchases; views, which include them; and tags, whose ids match theirs by accident."""
    buys = (skewed(1, 300, 40, 0.08) > 0) | np.eye(300, 40, dtype=bool)
    views = buys & (np.random.default_rng(0).random(buys.shape) < 0.8) | (skewed(2, 300, 40) > 0)
    tags = np.random.default_rng(3).random((300, 30)) < 0.2
    return buys, views | np.eye(300, 40, -40, dtype=bool), tags


def shop_model(comm, shop):
    buys, views, tags = (scipy.sparse.csr_array(own * 1.0) for own in shop)
    also = {"view": views, "a/tag": tags}
    return alswr.cooccur(buys, also=also, top=5, weight=["a/tag=0.5"], comm=comm)


def shop_scores(shop):
    def shared(pairs):
        both = cut(cut(pairs, 5).T + cut(pairs.T, 5), 10)
        return both / np.maximum(both.sum(1, keepdims=True), 1e-30)

    buys, views, tags = shop
    own, viewed, tagged = (all_pairs(buys.T, other.T, "llr") for other in shop)
    scores = buys @ shared(without_diagonal(own)) + views @ (shared(viewed) + np.eye(40))
    return np.where(buys, 0, scores + 0.5 * tags @ shared(tagged))


def test_votes_equal_the_twin_before_and_after_saving(comm, folder, shop):
    model, scores = shop_model(comm, shop), shop_scores(shop)
    model.save(folder / "model.h5")
    loaded = alswr.load(folder / "model.h5", comm=comm)
    expected = {cell: scores[cell] for cell in zip(*np.nonzero(scores), strict=True)}
    assert listed(model, top=40) == pytest.approx(expected, 1e-5)
    assert listed(loaded, top=40) == listed(model, top=40)
    assert indicators(loaded, "a/tag") == indicators(model, "a/tag")
    assert loaded.facts() == model.facts()

    user = int(shop[0].sum(1).argsort()[200])
    buys, views, tags = ({user: np.flatnonzero(own[user]).tolist()} for own in shop)
    fresh = listed(loaded, history=buys, also={"view": views, "a/tag": tags})
    assert fresh == listed(model, users=[user])
    (_, first), (_, second), (_, third) = list(fresh)[:3]
    assert set(listed(model, users=[user], allow=[(user, second)])) == {(user, second)}
    assert set(listed(model, users=[user], allow=[first, third], deny=[first])) == {(user, third)}
    for top in (None, 1):
        parts = rows(model, model.explain(user, first, top=top), "item", "contribution")
        assert sum(part for _, part in parts) == pytest.approx(fresh[user, first])
        assert parts[-1][0] is None
    also = {"view": views[user], "a/tag": tags[user]}
    unknown = model.explain(item=first, history=buys[user], also=also)
    assert unknown.equals(model.explain(user, first))


def test_a_fresh_history_counts_its_latest_events_and_no_dislikes(comm):
    model = alswr.cooccur(log("1 a x; 2 b y; 3 c z"), max_history=2, comm=comm)
    history = log("new c a b").with_columns(time=pl.Series([3, 1, 2]) + 10**9)
    assert set(listed(model, history=history)) == {("new", "y"), ("new", "z")}
    assert set(listed(model, history={"new": {"a": 1, "b": -1}})) == {("new", "x")}


def test_attributes_serve_as_an_action(comm, folder):
    genres = pl.DataFrame({"item": list("abcd"), "genre": ["fun|loud", "fun", "sad", None]})
    model = alswr.cooccur(log("1 a; 2 b; 3 c; 4 d"), items=genres, attribute="genre", comm=comm)
    model.save(folder / "model.h5")
    model = alswr.load(folder / "model.h5", comm=comm)
    expected = {("a", "loud"): R, ("a", "fun"): P, ("b", "fun"): P, ("c", "sad"): R}
    assert indicators(model, "genre") == pytest.approx(expected)
    assert listed(model, history={"new": ["b"]}) == {("new", "a"): 0.5}
    assert listed(model, also={"genre": {"new": ["sad"]}}) == {("new", "c"): 1}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"action_col": "rating"}, "needs primary="),
        ({"action_col": "rating", "primary": "buy"}, "no row has the action 'buy'"),
        ({"action_col": "rating", "primary": 5, "also": {"3": RATINGS}}, "also=3 is already"),
        ({"weight": {"view": 2}}, "weight= names 'view'"),
        ({"weight": "view"}, "NAME=X"),
        ({"attribute": "genre"}, "go together"),
        ({"items": RATINGS, "attribute": "genre"}, "no column 'genre'"),
        ({"measure": "cosine", "unsigned": True}, "unsigned=True"),
        ({"max_history": -1}, "max_history="),
    ],
)
def test_bad_options_are_refused(comm, options, message):
    with pytest.raises(alswr.InputError, match=message):
        alswr.cooccur(RATINGS, comm=comm, **options)


def test_too_many_actions_are_refused(comm):
    data = pl.DataFrame({"user": 1, "item": 2, "did": range(150)})
    with pytest.raises(alswr.InputError, match="limit of 100"):
        alswr.cooccur(data, action_col="did", primary=0, comm=comm)


def test_one_action_in_two_spellings_is_refused(comm):
    data = pl.DataFrame({"user": 1, "item": range(3), "did": ["buy", "view", "Buy"]})
    with pytest.raises(alswr.InputError, match="both 'Buy' and 'buy'"):
        alswr.cooccur(data, action_col="did", primary="buy", comm=comm)


def test_a_fresh_history_nets_its_returns_as_training_did(tmp_path):
    rows = [(user, item, 2) for user in "abc" for item in ("tea", "jam")]
    rows += [("d", "ham", 3), ("d", "ham", -1), ("e", "egg", 1), ("f", "egg", 1)]
    frame = pl.DataFrame(rows, ["user", "item", "quantity"], orient="row")
    alswr.cooccur(frame, output=tmp_path / "m.h5")
    history = pl.DataFrame({"user": "new", "item": "tea", "quantity": [6, -1]})
    found = alswr.load(tmp_path / "m.h5").recommend(history=history, top=1)
    assert found.select("item", "source").row(0) == ("jam", "model")
