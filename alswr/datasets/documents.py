"""Tables of documents as labelled rows of terms."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from alswr.datasets.labeled_rows import LabeledRows, cell_texts, row_ids
from alswr.datasets.options import TableOptions, TextOptions
from alswr.datasets.text import Corpus, Vocabulary, rows_and_vocabulary
from alswr.io.columns.names import find_column
from alswr.io.options import ReadOptions
from alswr.io.tables import read_typed_table
from alswr.parallel.group import Group

# Comparing a document costs about as much as this many more bytes of it.
_DOCUMENT_BYTES = 100


def documents(
    group: Group,
    sources: Sequence[Any],
    reading: ReadOptions,
    layout: TableOptions,
    text: TextOptions,
    known: Vocabulary | None = None,
) -> list[LabeledRows]:
    """Collective. Each table's documents by their terms, on one vocabulary: `known`, or theirs."""
    tables, given = [], text.text_columns
    for source in sources:
        table, is_typed = read_typed_table(group, source, reading, [layout.id_col, *given])
        columns = [find_column(table.columns, name, "--text-col") for name in given]
        texts = pl.concat_str(
            [cell_texts(table[name]) for name in columns], separator=" ", ignore_nulls=True
        )
        joined = pl.select(texts).to_series().fill_null("")
        work = joined.str.len_bytes().to_numpy() + _DOCUMENT_BYTES
        tables.append(Corpus(*row_ids(group, table, layout, columns, work, is_typed), joined))
    rows, vocabulary = rows_and_vocabulary(group, tables, text, known)
    return [
        LabeledRows(table.ids, own, vocabulary.terms, vocabulary)
        for table, own in zip(tables, rows, strict=True)
    ]
