import re

import numpy as np
import polars as pl
import pytest

import alswr
from alswr.errors import InputError
from alswr.models.als import planning
from alswr.models.als.costs import PROCESS_BYTES, Lengths, Speeds, Workload, estimate
from alswr.models.als.planning import typical_objective

pytestmark = pytest.mark.mpi


def ratings(users, items, count):
    rows = np.random.default_rng(0).integers(1, [users, items, 6], (count, 3))
    return pl.DataFrame(rows, ["user", "item", "rating"])


@pytest.mark.parametrize("users", [300, 20_000], ids=["dense", "sparse"])
def test_planned_traffic_is_what_training_moves(comm, users):
    data = ratings(users, 200, 10_000)
    plan = alswr.info(data, comm=comm, plan=True, factors=16)["plan"]
    one, two = (
        alswr.train(data, comm=comm, factors=16, reg=0.1, iterations=count).training
        for count in (1, 2)
    )
    assert plan["exchange"] == two["exchange"]
    moved = two["solving_bytes"] - one["solving_bytes"]
    assert plan["traffic_per_iteration"] == pytest.approx(moved, rel=0.03)


def test_a_job_that_cannot_fit_is_told_the_ranks_it_needs(comm, monkeypatch):
    memory = PROCESS_BYTES + 5e6
    monkeypatch.setenv("ALSWR_MEMORY_PER_RANK", f"{memory / 1e6}M")
    data = ratings(20_000, 200, 10_000)
    with pytest.raises(InputError, match="does not fit") as refusal:
        alswr.train(data, comm=comm, factors=1024, reg=0.1)
    needed = int(re.search(r"about (\d+) ranks", str(refusal.value))[1])
    fewer, enough = (
        alswr.info(data, plan=True, factors=1024, ranks=ranks)["plan"]["memory_per_rank"]
        for ranks in (needed - 1, needed)
    )
    assert fewer > memory >= enough


def test_rows_that_cannot_be_held_are_only_counted(comm, monkeypatch):
    monkeypatch.setenv("ALSWR_MEMORY_PER_RANK", "10K")
    with pytest.raises(InputError, match="holding 10,000 rows"):
        alswr.train(ratings(300, 200, 10_000), comm=comm)


def test_a_row_with_one_rating_travels_at_most_once():
    side = Lengths.even(1000, 1000)
    costs = estimate(Workload(side, side, 4, 16, typical_objective(implicit=False)), np.inf)
    assert costs.traffic_per_iteration == 2 * 750 * 17 * 4


def test_doctor_counts_ranks_and_names_crowding(comm):
    facts = alswr.doctor(comm=comm, threads=1000)
    assert sum(facts["ranks_per_host"].values()) == comm.size
    assert f"runs {1000 * comm.size} threads" in facts["advice"][0]
    assert ("exchange_bytes_per_second" in facts) == (comm.size > 1)
    assert facts["solving_seconds"]["gram"] > 0


@pytest.mark.parametrize(("implicit", "factors"), [(False, 16), (True, 48)])
def test_traffic_with_users_at_home_is_planned_and_does_not_grow_with_them(comm, implicit, factors):
    options, moved = {"factors": factors, "implicit": implicit, "exchange": "home"}, []
    for users in 1000, 2000:
        data = ratings(users, 201, 20 * users)
        one, two = (
            alswr.train(
                data, comm=comm, reg=0.1, alpha=1 if implicit else "auto", iterations=n, **options
            ).training
            for n in (2, 3)
        )
        moved.append(two["solving_bytes"] - one["solving_bytes"])
    sides = Lengths.even(2000, 40_000), Lengths.even(200, 40_000)
    planned = estimate(
        Workload(*sides, comm.size, factors, typical_objective(implicit=implicit)), 1
    )
    assert moved[0] == pytest.approx(moved[1], rel=0.01)
    # The plan leaves out the two k × k Gramians.
    gramians = implicit * (comm.size > 1) * 2 * 8 * factors**2 * comm.size
    assert moved[1] - gramians == pytest.approx(planned.traffic_per_iteration, rel=0.15)


def test_a_slower_link_makes_fewer_ranks_worth_having(comm, monkeypatch):
    monkeypatch.setattr(planning, "measure_speeds", lambda group: Speeds())
    data = ratings(3000, 2000, 100_000)
    slow, fast = (
        alswr.info(data, comm=comm, threads=1, plan=True, ranks=8, link=link)["plan"]
        for link in ("1Mbit", "5 GB/s")
    )
    assert (slow["link_bytes_per_second"], fast["link_bytes_per_second"]) == (125e3, 5e9)
    on_the_wire = slow["traffic_per_iteration"] / 8 / 125e3
    assert slow["seconds_per_iteration"] == pytest.approx(on_the_wire, rel=0.2)
    assert slow["ranks_worth_having"] == 1 < fast["ranks_worth_having"]


@pytest.mark.parametrize("link", ["fast", "10", "0Gbit", "10Gb"])
def test_a_link_needs_a_speed_in_bits_or_bytes(comm, link):
    with pytest.raises(InputError, match="must be a speed"):
        alswr.info(ratings(30, 20, 100), comm=comm, plan=True, link=link)
