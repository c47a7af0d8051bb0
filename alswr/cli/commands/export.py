from typing import Annotated

import alswr
from alswr.cli.common import Out, Running, RunOptions, Writing, flags, started
from alswr.io.options import WriteOptions
from alswr.models.options import ExportOptions


def export(
    model: str,
    /,
    *,
    output: Out = None,
    options: Annotated[ExportOptions, flags("Exporting")] = ExportOptions(),
    writing: Writing = WriteOptions(),
    running: Running = RunOptions(),
) -> None:
    """Write a model's factors or indicators as a table, or as a model for Spark.

    Example: alswr export model.h5 --of items -o items.parquet

    Args:
        model: A saved model.
    """
    with started(running) as run:
        run.table(alswr.export, model, options, writing, output=output)
