from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from alswr.api.evaluate import evaluate
from alswr.api.load import group_of
from alswr.api.train import train
from alswr.calls import Call, function_of
from alswr.datasets.options import GenerateOptions
from alswr.datasets.synthetic import generate_ratings, item_genres, item_ids
from alswr.inputs import Part
from alswr.models.als.model import AlsModel
from alswr.parallel.frames import gather_frame
from alswr.parallel.options import RankOptions

_SIZE = GenerateOptions(users=3000, items=600, ratings=200_000)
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
    model: AlsModel
    figures: dict[str, Any]
    favourites: pl.DataFrame
    lists: pl.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class RunDemo(Call, RankOptions):
    pass


@function_of(RunDemo)
def demo(call: RunDemo) -> Demo:
    """Make up film ratings, then train, evaluate and recommend. Every rank gets whole tables."""
    group, films = group_of(call), _films()
    ratings = pl.concat(generate_ratings(group, _SIZE)).select(
        user="viewer-" + pl.col("user").cast(pl.String).str.zfill(4),
        item=pl.col("item").replace_strict(
            item_ids(np.arange(len(films)), len(films)), films["item"]
        ),
        rating="rating",
    )
    is_test = pl.int_range(pl.len()) % 10 == 9
    training, test = ratings.filter(~is_test), ratings.filter(is_test)

    def trained(purpose: str, *, implicit: bool) -> AlsModel:
        group.say(f"\nTraining {purpose}")
        return train(
            Part(training), factors=32, implicit=implicit, comm=call.comm, threads=call.threads
        )

    rater = trained("an explicit model, to predict ratings", implicit=False)
    model = trained("an implicit model, to predict what gets watched", implicit=True)
    errors, figures = (evaluate(own, Part(test)) for own in (rater, model))
    figures |= {name: errors[name] for name in ("rmse", "mae", "scored", "unknown", "ratings")}
    figures["baseline"] |= {name: errors["baseline"][name] for name in ("rmse", "mae")}
    favourites = gather_frame(group, training.filter(pl.col("user").is_in(_VIEWERS)))
    favourites = favourites.sort("user", "rating", "item", descending=[False, True, False])
    favourites = favourites.group_by("user", maintain_order=True).head(3)
    return Demo(
        model,
        figures,
        favourites.join(films, on="item", maintain_order="left"),
        gather_frame(group, model.recommend(_VIEWERS, top=5, items=films)),
    )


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
