from typing import Annotated

import alswr
from alswr.cli.common import Out, Reading, Running, RunOptions, Writing, flags, started
from alswr.io.options import ReadOptions, WriteOptions
from alswr.ranking.options import ListRules, RecommendOptions


def recommend(
    model: str,
    /,
    *,
    output: Out = None,
    options: Annotated[RecommendOptions, flags("Lists")] = RecommendOptions(),
    rules: Annotated[ListRules, flags("Rules on the details in --items", 2)] = ListRules(),
    reading: Reading = ReadOptions(),
    writing: Writing = WriteOptions(),
    running: Running = RunOptions(),
) -> None:
    """List the best items for every user, for some, or for a fresh history.

    Example: alswr recommend model.h5 --user 1 --items movies.csv

    Args:
        model: A model of any kind.
    """
    with started(running) as run:
        run.table(alswr.recommend, model, options, rules, reading, writing, output=output)
