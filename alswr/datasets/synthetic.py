"""Skewed low-rank ratings of any size, a bounded block at a time."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from alswr.datasets.options import GenerateOptions
from alswr.kernels import synthetic
from alswr.parallel.group import Group
from alswr.parallel.partition import offsets, spans
from alswr.progress import task

_BLOCK_RATINGS = 1 << 19
_ACTIVITY_SPREAD = 1.1  # of the logarithm of a user's number of ratings, as in MovieLens


def generate_ratings(group: Group, size: GenerateOptions) -> Iterator[pl.DataFrame]:
    """This rank's consecutive share of the user, item, rating rows. Ids count from 1."""
    blocks = min(size.users, -(-size.ratings // _BLOCK_RATINGS))
    share = group.share(blocks)
    if not share.size:
        yield pl.DataFrame(schema={"user": pl.Int64, "item": pl.Int64, "rating": pl.Float32})
    with task("Generating", share.size) as advance:
        for start, stop in spans(share.size, group.threads.count):
            numbers = range(share.start + start, share.start + stop)
            yield from group.threads.map(lambda block: _block(size, block, blocks), numbers)
            advance(stop - start)


def item_ids(ranks: np.ndarray, items: int) -> np.ndarray:
    """Scatters ranks of popularity over the ids, so that an id says nothing about its item."""
    stride = next(n for n in itertools.count(int(items * 0.618)) if math.gcd(n, items) == 1)
    return ranks * stride % items + 1


def item_genres(ranks: np.ndarray) -> np.ndarray:
    return ranks % synthetic.GENRES


def _block(size: GenerateOptions, block: int, blocks: int) -> pl.DataFrame:
    first, stop = (size.users * edge // blocks for edge in (block, block + 1))
    before, until = (size.ratings * edge // size.users for edge in (first, stop))
    rng = np.random.default_rng([size.seed, block])
    counts = _activity(rng, stop - first, until - before, size.items)
    ranks, ratings = np.empty(until - before, np.int64), np.empty(until - before, np.float32)
    spacing, taken = max(1, size.ratings // size.items), np.zeros(size.items, bool)
    synthetic.draw(before + offsets(counts), first, spacing, size.seed, taken, ranks, ratings)
    users = np.repeat(np.arange(first + 1, stop + 1), counts)
    return pl.DataFrame({"user": users, "item": item_ids(ranks, size.items), "rating": ratings})


def _activity(rng: np.random.Generator, users: int, ratings: int, items: int) -> np.ndarray:
    """Log-normal counts that sum to `ratings`."""
    mean = ratings / users
    most = min(items, max(items // 3, math.ceil(2 * mean)))
    counts = np.full(users, max(int(mean / 8), int(mean >= 1)))
    weights = rng.lognormal(0, _ACTIVITY_SPREAD, users)
    while left := ratings - counts.sum():
        weights[counts == most] = 0
        shares = np.cumsum(weights)
        shares = np.diff(np.rint(shares * (left / shares[-1])), prepend=0).astype(np.int64)
        counts = np.minimum(counts + shares, most)
    return counts
