from typing import Annotated

import alswr
from alswr.cli.common import Out, Reading, Running, RunOptions, Writing, flags, started
from alswr.datasets.options import TableOptions, TextOptions
from alswr.io.options import ReadOptions, WriteOptions
from alswr.neighbors.options import SimilarOptions
from alswr.ranking.options import ListRules, NeighborLimits


def similar(
    source: str,
    /,
    *,
    output: Out = None,
    against: str | None = None,
    options: Annotated[SimilarOptions, flags("Neighbours")] = SimilarOptions(),
    limits: Annotated[NeighborLimits, flags("What may be listed", 2)] = NeighborLimits(),
    rules: Annotated[ListRules, flags("Rules on the details in --items", 3)] = ListRules(),
    layout: Annotated[TableOptions, flags("Documents and embeddings", 4)] = TableOptions(),
    text: Annotated[TextOptions, flags("Text", 5)] = TextOptions(),
    reading: Reading = ReadOptions(),
    writing: Writing = WriteOptions(),
    running: Running = RunOptions(),
) -> None:
    """List each row's exact nearest neighbours.

    Example: alswr similar articles.csv --text-col title --text-col body -o related.csv

    Args:
        source: A model, interactions, documents (with --text-col), or embeddings (.npy, or a
            column of lists).
        against: Look for the neighbours in this other source of the same kind.
    """
    with started(running) as run:
        settings = options, limits, rules, layout, text, reading, writing
        run.table(alswr.similar, source, *settings, against=against, output=output)
