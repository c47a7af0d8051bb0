"""Requests that a process makes of itself before it serves."""

from contextlib import suppress

import numpy as np
import polars as pl

from alswr.errors import InputError
from alswr.serving.http.answers import similar
from alswr.serving.http.listing import lists_for
from alswr.serving.http.requests import (
    ListRequest,
    SimilarRequest,
)
from alswr.serving.http.servable import Servable


def warm_up(servable: Servable) -> None:
    """Prepare the model's tables and load the kernels, so that no request waits for that."""
    model = servable.model
    users = model.users.local.head(8).cast(pl.String).to_list()
    item = str(model.all_item_ids()[int(np.argmax(model.popularity()))])
    stored = [ListRequest(user=user) for user in users]
    fresh = [
        ListRequest(history={item: 1.0}, allow=[item]),
        *[ListRequest(history={item: 1.0})] * 7,
    ]
    for requests in (stored[:1], stored):
        lists_for(servable, None, requests)
    with suppress(InputError):  # not every kind takes histories
        for requests in (fresh[:1], fresh, [ListRequest(history=[])]):
            lists_for(servable, None, requests)
    with suppress(InputError):  # or has neighbours
        similar(servable, None, SimilarRequest(item=item))
