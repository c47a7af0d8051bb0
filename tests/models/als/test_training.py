"""Training, predicting and the model file, on any number of ranks."""

import h5py
import numpy as np
import polars as pl
import pytest

import alswr
from alswr.parallel.frames import gather_frame
from tests.support import twins

pytestmark = pytest.mark.mpi

T = pl.DataFrame({"user": ["u1", "u1", "u2", "u2", "u3", "u3"], "item": list("abacad")})


@pytest.fixture(scope="module")
def ratings():
    return alswr.generate(users=150, items=90, ratings=3000)


def factors(model):
    sides = (
        model.user_side.factors.gathered(model.group),
        model.item_side.factors.gathered(model.group),
    )
    return np.vstack([np.column_stack([side.unpadded, side.bias]) for side in sides])


def whole(model, table):
    return gather_frame(model.group, table)


@pytest.mark.parametrize(
    "options",
    [
        {"factors": 10},
        {"factors": 40, "implicit": True},
        {"factors": 5, "solver": "cg", "reg": 0.05, "bias": False, "exchange": "routed"},
        {"factors": 5, "nonnegative": True, "reg": 0.05, "iterations": 3},
    ],
    ids=str,
)
def test_no_layout_changes_the_model(comm, ratings, options):
    alone = alswr.train(ratings, threads=1, **options)
    together = alswr.train(ratings.reverse(), comm=comm, threads=2, **options)
    want = factors(alone)
    np.testing.assert_allclose(factors(together), want, atol=1e-5 * np.abs(want).max())
    assert together.objective == alone.objective
    loss = together.training["loss"]
    np.testing.assert_allclose(loss, alone.training["loss"], rtol=1e-6)
    assert (np.diff(loss) <= 1e-6 * loss[0]).all()


@pytest.mark.parametrize("implicit", [False, True])
def test_the_saved_file_is_a_solved_model_with_the_reported_loss(comm, folder, ratings, implicit):
    reg = "auto" if implicit else 0.1  # the twin has no priors
    model = alswr.train(ratings, reg=reg, comm=comm, factors=7, solver="cg", implicit=implicit)
    model.save(folder / "m.h5")
    with h5py.File(folder / "m.h5") as file:
        assert (file.attrs["format_version"], file.attrs["kind"]) == (1, "als")
        assert file["users/id"][:].tolist() == list(range(1, 151))
        x, y, x_bias, y_bias = (
            file[f"{side}/{name}"][:] for name in ("factors", "bias") for side in ("users", "items")
        )
    assert (x.shape, x.dtype) == ((150, 7), np.float32)
    objective, alone = model.objective, alswr.load(folder / "m.h5")
    assert not np.isnan(alone.seen.values).any()
    counts = np.bincount(alone.seen.columns)
    loss = objective.reg * counts**objective.reg_power @ (y**2).sum(1)
    loss += objective.item_bias_reg * (y_bias**2).sum()
    for row, (design, target) in enumerate(twins.row_problems(objective, alone.seen, y, y_bias)):
        stored = x[row] if implicit else np.append(x[row], x_bias[row])
        np.testing.assert_allclose(
            stored, twins.solve_exactly(objective, design, target), atol=1e-4
        )
        loss += np.sum((design @ stored - target) ** 2)
    assert model.training["loss"][-1] == pytest.approx(loss, rel=1e-5)


def test_text_ids_survive_the_file_in_tiny_rounds(comm, folder, monkeypatch):
    monkeypatch.setenv("ALSWR_ROUND_BYTES", "64")
    data = T.with_columns(pl.col("user").replace({"u1": "007", "u2": "é ☃", "u3": "NA"}))
    model = alswr.train(data, comm=comm, factors=2, iterations=2)
    model.save(folder / "m.h5")
    loaded = alswr.load(folder / "m.h5", comm=comm)
    assert loaded.users.gathered().to_list() == ["007", "NA", "é ☃"]
    np.testing.assert_array_equal(factors(loaded), factors(model))
    np.testing.assert_array_equal(
        factors(model), factors(alswr.train(data, factors=2, iterations=2))
    )


@pytest.mark.parametrize("solver", ["cholesky", "cg"])
def test_more_factors_than_items(comm, solver):
    data = pl.DataFrame({"user": ["u1", "u2", "u3"], "item": list("abc"), "rating": [4, 4, 4]})
    options = {"explicit": True, "no_bias": True, "factors": 8, "iterations": 30, "solver": solver}
    x = factors(alswr.train(data, comm=comm, reg=1, **options))
    np.testing.assert_allclose((x[:3] * x[3:]).sum(1), 3, atol=1e-3)
    assert np.isfinite(factors(alswr.train(data, comm=comm, reg=0, **options))).all()


def test_predictions_keep_their_order_and_fall_back_on_biases(comm, ratings):
    model = alswr.train(ratings, comm=comm, factors=4, reg=0.05, iterations=3)
    pairs = [(150, 3), ("150", "3"), (0, 3), (2, "ghost"), (2, 90)]
    table = whole(model, model.predict(pairs))
    assert table["user"].to_list() == ["150", "150", "0", "2", "2"]  # mixed ids are text
    assert table["known"].to_list() == [True, True, False, False, True]
    x, y = np.split(factors(model), [150])

    def score(user, item):
        return x[user, :-1] @ y[item, :-1] + x[user, -1] + y[item, -1]

    want = np.array([score(149, 2), score(149, 2), y[2, -1], x[1, -1], score(1, 89)])
    want = (want + ratings["rating"].mean()).clip(0.5, 5)
    np.testing.assert_allclose(table["prediction"], want, rtol=1e-5)


@pytest.mark.parametrize("options", [{}, {"implicit": True}, {"nonnegative": True}], ids=str)
def test_fold_in_and_explanations_agree_with_the_lists(comm, ratings, options):
    model = alswr.train(ratings, comm=comm, factors=6, iterations=3, **options)
    history = dict(ratings.filter(user=7).select("item", "rating").iter_rows())
    stored = whole(model, model.recommend([7], top=3))
    fresh = whole(model, model.recommend(history={"new": history}, top=3))
    assert fresh["item"].to_list() == stored["item"].to_list()
    np.testing.assert_allclose(fresh["score"], stored["score"], rtol=1e-4)

    item, score = stored["item"][0], stored["score"][0]
    item_row = factors(model)[150 + item - 1]
    for asked in ({"user": 7}, {"history": history}):
        parts = whole(model, model.explain(item=item, **asked))
        assert sorted(parts["item"][:-1]) == sorted(history)
        assert parts["contribution"].sum() == pytest.approx(score, rel=1e-4)
        rest = model.objective.mean + item_row[-1]
        assert parts.row(-1)[:2] == (None, pytest.approx(rest, abs=1e-4))


def test_a_warm_start_goes_on_where_the_model_was_with_new_ids(comm, folder, ratings):
    earlier = ratings.filter(pl.col("user") > 5, pl.col("item") > 3)
    yesterday = alswr.train(earlier, comm=comm, factors=6)
    yesterday.save(folder / "m.h5")
    warm = alswr.train(ratings, comm=comm, init=folder / "m.h5", iterations=1)
    assert (warm.objective.reg, warm.training["factors"]) == (yesterday.objective.reg, 6)
    same = {"factors": 6, "reg": warm.objective.reg, "reg_power": warm.objective.reg_power}
    first, *_, last = alswr.train(ratings, comm=comm, **same).training["loss"]
    assert warm.training["loss"][0] < last + 0.3 * (first - last)
    assert np.abs(factors(warm)[:5, :-1]).sum(1).min() > 0
    with pytest.raises(alswr.InputError, match="has 6 factors, not factors=8"):
        alswr.train(ratings, comm=comm, init=yesterday, factors=8)


@pytest.mark.parametrize("implicit", [False, True])
def test_fold_in_solves_new_items_and_their_users_only(comm, ratings, implicit):
    is_new = (pl.col("item") == 90) | (pl.col("user") == 150)
    old = alswr.train(
        ratings.filter(~is_new), comm=comm, factors=6, implicit=implicit, iterations=3
    )
    rows = ratings.filter(is_new, (pl.col("item") != 90) | (pl.col("user") != 150))
    model = alswr.fold_in(old, rows)
    assert model.training["ratings"] == old.training["ratings"] + len(rows)
    (x0, y0), (x, y) = np.split(factors(old), [149]), np.split(factors(model), [150])
    np.testing.assert_array_equal(y[:89], y0)
    changed = np.isin(np.arange(1, 150), rows["user"])
    np.testing.assert_array_equal((x[:149] != x0).any(1), changed)
    assert np.abs(y[89, :-1]).sum() > 0
    history = dict(rows.filter(user=150).select("item", "rating").iter_rows())
    fresh = whole(model, model.recommend(history={150: history}))
    np.testing.assert_allclose(whole(model, model.recommend([150]))["score"], fresh["score"], 1e-4)


def test_validation_keeps_the_best_iteration(comm, ratings):
    held = pl.int_range(pl.len()) % 5 == 0
    training, validation = ratings.filter(~held), ratings.filter(held)
    options = {"comm": comm, "factors": 8, "reg": 0.001}
    model = alswr.train(training, validation=validation, **options)
    errors = model.training["validation_error"]
    longer = alswr.train(training, validation=validation, iterations=len(errors) + 1, **options)
    assert longer.training["validation_error"][-1] > errors[-1]
    assert alswr.evaluate(model, validation)["rmse"] == pytest.approx(errors[-1], rel=1e-5)


def test_tuning_keeps_its_best_trial_and_what_was_given(comm, ratings):
    model = alswr.tune(ratings, comm=comm, factors=5, trials=4, budget="1h")
    trials = model.training["trials"]
    assert len({trial["reg"] for trial in trials}) == 4
    assert model.objective.reg == min(trials, key=lambda trial: trial["error"])["reg"]
    assert {trial["factors"] for trial in trials} == {model.training["factors"]} == {5}


def test_generated_rows_are_the_same_on_any_ranks(comm, group):
    size = {"users": 30_000, "items": 500, "ratings": 1_100_000}
    assert gather_frame(group, alswr.generate(comm=comm, **size)).equals(alswr.generate(**size))


@pytest.mark.parametrize("implicit", [False, True])
def test_folding_in_text_ids_keeps_the_rows_that_training_on_all_would(comm, ratings, implicit):
    """One text id puts each side in another order, and the first row repeats a pair."""
    first = [str(own) for own in ratings.row(0)[:2]]
    rows = [(*first, 1.0), ("ann", "9", 2.0), ("ann", "new", 3.0), ("10", "new", 4.0)]
    new = pl.DataFrame(rows, ["user", "item", "rating"], orient="row")
    options = {"factors": 4, "reg": 0.1, "iterations": 1, "implicit": implicit}
    folded = alswr.fold_in(alswr.train(ratings, comm=comm, **options), new)
    right = alswr.train(pl.concat([ratings[new.columns].cast(new.schema), new]), **options)
    assert folded.users.gathered().equals(right.users.local)
    assert folded.all_item_ids().equals(right.all_item_ids())
    own = right.seen.block(folded.users.partition.start, folded.users.partition.stop)
    for name in "starts", "columns", "values":
        np.testing.assert_array_equal(getattr(folded.seen, name), getattr(own, name))


@pytest.mark.parametrize(
    ("users", "options", "is_exact"),
    [
        (150, {"reg": 0.05}, False),
        (150, {"preset": "spark"}, False),
        (3000, {"reg": 0.05}, True),
        (150, {"reg": 0.01, "bias": False, "factors": 96}, True),
    ],
)
def test_auto_reaches_the_exact_solvers_loss_on_explicit_ratings(users, options, is_exact):
    ratings = alswr.generate(users=users, items=200, ratings=12_000)
    auto, exact = (
        alswr.train(ratings, iterations=8, solver=solver, **options).training["loss"]
        for solver in ("auto", "cholesky")
    )
    assert auto[-1] == pytest.approx(exact[-1], rel=2e-3)
    assert (auto == exact) == is_exact
