from typing import Annotated

import alswr
from alswr.cli.common import Out, Reading, Running, RunOptions, Writing, flags, started
from alswr.io.options import ReadOptions, WriteOptions
from alswr.models.options import ExplainOptions


def explain(
    model: str,
    /,
    *,
    options: Annotated[ExplainOptions, flags("Explaining")] = ExplainOptions(),
    output: Out = None,
    reading: Reading = ReadOptions(),
    writing: Writing = WriteOptions(),
    running: Running = RunOptions(),
) -> None:
    """Show what each item in a user's history adds to one item's score.

    A last row with no item holds the rest, so that the rows sum to the score.

    Example: alswr explain model.h5 --user 1 --item 318 --items movies.csv

    Args:
        model: A saved model.
    """
    with started(running) as run:
        run.table(alswr.explain, model, options, reading, writing, output=output)
