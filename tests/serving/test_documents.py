import json
from collections import Counter

import polars as pl
import pytest

import alswr
from alswr import InputError
from alswr.serving.search.layout import field_names
from tests.support.catalogue import ITEMS, details, events


@pytest.fixture(scope="module")
def model():
    return alswr.cooccur(events(0, 1200), primary="buy", also={"view": events(1, 900)}, top=8)


def test_the_weights_in_a_file_sum_to_the_models_scores(model, tmp_path):
    facts = alswr.index(model, tmp_path / "documents.jsonl")
    history, scores = {"buy": ITEMS[:4], "view": ITEMS[30:33]}, Counter()
    for line in (tmp_path / "documents.jsonl").read_text().splitlines():
        document = json.loads(line)
        for action, field in facts["actions"].items():
            weights = dict(term.split("␟") for term in document[field])
            votes = sum(int(weights.get(item, 0)) for item in history[action])
            scores[document["item"]] += votes / facts["scale"]
    listed = model.recommend(
        history={0: history["buy"]}, also={"view": {0: history["view"]}}, top=99, include_seen=True
    )
    assert set(scores) == set(ITEMS)
    assert +scores == pytest.approx(
        dict(listed.filter(source="model")["item", "score"].rows()), 1e-4
    )


def test_details_become_lists_times_and_places(tmp_path):
    model = alswr.cooccur(pl.DataFrame({"user": [1, 2, 2], "item": ["a", "a", "b"]}))
    columns = {"Genres": ["x | y"], "available_until": ["2026-05-01"], "location": ["52.5, 13.4"]}
    alswr.index(model, tmp_path / "d.parquet", items=pl.DataFrame({"item": ["b"], **columns}))
    first, second = pl.read_parquet(tmp_path / "d.parquet").rows(named=True)
    assert (first["popularity"], first["details_genres"], first["location"]) == (
        "all␟3",
        None,
        None,
    )
    assert second["details_genres"] == ["x", "y"]
    assert second["available_until"] == "2026-05-01T23:59:59.999Z"
    assert second["location"] == "52.5,13.4"


def test_what_cannot_be_indexed_is_refused(model, tmp_path):
    out = tmp_path / "documents.jsonl"
    with pytest.raises(InputError, match="cannot take a mean"):
        alswr.index(alswr.cooccur(events(0, 99).with_columns(rating=3), votes="mean"), out)
    for item in ("a␟b", "x" * 8001):
        with pytest.raises(InputError, match="cannot be indexed"):
            alswr.index(alswr.cooccur(events(0, 99, [item, "b"])), out)
    assert not out.exists()
    details().write_ndjson(out)
    with pytest.raises(InputError, match="input"):
        alswr.index(model, out, items=out)


def test_field_names_are_plain_and_distinct():
    fields = field_names("f", ["a b", "A:B", "日本", "2", "ab_1"])
    assert list(fields.values()) == ["f_ab", "f_ab_1", "f_2", "f_2_3", "f_ab1"]
