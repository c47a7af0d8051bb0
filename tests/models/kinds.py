"""A small model of every registered kind, for the tests that all of them must pass."""

import numpy as np
import polars as pl

import alswr
from alswr.datasets.dataset import load_dataset
from alswr.parallel.group import Group
from alswr.ranking.interactions import Interactions
from tests.support.outside_kind import Bestsellers

_random = np.random.default_rng(0)
_users = _random.integers(40, size=500)
ROWS = pl.DataFrame(
    {
        "user": _users,
        "item": (_users + _random.geometric(0.2, 500)) % 25,
        "rating": _random.integers(1, 6, 500).astype(float),
        "time": 1_700_000_000 + 3600 * np.arange(500),
    }
).unique(["user", "item"], keep="first", maintain_order=True)
TRAIN, TEST = ROWS[:-40], ROWS[-40:]


def bestsellers(rows, comm=None):
    matrix = load_dataset(Group(comm), rows).matrix("last")
    return Bestsellers(Interactions.of(matrix.users, matrix.items, matrix.by_user), 0.5)


def als(**settings):
    fixed = {"factors": 6, "reg": 0.1, "iterations": 4, **settings}
    return lambda rows, comm=None: alswr.train(rows, comm=comm, **fixed)


def cooccurrence(rows, comm=None):
    return alswr.cooccur(rows, also={"view": rows.reverse().head(200)}, comm=comm)


def hybrid(rows, comm=None):
    also = {"view": rows.reverse().head(200)}
    return alswr.hybrid(rows, also=also, parts="indicators,next,als,trend,repeat", comm=comm)


def svd(**settings):
    return lambda rows, comm=None: alswr.svd(rows, rank=5, comm=comm, **settings)


FITS = {
    "hybrid": hybrid,
    "als explicit": als(explicit=True),
    "als implicit": als(implicit=True, alpha=2),
    "cooccurrence": cooccurrence,
    "svd": svd(pca=True),
    "bestsellers": bestsellers,
}
"""Each name starts with its kind."""
