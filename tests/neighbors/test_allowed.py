"""Neighbours under rules are the unlimited lists, less what is excluded."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import alswr
from alswr import InputError
from alswr.cli.main import main
from alswr.parallel.frames import gather_frame
from tests.models.kinds import FITS, TRAIN

ITEMS = pl.DataFrame({"item": range(22), "rank": [0, 1] * 11, "item_rank": "x"})
RULES = {"items": ITEMS, "filter": "rank=1", "deny": [3, 99], "allow": range(2, 25)}
ALLOWED = list(range(5, 22, 2))


def assert_obeys(group, similar):
    for asked in ({}, {"id": [4, 7]}):
        found = gather_frame(group, similar(top=3, **RULES, **asked))
        right = gather_frame(group, similar(top=25, **asked))
        right = right.filter(pl.col("neighbor").is_in(ALLOWED))
        right = right.with_columns(rank=pl.int_range(1, pl.len() + 1, dtype=pl.Int32).over("id"))
        assert len(found)
        assert_frame_equal(found[:, :4], right.filter(pl.col("rank") <= 3))
        assert found[:, 4:].unique().to_dicts() == [{"item_item_rank": 1, "item_rank": "x"}]
    assert similar(allow=[99]).is_empty()


@pytest.mark.mpi
@pytest.mark.parametrize("kind", [kind for kind in FITS if kind != "bestsellers"])
def test_models(comm, kind):
    model = FITS[kind](TRAIN, comm)
    assert_obeys(model.group, model.similar)


@pytest.mark.mpi
@pytest.mark.parametrize("measure", ["llr", "cosine"])
def test_interactions(comm, group, measure):
    assert_obeys(group, lambda **own: alswr.similar(TRAIN, measure=measure, comm=comm, **own))


def test_another_action_has_its_own_ids():
    model = alswr.cooccur(TRAIN, also={"view": TRAIN.filter(pl.col("item") > 9)})
    assert set(model.similar(action="view", allow=[11, 12])["neighbor"]) == {11, 12}


def test_the_command(tmp_path):
    model, deny, out = (str(tmp_path / name) for name in ("m.h5", "deny.txt", "out.csv"))
    FITS["als implicit"](TRAIN).save(model)
    (tmp_path / "deny.txt").write_text("".join(f"{item}\n" for item in range(2, 25)))
    main(["similar", model, "--deny", deny, "-o", out])
    assert set(pl.read_csv(out)["neighbor"]) == {0, 1}


@pytest.mark.parametrize(
    ("options", "message"),
    [({"deny": [(1, 2)]}, "one item a line"), ({"deny": [1], "of": "users"}, "cannot be combined")],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        alswr.similar(TRAIN, **options)
