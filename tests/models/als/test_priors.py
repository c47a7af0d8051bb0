"""Priors that are learned from the ratings themselves, and time effects."""

import numpy as np
import polars as pl
import pytest

import alswr
from alswr.data.conversions import to_scipy
from alswr.datasets.dataset import load_dataset
from alswr.models.als import time_effects
from alswr.models.als.objective import Objective
from alswr.models.als.options import TrainOptions
from alswr.models.als.priors import rating_features
from alswr.models.als.priors.trainer import PriorTrainer
from tests.support import real_data, twins
from tests.support.shop import RATINGS

SMALL = {"factors": 4, "iterations": 4}


def wide(side):
    return np.column_stack([side.unpadded, side.bias]).astype(float)


def test_loadings_and_loss_match_numpy(group):
    matrix = load_dataset(group, RATINGS).matrix("last")
    extra = twins.random_rows(np.random.default_rng(0), [3] * matrix.items.total, 9)
    options = TrainOptions(factors=3)
    trainer = PriorTrainer(matrix, options, from_ratings=True, has_bias=True, features=extra)
    constants = {"mean": 3, "bias_reg": 2, "item_bias_reg": 5, "prior_reg": 0.5, "feature_reg": 4}
    trainer.set_objective(Objective(implicit=False, reg=0.8, reg_power=0.25, **constants))
    trainer.add_noise(0.5, 0)
    losses = [trainer.iterate(since_noise=done) for done in range(7)]
    assert (np.diff(losses) < 0).all()

    ratings = to_scipy(matrix.by_user).toarray()
    rated, users, items = ratings != 0, wide(trainer.users), wide(trainer.items)
    scores = 3 + users[:, :3] @ items[:, :3].T + users[:, 3:] + items[:, 3]
    loss, usual = np.square(ratings - scores)[rated].sum(), rated.sum() / rated.size**0.5
    n, m = rated.sum(1)[:, None], rated.sum(0)[:, None]
    of_items = [rated.T / (m + 40) ** 0.5, m**0, np.log(m / usual), to_scipy(extra).toarray()]
    item_ridges = np.repeat([1.5, 4], [len(n) + 2, 9])
    sides = [
        (trainer.of_users, trainer.users, rated / n**0.5, n, np.full(len(m), 3.0), 0.5, 2),
        (trainer.of_items, trainer.items, np.hstack(of_items), m, item_ridges, item_ridges, 5),
    ]
    for regression, side, features, counts, ridges, bias_ridges, bias_reg in sides:
        loadings = np.vstack([own.loadings[:, :4] for own in regression.blocks.values()])
        gaps, weights = wide(side) - features @ loadings, (counts / usual) ** 0.25
        squares = (weights * gaps[:, :3] ** 2).sum() + (ridges @ loadings[:, :3] ** 2).sum()
        loss += 0.8 * usual**0.25 * squares
        loss += bias_reg * ((gaps[:, 3] ** 2).sum() + np.sum(bias_ridges * loadings[:, 3] ** 2))

        regression.refit(side, 40)
        gram = features.T @ (weights * features) + np.diag(ridges)
        best = np.linalg.solve(gram, features.T @ (weights * wide(side)[:, :3]))
        np.testing.assert_allclose(regression.fitted[:, :3], features @ best, atol=1e-4)
    assert losses[-1] == pytest.approx(loss, rel=1e-4)


@pytest.mark.parametrize("fixed", [{"reg": 0.1}, {"preset": "spark"}], ids=str)
def test_a_given_penalty_keeps_the_plain_objective(fixed):
    model = alswr.train(RATINGS, **SMALL, **fixed)
    assert model.priors is None and "prior" not in model.explain(1, 2).columns


@pytest.mark.mpi
@pytest.mark.parametrize("entries", [2_000_000, 1500], ids=["all rows", "short rows"])
def test_ranks_a_file_and_fold_in_agree(entries, comm, group, folder, monkeypatch):
    monkeypatch.setattr(rating_features, "_ENOUGH_ENTRIES", entries)
    alone = alswr.train(RATINGS, **SMALL)
    alswr.train(RATINGS, comm=comm, output=folder / "m.h5", **SMALL)
    model = alswr.load(folder / "m.h5", comm=comm)
    users = wide(model.user_side.factors.gathered(group))
    np.testing.assert_allclose(users, wide(alone.user_side.factors), atol=1e-4)
    assert (max(model.priors.ratings.longest) < 100) == (entries < len(RATINGS))
    again = model.solved_for(model.seen)
    np.testing.assert_allclose(wide(again), wide(model.user_side.factors), atol=1e-4)

    twin = RATINGS.filter(user=7).with_columns(user=pl.lit(1000, pl.Int64))
    folded = alswr.fold_in(model, twin).user_side.factors.gathered(group)
    np.testing.assert_allclose(wide(folded), np.vstack([users, users[7]]), atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"nonnegative": True}, {"bias": False}], ids=str)
def test_an_explanation_adds_up_and_shows_the_priors_share(options):
    model = alswr.train(RATINGS, **SMALL, **options)
    table = model.explain(3, 7)
    score = model.user_factors[3] @ model.item_factors[7] + model.user_biases[3]
    assert table["contribution"][:-1].sum() == pytest.approx(score, abs=1e-4)
    assert table["contribution"][-1] == pytest.approx(model.mean + model.item_biases[7], abs=1e-4)
    assert table["prior"].abs().sum() > 0.01
    cut = model.explain(3, 7, top=2)
    assert len(cut) == 3 and cut["prior"].sum() == pytest.approx(table["prior"].sum())


def test_a_warm_start_brings_the_loadings():
    model = alswr.train(RATINGS, factors=4)
    further = alswr.train(RATINGS, init=model, iterations=1)
    assert further.objective == model.objective
    assert 0.99 < further.training["loss"][0] / model.training["loss"][-1] < 1.0001


def in_moods(size):
    """Each user rates in two sittings, a year apart, each in a mood of its own."""
    rng, users = np.random.default_rng(0), RATINGS["user"].to_numpy()
    sitting = rng.integers(2, size=len(users))
    moods = rng.normal(0, size, (users.max() + 1, 2))[users, sitting]
    times = 1_600_000_000 + sitting * 31_000_000 + rng.integers(300, size=len(users))
    rows = RATINGS.with_columns(pl.col("rating") + moods, time=times)
    return rows.filter(pl.int_range(pl.len()) % 10 > 0), rows.gather_every(10)


@pytest.mark.mpi
def test_time_effects_match_numpy(comm, group, folder):
    train, test = in_moods(1.5)
    alswr.train(train, explicit=True, comm=comm, output=(path := folder / "m.h5"), **SMALL)
    model = alswr.load(path)
    users, items = wide(model.user_side.factors), wide(model.item_side.factors)
    scores = model.mean + users[:, :-1] @ items[:, :-1].T + users[:, -1:] + items[:, -1]
    (u, i, r, t), (tu, ti, tr, tt) = (
        [column.to_numpy() for column in rows] for rows in (train, test)
    )
    wanted = scores[tu, ti]
    for weight, span in zip(model.time_weights, time_effects.SPANS, strict=True):
        near = (tu[:, None] == u) / (1 + ((tt[:, None] - t) / span) ** 2)
        wanted += weight * (near @ (r - scores[u, i])) / (near.sum(1) + 3)
    wanted = wanted.clip(r.min(), r.max())
    found = alswr.predict(path, test, comm=comm)["prediction"].to_numpy()
    np.testing.assert_allclose(group.allgatherv(found), wanted, atol=1e-3)
    timed, plain = (alswr.evaluate(path, own, comm=comm)["rmse"] for own in (test, test[:, :3]))
    assert timed == pytest.approx(np.sqrt(np.mean((wanted - tr) ** 2)), abs=1e-4)
    assert timed < 0.9 * plain


def test_times_that_do_not_help_are_not_used():
    assert not alswr.train(in_moods(0)[0], **SMALL).time_weights


def test_real_ratings_are_predicted_well_without_obscure_items():
    rows = pl.read_csv(real_data("ml-latest-small/ratings.csv"))
    held = pl.int_range(pl.len()) % 10 == 9
    model = alswr.train(rows.filter(~held))
    assert alswr.evaluate(model, rows.filter(held))["rmse"] < 0.845
    counts = rows.filter(~held).group_by(item="movieId").len()
    assert (model.recommend().join(counts, "item")["len"] < 5).mean() < 0.02
