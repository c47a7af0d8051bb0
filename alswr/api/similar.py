from dataclasses import dataclass, field

import polars as pl

from alswr.api.outputs import TableOutput, in_slices, table_writer
from alswr.api.rows import check_layout, check_text_options, group_for, labeled_rows, with_models
from alswr.calls import Call, function_of
from alswr.datasets.options import TableOptions, TextOptions
from alswr.inputs import Table
from alswr.io.options import ReadOptions
from alswr.models.base import Model
from alswr.neighbors.options import SimilarOptions
from alswr.neighbors.table import neighbors_of
from alswr.parallel.options import RankOptions
from alswr.ranking.options import ListRules, NeighborLimits
from alswr.ranking.related import Neighborhood, ruled_neighbors


@dataclass(frozen=True, eq=False, repr=False)
class Similar(
    Call,
    SimilarOptions,
    NeighborLimits,
    ListRules,
    TableOptions,
    TextOptions,
    ReadOptions,
    TableOutput,
    RankOptions,
):
    source: Model | Table
    """A model, interactions, documents (with text_col), or embeddings: an array, a .npy file or a
    column of lists."""
    against: Model | Table | None = field(default=None, kw_only=True)
    """Look for the neighbours in this other source of the same kind."""


@function_of(Similar)
def similar(call: Similar) -> pl.DataFrame:
    """Each row's exact nearest neighbours: this rank's part of id, rank, neighbor, score."""
    group = group_for(call.source, call)
    options, reading = call.part(SimilarOptions), call.part(ReadOptions)
    layout, text = call.part(TableOptions), call.part(TextOptions)
    sources = [own for own in (call.source, call.against) if own is not None]
    given = with_models(group, sources, options.of)
    inputs = [call.source, call.against, *given, call.allow, call.deny, call.items, reading]
    write = table_writer(group, call.part(TableOutput), inputs)
    limits, rules = call.part(NeighborLimits), call.part(ListRules)
    if len(given) == 1 and isinstance(given[0], Model):
        check_text_options(given, text)
        check_layout(given, layout)
        found = given[0].related(options, limits, rules, reading)
    else:
        rows, *against = labeled_rows(group, given, options.of, layout, text, reading)
        others = against[0] if against else None
        candidates = (others or rows).ids
        near = Neighborhood(
            lambda asked, allowed: neighbors_of(rows, asked, others, "cosine", allowed),
            *(rows.ids, candidates, candidates.gathered),
        )
        found = ruled_neighbors(near, options, limits, rules, reading)
    return write(in_slices(found, call))
