"""A made-up shop in which taste follows what the items' details say."""

import numpy as np
import polars as pl

KINDS, USERS, ITEMS, USED = 4, 240, 160, 120


def _made():
    rng = np.random.default_rng(0)
    kind, taste = np.arange(ITEMS) % KINDS, np.arange(USERS) % KINDS
    words = rng.integers(8, size=(ITEMS, 4)) + 8 * kind[:, None]
    details = pl.DataFrame(
        {
            "item": np.arange(ITEMS),
            "shelf": [f"shelf {own}|all" for own in kind],
            "about": [" ".join(f"w{word}" for word in own) for own in words],
            "photo": np.eye(KINDS)[kind] + rng.normal(5, 0.1, (ITEMS, KINDS)),
            "noise": [f"n{own}" for own in rng.integers(30, size=ITEMS)],
        }
    )
    suits = taste[:, None] == kind
    users, items = np.nonzero(rng.random(suits.shape) < np.where(suits, 0.2, 0.002))
    clicks = pl.DataFrame({"user": users, "item": items})
    users, items = np.nonzero(rng.random(suits.shape) < np.where(suits, 0.2, 0.06))
    stars = 2 + 2 * suits[users, items] + rng.normal(0, 0.5, len(users))
    return details, clicks, pl.DataFrame({"user": users, "item": items, "rating": stars})


DETAILS, _clicks, _ratings = _made()
_is_used = pl.col("item") < USED
CLICKS, NEW_CLICKS = _clicks.filter(_is_used), _clicks.filter(~_is_used)
RATINGS, NEW_RATINGS = _ratings.filter(_is_used), _ratings.filter(~_is_used)


def share_that_suits(group, lists):
    """Of the listed items, those of their user's favourite kind."""
    suits = int((lists["user"] % KINDS == lists["item"] % KINDS).sum())
    return group.sum(suits) / group.sum(len(lists))
