"""Every way of sharing the work gives the model that one process does."""

import numpy as np
import polars as pl
import pytest

import alswr
from alswr.data.batch import Batch
from alswr.data.building import build_matrix
from alswr.linalg import product
from alswr.linalg.factors import Factors
from alswr.models.als import item_step, schemes, supply
from alswr.models.als.costs import Lengths, Workload
from alswr.models.als.objective import Objective
from alswr.models.als.options import TrainOptions
from alswr.models.als.planning import typical_objective
from alswr.models.als.trainer import Trainer
from alswr.parallel.group import Group
from alswr.parallel.link import Link

EXPLICIT = Objective(implicit=False, reg=0.3, reg_power=0.5, mean=2, bias_reg=3, item_bias_reg=5)
IMPLICIT = Objective(implicit=True, reg=0.5, reg_power=0.5, alpha=0.7)
CASES = {
    "explicit": (EXPLICIT, 10, "auto"),
    "explicit by gradient": (EXPLICIT, 21, "cg"),
    "implicit": (IMPLICIT, 18, "auto"),
    "implicit by gradient": (IMPLICIT, 40, "auto"),
    "nonnegative": (Objective(implicit=False, reg=0.3, reg_power=1, nonnegative=True), 5, "auto"),
}


def ratings(count=5000):
    rng = np.random.default_rng(0)
    columns = rng.integers(0, 400, count), rng.zipf(1.2, count) % 90, rng.integers(-1, 6, count)
    rows = pl.DataFrame(dict(zip(("user", "item", "value"), columns, strict=True)))
    return rows.cast({"value": pl.Float32}).filter(pl.col("value") != 0)


class Pulled(Trainer):
    """Each row has a prior of its own."""

    def prior_of(self, side):
        rows = (self.matrix.users if side is self.users else self.matrix.items).partition
        numbers = np.random.default_rng(1).random((rows.total, side.count + 1)) / 5
        return Factors.of(*(numbers[rows.start : rows.stop, part] for part in (np.s_[1:], 0)))


def trained(group, case, exchange):
    """Both sides and the losses of a run that hides entries, edits factors and masks items."""
    objective, factors, solver = CASES[case]
    matrix = build_matrix(group, [Batch(ratings(), (0,))] * group.is_root, "last")
    trainer = Pulled(matrix, TrainOptions(factors=factors, solver=solver, exchange=exchange))
    trainer.add_noise(0.3, seed=0)
    trainer.set_objective(objective)
    users = matrix.by_user.entry_rows(matrix.users.partition.start)
    hidden = np.flatnonzero(
        ((users + matrix.by_user.columns) % 7 == 0) & (matrix.by_user.values > 0)
    )
    matrix.assign(hidden, np.nan)
    losses = [trainer.iterate(since_noise=number) for number in range(2)]
    trainer.users.vectors[:] *= 0.9
    losses.append(trainer.iterate())
    owned = matrix.items.partition
    trainer.set_objective(objective, items=np.arange(owned.start, owned.stop) % 3 > 0)
    losses.append(trainer.iterate())
    sides = (side.gathered(group) for side in (trainer.users, trainer.items))
    return np.vstack([np.column_stack([s.unpadded, s.bias]) for s in sides]), losses, trainer


@pytest.fixture
def on_several_hosts(monkeypatch):
    monkeypatch.setattr(Group, "host_count", lambda group: group.size)
    monkeypatch.setattr(supply, "_PIECE_BYTES", 200)
    monkeypatch.setattr(item_step, "BLOCK_BYTES", 1)


@pytest.mark.mpi
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("threads", [1, 3])
def test_users_at_home_give_the_same_model(comm, on_several_hosts, monkeypatch, case, threads):
    want, losses, _ = trained(Group(None, 1), case, "auto")
    monkeypatch.setattr(product, "_COPIES_BYTES", 12_000)
    found, found_losses, trainer = trained(Group(comm, threads), case, "home")
    assert comm.size == 1 or trainer.exchange_methods["users"] == "home"
    np.testing.assert_allclose(found, want, atol=1e-4 * np.abs(want).max())
    np.testing.assert_allclose(found_losses, losses, rtol=1e-5)


@pytest.mark.mpi
@pytest.mark.parametrize("case", ["explicit", "implicit by gradient"])
@pytest.mark.parametrize("exchange", ["allgather", "routed"])
def test_vectors_sent_ahead_change_no_bit(comm, on_several_hosts, case, exchange):
    want = trained(Group(None, 1), case, "auto")[0]
    np.testing.assert_array_equal(trained(Group(comm, 1), case, exchange)[0], want)


@pytest.mark.mpi
@pytest.mark.parametrize("implicit", [False, True])
def test_the_search_chooses_alike_with_users_at_home(comm, implicit):
    options = {"factors": 6, "implicit": implicit, "iterations": 3}
    alone = alswr.train(ratings(), **options).training
    home = alswr.train(ratings(), comm=comm, exchange="home", **options).training
    assert home["reg"] == pytest.approx(alone["reg"], rel=1e-3)
    assert home["loss"] == pytest.approx(alone["loss"], rel=1e-3)


def workload(users, items, count, ranks, *, implicit=False):
    sides = Lengths.even(users, count), Lengths.even(items, count)
    return Workload(*sides, ranks, 64, typical_objective(implicit=implicit))


@pytest.mark.parametrize("implicit", [False, True])
def test_tall_data_keeps_users_home_and_its_traffic_flat(implicit):
    one, two = (
        schemes.choose(workload(n * 2e6, 2e4, n * 4e7, 2, implicit=implicit), Link(125e6))
        for n in (1, 2)
    )
    assert one.exchange["users"] == "home"
    assert two.traffic_per_iteration == one.traffic_per_iteration


def test_square_and_small_data_send_vectors():
    for work in workload(1e5, 1e5, 2e7, 2), workload(400, 20, 2e3, 4):
        assert schemes.choose(work, Link(125e6)).exchange["users"] == "allgather"


def test_one_very_popular_item_is_shared_even_where_vectors_travel():
    items = Lengths(np.array([20, 1_000_000]), np.array([1_000_000, 1]))
    work = Workload(Lengths.even(1e6, 2.1e7), items, 16, 64, typical_objective(implicit=False))
    assert 20 < schemes.choose(work).shared_from <= 1_000_000
