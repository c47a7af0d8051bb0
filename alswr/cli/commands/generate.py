from typing import Annotated

import alswr
from alswr.cli.common import Out, Running, RunOptions, Writing, flags, started
from alswr.datasets.options import GenerateOptions
from alswr.io.options import WriteOptions


def generate(
    *,
    output: Out = None,
    size: Annotated[GenerateOptions, flags("Size")] = GenerateOptions(),
    writing: Writing = WriteOptions(),
    running: Running = RunOptions(),
) -> None:
    """Write skewed low-rank ratings of any size, for trials and benchmarks.

    Example: alswr generate -o ratings.csv --users 138493 --items 26744 --ratings 20000000
    """
    with started(running) as run:
        run.table(alswr.generate, size, writing, output=output)
