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


@dataclass(frozen=True)
class Vocabulary:
    """What gives later documents the columns and weights of earlier ones."""

    terms: Ids
    idf: np.ndarray
    """Of this rank's terms."""
    mean_length: float
    """Of the documents, if the weighting uses it."""


def rows_and_vocabulary(
    group: Group, tables: Sequence[Corpus], options: TextOptions, known: Vocabulary | None = None
) -> tuple[list[SparseRows], Vocabulary]:
    """Collective. For each table, the rows of this rank's ids, on one vocabulary and one IDF.

    Terms that a `known` vocabulary lacks are left out.
    """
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
    names = matrix.users.local.cast(pl.String)
    if known is None:
        kept = _kept(group, terms.counts * names.ne("").to_numpy(), total, options)
    else:
        kept = np.flatnonzero((places := known.terms.numbers(names)) >= 0)
    terms = terms.take(kept)
    shards = group.partition(len(terms))
    if known is None:
        group.say(f"{total:,} documents with {shards.total:,} terms")
    lengths = np.zeros(1)
    if options.weighting == "bm25":
        lengths = group.sum(np.bincount(terms.columns, terms.values, total).astype(np.float64))
    if known is None:
        idf = _idf(terms.counts, total, options)
        vocabulary = Vocabulary(Ids.from_shards(group, names.gather(kept)), idf, lengths.mean())
    else:
        vocabulary, idf = known, group.allgatherv(known.idf)[places[kept]]
        known_columns = group.allgatherv(places[kept])
    weights = _weights(terms, idf, lengths / (vocabulary.mean_length or 1), options)
    terms = replace(terms, values=weights.astype(np.float32))

    def rows_of(table: Corpus, first: int) -> SparseRows:
        own = terms
        if len(tables) > 1:
            own = terms.where((terms.columns >= first) & (terms.columns < first + table.ids.total))
            own = replace(own, columns=own.columns - np.int32(first), width=table.ids.total)
        rows = transpose(group, own, shards, table.ids.partition)
        if known is None:
            return rows
        return replace(rows, columns=known_columns[rows.columns], width=known.terms.total)

    return [rows_of(table, first) for table, first in zip(tables, firsts, strict=False)], vocabulary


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


def _kept(group: Group, counts: np.ndarray, total: int, options: TextOptions) -> np.ndarray:
    """Collective. Which of this rank's terms stay, given their numbers of documents."""
    kept = np.flatnonzero((counts >= options.min_df) & (counts / total <= options.max_df))
    if options.max_terms is None:
        return kept
    shards = group.partition(len(kept))
    commonest = np.argsort(-group.allgatherv(counts[kept]), kind="stable")[: options.max_terms]
    mine = commonest[(commonest >= shards.start) & (commonest < shards.stop)]
    return kept[np.sort(mine) - shards.start]


def _idf(spread: np.ndarray, total: int, options: TextOptions) -> np.ndarray:
    """From each term's number of documents."""
    if options.weighting == "count":
        return np.ones(len(spread))
    if options.weighting == "tfidf":
        return 1 + np.log((1 + total) / (1 + spread))
    return np.log1p((total - spread + 0.5) / (spread + 0.5))


def _weights(
    terms: SparseRows, idf: np.ndarray, relative_lengths: np.ndarray, options: TextOptions
) -> np.ndarray:
    """Each entry's weight, from its count, its term's IDF and its document's length."""
    weights = np.repeat(idf, terms.counts) * terms.values
    if options.weighting != "bm25":
        return weights
    relative = relative_lengths[terms.columns]
    damping = _BM25_SATURATION * (1 - _BM25_LENGTH_SHARE + _BM25_LENGTH_SHARE * relative)
    return weights * (_BM25_SATURATION + 1) / (terms.values + damping)
