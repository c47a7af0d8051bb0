from typing import Any

import polars as pl

from alswr.algorithms.synthetic import generate_ratings
from alswr.io.output import open_output
from alswr.options.generating import GenerateOptions
from alswr.options.keywords import from_keywords
from alswr.options.writing import WriteOptions
from alswr.parallel.world import join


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
