"""The real data sets as tasks: rows to train on, rows to find, and the figure that counts."""

from dataclasses import dataclass, field

import polars as pl

import alswr
from bench.common import REAL_DATA


@dataclass(frozen=True)
class Task:
    train: pl.DataFrame
    test: pl.DataFrame
    metric: str = "ndcg"
    top: int = 10
    horizon: str | None = None
    also: dict | None = None
    rules: dict = field(default_factory=dict)

    def hybrid(self, **options):
        return alswr.hybrid(self.train, **{"also": self.also, "horizon": self.horizon} | options)

    def score(self, model=None, lists=None):
        rules = self.rules if lists is None else {}
        return alswr.evaluate(model, self.test, top=self.top, lists=lists, **rules)[self.metric]


def pairs(name):
    return pl.read_csv(
        REAL_DATA / name, separator="\t", has_header=False, new_columns=["user", "item"]
    )


def given(folder, *figure):
    sides = (pl.read_csv(REAL_DATA / folder / f"{side}.csv.gz") for side in ("train", "test"))
    return Task(*sides, *figure)


def gowalla():
    return Task(pairs("gowalla/train.tsv.gz"), pairs("gowalla/test.tsv.gz"), "recall", 20)


def retail(**rules):
    sides = alswr.split(REAL_DATA / "retail" / "invoices.csv.gz", at="2011-11-10")
    return Task(*sides, horizon="30d", rules=rules)


def tmall():
    also = {
        name: pairs(f"tmall/{name}.train.tsv.gz").with_columns(pl.col("item") + 10**6)
        for name in ("view", "cart")
    }
    sides = (pairs(f"tmall/buy.{side}.tsv.gz") for side in ("train", "test"))
    return Task(*sides, "hit_rate", also=also)


def split_here(name, by, horizon=None):
    """Every rating or count is taken as a like."""
    return Task(*alswr.split(REAL_DATA / name, by=by, value_col="none"), horizon=horizon)


MOVIES, TWEETS = "ml-latest-small/ratings.csv", "movietweetings/ratings.dat"
TASKS = {
    "Gowalla, Recall@20": gowalla,
    "Steam, NDCG@10": lambda: given("steam"),
    "Beauty, next item, Recall@10": lambda: given("beauty", "recall"),
    "Retail, 30d, new pairs, NDCG@10": retail,
    "Retail, 30d, with repeats, NDCG@10": lambda: retail(include_seen=True),
    "Tmall, HR@10": tmall,
    "ml-latest-small, next item, NDCG@10": lambda: split_here(MOVIES, "last"),
    "ml-latest-small, cut in time, NDCG@10": lambda: split_here(MOVIES, "time"),
    "ml-latest-small, any item, NDCG@10": lambda: split_here(MOVIES, "user", "any"),
    "MovieTweetings, next item, NDCG@10": lambda: split_here(TWEETS, "last"),
    "MovieTweetings, cut in time, NDCG@10": lambda: split_here(TWEETS, "time"),
    "Last.fm, NDCG@10": lambda: split_here("lastfm/user_artists.dat", "user"),
}
