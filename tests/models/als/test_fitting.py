"""What training decides by itself, and the arithmetic cases that peers got wrong."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import alswr
from alswr.models.als.objective import Objective
from tests.support import real_data


def with_values(values):
    count = len(values)
    return pl.DataFrame({"user": np.arange(count) // 5, "item": np.arange(count) % 7, "r": values})


@pytest.mark.parametrize(
    ("values", "implicit"),
    [([3] * 20, True), ([1, 5, 4, 4] * 5, False), ([0, 1] * 10, False), ([-9.5, 3, 80] * 7, False)],
)
def test_the_values_decide_the_kind(values, implicit):
    model = alswr.train(with_values(np.array(values, float)), factors=2)
    assert model.objective.implicit == implicit


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([1.2e9, 1.3e9] * 10, "timestamps.*time_col="),
        ([1, 1, 2, 1, 3, 1, 2, 40] * 3, "implicit=True"),
    ],
)
def test_doubtful_values_are_refused(values, cause):
    with pytest.raises(alswr.InputError, match=cause):
        alswr.train(with_values(values), value_col="r")


def test_overflow_is_an_error_and_not_a_model_of_nans():
    with pytest.raises(alswr.InputError, match="overflowed"):
        alswr.train(with_values([1e30, -1e30, 2e30] * 7), explicit=True, reg=0.1)


def with_items(vectors, **constants):
    """A rank-1 implicit model of items a, b, ... with the given vectors."""
    data = pl.DataFrame({"user": ["u"] * len(vectors), "item": list("abc")[: len(vectors)]})
    model = alswr.train(data, factors=1, iterations=1)
    model.item_side.factors.unpadded[:, 0] = vectors
    model.objective = Objective(implicit=True, alpha=1, **constants)
    return model


def test_a_dislike_has_confidence():
    model = with_items([1, 1], reg=0.1, reg_power=0)
    lists = model.recommend(history={"new": {"a": 1, "b": -3}}, include_seen=True)
    assert lists["score"][0] == pytest.approx(2 / 6.1)


@pytest.mark.parametrize(("power", "want"), [(0, [1 / 3, 1 / 6, 0]), (1, [4 / 13, 2 / 13, 0])])
def test_an_explanation_by_hand(power, want):
    parts = with_items([1, 2, 1], reg=1, reg_power=power).explain(
        item="c", history={"a": 1, "b": 1}
    )
    assert parts["item"].to_list() == ["b", "a", None]
    assert parts["contribution"].to_list() == pytest.approx(want, abs=1e-6)


def test_the_loss_of_more_cells_than_32_bits_count():
    ids = np.arange(1, 50_001)
    data = pl.DataFrame({"user": ids, "item": ids})
    model = alswr.train(data, factors=1, alpha=1, reg=1e9, iterations=2)  # all but zero factors
    assert model.training["loss"][-1] == pytest.approx(100_000)


def test_a_zero_is_no_interaction_but_is_a_rating():
    data = pl.DataFrame({"user": [1, 1, 2, 2], "item": [1, 2, 1, 2], "rating": [0, 3, 1, 2]})
    assert alswr.train(data, implicit=True).recommend([1])["item"].to_list() == [1]
    assert alswr.train(data, explicit=True).recommend([1]).is_empty()


def test_tiny_data_gets_sound_constants():
    pairs = [(u, i) for u in range(10) for i in range(10) if u // 5 == i // 5 and u != i]
    model = alswr.train(pl.DataFrame(pairs, ["user", "item"], orient="row"))
    assert model.training["trials"] == []
    assert model.recommend(top=1)["item"].to_list() == list(range(10))


@pytest.mark.parametrize("implicit", [False, True])
def test_the_choice_follows_the_scale_of_the_values(implicit):
    data = alswr.generate(users=300, items=100, ratings=8000)
    small, large = (
        alswr.train(data.with_columns(pl.col("rating") * scale), factors=8, implicit=implicit)
        for scale in (1, 1024)
    )
    assert large.objective.reg == pytest.approx(small.objective.reg * (1 if implicit else 1024))
    assert large.objective.alpha == pytest.approx(small.objective.alpha / 1024)


def test_the_search_finds_a_far_smaller_penalty_for_clean_data():
    rng = np.random.default_rng(0)
    full = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 150))
    user, item = np.nonzero(rng.random(full.shape) < 0.4)
    data = pl.DataFrame({"user": user, "item": item, "rating": full[user, item]})
    held = pl.int_range(pl.len()) % 10 == 0
    model = alswr.train(data.filter(~held), explicit=True, factors=8)
    assert alswr.evaluate(model, data.filter(held))["rmse"] < 0.1 * full.std()


def test_defaults_on_movielens():
    ratings = pl.read_csv(real_data("ml-latest-small/ratings.csv"))
    held = pl.int_range(pl.len()) % 10 == 9
    model = alswr.train(ratings.filter(~held))
    assert alswr.evaluate(model, ratings.filter(held))["rmse"] < 0.87
    counts = ratings.filter(~held).group_by(item="movieId").len()
    assert (model.recommend().join(counts, on="item")["len"] < 5).mean() < 0.1


def test_defaults_on_gowalla():
    model = alswr.train(real_data("gowalla/train.tsv.gz"))
    assert alswr.evaluate(model, real_data("gowalla/test.tsv.gz"), top=20)["recall"] > 0.98 * 0.149


@given(st.integers(1, 40), st.integers(1, 40), st.floats(0, 1), st.integers(0, 9))
def test_generated_data_has_the_asked_size(users, items, share, seed):
    count = max(1, round(users * items * share))
    data = alswr.generate(users=users, items=items, ratings=count, seed=seed)
    assert len(data) == data.n_unique(["user", "item"]) == count
    assert data["user"].n_unique() == min(users, count) and data["user"].max() <= users
    assert data["item"].n_unique() == min(items, count) and data["item"].max() <= items


@pytest.mark.parametrize("solver", ["cg", "cholesky"])
@pytest.mark.parametrize("kind", [{"implicit": True, "alpha": 1}, {"explicit": True}])
def test_undetermined_vectors_stay_small_without_a_penalty(kind, solver):
    for seed in range(8):
        rows = np.random.default_rng(seed).integers(1, [13, 13, 6], (24, 3)).tolist()
        model = alswr.train(rows, factors=20, reg=0, iterations=30, solver=solver, **kind)
        for side in model.user_side.factors, model.item_side.factors:
            assert np.abs(side.vectors).max() < 1e4
