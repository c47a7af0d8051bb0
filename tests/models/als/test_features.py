"""Priors from the items' details, and items that nobody has used."""

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import alswr
from alswr.data.conversions import to_scipy
from alswr.data.ids import Ids
from alswr.models.features.columns import Column
from tests.support.shop import (
    CLICKS,
    DETAILS,
    ITEMS,
    NEW_CLICKS,
    NEW_RATINGS,
    RATINGS,
    USED,
    share_that_suits,
)

SMALL = {"factors": 6, "iterations": 4}
QUICK = {"factors": 6, "iterations": 4, "reg": 3, "alpha": 5, "implicit": True}
NEW = list(range(USED, ITEMS))
ALL_COLUMNS = {"attribute": "shelf", "text_col": "about", "vector_col": "photo"}


def vectors(model):
    side = model.item_side.factors.gathered(model.group)
    return np.column_stack([side.unpadded, side.bias])


def test_words_are_weighed_as_scikit_learn_does(group):
    items = Ids.from_shards(group, DETAILS["item"])
    column, rows = Column.learned("text_col", items, DETAILS["about"], "about")
    wanted = TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(DETAILS["about"])
    for found in rows, column.rows(items, DETAILS["about"] + " unheard"):
        np.testing.assert_allclose(to_scipy(found).toarray(), wanted.toarray(), atol=1e-6)


@pytest.mark.parametrize("role", ALL_COLUMNS)
@pytest.mark.parametrize("rows", [CLICKS, RATINGS], ids=["implicit", "explicit"])
def test_each_kind_of_column_places_unused_items(rows, role):
    model = alswr.train(rows, items=DETAILS, **{role: ALL_COLUMNS[role]}, **SMALL)
    assert list(model.item_ids) == list(range(ITEMS)) and model.facts()["cold_items"] == len(NEW)
    assert share_that_suits(model.group, model.recommend(allow=NEW, top=5)) > 0.9
    assert model.predict([(1, 150)])["known"].all()
    assert (model.similar(top=3).filter(id=150)["neighbor"] % 4 == 150 % 4).all()
    assert len(alswr.export(model, of="items")) == ITEMS


@pytest.mark.mpi
@pytest.mark.parametrize("rows", [CLICKS, RATINGS], ids=["implicit", "explicit"])
def test_ranks_a_file_and_fold_in_agree(rows, comm, group, folder):
    options = {"items": DETAILS, **ALL_COLUMNS, **SMALL}
    alone = alswr.train(rows, **options)
    alswr.train(rows, comm=comm, output=folder / "m.h5", **options)
    model = alswr.load(folder / "m.h5", comm=comm)
    np.testing.assert_allclose(vectors(model), vectors(alone), atol=2e-4)
    again = model.solved_for(model.seen).unpadded
    np.testing.assert_allclose(again, model.user_factors, atol=1e-4)

    twins = DETAILS[-2:].with_columns(pl.col("item") + 2)
    folded = vectors(alswr.fold_in(model, items=pl.concat([twins, DETAILS[:1]])))
    np.testing.assert_allclose(folded, vectors(model)[[*range(ITEMS), -2, -1]], atol=1e-5)

    table, own = model.explain(3, 151), alone.explain(3, 151)
    score = alone.user_factors[3] @ alone.item_factors[151] + alone.user_biases[3]
    assert own["contribution"][:-1].sum() == pytest.approx(score, abs=1e-4)
    if rows is CLICKS:  # its features are all that is known of the item
        assert own["prior"].sum() == pytest.approx(score, abs=1e-4)
    found, wanted = (one.explain(3, 7)["prior"].sum() for one in (model, alone))
    assert not group.is_root or (
        found == pytest.approx(wanted, abs=1e-3) and len(table) == len(own)
    )


@pytest.mark.mpi
def test_first_ratings_move_an_item_from_where_its_features_put_it(comm):
    model = alswr.train(RATINGS, items=DETAILS[:-1], attribute="shelf", comm=comm, **SMALL)
    today = pl.DataFrame({"user": [0, 1, 2] * 2, "item": [150] * 3 + [159] * 3, "rating": 0.0})
    folded = alswr.fold_in(model, today, items=DETAILS[-1:])
    before, after = vectors(model), vectors(folded)
    assert list(np.flatnonzero((before != after[:-1]).any(axis=1))) == [150]
    assert after[150, -1] < before[150, -1] and after[159, :-1] @ before[155, :-1] > 0
    assert folded.facts()["cold_items"] == len(NEW) - 2


def test_evaluate_reports_cold_items_apart():
    train, warm = CLICKS.filter(pl.int_range(pl.len()) % 8 > 0), CLICKS.gather_every(8)
    model = alswr.train(train, items=DETAILS, text_col="about", **QUICK)
    figures = alswr.evaluate(model, pl.concat([warm, NEW_CLICKS]))
    assert figures["cold"]["recall"] == alswr.evaluate(model, NEW_CLICKS, allow=NEW)["recall"] > 0.8
    assert figures["warm"]["recall"] == alswr.evaluate(model, warm, deny=NEW)["recall"]
    assert figures["cold"]["pairs"] + figures["warm"]["pairs"] == figures["pairs"]
    assert "cold" not in alswr.evaluate(alswr.train(train, **QUICK), warm)
    rater = alswr.train(RATINGS, items=DETAILS, text_col="about", **SMALL)
    figures = alswr.evaluate(rater, NEW_RATINGS)
    assert figures["cold"]["rmse"] == figures["rmse"] < 0.8 * figures["baseline"]["rmse"]


def test_noise_neither_moves_used_items_nor_lets_new_ones_into_the_lists():
    model = alswr.train(CLICKS, items=DETAILS, attribute="noise", **SMALL)
    assert model.objective.feature_reg == 0
    plain = alswr.train(CLICKS, **SMALL)
    np.testing.assert_allclose(model.item_factors[:USED], plain.item_factors, atol=1e-4)
    assert (model.recommend()["item"] >= USED).mean() < 0.01


def test_missing_repeated_and_unheard_features():
    model = alswr.train(CLICKS, items=DETAILS[5:], attribute="shelf", **QUICK)
    new = {"item": list("abbcde"), "shelf": ["shelf 1|all", "all", "shelf 1", "all|shelf 1|all|x"]}
    new["shelf"] += ["unheard", None]
    folded = alswr.fold_in(model, items=pl.DataFrame(new))
    assert list(folded.item_ids[-5:]) == list("abcde")
    found = folded.item_factors[-5:]
    np.testing.assert_allclose(found[:3], model.item_factors[[121] * 3], atol=1e-6)
    assert not found[3:].any()


def test_vectors_may_be_spelt_as_text():
    spelt = DETAILS.with_columns(photo=pl.Series(map(str, DETAILS["photo"].to_list())))
    one, other = (
        alswr.train(CLICKS, items=t, vector_col="photo", **QUICK) for t in (DETAILS, spelt)
    )
    np.testing.assert_allclose(one.item_factors, other.item_factors, atol=1e-5)


@pytest.mark.parametrize("spelling", ["{}, all", "['{}', 'all']", "{};all"])
def test_categories_may_be_spelt_as_filters_take_them(spelling):
    def fits(form):
        items = DETAILS.with_columns(shelf=pl.format(form, pl.format("{}x", pl.col("item") % 4)))
        return [
            alswr.train(CLICKS, items=items, attribute="shelf", **QUICK).recommend(),
            alswr.cooccur(CLICKS, items=items, attribute="shelf").recommend(),
        ]

    assert all(map(pl.DataFrame.equals, fits(spelling), fits("{}|all")))


@pytest.mark.parametrize("spelling", ["{},5", "${}.50"])
def test_a_price_is_one_number_however_it_is_written(spelling):
    one, other = (
        alswr.train(CLICKS, items=DETAILS.with_columns(price=own), vector_col="price", **QUICK)
        for own in (pl.format(spelling, pl.col("item") % 4), pl.col("item") % 4 + 0.5)
    )
    np.testing.assert_array_equal(one.item_factors, other.item_factors)


def test_a_slip_in_a_number_does_not_lift_an_item_above_all_others():
    years = DETAILS.select("item", year=2000 + pl.col("item") % 4)
    model = alswr.train(RATINGS, items=years, vector_col="year", **SMALL)
    slips = pl.DataFrame({"item": [900, 901, 902], "year": [0, 20_030, 2005]})
    lengths = np.linalg.norm(alswr.fold_in(model, items=slips).item_factors[-3:], axis=1)
    np.testing.assert_allclose(lengths[:2], lengths[2], rtol=0.3)


@pytest.mark.mpi
@pytest.mark.parametrize(
    ("items", "options", "message"),
    [
        (DETAILS, {}, "say which columns"),
        (None, {"text_col": "about"}, "give that too"),
        (DETAILS, {"attribute": "colour"}, "colour.*there is no such column"),
        (DETAILS[USED:], {"attribute": "shelf"}, "describes no item of the input"),
        ({"item": [1, 2], "v": ["red", "blue"]}, {"text_col": "v"}, "no word that two items share"),
        ({"item": [1, 2], "v": [None, ""]}, {"attribute": "v"}, "v has no values"),
        ({"item": [1, 2], "v": [None, ""]}, {"vector_col": "v"}, "v has no values"),
        ({"item": [1, 2, 99], "v": ["1 2", "3 4", "5"]}, {"vector_col": "v"}, "item 99 has 1 n"),
        ({"item": [1, 99], "v": ["1 2", "3 x"]}, {"vector_col": "v"}, "item 99 holds something"),
        ({"item": [1, 9, 1, 9], "v": [1, 2, 3, 4]}, {"vector_col": "v"}, "rows of item 1 differ"),
        ({"item": [1, 2], "v": ["Up", "Toy Story"]}, {"vector_col": "v"}, "not a finite number"),
    ],
)
def test_bad_features_are_refused(items, options, message, comm):
    items = pl.DataFrame(items) if isinstance(items, dict) else items
    with pytest.raises(alswr.InputError, match=message):
        alswr.train(CLICKS, items=items, comm=comm, **options, **QUICK)


def test_bad_fold_ins_are_refused():
    plain = alswr.train(CLICKS, **QUICK)
    with pytest.raises(alswr.InputError, match="trained with items"):
        alswr.fold_in(plain, items=DETAILS)
    with pytest.raises(alswr.InputError, match="new rows, or"):
        alswr.fold_in(plain)
    model = alswr.train(CLICKS, items=DETAILS, attribute="shelf", init=plain, **QUICK)
    with pytest.raises(alswr.InputError, match="no column 'shelf'"):
        alswr.fold_in(model, items=DETAILS.drop("shelf"))


@pytest.mark.mpi
def test_a_checkpoint_holds_the_loadings(comm, group, folder, monkeypatch):
    options = {"items": DETAILS, "text_col": "about", "checkpoint": folder / "saved", **SMALL}
    if group.is_root:  # the file of the first iteration stays, as the model is not saved
        monkeypatch.setattr("alswr.models.checkpoint.WORK_PER_SAVE", 10**9)
        alswr.train(RATINGS, **options)
    group.barrier()
    resumed = alswr.train(RATINGS, comm=comm, **options)
    unbroken = alswr.train(RATINGS, **options | {"checkpoint": None})
    assert resumed.training["resumed_from"] == 1
    np.testing.assert_allclose(vectors(resumed), vectors(unbroken), atol=2e-4)
    with pytest.raises(alswr.InputError, match="features of the items differ"):
        alswr.train(RATINGS, comm=comm, **options | {"text_col": "shelf"})
