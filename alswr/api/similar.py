import os
from typing import Any

import numpy as np
import polars as pl

from alswr.api.load import load_model
from alswr.datasets import sources
from alswr.datasets.options import TableOptions, TextOptions
from alswr.datasets.sources import LabeledRows
from alswr.errors import InputError
from alswr.io.formats.base import Request
from alswr.io.opening import open_source
from alswr.io.options import ReadOptions
from alswr.io.places import is_database
from alswr.models.als.model import AlsModel
from alswr.models.cooccurrence.model import CooccurrenceModel
from alswr.models.file import is_model_file
from alswr.neighbors.options import SimilarOptions
from alswr.neighbors.table import neighbors_of
from alswr.parallel.group import Group
from alswr.parallel.world import join
from alswr.ranking.recommender import Recommender
from alswr.settings import from_keywords


def similar(
    source: Any,
    *,
    against: Any = None,
    comm: Any = None,
    threads: int | None = None,
    **options: Any,
) -> pl.DataFrame:
    """Each row's exact nearest neighbours, as a table of id, rank, neighbor, score.

    The source is a model, interactions, documents (with text_col), or embeddings: an array, a .npy
    file or a column of lists. The options are those of `alswr similar`. Under `comm` the call is
    collective, and each rank gets its own part of the table.
    """
    settings = from_keywords(options, SimilarOptions, TableOptions, TextOptions, ReadOptions)
    group = source.group if isinstance(source, Recommender) else join(comm, threads)
    return find_similar(group, source, against, *settings)


def find_similar(
    group: Group,
    source: Any,
    against: Any,
    options: SimilarOptions,
    layout: TableOptions,
    text: TextOptions,
    reading: ReadOptions,
) -> pl.DataFrame:
    """Collective."""
    given = [source] if against is None else [source, against]
    given = [
        load_model(group, own, only_factors=True) if is_model_file(own) else own for own in given
    ]
    has_model = any(isinstance(own, Recommender) for own in given)
    if text != TextOptions() and (has_model or not text.text_col):
        raise InputError("the options for text need a table of documents and its --text-col")
    if any(isinstance(own, CooccurrenceModel) for own in given):
        if against is not None:
            raise InputError("--against cannot be used with a cooccurrence model")
        return given[0].neighbors(options)
    are_dense = [not text.text_col and _is_dense(group, own, layout, reading) for own in given]
    if any(are_dense) != all(are_dense):
        raise InputError("--against must be of the source's kind: both embeddings, or neither")
    if options.of == "users" and not has_model and (text.text_col or all(are_dense)):
        raise InputError("--of users needs a model or interactions")
    if text.text_col:
        tables = sources.documents(group, given, reading, layout, text)
    elif all(are_dense):
        tables = [_embeddings(group, own, options, layout, reading) for own in given]
    elif layout.id_col is not None:
        raise InputError("--id-col names documents or embeddings; give --text-col or --vector-col")
    else:
        tables = sources.interactions(group, given, reading, options.of)
    return neighbors_of(tables[0], options, None if against is None else tables[1])


def _is_dense(group: Group, source: Any, layout: TableOptions, reading: ReadOptions) -> bool:
    """Collective."""
    if isinstance(source, AlsModel) or _is_array(source) or layout.vector_col is not None:
        return True
    # Only a typed table can hold lists, and a pipe or a query must not be read twice.
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source).lower()
        is_typed = reading.format in ("parquet", "jsonl") or os.path.isdir(source)  # noqa: PTH112
        if is_database(source) or not (is_typed or any(e in name for e in (".parquet", "json"))):
            return False
    return bool(sources.list_columns(open_source(group, source, Request(reading)).sample))


def _is_array(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source).lower().endswith(".npy")
    return isinstance(source, np.ndarray)


def _embeddings(
    group: Group, source: Any, options: SimilarOptions, layout: TableOptions, reading: ReadOptions
) -> LabeledRows:
    if isinstance(source, AlsModel):
        return source.named_factors(options.of)
    if _is_array(source):
        return sources.array_embeddings(group, source)
    return sources.table_embeddings(group, source, reading, layout)
