from typing import Annotated

from alswr.cli.common import ModelOut, Reading, Running, RunOptions, flags, print_json, started
from alswr.options.cooccurrence import ActionOptions, CooccurOptions
from alswr.options.reading import ReadOptions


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
        from alswr.io.files import check_writable
        from alswr.io.places import shown

        others = [named.partition("=")[2] for named in actions.also or ()]
        with group.agreed():
            if group.is_root:
                check_writable(output, [input, actions.items, *others])
        model = cooccur_model(group, input, reading, actions, options)
        model.save(output)
        group.say(f"Saved {shown(output)}")
        if running.json:
            print_json(group, model.facts())
