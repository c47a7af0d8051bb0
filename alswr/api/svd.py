from dataclasses import asdict, dataclass
from typing import Any

from alswr.api.arguments import check_stopping
from alswr.api.outputs import ModelOutput, model_writer
from alswr.api.rows import (
    check_text_options,
    group_for,
    is_dense,
    labeled_rows,
    refuse_id_col,
    with_models,
)
from alswr.calls import Call, function_of
from alswr.datasets.matrices import pair_rows
from alswr.datasets.options import TableOptions, TextOptions
from alswr.datasets.origin import origin_of
from alswr.evaluation.page_options import PageOptions
from alswr.evaluation.report.components import components_page
from alswr.inputs import Table
from alswr.io.options import ReadOptions
from alswr.models.base import Model
from alswr.models.svd.fitting import fit_svd
from alswr.models.svd.model import SvdModel
from alswr.models.svd.options import SvdOptions
from alswr.parallel.options import RankOptions


@dataclass(frozen=True, eq=False, repr=False)
class Svd(
    Call, SvdOptions, PageOptions, TableOptions, TextOptions, ReadOptions, ModelOutput, RankOptions
):
    source: Model | Table
    """Interactions or a sparse matrix, documents (with text_col), or vectors: an array, a .npy
    file, a column of lists, or a model's items."""


@function_of(Svd)
def svd(call: Svd) -> SvdModel:
    """The largest singular values of a matrix and their vectors, as a model."""
    check_stopping(call.part(SvdOptions))
    group = group_for(call.source, call)
    layout, text, reading = call.part(TableOptions), call.part(TextOptions), call.part(ReadOptions)
    save = model_writer(group, call.output, [call.source, call.items, call.report])
    report = components_page(group, call.part(PageOptions), reading, [call.source, call.output])
    (source,) = given = with_models(group, [call.source], "items")
    check_text_options(given, text)
    described: dict[str, Any] = {"kind": "vectors", "layout": asdict(layout)}
    dataset = None
    if text.text_columns:
        described |= {"kind": "documents", "text": asdict(text) | {"text_col": text.text_columns}}
    if text.text_columns or is_dense(group, source, layout, reading):
        table = labeled_rows(group, given, "items", layout, text, reading)[0]
    else:
        refuse_id_col(layout)
        table, dataset = pair_rows(group, source, reading)
        merged_by = dataset.merged_by(reading.duplicates or "last") if dataset else "last"
        described = {"kind": "pairs", "merged_by": merged_by}
    model = fit_svd(table, call.part(SvdOptions), described)
    if dataset is None:
        model.origin = origin_of(group, [call.source], reading)
    else:
        model.remember(dataset)
    save(model)
    report(model)
    return model
