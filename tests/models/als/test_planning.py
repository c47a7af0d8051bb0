import re

import numpy as np
import polars as pl
import pytest

import alswr
from alswr.errors import InputError
from alswr.models.als.costs import PROCESS_BYTES, Lengths, estimate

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
    costs = estimate(Lengths.even(1000, 1000), Lengths.even(1000, 1000), ranks=4, factors=16)
    assert costs.traffic_per_iteration == 2 * 750 * 17 * 4


def test_doctor_counts_ranks_and_names_crowding(comm):
    facts = alswr.doctor(comm=comm, threads=1000)
    assert sum(facts["ranks_per_host"].values()) == comm.size
    assert f"runs {1000 * comm.size} threads" in facts["advice"][0]
    assert ("exchange_bytes_per_second" in facts) == (comm.size > 1)
