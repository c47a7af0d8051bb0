"""Prepares rows for a measure of similarity, and chooses the precision that keeps it accurate."""

from dataclasses import dataclass, replace

import numpy as np

from alswr.data.sparse import SparseRows
from alswr.kernels import rows as row_kernels
from alswr.kernels import similarity
from alswr.kernels.similarity import Formula
from alswr.neighbors.options import Measure, NeighborOptions
from alswr.parallel.group import Group

IGNORE_VALUES = ("llr", "count", "jaccard", "cityblock")
_CODES = {
    "llr": similarity.LLR,
    "count": similarity.DOT,
    "dot": similarity.DOT,
    "cosine": similarity.COSINE,
    "pearson": similarity.COSINE,
    "jaccard": similarity.JACCARD,
    "cityblock": similarity.CITYBLOCK,
    "euclidean": similarity.EUCLIDEAN,
}
# float32 adds quarters exactly up to here.
_EXACT_SUM = 2**22
# Up to this many terms, its rounding is typically 1e-6 of a sum, and at worst 1e-4.
SHORT_SUM = 2048
_SAFE_NORMS = 1e-12, 1e12


@dataclass(frozen=True)
class Measured:
    """This rank's rows with the values to multiply, and the sizes of all ranks' rows."""

    rows: SparseRows
    counts: np.ndarray
    norms: np.ndarray
    """Squared."""
    in_halves: bool
    """Whether all values are multiples of a half, from -63.5 to 63.5."""
    crowded: np.ndarray
    """All ranks' rows' values in any columns that were taken out of `rows`."""

    def only(self, group: Group, kept: np.ndarray) -> Measured:
        """Collective. With every row emptied that a mask over all ranks' rows does not keep."""
        mine = group.partition(len(self.rows))
        rows = self.rows.where(np.repeat(kept[mine.own], self.rows.counts))
        return replace(self, rows=rows, counts=self.counts * kept)


def without_zeros(rows: SparseRows) -> SparseRows:
    return rows if rows.values.all() else rows.where(rows.values != 0)


def as_multiplied(rows: SparseRows, measure: Measure) -> SparseRows:
    rows = without_zeros(rows)
    if measure in IGNORE_VALUES:
        return replace(rows, values=np.ones(len(rows.values), np.float32))
    if measure != "pearson":
        return rows
    centred = np.empty_like(rows.values)
    row_kernels.centre(rows.starts, rows.values, centred)
    return replace(rows, values=centred)


def measure_rows(group: Group, rows: SparseRows, measure: Measure) -> Measured:
    """Collective. The rows as the measure multiplies them, with all ranks' norms."""
    rows = as_multiplied(rows, measure)
    counts = group.allgatherv(rows.counts)
    crowded = np.zeros((len(counts), 0), np.float32)
    if measure in IGNORE_VALUES:
        return Measured(rows, counts, counts.astype(np.float64), True, crowded)
    norms = np.empty(len(rows))
    in_halves = all(group.gather_all(row_kernels.square_norms(rows.starts, rows.values, norms)))
    return Measured(rows, counts, group.allgatherv(norms), in_halves, crowded)


def choose_formula(options: NeighborOptions, *sides: Measured) -> tuple[Formula, type]:
    """The formula for comparing these rows, and the type in which to add up their products."""
    norms = np.concatenate([side.norms for side in sides])
    low, high = norms.min(where=norms > 0, initial=1), norms.max(initial=1)
    safe = _SAFE_NORMS[0] <= low and high <= _SAFE_NORMS[1]
    exact = high < _EXACT_SUM and all(side.in_halves for side in sides)
    # A distance is a small difference of large sums, so it tolerates no rounding.
    short = options.measure != "euclidean" and all(
        side.counts.max(initial=0) <= SHORT_SUM for side in sides
    )
    columns = sides[0].rows.width
    counts = np.arange(columns + 1.0 if options.measure == "llr" else 0)
    code = similarity.UNSIGNED_LLR if options.unsigned else _CODES[options.measure]
    least = np.finfo(np.float32).tiny if options.threshold is None else options.threshold
    formula = Formula(
        code,
        code if safe else similarity.NO_BOUND,
        columns,
        counts * np.log(np.maximum(counts, 1) / max(columns, 1)),
        float(least),
    )
    return formula, np.float32 if safe and (exact or short) else np.float64
