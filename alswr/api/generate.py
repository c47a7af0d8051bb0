from dataclasses import dataclass

import polars as pl

from alswr.api.load import group_of
from alswr.api.outputs import TableOutput, table_writer
from alswr.calls import Call, function_of
from alswr.datasets.options import GenerateOptions
from alswr.datasets.synthetic import generate_ratings
from alswr.inputs import Place
from alswr.parallel.options import RankOptions


@dataclass(frozen=True, eq=False, repr=False)
class Generate(Call, GenerateOptions, TableOutput, RankOptions):
    output: Place | None = None


@function_of(Generate)
def generate(call: Generate) -> pl.DataFrame:
    """Make skewed low-rank ratings of any size, for trials and benchmarks."""
    group = group_of(call)
    write = table_writer(group, call.part(TableOutput), [])
    return write(generate_ratings(group, call.part(GenerateOptions)))
