from typing import Annotated

import alswr
from alswr.cli.common import ModelOut, Reading, Running, RunOptions, flags, started
from alswr.io.options import ReadOptions
from alswr.models.features.options import NewItems


def fold_in(
    model: str,
    input: str | None = None,
    /,
    *,
    output: ModelOut,
    items: Annotated[NewItems, flags("New items")] = NewItems(),
    reading: Reading = ReadOptions(),
    running: Running = RunOptions(),
) -> None:
    """Add new users, items and ratings to an ALS or SVD model without fitting it again.

    Example: alswr fold-in model.h5 today.csv -o updated.h5

    Args:
        model: A model from train, tune or svd.
        input: A file, folder, glob or URL of the new user, item[, value[, time]] rows.
            It may be left out beside --items.
    """
    with started(running) as run:
        run.model(alswr.fold_in, model, input, items, reading, output=output)
