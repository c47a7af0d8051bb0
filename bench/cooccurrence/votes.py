"""How well the ways of voting rank, on real data. python -m bench.cooccurrence.votes"""

import numpy as np
import polars as pl

import alswr
from bench.common import REAL_DATA, print_table

SPLIT_HERE = {
    "ml-latest-small": ("ml-latest-small/ratings.csv", ",", (0, 1)),
    "Last.fm": ("lastfm/user_artists.dat", "\t", (0, 1)),
    "MovieTweetings": ("movietweetings/ratings.dat", ":", (0, 2)),
}


def pairs(name, separator="\t", columns=(0, 1)):
    table = pl.read_csv(REAL_DATA / name, separator=separator, has_header=False, infer_schema=False)
    user, item = (pl.nth(place).cast(pl.Int64, strict=False) for place in columns)
    return table.select(user=user, item=item).drop_nulls()


def splits():
    yield "Gowalla", pairs("gowalla/train.tsv.gz"), pairs("gowalla/test.tsv.gz")
    for name, layout in SPLIT_HERE.items():
        table = pairs(*layout)
        held = pl.Series(np.random.default_rng(0).random(len(table)) < 0.2)
        yield name, table.filter(~held), table.filter(held)


def figures(train, test, top, metric, **options):
    models = (alswr.cooccur(train, votes=votes, **options) for votes in ("shared", "sum"))
    return [alswr.evaluate(model, test, top=top)[metric] for model in models]


def tmall():
    buys, test = pairs("tmall/buy.train.tsv.gz"), pairs("tmall/buy.test.tsv.gz")
    same = {name: pairs(f"tmall/{name}.train.tsv.gz") for name in ("view", "cart")}
    distinct = {name: own.with_columns(pl.col("item") + 10**6) for name, own in same.items()}
    for name, also in (
        ("purchases alone", None),
        ("with views and carts, under other ids", distinct),
        ("with views and carts", same),
    ):
        yield name, *figures(buys, test, 10, "hit_rate", also=also)


if __name__ == "__main__":
    lines = ((name, *figures(train, test, 20, "recall")) for name, train, test in splits())
    _, train, test = list(splits())[1]
    genres = {"items": REAL_DATA / "ml-latest-small" / "movies.csv", "attribute": "genres"}
    with_genres = "ml-latest-small, with genres", *figures(train, test, 20, "recall", **genres)
    print_table(("Recall@20", "shared", "sum"), [*lines, with_genres])
    print()
    print_table(("HR@10 on Tmall", "shared", "sum"), tmall())
