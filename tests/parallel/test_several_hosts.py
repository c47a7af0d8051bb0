"""Ranks that take each other for separate hosts overlap and compact their exchanges."""

import h5py
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import alswr
from alswr.data import matrix
from alswr.models import file_parts
from alswr.models.als import schemes
from alswr.models.als.checkpoint import Checkpoint
from alswr.models.file import write_model
from alswr.neighbors import product
from alswr.parallel.frames import gather_frame
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition

pytestmark = pytest.mark.mpi

RATINGS = pl.DataFrame(
    np.random.default_rng(0).integers(1, [500, 120, 6], (6000, 3)), ["user", "item", "rating"]
)


@pytest.fixture(autouse=True)
def on_several_hosts(monkeypatch):
    monkeypatch.setattr(Group, "host_count", lambda group: group.size)


def test_background_tasks_and_other_calls_keep_one_order(group):
    blocks = [np.full(50_000, group.rank + number) for number in range(3)]
    waits = [group.in_background(lambda own=own: group.sum(own)) for own in blocks]
    assert group.gather_all(group.rank) == list(range(group.size))
    for number, wait in enumerate(waits):
        assert (wait() == sum(range(number, number + group.size))).all()


def test_a_background_failure_reaches_the_caller(group):
    with pytest.raises(ZeroDivisionError):
        group.in_background(lambda: 1 / 0)()


@pytest.mark.parametrize("measure", ["llr", "cosine"])
def test_neighbours_are_those_of_one_process(comm, group, monkeypatch, measure):
    alone = alswr.similar(RATINGS, measure=measure, top=5)
    monkeypatch.setattr(matrix, "BLOCK_ENTRIES", 700)
    monkeypatch.setattr(product, "_LEAST_BLOCK_ROWS", 32)
    monkeypatch.setattr(product, "_LEAST_POSTING", 0)
    monkeypatch.setattr(product, "_TASK_WORK", 2000)
    found = alswr.similar(RATINGS, comm=comm, measure=measure, top=5)
    assert_frame_equal(gather_frame(group, found), alone)


def test_a_resumed_run_keeps_the_scheme_that_the_link_chose(comm, folder, monkeypatch):
    options = {"comm": comm, "factors": 6, "reg": 0.1, "iterations": 3}
    speeds, choose, observe = iter([1e6, 1e6, 1e10]), schemes.choose, Checkpoint.observe

    def by_link(work, link=schemes.SHARED_MEMORY):
        is_slow = link.bytes_per_second < 1e8 and work.ranks > 1
        return schemes.estimate(work, 1, link) if is_slow else choose(work, link)

    def stop(checkpoint, state):
        observe(checkpoint, state)
        raise TimeoutError

    monkeypatch.setattr(schemes, "choose", by_link)
    monkeypatch.setattr(schemes, "rounded", lambda link: schemes.Link(next(speeds)))
    unbroken = alswr.train(RATINGS, **options)
    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "observe", stop)
        with pytest.raises(TimeoutError):
            alswr.train(RATINGS, checkpoint=folder / "saved", **options)
    resumed = alswr.train(RATINGS, checkpoint=folder / "saved", **options)
    assert resumed.training["resumed_from"] == 1
    assert comm.size == 1 or resumed.training["exchange"]["users"] == "home"
    np.testing.assert_array_equal(*(m.user_side.factors.vectors for m in (unbroken, resumed)))


@pytest.mark.parametrize("is_shared", [True, False])
def test_ranks_fill_one_file_that_h5py_reads(group, folder, monkeypatch, is_shared):
    def unseen(*arguments, **options):
        raise FileNotFoundError

    monkeypatch.setattr(file_parts, "BLOCK_BYTES", 100)
    if not is_shared and group.rank == 1:
        monkeypatch.setattr(file_parts, "open", unseen, raising=False)
    table = np.arange(40_000, dtype=np.float32).reshape(-1, 400)
    rows, before = Partition.even(len(table), group.rank, group.size), group.bytes_received
    own = table[rows.start : rows.stop]
    shards = {"wide": own[:, :390], "flags": own[:, 0] > 9000, "none": own[:0]}
    write_model(group, folder / "m.h5", {"kind": "test"}, shards)
    passed_through_root = group.broadcast(group.bytes_received - before > 50_000)
    assert passed_through_root == (group.size > 1 and not is_shared)
    with h5py.File(folder / "m.h5") as file:
        np.testing.assert_array_equal(file["wide"], table[:, :390])
        np.testing.assert_array_equal(file["flags"], table[:, 0] > 9000)
        assert file["none"].shape == (0, 400)
