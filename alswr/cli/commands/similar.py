from typing import Annotated

from alswr.cli.common import (
    Out,
    Reading,
    Running,
    RunOptions,
    Writing,
    flags,
    started,
    table_writer,
)
from alswr.datasets.options import TableOptions, TextOptions
from alswr.io.options import ReadOptions, WriteOptions
from alswr.neighbors.options import SimilarOptions

_ROWS = 1 << 19


def similar(
    source: str,
    /,
    *,
    output: Out = None,
    against: str | None = None,
    options: Annotated[SimilarOptions, flags("Neighbours")] = SimilarOptions(),
    layout: Annotated[TableOptions, flags("Documents and embeddings", 2)] = TableOptions(),
    text: Annotated[TextOptions, flags("Text", 3)] = TextOptions(),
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
    with started(running) as group:
        from alswr.api.similar import find_similar

        write = table_writer(group, running, output, writing, [source, against, reading])
        found = find_similar(group, source, against, options, layout, text, reading)
        write(found[start : start + _ROWS] for start in range(0, len(found) or 1, _ROWS))
