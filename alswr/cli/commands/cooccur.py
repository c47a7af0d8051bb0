from typing import Annotated

import alswr
from alswr.cli.common import ModelOut, Reading, Running, RunOptions, flags, started
from alswr.io.options import ReadOptions
from alswr.models.cooccurrence.options import ActionOptions, CooccurOptions


def cooccur(
    input: str,
    /,
    *,
    output: ModelOut,
    options: Annotated[CooccurOptions, flags("Indicators")] = CooccurOptions(),
    actions: Annotated[ActionOptions, flags("Other actions", 2)] = ActionOptions(),
    reading: Reading = ReadOptions(),
    running: Running = RunOptions(),
) -> None:
    """Find what goes with each item, in its own action and in any others.

    Example: alswr cooccur purchases.csv --also view=views.csv -o model.h5

    Args:
        input: A file, folder, glob or URL of user, item[, value[, time]] rows.
    """
    with started(running) as run:
        run.model(alswr.cooccur, input, options, actions, reading, output=output)
