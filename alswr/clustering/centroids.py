"""Centroids as a table, which can assign later rows.

Dense ones are `cluster, f0, f1...`. Sparse ones are `cluster, column, value`, and for documents the
table also holds what weights their terms.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from alswr.data.ids import Ids
from alswr.data.lookup import places_among
from alswr.data.sparse import SparseRows
from alswr.datasets.labeled_rows import LabeledRows
from alswr.datasets.text import Vocabulary
from alswr.datasets.vectors import array_embeddings
from alswr.errors import InputError
from alswr.io.options import ReadOptions
from alswr.io.tables import read_table
from alswr.parallel.frames import gather_frame
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition

# Readers trim cells, and a term of characters may begin or end with a space.
_SPACE = "␣"


@dataclass(frozen=True)
class CentroidTable:
    """All centroids, with what names their columns."""

    matrix: np.ndarray
    columns: pl.Series | None = None
    idf: np.ndarray | None = None
    mean_length: float = 0

    @classmethod
    def of(cls, matrix: np.ndarray, table: LabeledRows | None) -> CentroidTable:
        """Collective."""
        if table is None or table.columns is None:
            return cls(matrix)
        names = table.columns.as_given(table.columns.gathered())
        if (vocabulary := table.vocabulary) is None:
            return cls(matrix, names)
        idf = table.ids.group.allgatherv(vocabulary.idf)
        return cls(matrix, names, idf, float(vocabulary.mean_length))

    def frames(self, share: Partition) -> Iterator[pl.DataFrame]:
        """The table, for a share of the clusters."""
        own = self.matrix[share.own]
        if self.columns is None:
            numbers = {"cluster": share.own_numbers(np.int32)}
            yield pl.DataFrame(numbers | {f"f{n}": column for n, column in enumerate(own.T)})
            return
        kept = own != 0
        kept[~kept.any(1), 0] = True  # a centroid of zeros still needs a row
        clusters, places = np.nonzero(kept)
        numbers = {"cluster": (clusters + share.start).astype(np.int32)}
        frame = pl.DataFrame(numbers | {"column": self.columns.gather(places), "value": own[kept]})
        if self.idf is not None:
            terms = pl.col("column").str.replace_all("^ | $", _SPACE)
            frame = frame.with_columns(terms, idf=self.idf[places])
        yield frame.with_columns(mean_length=self.mean_length) if self.mean_length else frame


class SavedCentroids:
    """What --init names. Creating it and every method are collective."""

    def __init__(self, group: Group, source: Any, is_array: bool) -> None:
        self._group, self._cells = group, None
        if is_array:
            self._matrix = group.allgatherv(array_embeddings(group, source).rows)  # type: ignore[arg-type]
            self._check(self._matrix)
            return
        table = gather_frame(group, read_table(group, source, ReadOptions(), ["cluster"]))
        is_sparse = {"column", "value"} <= set(table.columns)
        if "cluster" not in table.columns or table.width < 2:
            raise InputError("--init needs an array, or a table that --centroids wrote")
        numbers = pl.exclude("column") if is_sparse else pl.all()
        table = table.with_columns(numbers.cast(pl.Float64, strict=False))
        self._check(table.select(numbers).to_numpy())
        clusters = np.unique(table["cluster"]) if is_sparse else np.sort(table["cluster"])
        if not np.array_equal(clusters, np.arange(len(clusters))):
            raise InputError("the clusters of --init must be numbered from 0, each once")
        if not is_sparse:
            table = table.sort("cluster").drop("cluster")
            usual = [f"f{n}" for n in range(table.width)]
            self._matrix = (table[usual] if set(usual) == set(table.columns) else table).to_numpy()
            return
        self._matrix = np.zeros((len(clusters), 0))
        self._cells = table.with_columns(pl.col("column").cast(pl.String).fill_null(""))
        if "idf" in table.columns:
            terms = pl.col("column").str.replace_all(f"^{_SPACE}|{_SPACE}$", " ")
            self._cells = self._cells.with_columns(terms)

    def __len__(self) -> int:
        return len(self._matrix)

    def vocabulary(self) -> Vocabulary:
        if self._cells is None or "idf" not in self._cells.columns:
            raise InputError("the centroids of --init are not of documents")
        terms = self._cells.unique("column").sort("column")
        length = terms["mean_length"][0] if "mean_length" in terms.columns else 0.0
        share = self._group.share(len(terms))
        own = terms[share.own]
        return Vocabulary(
            Ids.from_shards(self._group, own["column"]), own["idf"].to_numpy(), length
        )

    def dense(self, width: int) -> np.ndarray:
        if self._cells is not None or self._matrix.shape[1] != width:
            held = "sparse" if self._cells is not None else f"of {self._matrix.shape[1]} numbers"
            raise InputError(f"the centroids of --init are {held}, and the rows have {width}")
        return self._matrix

    def beside(self, table: LabeledRows) -> tuple[SparseRows | np.ndarray, CentroidTable]:
        """The rows and the centroids on the same columns. Those that no row has come last."""
        rows, cells = table.rows, self._cells
        if cells is None or not isinstance(rows, SparseRows):
            if table.columns is not None:
                raise InputError("the centroids of --init are dense, and the rows are sparse")
            assert isinstance(rows, np.ndarray)
            return rows, CentroidTable(self.dense(rows.shape[1]))
        assert table.columns is not None
        if "idf" in cells.columns and table.vocabulary is None:
            raise InputError("the centroids of --init are of documents; give --text-col")
        named = CentroidTable.of(self._matrix, table)
        places = places_among(table.columns.gathered(), cells["column"])
        if not (places >= 0).any():
            raise InputError("the rows have none of the columns of --init; check --of")
        if len(unknown := cells["column"].filter(places < 0)):
            others = unknown.unique().sort()
            places[places < 0] = rows.width + places_among(others, unknown)
            assert named.columns is not None
            named = replace(named, columns=pl.concat([named.columns.cast(pl.String), others]))
            rows = replace(rows, width=rows.width + len(others))
        matrix = np.zeros((len(self), rows.width), np.float32)
        matrix[cells["cluster"].cast(pl.Int64).to_numpy(), places] = cells["value"].to_numpy()
        return rows, replace(named, matrix=matrix)

    @staticmethod
    def _check(numbers: np.ndarray) -> None:
        if len(bad := np.flatnonzero(~(np.abs(numbers) < 1e38).all(1))):
            raise InputError(f"row {bad[0] + 1:,} of --init holds something other than numbers")
