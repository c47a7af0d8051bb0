"""Builds what the sparse product reads and writes: postings of candidates, and counters."""

from typing import Any

import numpy as np

from alswr.data.sparse import SparseRows
from alswr.kernels import product
from alswr.kernels.product import BEGIN, DENSE, END, SPAN, Counters, Postings, Runs
from alswr.kernels.rows import copy_runs
from alswr.kernels.shape import LANES, aligned_zeros, padded
from alswr.parallel.group import Group
from alswr.parallel.partition import offsets, spans_by_work
from alswr.parallel.threads import Threads

# Few enough that the places being written stay in the cache.
_ENTRIES_PER_TASK = 1 << 20
_LEAST_ENTRIES_PER_SEARCH = 16
# A dense vector costs as much as this many sparse entries, and one more for so many bytes.
_VECTOR_COST, _BYTES_PER_COST = 0.75, 40


def runs(rows: SparseRows, order: np.ndarray | slice) -> Runs:
    """The rows in that order, without copying their entries."""
    return Runs(rows.starts[:-1][order], rows.starts[1:][order], rows.columns, rows.values)


def posting_lengths(rows: Runs, width: int) -> np.ndarray:
    counts = np.zeros(width, np.int64)
    product.count_columns(rows, counts)
    return counts


def index_rows(threads: Threads, rows: Runs, width: int, small_halves: bool) -> Postings:
    """For each column, the rows that have it. Long rows go first, to make prefixes dense."""
    starts = offsets(posting_lengths(rows, width))
    entries = int(starts[-1])
    spans = np.zeros((width + 1, SPAN), np.int64)
    spans[:, BEGIN] = spans[:, END] = starts
    is_narrow = small_halves and len(rows.starts) <= 2**16
    index, value, unit = (np.uint16, np.int8, 0.5) if is_narrow else (np.int32, np.float32, 1.0)
    postings = Postings(
        spans, np.zeros(0, value), np.empty(entries, index), np.empty(entries, value), unit
    )
    cost = _VECTOR_COST + LANES * postings.values.itemsize / _BYTES_PER_COST
    lengths = np.zeros(width, np.int64)

    def post(span: tuple[int, int]) -> None:
        product.post(rows, *span, postings)
        product.choose_prefixes(postings, *span, cost, lengths)

    # Every task searches every row for its columns.
    step = max(_ENTRIES_PER_TASK, _LEAST_ENTRIES_PER_SEARCH * len(rows.starts))
    tasks = spans_by_work(starts, min(step, entries / threads.count + 1))
    threads.map(post, tasks)
    spans[:, DENSE] = offsets(lengths)
    filled = postings._replace(dense=_aligned(spans[-1, DENSE], value))
    threads.map(lambda span: product.fill_prefixes(filled, *span), tasks)
    return filled


def joined(group: Group, own: Postings) -> Postings:
    """Collective. Every rank's columns, in rank order."""
    begins, counts = own.spans[:-1, BEGIN].copy(), (own.spans[:, END] - own.spans[:, BEGIN])[:-1]
    starts = offsets(group.allgatherv(counts.astype(np.int32)))
    dense_starts = offsets(group.allgatherv(np.diff(own.spans[:, DENSE]).astype(np.int32)))
    spans = np.stack([dense_starts, starts, np.append(starts[1:], starts[-1])], axis=1)
    dense = group.allgatherv(own.dense, out=_aligned(dense_starts[-1], own.dense.dtype))
    candidates, values = (
        group.allgatherv(packed(array, begins, counts)) for array in (own.candidates, own.values)
    )
    return Postings(spans, dense, candidates, values, own.unit)


def packed(array: np.ndarray, starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """These runs of the array, end to end."""
    ends = offsets(counts)
    target = np.empty(ends[-1], array.dtype)
    copy_runs(starts, array, ends, target)
    return target


def as_postings(rows: SparseRows) -> Postings:
    """Rows that already list the candidates of each column."""
    spans = np.zeros((len(rows) + 1, SPAN), np.int64)
    spans[:-1, BEGIN], spans[:-1, END] = rows.starts[:-1], rows.starts[1:]
    return Postings(spans, aligned_zeros(0), rows.columns, rows.values, 1.0)


def new_counters(candidates: int, dtype: type) -> Counters:
    size = padded(candidates) + LANES
    return Counters(_aligned(size, dtype), np.zeros(size, np.int32), _aligned(size, dtype))


def _aligned(size: int, dtype: Any) -> np.ndarray:
    return aligned_zeros(int(size) * np.dtype(dtype).itemsize // 4).view(dtype)
