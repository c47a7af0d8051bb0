import os
import signal

import h5py
import numpy as np
import polars as pl
import pytest

import alswr
from alswr.errors import InputError, Interrupted
from alswr.models.als.checkpoint import Checkpoint

pytestmark = pytest.mark.mpi

T = "u1,a\nu1,b\nu2,a\nu2,c\nu3,a\nu3,d\n"
SMALL = {"factors": 2, "reg": 0.1, "alpha": 1, "iterations": 6}


@pytest.fixture
def stop(monkeypatch):
    """stop(step, ...) trains until its last rank gets TERM just before that step is observed."""

    def train_until(step, data, comm, **options):
        observe, seen = Checkpoint.observe, []

        def signalled(self, state):
            seen.append(state)
            if len(seen) == step and (comm is None or comm.rank == comm.size - 1):
                os.kill(os.getpid(), signal.SIGTERM)
            observe(self, state)

        with monkeypatch.context() as patch, pytest.raises(Interrupted, match="SIGTERM"):
            patch.setattr(Checkpoint, "observe", signalled)
            alswr.train(data, comm=comm, **options)

    return train_until


def ratings():
    rows = np.random.default_rng(0).integers(1, [200, 80, 6], (6000, 3))
    return (
        pl.DataFrame(rows, ["user", "item", "rating"])
        .unique(["user", "item"], keep="first")
        .sort("user", "item")
    )


def assert_same(group, model, unbroken):
    for side in ("user_side", "item_side"):
        found, right = getattr(model, side).factors.gathered(group), getattr(unbroken, side).factors
        np.testing.assert_allclose(found.vectors, right.vectors, atol=1e-4)
        np.testing.assert_allclose(found.bias, right.bias, atol=1e-4)


@pytest.mark.parametrize(
    ("options", "step", "resumed_from"),
    [({"reg": 0.1}, 3, 3), ({"reg": 0.1, "solver": "cg"}, 2, 2), ({}, 2, 0)],
    ids=["exact", "gradient", "during the search"],
)
def test_other_ranks_resume_to_the_unbroken_model(
    comm, group, folder, stop, options, step, resumed_from
):
    options = {"factors": 3, "iterations": 5, **options}
    saved = str(folder / "saved")
    if comm.rank == 0:
        stop(step, ratings().reverse(), None, checkpoint=saved, **options)
    comm.Barrier()
    model = alswr.train(ratings(), comm=comm, checkpoint=saved, **options)
    unbroken = alswr.train(ratings(), **options)
    assert model.training["resumed_from"] == resumed_from
    assert model.training["loss"] == pytest.approx(unbroken.training["loss"], rel=1e-4)
    assert_same(group, model, unbroken)
    assert (folder / "saved").exists()
    comm.Barrier()
    model.save(folder / "model.h5")
    assert [path.name for path in folder.iterdir()] == ["model.h5"]


def test_other_data_and_settings_are_refused_with_the_reason(comm, folder, write, stop):
    options = {**SMALL, "checkpoint": str(folder / "saved")}
    stop(2, write("t.csv", T), comm, **options)
    for text, change, reason in [
        (T + "u3,b\n", {}, "it had 6 ratings, and this has 7"),
        (T.replace("u3,a", "u3,b"), {}, "the pairs or their values differ"),
        (T.replace("u3", "u4"), {}, "the ids differ"),
        (T, {"reg": 0.2}, "reg= was 0.1 and is now 0.2"),
        (T, {"seed": 1}, "seed= was 0 and is now 1"),
    ]:
        with pytest.raises(InputError, match=reason):
            alswr.train(write("t.csv", text), comm=comm, **options | change)
    resumed = alswr.train(write("t.csv", T), comm=comm, **options, exchange="routed")
    assert resumed.training["resumed_from"] == 2


def test_a_damaged_checkpoint_or_a_model_is_refused(comm, folder, write, stop):
    data, saved = write("t.csv", T), folder / "saved"
    stop(1, data, comm, checkpoint=str(saved), **SMALL)
    whole = saved.read_bytes()
    with h5py.File(saved, locking=False) as file:
        flipped = bytearray(whole)
        flipped[file["items/factors"].id.get_offset()] ^= 1
    for content in (whole[: len(whole) // 2], bytes(flipped)):
        with pytest.raises(InputError, match="is damaged"):
            alswr.train(data, comm=comm, checkpoint=str(write("saved", content)), **SMALL)
    alswr.train(data, comm=comm, **SMALL).save(saved)
    with pytest.raises(InputError, match="is a model, not a checkpoint"):
        alswr.train(data, comm=comm, checkpoint=str(saved), **SMALL)
