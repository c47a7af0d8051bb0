"""The main job on made-up film ratings."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from alswr.api.cooccur import cooccur
from alswr.api.evaluate import evaluate
from alswr.api.hybrid import hybrid
from alswr.api.load import group_of
from alswr.api.split import split
from alswr.api.train import train
from alswr.calls import Call, function_of
from alswr.datasets.options import GenerateOptions
from alswr.datasets.synthetic import generate_ratings, item_genres, item_ids
from alswr.inputs import Part
from alswr.models.hybrid.model import HybridModel
from alswr.parallel.frames import gather_frame
from alswr.parallel.group import Group
from alswr.parallel.options import RankOptions
from alswr.progress import log

# Small, as a first run must also compile the kernels.
_SIZE = GenerateOptions(users=1000, items=192, ratings=40_000)
_FIRST_DAY, _DAY = 1_704_067_200, 86_400
_VIEWERS = ["viewer-0001", "viewer-0002", "viewer-0003"]
# For each genre, what its films are about.
_SUBJECTS = {
    "Western": "Saddle",
    "Science fiction": "Orbit",
    "Horror": "Crypt",
    "Romance": "Embrace",
    "Crime": "Alibi",
    "Comedy": "Mishap",
    "War": "Trench",
    "Fantasy": "Dragon",
    "Musical": "Encore",
    "Sport": "Rematch",
    "Nature": "Glacier",
    "Spy": "Cipher",
}
_MOODS = ["Last", "Silent", "Golden", "Hidden", "Midnight", "Broken", "Distant", "Crimson"]


class Demo(NamedTuple):
    model: HybridModel
    figures: dict[str, Any]
    """As from `evaluate`: the hybrid's, all models' under "results", and ALS's rating errors."""
    favourites: pl.DataFrame
    lists: pl.DataFrame
    """With the columns `because` and `part`, which name the largest share of each score."""


@dataclass(frozen=True, eq=False, repr=False)
class RunDemo(Call, RankOptions):
    pass


@function_of(RunDemo)
def demo(call: RunDemo) -> Demo:
    """Make up film ratings, then train, evaluate and recommend. Every rank gets whole tables.

    The result has the hybrid as `model`, the `figures` of all the models, and three viewers'
    `favourites` and `lists`.
    """
    group, films = group_of(call), _films()
    ranks: dict[str, Any] = {"comm": call.comm, "threads": call.threads}
    group.say(
        f"1/3 Making up {_SIZE.ratings:,} ratings of {_SIZE.items} films by {_SIZE.users:,} viewers"
        "\nEach viewer favours two genres, and watches a series in order"
    )
    with _unlogged():
        training, test = split(Part(_ratings(group, films)), by="last", **ranks)
    group.say(
        "\n2/3 Fitting the hybrid, with no options, to all but each viewer's last film"
        "\nIt tunes each of its parts and then weighs them. This is the longest step"
    )
    model = hybrid(Part(training), **ranks)
    group.say("\n3/3 Fitting the other models, and testing all of them on those last films")
    with _unlogged():
        rivals = train(Part(training), implicit=True, **ranks), cooccur(Part(training), **ranks)
        figures = evaluate(model, Part(test)) | evaluate([model, *rivals], Part(test))
        errors = evaluate(train(Part(training), factors=32, **ranks), Part(test))
        lists = _explained(model, gather_frame(group, model.recommend(_VIEWERS, 5, items=films)))
    figures |= {name: errors[name] for name in ("rmse", "mae", "scored", "unknown", "ratings")}
    figures["baseline"] |= {name: errors["baseline"][name] for name in ("rmse", "mae")}
    favourites = gather_frame(group, training.filter(pl.col("user").is_in(_VIEWERS)))
    favourites = favourites.select("user", "item", rating="value")
    favourites = favourites.sort("user", "rating", "item", descending=[False, True, False])
    favourites = favourites.group_by("user", maintain_order=True).head(3)
    return Demo(model, figures, favourites.join(films, on="item", maintain_order="left"), lists)


def _ratings(group: Group, films: pl.DataFrame) -> pl.DataFrame:
    """This rank's share. A viewer starts each series at a random time, and sees a film a day."""
    rows = pl.concat(generate_ratings(group, _SIZE))
    places = np.argsort(item_ids(np.arange(len(films)), len(films)))[rows["item"].to_numpy() - 1]
    series_count = len(_SUBJECTS) * len(_MOODS)
    sequels, series = np.divmod(places, series_count)
    starts = np.random.default_rng(0).integers(0, 365 * _DAY, (_SIZE.users, series_count))
    return rows.select(
        user="viewer-" + pl.col("user").cast(pl.String).str.zfill(4),
        item=films["item"].gather(places),
        rating="rating",
        time=_FIRST_DAY + starts[rows["user"].to_numpy() - 1, series] + sequels * _DAY,
    )


def _explained(model: HybridModel, lists: pl.DataFrame) -> pl.DataFrame:
    """Collective. Every rank has the whole of `lists`."""
    largest = [model.explain(*pair)[:1] for pair in lists.select("user", "item").rows()]
    reasons = gather_frame(model.group, pl.concat(largest))
    return lists.with_columns(because=reasons["item"], part=reasons["part"])


@contextmanager
def _unlogged() -> Iterator[None]:
    """Keeps the side jobs' many lines from burying the hybrid's, unless all detail is wanted."""

    def is_wanted(record: logging.LogRecord) -> bool:
        is_progress = record.levelno == logging.INFO and record.module != "compiling"
        return not is_progress or log.isEnabledFor(logging.DEBUG)

    log.addFilter(is_wanted)
    try:
        yield
    finally:
        log.removeFilter(is_wanted)


def _films() -> pl.DataFrame:
    """In order of popularity."""
    films = []
    for rank, number in enumerate(item_genres(np.arange(_SIZE.items))):
        genre = list(_SUBJECTS)[number]
        sequel, mood = divmod(rank // len(_SUBJECTS), len(_MOODS))
        films.append(
            (f"The {_MOODS[mood]} {_SUBJECTS[genre]}" + f" {sequel + 1}" * bool(sequel), genre)
        )
    return pl.DataFrame(films, ["item", "genre"], orient="row")
