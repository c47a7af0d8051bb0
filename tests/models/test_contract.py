"""What every kind of model must do, on any number of ranks."""

import copy
import functools
import pickle

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import alswr
from alswr.io.options import ReadOptions
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.models.registry import kinds
from alswr.parallel.frames import gather_frame
from alswr.ranking.scorer import Queries
from tests.models.kinds import FITS, TEST, TRAIN
from tests.support.list_twins import metrics_of_one_list

pytestmark = pytest.mark.mpi

HISTORY = {"new": {3: 5.0, 4: 2.0, 9: 4.0}}


@pytest.fixture(params=FITS)
def fit(request):
    return FITS[request.param]


@functools.cache
def fitted(fit, is_alone):
    from mpi4py import MPI

    return fit(TRAIN, None if is_alone else MPI.COMM_WORLD)


@pytest.fixture
def model(fit):
    return fitted(fit, False)


def lists(model, **options):
    return gather_frame(model.group, model.recommend(**options))


def assert_same_lists(model, other):
    for options in ({}, {"history": HISTORY}):
        assert_frame_equal(lists(model, **options), lists(other, **options), abs_tol=2e-3)


def test_every_registered_kind_is_tested():
    assert {name.split()[0] for name in FITS} == set(kinds())


def test_lists_are_the_same_as_alone(fit, model):
    assert_same_lists(model, fitted(fit, True))


@pytest.mark.parametrize("is_fresh", [False, True])
def test_lists_are_the_top_of_the_scores_of_given_items(model, is_fresh):
    history = model.read_history(TRAIN.head(60), None, ReadOptions())
    queries = Queries(history=history) if is_fresh else Queries()
    seen, scorer, width = model.rows_of(queries), model.scorer(queries), model.items.total
    rows, items = np.divmod(np.arange(len(seen) * width, dtype=np.int32), width)
    scores = np.array(scorer.score(rows, items), np.float64).reshape(-1, width)
    scores[seen.entry_rows(), seen.columns] = -np.inf
    best = scorer.top_k(slice(0, len(seen)), CandidateFilter(4, seen)).entries()
    assert model.group.sum(len(best.ids)) > 50
    np.testing.assert_allclose(best.scores, scores[best.rows, best.ids], 1e-4, 1e-5)
    np.testing.assert_allclose(
        best.scores, -np.sort(-scores)[best.rows, best.ranks - 1], 1e-4, 1e-5
    )


def test_rules_only_take_items_out_of_the_full_list(model):
    items = pl.DataFrame({"item": range(25), "shelf": ["even", "odd"] * 12 + ["even"]})
    denied = {1: [4, 6], 2: [8]}
    found = lists(model, top=3, items=items, filter="shelf=even", deny=denied, allow=range(2, 25))
    right = [
        (user, item)
        for user, item in lists(model, top=25)["user", "item"].rows()
        if item % 2 == 0 and item >= 2 and item not in denied.get(user, ())
    ]
    right = pl.DataFrame(right, ["user", "item"], orient="row")
    assert_frame_equal(found["user", "item"], right.group_by("user", maintain_order=True).head(3))
    assert found.join(TRAIN, ["user", "item"]).is_empty()


def test_evaluate_scores_the_lists_that_recommend_gives(model):
    listed = lists(model, users=TEST["user"].unique(), top=5)
    figures = [
        metrics_of_one_list(listed.filter(user=user)["item"].to_list(), set(own["item"]), 5)
        for (user,), own in TEST.group_by("user")
    ]
    right, found = (
        pl.DataFrame(figures).mean().row(0, named=True),
        alswr.evaluate(model, TEST, top=5),
    )
    assert {name: found[name] for name in right} == pytest.approx(right)


def test_a_saved_model_answers_alike_on_any_ranks(model, comm, folder):
    model.save(folder / "model.h5")
    for loaded in (alswr.load(folder / "model.h5", comm=comm), alswr.load(folder / "model.h5")):
        assert (type(loaded), repr(loaded)) == (type(model), repr(model))
        assert loaded.facts() == model.facts()
        assert_same_lists(model, loaded)
    by_path = gather_frame(model.group, alswr.predict(folder / "model.h5", TEST, comm=comm))
    assert_frame_equal(by_path, gather_frame(model.group, model.predict(TEST)))


def test_copies_answer_alike(model):
    assert_same_lists(model, copy.deepcopy(model))
    if model.group.size == 1:
        assert_same_lists(model, pickle.loads(pickle.dumps(model)))
    else:
        with pytest.raises(alswr.InputError, match="one rank's part"):
            pickle.dumps(model)


def test_an_explanation_adds_up_to_the_score(model):
    for asked, explained in (
        ({"user": 7}, {"user": 7}),
        ({"history": HISTORY}, {"history": HISTORY["new"]}),
    ):
        best = lists(model, top=1, **asked).row(0, named=True)
        if model.kind == "bestsellers":
            with pytest.raises(alswr.InputError, match="bestsellers cannot explain"):
                model.explain(item=best["item"], **explained)
            continue
        table = gather_frame(model.group, model.explain(item=best["item"], **explained))
        assert table["contribution"].sum() == pytest.approx(best["score"], abs=1e-4)


@pytest.mark.parametrize("dtype", [pl.String, pl.Int32, pl.Categorical])
def test_ids_come_back_in_their_given_type(fit, model, dtype, comm, folder):
    def typed(frame):
        ids = pl.col("user", "item")
        return frame.with_columns((ids if dtype == pl.Int32 else ids.cast(pl.String)).cast(dtype))

    rows = typed(TRAIN)
    fit(rows, comm).save(folder / "model.h5")
    loaded, user = alswr.load(folder / "model.h5", comm=comm), rows["user"][0]
    assert_frame_equal(lists(loaded), typed(lists(model)))
    one = lists(loaded, users=[user])
    assert_frame_equal(one, typed(lists(model, users=[int(user)])))
    assert len(lists(loaded, deny={user: [one["item"][0]]}).join(one[:1], ["user", "item"])) == 0
    assert loaded.predict(rows.head(8))["user", "item"].dtypes == [dtype] * 2
    if model.kind != "bestsellers":
        assert loaded.similar()["id", "neighbor"].dtypes == [dtype] * 2
        assert loaded.explain(user, one["item"][0])["item"].dtype == dtype
        assert alswr.export(loaded)["id"].dtype == dtype
