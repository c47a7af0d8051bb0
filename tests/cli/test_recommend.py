"""`recommend` and `evaluate` on trained models, checked from the model file with NumPy."""

import io
import json

import h5py
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import alswr
from alswr.cli.figures import table_of
from tests.support import run_alswr
from tests.support.list_twins import best_by_sorting

RNG = np.random.default_rng(0)
SEEN = RNG.random((30, 20)) < 0.4
USERS, ITEMS = np.nonzero(SEEN)
RATINGS = pl.DataFrame({"user": USERS, "item": ITEMS, "rating": RNG.integers(1, 6, len(USERS))})


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("lists") / "model.h5"
    alswr.train(RATINGS, explicit=True, factors=5, reg=0.05, iterations=3).save(path)
    return path


@pytest.fixture(scope="module")
def scores(path):
    with h5py.File(path) as file:
        users, items = (file[f"{side}/factors"][:].astype(float) for side in ("users", "items"))
        biases = file["users/bias"][:][:, None] + file["items/bias"][:]
        return file.attrs["mean"] + biases + users @ items.T


def test_the_command_on_three_ranks_lists_the_best_unseen_comedies(path, scores, tmp_path):
    titles = tmp_path / "titles.csv"
    genres = ["Drama", "Comedy|Drama"] * 10
    pl.DataFrame(
        {"id": range(20), "title": list("ABCDEFGHIJKLMNOPQRST"), "genres": genres}
    ).write_csv(titles)
    words = "--top", 4, "--items", titles, "--filter", "genres=Comedy"
    found = pl.read_csv(io.StringIO(run_alswr("recommend", path, *words, ranks=3).stdout))
    best = best_by_sorting(scores, ~SEEN & (np.arange(20) % 2 == 1), 4)
    right = [(u, item, chr(65 + item)) for u, own in enumerate(best) for item, _ in own]
    assert found.select("user", "item", "title").rows() == right
    np.testing.assert_allclose(found["score"], scores[found["user"], found["item"]], rtol=1e-5)


def test_an_output_that_is_an_input_is_refused(path, tmp_path):
    (users := tmp_path / "users.csv").write_text("1\n")
    run_alswr("recommend", path, "--users", users, "-o", users, status=2)
    assert users.read_text() == "1\n"


def test_a_stored_history_folds_in_to_the_stored_lists(path):
    stored, fresh = alswr.recommend(path), alswr.recommend(path, history=RATINGS)
    assert_frame_equal(stored, fresh, rel_tol=1e-4)


def test_dislikes_alone_give_popular_items():
    rows = [("u1", "a", 1), ("u1", "c", 1), ("u2", "c", 1), ("u2", "b", 1), ("grump", "b", -1)]
    model = alswr.train(rows, implicit=True, factors=2, reg=0.1, alpha=1, iterations=2)
    for found in (model.recommend(["grump"], 2), model.recommend(history={"new": {"b": -3}})):
        assert found.select("item", "source").rows() == [("c", "popular"), ("a", "popular")]


def test_best_users(path, scores):
    found = alswr.load(path).best_users([7], top=5)
    assert found["user"].to_list() == [user for user, _ in best_by_sorting(scores.T, ~SEEN.T, 5)[7]]
    np.testing.assert_allclose(found["score"], scores[found["user"], 7], rtol=1e-5)


def test_evaluate(path, scores, tmp_path):
    users, items = (numbers[::3] for numbers in np.nonzero(~SEEN))
    test = pl.DataFrame({"user": users, "item": items, "rating": 1 + (users + items) % 5})
    test.write_csv(tmp_path / "test.csv")
    done = run_alswr("evaluate", path, tmp_path / "test.csv", "--top", 3, "--json", ranks=2)
    found, alone = json.loads(done.stdout), alswr.evaluate(path, test, top=3)
    errors = scores[users, items].clip(1, 5) - test["rating"].to_numpy()
    assert found["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-5)
    assert (found["scored"], found["unknown"]) == (len(test), 0)
    lines = list(table_of(found))
    assert lines == list(table_of(alone))
    assert lines[1].split()[1::2] == [f"{own['rmse']:.4f}" for own in (found, found["baseline"])]
