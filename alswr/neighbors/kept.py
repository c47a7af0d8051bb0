"""Cosine neighbours of a few rows at a time, among vectors that are packed only once."""

import numpy as np
import polars as pl

from alswr.data.cells import marked
from alswr.datasets.labeled_rows import LabeledRows
from alswr.kernels.topk import Lists
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.linalg.dense_topk import Candidates
from alswr.neighbors.cosines import corrected
from alswr.neighbors.dense import prepared
from alswr.neighbors.options import SimilarOptions
from alswr.neighbors.table import scored_neighbors


class KeptCosines:
    """For a table of dense rows that one process holds whole."""

    def __init__(self, table: LabeledRows) -> None:
        assert isinstance(table.rows, np.ndarray)
        self._ids, self._rows = table.ids, table.rows
        self._candidates = Candidates(*prepared(table.rows, "cosine", np.zeros(0)))

    def neighbors(self, options: SimilarOptions, allowed: np.ndarray | None) -> pl.DataFrame:
        """The table of `neighbors_of`."""
        group, packed, total = self._ids.group, self._candidates, self._ids.total

        def best(numbers: np.ndarray) -> Lists:
            own = marked(np.arange(len(numbers)), numbers, len(numbers), total)
            limits = CandidateFilter(min(options.top, total), own, allowed)
            lists = packed.best(
                group.threads, packed.vectors[numbers], limits, packed.biases[numbers]
            )
            return corrected(group, lists, self._rows[numbers], self._rows, options.neighbors())

        return scored_neighbors(self._ids, options, best)
