from typing import Annotated

import alswr
from alswr.cli.common import ModelOut, Reading, Running, RunOptions, flags, started
from alswr.datasets.options import TableOptions, TextOptions
from alswr.evaluation.page_options import PageOptions
from alswr.io.options import ReadOptions
from alswr.models.svd.options import SvdOptions


def svd(
    source: str,
    /,
    *,
    output: ModelOut,
    options: Annotated[SvdOptions, flags("Decomposition")] = SvdOptions(),
    page: Annotated[PageOptions, flags("Report", 3)] = PageOptions(),
    layout: Annotated[TableOptions, flags("Documents and embeddings", 4)] = TableOptions(),
    text: Annotated[TextOptions, flags("Text", 5)] = TextOptions(),
    reading: Reading = ReadOptions(),
    running: Running = RunOptions(),
) -> None:
    """Find a matrix's largest singular values and their vectors, and save them as a model.

    Example: alswr svd articles.csv --text-col body --rank 100 -o topics.h5

    Args:
        source: Interactions or a sparse matrix, documents (with --text-col), or vectors (.npy, a
            column of lists, or a model's items).
    """
    with started(running) as run:
        run.model(alswr.svd, source, options, page, layout, text, reading, output=output)
