"""A few users, from light to heavy: what each has, and what the model lists for them."""

from typing import Any

import numpy as np
import polars as pl

from alswr.evaluation.report.titles import NO_TITLES, titles_of
from alswr.io.options import ReadOptions
from alswr.io.tables import read_items
from alswr.parallel.frames import gather_frame
from alswr.ranking.recommender import Recommender

_USERS = 4
_CANDIDATES = 200
_SHOWN = 5


def sample_lists(model: Recommender, items: Any, reading: ReadOptions) -> list[dict[str, Any]]:
    """Collective. For each user, `has` and `gets` are rows of item, title and a number."""
    group, item_ids = model.group, model.all_item_ids()
    titles = NO_TITLES if items is None else titles_of(read_items(group, items, reading, item_ids))
    # This is no error, which would throw away the work that the page is about.
    if items is not None and not titles["item"].is_in(item_ids.cast(pl.String).implode()).any():
        group.say(f"--items has no title for any of the model's items, such as {item_ids[0]}")
    candidates = np.unique(np.linspace(0, model.users.total - 1, _CANDIDATES).astype(np.int32))
    seen = model.seen_by(candidates)
    quantiles = (np.arange(_USERS) + 0.5) / _USERS * len(candidates)
    rows = np.argsort(seen.counts, kind="stable")[np.unique(quantiles.astype(int))]
    users, popularity = (
        model.users.as_given(model.users.names(candidates[rows])).to_list(),
        model.popularity(),
    )
    lists = gather_frame(group, model.recommend(users=users, top=_SHOWN))

    def titled(frame: pl.DataFrame) -> list[dict[str, Any]]:
        named = frame.cast({"item": pl.String})
        return named.join(titles, "item", "left", maintain_order="left").to_dicts()

    samples = []
    for user, row in zip(users, rows, strict=True):
        own = seen.block(row, row + 1)
        columns, values = own.columns, own.values
        best = np.lexsort((-popularity[columns].astype(float), -values))[:_SHOWN]
        has = pl.DataFrame({"item": item_ids.gather(columns[best]), "number": values[best]})
        gets = lists.filter(user=user).select("item", "source", number="score")
        samples.append(
            {"user": user, "count": len(columns), "has": titled(has), "gets": titled(gets)}
        )
    return samples
