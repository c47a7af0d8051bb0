"""A catalogue is prepared once, and never answers from details that have changed."""

import pickle
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import alswr
from alswr.ranking import catalog, kept_catalog
from alswr.ranking.options import RuleOptions
from alswr.ranking.ruling import RuleMasks
from tests.models.kinds import FITS, TRAIN

DETAILS = pl.DataFrame({"item": range(24), "kind": ["a", "b"] * 12, "score": range(24)})


@pytest.fixture(scope="module")
def model():
    return FITS["als implicit"](TRAIN)


@pytest.fixture
def readings(monkeypatch):
    calls, read = [], catalog.read_item_rows
    monkeypatch.setattr(catalog, "read_item_rows", lambda *a: calls.append(a) or read(*a))
    monkeypatch.setattr(kept_catalog, "_SETTLED_NS", -1)
    return calls


@pytest.mark.parametrize("filters", [None, "kind=a", ["kind=b", "score<9"]])
def test_one_users_list_is_that_of_the_whole_table(model, filters):
    whole = model.recommend(items=DETAILS, filter=filters, top=3)
    for user in range(40):
        found = model.recommend(user=user, items=DETAILS, filter=filters, top=3)
        assert_frame_equal(found, whole.filter(user=user))


def test_a_file_is_read_again_only_when_it_changes(model, readings, tmp_path):
    DETAILS.write_csv(path := tmp_path / "items.csv")
    assert set(model.recommend(user=1, items=path, filter="kind=a")["item"] % 2) == {0}
    assert set(model.similar(id=1, items=path, filter="kind=b")["neighbor"] % 2) == {1}
    assert len(readings) == 1
    DETAILS.with_columns(kind=pl.col("kind").reverse()).write_csv(later := tmp_path / "later.csv")
    later.replace(path)
    assert set(model.recommend(user=1, items=path, filter="kind=a")["item"] % 2) == {1}


def test_so_is_a_frame(model, readings):
    frame = DETAILS.with_columns(kind=pl.lit("c"))
    best = [model.recommend(user=1, items=frame, top=1)["item"][0] for _ in range(2)]
    assert len(readings) == 1
    frame[best[0], "kind"] = "changed"
    assert model.recommend(user=1, items=frame, top=1)["kind"][0] == "changed"


def test_a_catalog_stands_for_its_table(model, readings):
    prepared = model.catalog(DETAILS.to_pandas())
    found = alswr.recommend(model, items=prepared, filter="kind=a")
    other = FITS["cooccurrence"](TRAIN.filter(pl.col("item") > 3))
    theirs = other.recommend(items=pickle.loads(pickle.dumps(prepared)), filter="kind=a")
    assert len(readings) == 1
    assert_frame_equal(found, model.recommend(items=DETAILS, filter="kind=a"))
    assert_frame_equal(theirs, other.recommend(items=DETAILS, filter="kind=a"))


def test_a_kept_ruling_ends_when_an_item_opens_or_closes():
    noon, items = datetime(2026, 5, 1, 12, tzinfo=UTC), pl.Series("item", ["a", "b", "c"])
    times = {
        "available_from": [noon, None, noon.replace(hour=14)],
        "available_until": [None, noon, None],
    }
    masks = RuleMasks(pl.DataFrame({"item": items, **times}), items)
    moments = [noon + timedelta(seconds=gap) for gap in (-2, -1, 0, 1, 7200)]
    found = ["".join(items.filter(masks.ruling(RuleOptions(), now).allowed)) for now in moments]
    assert found == ["b", "b", "ab", "a", "ac"]


def test_an_items_neighbours_are_those_of_the_whole_table(model):
    whole = model.similar(items=DETAILS, filter="kind=a", threshold=0.1)
    found = model.similar(id=list(range(25)), items=DETAILS, filter="kind=a", threshold=0.1)
    assert_frame_equal(found, whole, check_exact=True)
