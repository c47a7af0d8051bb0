"""Every kind of model answers in other processes, and from several threads at once."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

import alswr
from tests.models.kinds import FITS, TEST, TRAIN

ITEMS = pl.DataFrame({"item": range(25), "shelf": ["a", "b"] * 12 + ["a"]})
TEXT = TRAIN.with_columns(user="u" + pl.col("user").cast(pl.String))
INHERITED = {}


def answers(model):
    model = INHERITED.get(model, model)
    tables = [
        model.recommend(users=["u3"]),
        model.recommend(history={"new": {3: 4.0}}),
        model.recommend(top=3, items=ITEMS, filter="shelf=a"),
        model.predict([("u3", 4), ("nobody", 5)]),
    ]
    try:
        model.recommend(top=0)
    except alswr.InputError as error:
        return tables, error.option, alswr.evaluate(model, TEST)["recall"]


def assert_same(found, right):
    assert found[1:] == right[1:]
    assert all(one.equals(other) for one, other in zip(found[0], right[0], strict=True))


@pytest.fixture(scope="module")
def models():
    INHERITED.update({name: fit(TEXT) for name, fit in FITS.items()})
    return INHERITED


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers(models, method):
    right = [answers(name) for name in models]
    given = [*models.values(), *(models if method == "fork" else ())]
    with multiprocessing.get_context(method).Pool(1) as pool:
        found = pool.map_async(answers, given).get(120)
    for own, expected in zip(found, right * 2, strict=False):
        assert_same(own, expected)


@pytest.mark.parametrize("name", FITS)
def test_threads(models, name):
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(answers, [FITS[name](TEXT)] * 12))
    right = answers(name)
    for own in found:
        assert_same(own, right)


class Unloadable(list):
    def __reduce__(self):
        return int, ("not a number",)


def answers_after_a_failure(name):
    with pytest.raises(ValueError, match="not a number"):
        INHERITED[name].recommend(users=Unloadable(["u3"]))
    return answers(name)


def test_a_forked_worker_outlives_a_call_that_could_not_be_passed_on(models):
    name = next(iter(models))
    right = answers(name)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same(pool.apply_async(answers_after_a_failure, [name]).get(120), right)
