import json
from typing import Annotated

import alswr
from alswr.cli.common import Out, Reading, Running, RunOptions, Writing, flags, started
from alswr.clustering.options import CentroidFiles, ClusterOptions
from alswr.datasets.options import TableOptions, TextOptions
from alswr.evaluation.page_options import PageOptions
from alswr.io.options import ReadOptions, WriteOptions


def cluster(
    source: str,
    /,
    *,
    output: Out = None,
    options: Annotated[ClusterOptions, flags("Clusters")] = ClusterOptions(),
    files: Annotated[CentroidFiles, flags("Centroids", 2)] = CentroidFiles(),
    page: Annotated[PageOptions, flags("Report", 3)] = PageOptions(),
    layout: Annotated[TableOptions, flags("Documents and embeddings", 4)] = TableOptions(),
    text: Annotated[TextOptions, flags("Text", 5)] = TextOptions(),
    reading: Reading = ReadOptions(),
    writing: Writing = WriteOptions(),
    running: Running = RunOptions(),
) -> None:
    """Put each row in a cluster, by k-means, streaming k-means or spectral clustering.

    Example: alswr cluster articles.csv --text-col body --clusters 20 --report topics.html

    Args:
        source: A model, interactions, documents (with --text-col), embeddings (.npy, or a column of
            lists), or for the method spectral a table of id, neighbor, score.
    """
    with started(running) as run:
        from alswr.parallel.frames import gather_frame

        settings = options, files, page, layout, text, reading, writing
        is_inline = run.json and output in (None, "-")
        found = run.call(
            alswr.cluster, source, *settings, output=None if is_inline else output or "-"
        )
        if is_inline:
            table = json.loads(gather_frame(run.group, found).write_json())
            run.print_json({**found.facts, "table": table})
        elif run.json:
            run.print_json(found.facts)
