"""Turns one column of item details into rows of about unit length, now and for later items."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from alswr.data.cells import marked
from alswr.data.ids import Ids, number_ids
from alswr.data.sparse import SparseRows
from alswr.datasets.options import TextOptions
from alswr.datasets.text import Corpus, Vocabulary, rows_and_vocabulary
from alswr.errors import InputError
from alswr.linalg.rows import unit_rows
from alswr.models.features.options import Role
from alswr.parallel.partition import offsets
from alswr.ranking.detail_types import read_amounts
from alswr.ranking.details import attribute_values, categories

# A word of one item alone says nothing about another, and every rank holds each word's loadings.
_WORDS = TextOptions(min_df=2, max_terms=100_000)
_NUMBER = r"[^\s,;|\[\](){}]+"
_LONGEST = 3
"""In spreads. Further out a number is more often a slip, such as the year 0, than a trend."""


@dataclass(frozen=True)
class Column:
    """What was learned of a column. Every method is collective."""

    role: Role
    name: str
    terms: Ids
    """Its categories or words, or the places in its vectors."""
    numbers: np.ndarray
    """For this rank's terms: the IDF of a word, or the mean of a place. A category has 1."""
    spread: float = 1.0
    """The root mean square of the vectors' distances from their mean."""

    @classmethod
    def learned(
        cls, role: Role, items: Ids, cells: pl.Series, name: str
    ) -> tuple[Column, SparseRows]:
        """From a cell for each of this rank's items. Also returns their rows."""
        group = items.group
        if role == "text_col":
            rows, words = _words(items, cells, None)
            return cls(role, name, words.terms, words.idf), rows
        if role == "attribute":
            values = _values(cells)["value"]
            terms = number_ids(group, values, np.ones(len(values)))[0]
            column = cls(role, name, terms, np.ones(terms.partition.size))
        else:
            vectors = _vectors(items, cells, None)[1].astype(np.float64)
            count = max(group.sum(len(vectors)), 1)
            mean = (group.sum(vectors.sum(axis=0)) / count).astype(np.float32)
            spread = np.float32((group.sum(np.square(vectors - mean).sum()) / count) ** 0.5)
            places = Ids.from_shards(group, pl.Series(np.arange(len(mean) * group.is_root)))
            column = cls(role, name, places, mean[: len(places.local)], float(spread) or 1.0)
        return column, column.rows(items, cells)

    def rows(self, items: Ids, cells: pl.Series) -> SparseRows:
        """For this rank's items. Categories and words that were never seen are left out."""
        if self.role == "text_col":
            return _words(items, cells, Vocabulary(self.terms, self.numbers, 0))[0]
        width = self.terms.total
        if not width:
            return SparseRows.empty(len(cells), 0)
        if self.role == "attribute":
            rows, values = _values(cells)
            known = (numbers := self.terms.numbers(values)) >= 0
            return unit_rows(marked(rows.to_numpy()[known], numbers[known], len(cells), width))
        is_given, vectors = _vectors(items, cells, width)
        vectors = (vectors - items.group.allgatherv(self.numbers)) / np.float32(self.spread)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True) / _LONGEST, 1)
        columns = np.tile(np.arange(width, dtype=np.int32), len(vectors))
        return SparseRows(offsets(is_given * width), columns, vectors.ravel(), width)


def interpreted(role: Role, column: pl.Series) -> pl.Series:
    """Categories as lists, and amounts as numbers. On the whole column, so all ranks agree."""
    if role == "attribute":
        lists = attribute_values(column).group_by("row").agg("text")
        rows = pl.int_range(len(column), dtype=pl.UInt32, eager=True).to_frame("row")
        return rows.join(lists, "row", "left", maintain_order="left")["text"].alias(column.name)
    if role == "vector_col" and column.dtype == pl.String:
        texts = column.str.strip_chars().replace("", None)
        distinct = texts.drop_nulls().unique()
        if len(distinct) and not (amounts := read_amounts(distinct)[1]).has_nulls():
            return texts.replace_strict(distinct, amounts, default=None)
    return column


def _values(cells: pl.Series) -> pl.DataFrame:
    lists = cells.to_frame("value").with_row_index("row")
    return lists.explode("value").filter(pl.col("value") != "")


def _words(items: Ids, cells: pl.Series, known: Vocabulary | None) -> tuple[SparseRows, Vocabulary]:
    group, share = items.group, items.partition
    with group.agreed():
        texts = categories(cells).list.join(" ").fill_null("")
    corpus = Corpus(items, share.own_numbers(np.int32), texts)
    (rows,), words = rows_and_vocabulary(group, [corpus], _WORDS, known)
    idf = group.allgatherv(words.idf)[rows.columns]
    # A word's tenth use says far less than its first.
    return unit_rows(replace(rows, values=idf * (1 + np.log(rows.values / idf)))), words


def _vectors(items: Ids, cells: pl.Series, width: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Which items have a vector, and those vectors. Text may spell them, as in [0.5, 1]."""
    group = items.group
    with group.agreed():
        lists = _number_lists(cells)
    lengths = lists.list.len().fill_null(0).to_numpy()
    if width is None:  # the commonest length, so that the odd one out gets the blame
        longest = max(group.gather_all(int(lengths.max(initial=0))))
        width = int(group.sum(np.bincount(lengths[lengths > 0], minlength=longest + 1)).argmax())
    is_given = lengths > 0
    numbers = lists.filter(pl.Series(is_given)).explode().to_numpy().astype(np.float32)

    def refuse(row: int, fault: str) -> InputError:
        return InputError(f"--items: the {cells.name} of item {items.local[int(row)]} {fault}")

    with group.agreed():
        for place in np.flatnonzero(~np.isfinite(numbers))[:1]:
            row = np.cumsum(lengths).searchsorted(place, "right")
            raise refuse(row, "holds something that is not a finite number")
        for row in np.flatnonzero(is_given & (lengths != width))[:1]:
            raise refuse(row, f"has {lengths[row]:,} numbers, and others have {width:,}")
    return is_given, numbers.reshape(int(is_given.sum()), width)


def _number_lists(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    try:
        lists = cells if cells.dtype.is_nested() else cells.cast(pl.String).str.extract_all(_NUMBER)
        return lists.cast(pl.List(pl.Float32), strict=False)
    except pl.exceptions.PolarsError:
        raise InputError(f"--items: {cells.name} holds {cells.dtype}, not numbers") from None
