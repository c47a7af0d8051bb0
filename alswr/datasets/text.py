"""From documents to sparse rows of weighted terms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from alswr.data.batch import Batch
from alswr.data.building import build_matrix
from alswr.data.ids import Ids
from alswr.data.matrix import transpose
from alswr.data.sparse import SparseRows
from alswr.datasets.options import TextOptions
from alswr.parallel.group import Group
from alswr.parallel.partition import offsets, spans, spans_by_work

# Chinese and Japanese put no spaces between words, so each of their characters is a token.
_WORD = r"[\w--[\p{Han}\p{Hiragana}]]+|[\p{Han}\p{Hiragana}]"
_TASK_BYTES = 1 << 20
_BM25_SATURATION, _BM25_LENGTH_SHARE = 1.2, 0.75


@dataclass(frozen=True)
class Corpus:
    ids: Ids
    numbers: np.ndarray
    """Those of the documents that this rank read."""
    texts: pl.Series


def term_rows(group: Group, tables: Sequence[Corpus], options: TextOptions) -> list[SparseRows]:
    """Collective. For each table, the rows of this rank's ids, on one vocabulary and one IDF."""
    firsts = offsets([table.ids.total for table in tables])
    numbers = np.concatenate(
        [own.numbers + first for own, first in zip(tables, firsts, strict=False)]
    )
    texts = pl.concat([table.texts for table in tables])
    total = int(firsts[-1])
    # Terms take the place of users, so that one rank has all of a term's documents.
    matrix = build_matrix(group, _batches(group, numbers, texts, options), "sum")
    documents = matrix.items.gathered().to_numpy().astype(np.int32)
    terms = replace(matrix.by_user, columns=documents[matrix.by_user.columns], width=total)
    is_term = matrix.users.local.cast(pl.String).ne("").to_numpy()
    terms = terms.take(_vocabulary(group, terms.counts * is_term, total, options))
    vocabulary = group.partition(len(terms))
    group.say(f"{total:,} documents with {vocabulary.total:,} terms")
    terms = replace(terms, values=_weights(group, terms, options).astype(np.float32))

    def rows_of(table: Corpus, first: int) -> SparseRows:
        own = terms
        if len(tables) > 1:
            own = terms.where((terms.columns >= first) & (terms.columns < first + table.ids.total))
            own = replace(own, columns=own.columns - np.int32(first), width=table.ids.total)
        return transpose(group, own, vocabulary, table.ids.partition)

    return [rows_of(table, first) for table, first in zip(tables, firsts, strict=False)]


def _batches(
    group: Group, numbers: np.ndarray, texts: pl.Series, options: TextOptions
) -> Iterator[Batch]:
    def terms_of(span: tuple[int, int]) -> Batch:
        part = pl.DataFrame({"item": numbers[slice(*span)], "user": texts[slice(*span)]})
        return Batch(_terms(part, options), (group.rank, span[0]))

    # The empty term keeps the matrix from being empty, and is dropped later.
    yield Batch(pl.DataFrame({"user": [""], "item": [0]}), (group.rank, -1))
    step = _TASK_BYTES / len(options.ngram_sizes)
    tasks = spans_by_work(offsets(texts.str.len_bytes().to_numpy()), step)
    for start, stop in spans(len(tasks), group.threads.count):
        yield from group.threads.map(terms_of, tasks[start:stop])


def _terms(documents: pl.DataFrame, options: TextOptions) -> pl.DataFrame:
    """A row for each occurrence of a term: `user` holds the term, and `item` the document."""
    token, document = pl.col("user"), pl.col("item")
    text = token.str.normalize("NFKC").str.to_lowercase()
    if options.token == "word":
        split, glue = text.str.extract_all(_WORD), " "
    else:
        split, glue = text.str.replace_all(r"\s+", " ").str.strip_chars().str.split(""), ""
    lists = documents.with_columns(split)
    tokens = lists.explode("user").drop_nulls()
    terms = [
        tokens
        if size == 1
        else tokens.with_columns(
            pl.concat_str([token.shift(-ahead) for ahead in range(size)], separator=glue)
        ).filter(document == document.shift(1 - size))
        for size in options.ngram_sizes
    ]
    # A text that is too short for any n-gram is one term, so that it still finds its twins.
    short = lists.filter(token.list.len().is_between(1, min(options.ngram_sizes) - 1))
    return pl.concat([*terms, short.with_columns(token.list.join(glue))])


def _vocabulary(group: Group, counts: np.ndarray, total: int, options: TextOptions) -> np.ndarray:
    """Collective. Which of this rank's terms stay, given their numbers of documents."""
    kept = np.flatnonzero((counts >= options.min_df) & (counts / total <= options.max_df))
    if options.max_terms is None:
        return kept
    shards = group.partition(len(kept))
    commonest = np.argsort(-group.allgatherv(counts[kept]), kind="stable")[: options.max_terms]
    mine = commonest[(commonest >= shards.start) & (commonest < shards.stop)]
    return kept[np.sort(mine) - shards.start]


def _weights(group: Group, terms: SparseRows, options: TextOptions) -> np.ndarray:
    """Collective. Each entry's weight, from its count and its term's number of documents."""
    total, spread, counts = terms.width, terms.counts, terms.values
    if options.weighting == "count":
        return counts
    if options.weighting == "tfidf":
        return counts * np.repeat(1 + np.log((1 + total) / (1 + spread)), spread)
    lengths = group.sum(np.bincount(terms.columns, counts, total).astype(np.float64))
    relative = lengths[terms.columns] / lengths.mean()
    damping = _BM25_SATURATION * (1 - _BM25_LENGTH_SHARE + _BM25_LENGTH_SHARE * relative)
    rarity = np.log1p((total - spread + 0.5) / (spread + 0.5))
    return np.repeat(rarity, spread) * counts * (_BM25_SATURATION + 1) / (counts + damping)
