"""What --verbose adds, which is the logger's level DEBUG."""

import polars as pl
import pytest

import alswr
from tests.models.kinds import FITS, TEST, TRAIN


@pytest.mark.mpi
def test_each_command_shows_its_decisions(group, comm, folder, caplog):
    def shows(*lines):
        assert not group.is_root or set(lines) <= set(caplog.messages), caplog.messages
        caplog.clear()

    model = FITS["als explicit"](TRAIN, comm)
    model.save(path := folder / "m.h5")
    caplog.set_level("DEBUG", "alswr")

    alswr.cooccur(TRAIN, also={"tag": {"user": [1, 2], "item": ["x", "y"]}}, comm=comm)
    shows(
        "tag: repeated pairs follow the rule last",
        "tag: its ids are taken to be other things than the primary items",
    )
    alswr.recommend(path, users=[1, 1, *range(90, 99)], top=30, deny=[3, 77], comm=comm)
    shows(
        f"{path} is a model of the kind als, with 40 users and 25 items",
        "Different users among the 11 asked for: 10",
        "Known items in the deny list: 1",
        "A list holds up to 24 of 24 allowed items, but none that the user already has",
        "Users not among those that the model knows: 90, 91, 92, 93, 94 and more",
    )
    alswr.explain(model, item=1, history={2: 5, 77: 4})
    shows(
        "Repeated pairs in the history follow the rule last, as in training",
        "Unknown ids of the action primary, which are left out of the history: 77",
    )
    alswr.predict(model, [(1, 1), (90, 77), (1, 77)])
    shows("Unknown users: 90", "Unknown items: 77", "2 of 3 predictions are fallbacks")
    new = TEST[:1].with_columns(user=pl.lit(90, pl.Int64), item=pl.lit(77, pl.Int64))
    alswr.evaluate(model, test=pl.concat([TEST, new]))
    shows(
        "Repeated test pairs follow the rule last",
        "Unknown test users, who get popular items: 90",
        "Unknown test items, which no list can hold: 77",
    )
    alswr.export(model, of="items")
    biases = f"the items' biases include the mean, {model.mean:.6g}"
    shows(f"Exporting each item, with ids as Int64; {biases}")
    alswr.fold_in(model, new)
    shows("Only 1 users and 1 items get new vectors")
