from dataclasses import dataclass

import polars as pl

from alswr.api.arguments import OnModel
from alswr.api.load import as_model
from alswr.api.outputs import TableOutput, row_count, table_writer
from alswr.calls import Call, function_of
from alswr.compat.spark import write_spark_model
from alswr.datasets.origin import with_origins
from alswr.errors import InputError
from alswr.inputs import Place
from alswr.io.options import REPLACEABLE
from alswr.models.factor_model import FactorModel
from alswr.models.options import ExportOptions
from alswr.needs import meet
from alswr.parallel.options import RankOptions


@dataclass(frozen=True, eq=False, repr=False)
class Export(Call, ExportOptions, TableOutput, RankOptions, OnModel):
    output: Place | None = None


@function_of(Export)
def export(call: Export) -> pl.DataFrame:
    """A model's factors or indicators. With format="spark", `output` is a folder for Spark."""
    model, writing = as_model(call.model, call, only_factors=True), call.part(TableOutput)
    if call.format == "table":
        return table_writer(model.group, writing, [call.model, model])(model.export_frames(call.of))
    if not isinstance(model, FactorModel):
        raise InputError(f"Spark has no {model.kind} model; leave out --format to get a table")
    allowed = TableOutput(output=call.output, replace=call.replace)
    if call.output is None or call.output == "-" or writing != allowed:
        raise InputError("--format spark writes a folder of Parquet files: give only -o FOLDER")
    meet(writing, REPLACEABLE)
    write_spark_model(model, call.output, with_origins([call.model, model]), replace=call.replace)
    return row_count(model.users.total + model.items.total)
