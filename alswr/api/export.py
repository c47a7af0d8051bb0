from collections.abc import Iterator
from typing import Any

import polars as pl

from alswr.api.load import as_model
from alswr.compat.spark import write_spark_model
from alswr.datasets.origin import as_inputs
from alswr.errors import InputError
from alswr.io.options import WriteOptions
from alswr.io.output import open_output
from alswr.models.als.model import AlsModel
from alswr.models.exporting import factor_frames, indicator_frames
from alswr.models.options import ExportOptions
from alswr.settings import from_keywords


def export(
    model: Any, output: Any = None, *, comm: Any = None, threads: int | None = None, **options: Any
) -> pl.DataFrame | None:
    """A model's factors or indicators: written to `output`, or else returned as a table.

    `model` is a model or its path. With format="spark", `output` is a folder for ALSModel.load.
    """
    own, writing = from_keywords(options, ExportOptions, WriteOptions)
    loaded = as_model(model, comm, threads, only_factors=True)
    if output is None and own.format == "table":
        return pl.concat(_frames(loaded, own))
    export_model(loaded, output, own, writing, [model])
    return None


def export_model(
    model: Any, output: Any, options: ExportOptions, writing: WriteOptions, inputs: list[Any]
) -> None:
    """Collective."""
    if options.format == "table":
        open_output(model.group, output, writing, [*inputs, *as_inputs(model.origin)]).write(
            _frames(model, options)
        )
    elif not isinstance(model, AlsModel):
        raise InputError("Spark has no cooccurrence model; leave out --format to get a table")
    elif output in (None, "-") or writing != WriteOptions():
        raise InputError("--format spark writes a folder of Parquet files: give only -o FOLDER")
    else:
        write_spark_model(model, output, inputs)


def _frames(model: Any, options: ExportOptions) -> Iterator[pl.DataFrame]:
    return (factor_frames if isinstance(model, AlsModel) else indicator_frames)(model, options.of)
