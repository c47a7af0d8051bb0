"""A small shop with awkward ids and every kind of detail, for the tests of search."""

import numpy as np
import polars as pl

AWKWARD = [
    *("two words", 'say "hi"', "back\\slash\\", "a:b", "x,y", "a|7", "*", "-1", "007", "7"),
    *("AND", "${user.home}", "{!lucene}*:*", "(a OR b)^9", "ünï 日本 🎬", "A", "a", "x" * 600),
]
ITEMS = AWKWARD + [f"item{number}" for number in range(60)]
GENRES = ["Drama", "Sci-Fi", "Film, Noir", 'the "best"', "${x}"]


def events(seed, count, items=ITEMS, users=150):
    """Users favour a stretch of the items, so that there is something to learn."""
    random = np.random.default_rng(seed)
    user = random.integers(users, size=count)
    item = (user * 7 + random.geometric(0.15, count)) % len(items)
    return pl.DataFrame({"user": user, "item": pl.Series(items).gather(item)})


def details():
    """The last few items have no row, and some cells are empty."""
    random, count = np.random.default_rng(5), len(ITEMS) - 4

    def some(values):
        return [values[place] for place in random.integers(len(values), size=count)]

    placed = random.random(count) < 0.8
    return pl.DataFrame(
        {
            "item": ITEMS[:count],
            "title": some(["The Red Shoes", "Red River", "Blue Velvet", "long " * 9000, None]),
            "genres": [
                "|".join(random.choice(GENRES, size, replace=False)) or None
                for size in random.integers(3, size=count)
            ],
            "score": some([1, 2, None]),
            "Available From": some([None, "2001-01-01", "2020-06-01", "2200-01-01"]),
            "available_until": some([None, "2020-06-01", "2021-01-01", "2300-01-01"]),
            "lat": pl.Series(np.where(placed, random.uniform(50, 54, count), np.nan)),
            "lon": pl.Series(np.where(placed, random.uniform(11, 15, count), np.nan)),
        }
    )


def assert_same_lists(found, expected, everything):
    """Equal scores at each rank, and each item's own score, so near ties may fall either way.

    `everything` is the expected table without a limit on its length.
    """
    assert found.schema == expected.select(found.columns).schema
    assert found.select("user", "rank", "source").equals(expected.select("user", "rank", "source"))
    np.testing.assert_allclose(found["score"], expected["score"], rtol=1e-3)
    assert not found.select("user", "item").is_duplicated().any()
    own = found.join(everything, ["user", "item"], "left")
    assert own["source"].equals(own["source_right"], check_names=False)
    voted = own.filter(source="model")
    np.testing.assert_allclose(voted["score"], voted["score_right"], rtol=1e-3)
    popular = (table.filter(source="popular")["item"] for table in (found, expected))
    assert next(popular).equals(next(popular))
