"""pandas, Polars, Arrow and SciPy data as a source."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from alswr.errors import InputError
from alswr.inputs import Part
from alswr.io.columns.names import by_position
from alswr.io.source import (
    BATCH_ROWS,
    SAMPLE_ROWS,
    Piece,
    Rows,
    Source,
    Wanted,
    numbered_rows,
    share_of_rows,
)
from alswr.parallel.group import Group
from alswr.parallel.partition import spans


def open_memory(group: Group, data: Any) -> Source:
    """Collective. A frame, a list of rows or a sparse matrix as a source."""
    part = data if isinstance(data, Part) else None
    with group.agreed():
        table = _table(part.data, part.first_row) if part else _table(data, 0)
        head = table.rows(0, SAMPLE_ROWS)
        ends = head, table.rows(max(0, table.height - SAMPLE_ROWS), table.height)
    marks = group.gather_all((head.columns, table.height, _digest(ends) if group.size > 1 else 0))
    if part is None and any(mark != marks[0] for mark in marks):
        raise InputError(
            "the ranks were given different data; give each the whole table, "
            "or mark each rank's own rows with alswr.Part(data)"
        )
    first = next((rank for rank, (_, height, _) in enumerate(marks) if height), 0)
    if any(height and columns != marks[first][0] for columns, height, _ in marks):
        raise InputError("the ranks' parts have different columns")
    name = f"rank {group.rank}'s {table.kind}" if part else f"the {table.kind}"

    def load(start: int, stop: int, wanted: Wanted) -> Rows:
        return Rows(table.rows(start, stop, list(wanted)), numbered_rows(name, start))

    def pieces(wanted: Wanted) -> Iterator[Piece]:
        cuts = spans(table.height, BATCH_ROWS) if part else share_of_rows(group, table.height)
        return (Piece((group.rank, cut[0]), partial(load, *cut, wanted)) for cut in cuts)

    description = "one part a rank" if part else "in memory"
    sample, is_typed = group.broadcast(head, first), not isinstance(table, _Sparse)
    return Source(f"the {table.kind}", description, sample, pieces, is_typed=is_typed)


def sparse_rows(
    major: np.ndarray, minor: np.ndarray, values: np.ndarray, by_row: bool
) -> pl.DataFrame:
    if values.dtype.kind not in "biuf":
        raise InputError(f"a matrix of {values.dtype} values cannot be read")
    users, items = (major, minor) if by_row else (minor, major)
    frame = pl.DataFrame({"user": users, "item": items, "value": values})
    return frame.cast({"user": pl.Int64, "item": pl.Int64})


def expand_pointers(pointers: np.ndarray, start: int, stop: int) -> np.ndarray:
    """The row of each entry from `start` up to `stop` of a compressed matrix."""
    first, last = np.searchsorted(pointers, [start, stop], side="right")
    edges = np.clip(pointers[first - 1 : last + 1], start, stop)
    return np.repeat(np.arange(first - 1, first - 2 + len(edges)), np.diff(edges))


class _Frame:
    kind = "table"

    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame, self.height = frame, frame.height

    def rows(self, start: int, stop: int, columns: list[str] | None = None) -> pl.DataFrame:
        part = self.frame[start:stop, columns or self.frame.columns]
        return part.with_columns(_from_objects(own) for own in part if own.dtype == pl.Object)


def _from_objects(cells: pl.Series) -> pl.Series:
    """Python's own objects, such as UUIDs, as text."""
    return pl.Series(cells.name, [None if own is None else str(own) for own in cells], pl.String)


class _Pandas:
    """Converts a slice at a time, and only the columns that are read."""

    kind = "table"

    def __init__(self, frame: Any) -> None:
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index()
        self.frame, self.height = frame.rename(columns=str), len(frame)
        if not self.frame.columns.is_unique:
            raise InputError("the table has two columns of one name")

    def rows(self, start: int, stop: int, columns: list[str] | None = None) -> pl.DataFrame:
        part = self.frame.iloc[start:stop]
        return pl.DataFrame([self._series(part[name]) for name in columns or part.columns])

    @staticmethod
    def _series(column: Any) -> pl.Series:
        try:
            return pl.from_pandas(column)  # type: ignore[return-value]
        except ImportError, TypeError, ValueError, OverflowError:  # mixed kinds, or no PyArrow
            texts = column.astype(str).mask(column.isna()).to_numpy(object, na_value=None)
            return pl.Series(column.name, texts.tolist(), pl.String)


class _Sparse:
    kind = "matrix"

    def __init__(self, matrix: Any, first_row: int) -> None:
        if matrix.ndim != 2:
            raise InputError("a sparse matrix must have two dimensions")
        # CSR sums repeats far sooner than COO does, but it takes memory for each empty row.
        if matrix.format not in ("csr", "csc") and matrix.shape[0] < 8 * matrix.nnz:
            matrix = matrix.tocsr()
        matrix = matrix if matrix.format in ("csr", "csc") else matrix.tocoo()
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        self.matrix, self.height, self.first_row = matrix, int(matrix.nnz), first_row

    def rows(self, start: int, stop: int, columns: list[str] | None = None) -> pl.DataFrame:
        matrix, stop = self.matrix, min(stop, self.height)
        if matrix.format == "coo":
            major, minor = matrix.row[start:stop], matrix.col[start:stop]
        else:
            major, minor = expand_pointers(matrix.indptr, start, stop), matrix.indices[start:stop]
        frame = sparse_rows(major, minor, matrix.data[start:stop], matrix.format != "csc")
        return frame.with_columns(pl.col("user") + self.first_row)


def is_sparse(data: object) -> bool:
    # Whoever holds such an object has imported its library, so alswr need not.
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(data)


def _table(data: Any, first_row: int) -> _Frame | _Pandas | _Sparse:
    if is_sparse(data):
        return _Sparse(data, first_row)
    if "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame):
        return _Pandas(data)
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return _Frame(data.collect() if isinstance(data, pl.LazyFrame) else data)
    try:
        if isinstance(data, dict) or hasattr(data, "__arrow_c_stream__"):
            return _Frame(pl.DataFrame(data, strict=False))
        if isinstance(data, list) and data and all(isinstance(row, dict) for row in data):
            return _Frame(pl.DataFrame(data, infer_schema_length=None))
        if isinstance(data, list | tuple) and all(isinstance(row, list | tuple) for row in data):
            names = by_position(len(data[0]) if data else 0)
            return _Frame(pl.DataFrame(data, names, orient="row", infer_schema_length=None))
    except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
        raise InputError(f"the data is not a table: {error}") from None
    kind = type(data).__name__
    if isinstance(data, list | tuple):
        kind = f"a {kind} of {' and '.join(sorted({type(row).__name__ for row in data}))}"
    raise InputError(
        "the data must be a path, a pandas, Polars or Arrow table, a list of rows or a SciPy "
        f"sparse matrix, not {kind}"
    )


def _digest(frames: tuple[pl.DataFrame, ...]) -> list[int]:
    plain = pl.selectors.numeric() | pl.selectors.string()
    chosen = [frame.select(plain) for frame in frames]
    return [int(frame.hash_rows().sum()) for frame in chosen if frame.width]
