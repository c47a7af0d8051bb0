"""The source of `similar`, `cluster` or `svd` as labelled rows."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from alswr.api.arguments import refuse_given
from alswr.api.load import group_of
from alswr.datasets.documents import documents
from alswr.datasets.labeled_rows import LabeledRows
from alswr.datasets.matrices import interactions
from alswr.datasets.options import Side, TableOptions, TextOptions
from alswr.datasets.vectors import array_embeddings, list_columns, table_embeddings
from alswr.errors import InputError
from alswr.io.formats.base import Request
from alswr.io.opening import open_source
from alswr.io.options import ReadOptions
from alswr.io.places import is_database
from alswr.models.base import Model
from alswr.models.file import is_model_file
from alswr.models.registry import load_model
from alswr.parallel.group import Group
from alswr.parallel.options import RankOptions


def group_for(source: object, ranks: RankOptions) -> Group:
    """Collective. A model's own ranks, and for any other source those that the call asks for."""
    return source.group if isinstance(source, Model) else group_of(ranks)


def with_models(group: Group, sources: Sequence[Any], of: Side) -> list[Any]:
    """Collective. The sources, with each model's path replaced by as much of it as `of` needs."""
    needed = {"only_factors": True, "skips_users": of == "items"}
    return [load_model(group, own, **needed) if is_model_file(own) else own for own in sources]


def labeled_rows(
    group: Group,
    given: Sequence[Any],
    of: Side,
    layout: TableOptions,
    text: TextOptions,
    reading: ReadOptions,
) -> list[LabeledRows]:
    """Collective. The rows of one or two sources of the same kind, over the same columns."""
    check_text_options(given, text)
    are_dense = [not text.text_columns and is_dense(group, own, layout, reading) for own in given]
    if any(are_dense) != all(are_dense):
        raise InputError("--against must be of the source's kind: both embeddings, or neither")
    has_model = any(isinstance(own, Model) for own in given)
    if of == "users" and not has_model and (text.text_columns or all(are_dense)):
        raise InputError("--of users needs a model or interactions")
    kind = "documents" if text.text_columns else "vectors" if all(are_dense) else "interactions"
    group.detail(f"The source is taken as {kind}")
    if text.text_columns:
        refuse_vector_col(layout)
        return documents(group, given, reading, layout, text)
    if all(are_dense):
        check_layout(given, layout)
        return [_embeddings(group, own, of, layout, reading) for own in given]
    refuse_id_col(layout)
    return interactions(group, given, reading, of)


def refuse_id_col(layout: TableOptions) -> None:
    """For a source of interactions."""
    if layout.id_col is not None:
        raise InputError("--id-col names documents or embeddings; give --text-col or --vector-col")


def refuse_vector_col(layout: TableOptions) -> None:
    """For a source of documents."""
    refuse_given(layout, "has no say beside --text-col; leave one out", only=("vector_col",))


def check_layout(given: Sequence[Any], layout: TableOptions) -> None:
    if all(isinstance(own, Model) or is_array(own) for own in given):
        refuse_given(layout, "names a column, and a model or an array has none")


def check_text_options(given: Sequence[Any], text: TextOptions) -> None:
    has_model = any(isinstance(own, Model) for own in given)
    if text != TextOptions() and (has_model or not text.text_columns):
        raise InputError("the options for text need a table of documents and its --text-col")


def is_dense(group: Group, source: Any, layout: TableOptions, reading: ReadOptions) -> bool:
    """Collective. Whether the source holds embeddings."""
    if isinstance(source, Model) or is_array(source) or layout.vector_col is not None:
        return True
    # Only a typed table can hold lists, and a pipe or a query must not be read twice.
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source).lower()
        is_typed = reading.format in ("parquet", "jsonl") or os.path.isdir(source)  # noqa: PTH112
        if is_database(source) or not (is_typed or any(e in name for e in (".parquet", "json"))):
            return False
    return bool(list_columns(open_source(group, source, Request(reading)).sample))


def is_array(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source).lower().endswith(".npy")
    return isinstance(source, np.ndarray)


def _embeddings(
    group: Group, source: Any, of: Side, layout: TableOptions, reading: ReadOptions
) -> LabeledRows:
    if isinstance(source, Model):
        return source.vectors(of)
    if is_array(source):
        return array_embeddings(group, source)
    return table_embeddings(group, source, reading, layout)
