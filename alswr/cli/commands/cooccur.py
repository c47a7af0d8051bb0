from typing import Annotated

from alswr.cli.common import ModelOut, Reading, Running, RunOptions, flags, saving, started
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
    with started(running) as group:
        from alswr.api.cooccur import cooccur_model

        others = [named.partition("=")[2] for named in actions.also or ()]
        save = saving(group, running, output, [input, actions.items, *others])
        save(cooccur_model(group, input, reading, actions, options))
