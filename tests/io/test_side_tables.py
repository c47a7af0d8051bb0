"""The columns of the tables that go with a model."""

import pickle

import pandas as pd
import polars as pl
import pytest

import alswr
from alswr.errors import InputError
from alswr.parallel.frames import gather_frame

ITEMS = [1, 2, 5, 1374, 1376, *range(2000, 2030)]
ROWS = [
    (user, item, 1 + (user + item) % 5) for user in range(1, 31) for item in ITEMS[user % 2 :: 2]
]


@pytest.fixture
def model(comm):
    return alswr.train(ROWS, factors=2, iterations=2, reg=0.1, comm=comm)


def listed(model, **options):
    frame = model.recommend(user=[1, 2], top=99, include_seen=True, **options)
    return set(gather_frame(model.group, frame).select("user", "item").rows())


EVERYBODY = {(user, item) for user in (1, 2) for item in (1374, 1376)}
LISTS = {
    "user_id,blocked_item\n1,1374\n": {(1, 1374)},
    "user_id,blocked\n1,1374\n": {(1, 1374)},
    "reason,blocked,user_id\nold,1374,1\n": {(1, 1374)},
    "buyer,item\n2,1374\n1,1376\n": {(2, 1374), (1, 1376)},
    "who,item\n2,1374\n1,1376\n": {(2, 1374), (1, 1376)},
    "store,item\n2,1374\n1,1376\n": {(2, 1374), (1, 1376)},
    "who,what\n2,1374\n": {(2, 1374)},
    "1,1374\n77,1376\n1,99999\n": {(1, 1374)},
    "1.0,1374.0,recalled\n": {(1, 1374)},
    "1374,recalled\n1376,recalled\n": EVERYBODY,
    "1374,2024-01-01\n1376,2024-01-02\n": EVERYBODY,
    "1374,777\n1376,778\n": EVERYBODY,
    "movieId,title\n1374,Up\n1376,Heat\n": EVERYBODY,
    "item,stock\n1374,1\n1376,2\n": EVERYBODY,
    "id,title,album_id\n1374,Up,9\n1376,Heat,9\n": EVERYBODY,
    "code,why\n1374,old\n1376,old\n": EVERYBODY,
    "blocked\n1374\n\n1376.0": EVERYBODY,
    "1 1374\n2 1376\n": {(1, 1374), (2, 1376)},
    "1374 recalled\n1376 recalled\n": EVERYBODY,
    "": set(),
}


@pytest.mark.mpi
def test_lists_and_pairs(model, write):
    everything = listed(model)
    for number, (text, pairs) in enumerate(LISTS.items()):
        path = write(f"{number}.csv", text)
        assert listed(model, allow=path) == pairs, text
        assert listed(model, deny=path) == everything - pairs, text


@pytest.mark.mpi
def test_lists_in_doubt_stop(model, write):
    texts = ["1374,1\n", "item,n\n1374,1\n", "1,777\n", "user\n1\n", "old,1374\n"]
    for number, text in enumerate([*texts, "id,blocked\n1,1374\n2,1376\n"]):
        with pytest.raises(InputError, match="key_col='deny=COLUMN'"):
            listed(model, deny=write(f"{number}.csv", text))
    path = write("l.csv", "1374,1\n1376,2\n")
    assert listed(model, allow=path, key_col="allow=1,0") == {(1, 1374), (2, 1376)}
    assert listed(model, allow=path, key_col="allow=0") == EVERYBODY


@pytest.mark.mpi
def test_lists_from_python(model):
    pair = {"user": [1], "item": [1374]}
    for data in ({1: [1374]}, {"1": 1374}, [(1, 1374)], pair, pl.DataFrame(pair)):
        assert listed(model, allow=data) == {(1, 1374)}
    for data in ([1374.0, "1376"], {1374, 1376}, pl.Series([1374, 1376]), pd.Series([1374, 1376])):
        assert listed(model, allow=data) == EVERYBODY


@pytest.mark.mpi
def test_users(model, write):
    for number, text in enumerate(
        [
            "2\n1",
            "Report\n\nuserId\n2\n1",
            "user,\n2,\n1,",
            "Customers\n2\n1",
            "name,customer\nx,2\ny,1",
            "2,gold\n1,gold",
            "n\t id\nx\t2\ny\t1",
        ]
    ):
        frame = model.recommend(users=write(f"{number}.csv", text), top=1)
        assert gather_frame(model.group, frame)["user"].to_list() == [2, 1], text
    with pytest.raises(InputError, match="key_col='users=COLUMN'"):
        model.recommend(users=write("open.csv", "name,ref\nx,2\ny,1\n"))


@pytest.mark.mpi
def test_items_are_joined_on_the_models_ids(model, write):
    def titles(text, **options):
        frame = model.recommend(
            user=1, allow=[1374], include_seen=True, items=write("i", text), **options
        )
        return gather_frame(model.group, frame)["title"].to_list()

    assert titles("id,title,album_id\n1374,Up,1376\n1376,Heat,1376\n5,Big,1374\n1,It,1374") == [
        "Up"
    ]
    assert titles("id,title,album_id\n8,Up,1374\n9,Heat,1376\n") == ["Up"]
    assert titles("id,movieId,title\n1,1374,Up\n2,1376,Heat\n3,5,Big\n") == ["Up"]
    both = "id,title,album_id\n1374,Up,1376\n1376,Heat,1374\n"
    with pytest.raises(InputError, match="key_col='items=COLUMN'"):
        titles(both)
    assert titles(both, key_col="items=id") == ["Up"]
    with pytest.raises(InputError, match="none of the model's items"):
        titles("title,year\nUp,2009\nHeat,2001\n")


def test_the_models_ids_outweigh_position(write):
    model = alswr.cooccur([("ann", "tea"), ("bob", "tea"), ("bob", "sku")])
    assert model.predict(write("p", "tea,ann\ntea,bob\n"))["user"].to_list() == ["ann", "bob"]
    assert model.recommend(history=write("h", "tea,x1\ntea,x2\n"))["user"].to_list() == ["x1", "x2"]
    assert model.recommend(user="ann", deny=write("d", "tea,ann\nsku,ann\n")).is_empty()
    assert model.recommend(user="ann", deny=write("d", "sku\nother\n")).is_empty()
    assert model.recommend(user="ann", allow=write("a", "name,item\nbob,sku\n")).is_empty()
    assert model.recommend(user="ann", deny={"ann": ["sku"]}).is_empty()
    assert model.recommend(history=["tea"])["item"].to_list() == ["sku"]


def test_a_series_is_a_history(model):
    expected = model.recommend(history={"x": {1374: 5.0}})
    assert model.recommend(history={"x": pd.Series({1374: 5.0})}).equals(expected)
    assert model.recommend(history=pd.Series({1374: 5}, name="rating"))["item"].equals(
        expected["item"]
    )
    with pytest.raises(InputError, match="to_dict"):
        model.recommend(history={"x": pd.Series({1374: 5})})


def test_a_missing_user_is_not_everybody(model):
    for call in (model.recommend, lambda **options: alswr.recommend(model, **options)):
        with pytest.raises(InputError, match=r"user.* is None"):
            call(user=None)
        assert call(users=None)["user"].n_unique() == 30
    with pytest.raises(InputError, match="not None"):
        model.best_users(None)


def test_documents_without_an_id(write):
    path = write("d.csv", "shop,text\na,red hat\na,red cap\n")
    with pytest.raises(InputError, match='id_col="none"'):
        alswr.similar(path, text_col="text")
    assert alswr.similar(path, text_col="text", id_col="none")["neighbor"].to_list() == [1, 0]


def test_a_deny_list_that_matches_nothing_says_so(model, write, caplog):
    with caplog.at_level("INFO", "alswr"):
        model.recommend(user=1, deny=write("d.csv", "01374\n"))
    assert "deny: none of the items" in caplog.text


def test_the_file_behind_a_catalog_is_an_input(model, write):
    path = write("stock.csv", "item,title\n1374,hat\n")
    with pytest.raises(InputError, match="would overwrite"):
        alswr.recommend(model, items=model.catalog(path), output=path)


def test_items_with_values_do_not_pass_for_users(model):
    with pytest.raises(InputError, match=r"must be \(user, item\)"):
        model.recommend(history=[(1374, 4), (1376, 3)])
    assert model.recommend(history=[(77, 1374, 4)], top=1)["user"].to_list() == [77]


@pytest.mark.parametrize("rule", ["price=>3", "brand!=Acme and price<5"])
def test_a_mistyped_rule_is_refused(model, rule):
    with pytest.raises(InputError, match=r"write <=|several rules"):
        model.recommend(items=pl.DataFrame({"item": 1374, "price": 4, "brand": "A"}), filter=rule)


def test_records_and_a_named_user_are_histories(model):
    right = model.explain(item=5, history={1374: 4})
    assert model.explain(item=5, history={"ann": {1374: 4}}).equals(right)
    assert model.explain(item=5, history=[{"user": 7, "item": 1374, "rating": 4}]).equals(right)


def test_ids_are_filtered_by_their_columns_own_name(model):
    items = pl.DataFrame({"movieId": [1374, 1376], "title": ["Up", "Heat"]})
    for given in (items, pickle.loads(pickle.dumps(model.catalog(items)))):
        assert listed(model, items=given, filter="movie_id=1374") == {(1, 1374), (2, 1374)}
        assert not listed(model, items=given, filter="movieId!=1374", allow=[1374])
    with pytest.raises(InputError, match="no such column"):
        listed(model, items=items, filter="artist!=1374")


@pytest.mark.parametrize(
    ("wrong", "remedy"),
    [
        ({"users": "ann"}, "is a path, and user= names one user"),
        ({"deny": "jam"}, "ids go in a list"),
        ({"filter": {"genre": "Drama"}}, "filter= takes a text such as 'genres=Drama'"),
        ({"max_per": {"brand=1": 2}}, "not a dict"),
        ({"items": 5}, "items= must be a path, a frame, .* not 5"),
        ({"items": [1374]}, "not a list of int"),
    ],
)
def test_a_wrong_form_of_argument_is_told_the_right_one(model, wrong, remedy):
    with pytest.raises(InputError, match=remedy):
        model.recommend(**wrong)


@pytest.mark.mpi
def test_given_lists_may_write_their_ids_as_floats(comm, write):
    test = [(1, 1374, 5), (2, 1376, 5)]
    for text in ("1,1,5.0\n1,2,1374.0\n", "1.0,1.0,5.0\n1.0,2.0,1374.0\n"):
        lists = write("l.csv", "user,rank,item\n" + text)
        assert alswr.evaluate(test=test, lists=lists, comm=comm)["mrr"] == 1 / 4
