"""Adding to a saved model loses nothing that it holds."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import alswr
from alswr.io.files import claimed
from tests.models.kinds import FITS, TRAIN

pytestmark = pytest.mark.mpi

SMALL = {"explicit": True, "factors": 2, "reg": 0.1, "iterations": 1}
NOW = datetime(2023, 5, 1)


def frame(*rows):
    return pl.DataFrame(rows, ["user", "item", "rating", "time"][: len(rows[0])], orient="row")


def stored(model):
    items, seen = model.all_item_ids(as_given=True), model.seen
    pairs = zip(model.user_ids[seen.entry_rows()], items.gather(seen.columns), strict=True)
    own = dict(zip(pairs, seen.values, strict=True))
    return {pair: value for part in model.group.gather_all(own) for pair, value in part.items()}


@pytest.mark.parametrize("step", [timedelta(days=400), timedelta(microseconds=1)], ids=str)
def test_the_later_rating_wins_whenever_it_comes(step, comm, folder):
    cells = np.random.default_rng(0).integers([6, 60, 5, 9], size=(900, 4)).tolist()
    rows = [(user, item, value + 1.0, NOW + time * step) for user, item, value, time in cells]
    rows[0] = (9, 9, 1.0, datetime(1960, 1, 1))
    alswr.train(frame(*rows[:500]), output=(path := folder / "m.h5"), comm=comm, **SMALL)
    alswr.fold_in(path, frame(*rows[500:700]), output=path, comm=comm)
    folded = alswr.fold_in(alswr.load(path, comm=comm), frame(*rows[700:]))
    assert stored(folded) == {row[:2]: row[2] for row in sorted(rows, key=lambda row: row[3])}
    assert folded.times.steps.itemsize == (4 if step.days else 8)


def test_without_times_on_one_side_the_new_rating_wins(comm):
    model = alswr.train(frame((1, 1, 1.0), (1, 2, 1.0), (2, 1, 3.0)), comm=comm, **SMALL)
    model = alswr.fold_in(model, frame((1, 1, 2.0, NOW)))
    old = datetime(2017, 1, 1)
    model = alswr.fold_in(model, frame((1, 1, 5.0, old), (1, 2, 5.0, old)))
    assert stored(model) == {(1, 1): 2, (1, 2): 5, (2, 1): 3}
    assert stored(alswr.fold_in(model, frame((1, 1, 4.0))))[1, 1] == 4


def test_of_two_fold_ins_at_once_the_second_is_refused(comm, group, folder):
    FITS["als explicit"](TRAIN, comm).save(path := folder / "m.h5")
    first, second = (alswr.fold_in(path, frame((n, 1, 5.0)), comm=comm) for n in (100, 200))
    with pytest.raises(alswr.InputError, match="another process"):
        if group.is_root:
            with claimed(path):
                first.save(path)
        else:
            first.save(path)
    first.save(path)
    with pytest.raises(alswr.InputError, match="run fold-in again"):
        second.save(path)
    alswr.fold_in(first, frame((200, 1, 5.0)), output=path)
    assert {100, 200} <= set(alswr.load(path).user_ids)
    assert list(folder.iterdir()) == [path]


def test_a_warm_start_on_a_few_rows_does_not_replace_its_model(comm, folder):
    alswr.train(TRAIN, output=(path := folder / "m.h5"), comm=comm, **SMALL)
    before = path.read_bytes()
    for today in (TRAIN.filter(user=1), TRAIN.unique("user", keep="first").sort("user")):
        with pytest.raises(alswr.InputError, match=r"would lose .* fold-in"):
            alswr.train(today, init=path, output=path, comm=comm, **SMALL)
        model = alswr.train(today, init=alswr.load(path, comm=comm), comm=comm, **SMALL)
        with pytest.raises(alswr.InputError, match="fold-in"):
            model.save(path)
        model.save(folder / "other.h5")
    assert path.read_bytes() == before
    alswr.train(TRAIN[50:], init=path, output=path, comm=comm, **SMALL)
