from typing import Any

import polars as pl

from alswr.datasets.options import GenerateOptions
from alswr.datasets.synthetic import generate_ratings
from alswr.io.options import WriteOptions
from alswr.io.output import open_output
from alswr.parallel.world import join
from alswr.settings import from_keywords


def generate(
    output: Any = None, *, comm: Any = None, threads: int | None = None, **options: Any
) -> pl.DataFrame | None:
    """Make skewed low-rank ratings: written to `output` in bounded memory, or else returned.

    The options are `users`, `items`, `ratings` and `seed`.
    """
    size, writing = from_keywords(options, GenerateOptions, WriteOptions)
    group = join(comm, threads)
    if output is None:
        return pl.concat(generate_ratings(group, size))
    open_output(group, output, writing, []).write(generate_ratings(group, size))
    return None
