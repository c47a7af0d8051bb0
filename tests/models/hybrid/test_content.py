"""The part that scores items that nobody has used."""

import numpy as np
import polars as pl
import pytest

import alswr
from tests.support.shop import CLICKS, DETAILS, ITEMS, NEW_CLICKS, USED, share_that_suits

NEW = list(range(USED, ITEMS))
DESCRIBED = {"items": DETAILS, "attribute": "shelf", "text_col": "about"}


def test_new_items_compete_with_used_ones_only_if_their_features_tell():
    model = alswr.hybrid(CLICKS, **DESCRIBED)
    assert "content" in model.settings["parts"] and model.facts()["cold_items"] == len(NEW)
    assert share_that_suits(model.group, model.recommend(allow=NEW, top=5)) > 0.9
    assert alswr.evaluate(model, NEW_CLICKS)["cold"]["recall"] > 0.8
    assert 0.05 < (model.recommend(top=20)["item"] >= USED).mean() < 0.6
    noise = alswr.hybrid(CLICKS, items=DETAILS, attribute="noise")
    assert (noise.recommend()["item"] >= USED).mean() < 0.02


@pytest.mark.mpi
def test_ranks_a_file_a_history_and_an_explanation_agree(comm, group, folder):
    options = {"parts": "content", **DESCRIBED}
    alone = alswr.hybrid(CLICKS, **options)
    alswr.hybrid(CLICKS, comm=comm, output=folder / "m.h5", **options)
    model, pairs = alswr.load(folder / "m.h5", comm=comm), [(3, 151), (3, 7), (4, 152)]
    wanted = alone.predict(pairs)["prediction"].to_numpy()
    found = group.allgatherv(model.predict(pairs)["prediction"].to_numpy())
    np.testing.assert_allclose(found, wanted, rtol=1e-3)

    history = CLICKS.filter(user=3)["item"].to_list()
    for table in alone.explain(3, 151), alone.explain(item=151, history=history):
        content = table.filter(pl.col("part") == "content")["contribution"].sum()
        assert content == pytest.approx(wanted[0], rel=1e-3)
    assert (alone.similar(top=3).filter(id=151)["neighbor"] % 4 == 3).all()


def test_content_needs_features():
    with pytest.raises(alswr.InputError, match="content, which needs"):
        alswr.hybrid(CLICKS, parts="content")
