"""Reads the tables of an open model file, and refuses damaged ones.

What is read is compared with its checksum. Files from before checksums are checked for what no
model can hold, such as NaN or ids out of order.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from alswr.data.ids import Ids
from alswr.data.sparse import SparseRows
from alswr.errors import AlswrError, InputError
from alswr.inputs import Place
from alswr.io.places import shown
from alswr.models import checksums
from alswr.models.tables import Shard
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition

MISREAD = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
"""What code raises that meets a value of the wrong kind."""
_EVIDENT_ROWS = 32


class ModelFile:
    """The `Tables` of an open file. Creating it is collective."""

    only_factors = skips_times = False
    nobody: Partition | None = None
    """If set, the model is read as one without users, and their tables as empty."""

    def __init__(
        self, group: Group, path: Place, file: Any, attributes: dict[str, Any], stamp: str
    ) -> None:
        self.group, self.path, self.stamp = group, path, stamp
        self._file, self._attributes = file, attributes
        with reading(group, path):
            sums = json.loads(attributes.get(checksums.ATTRIBUTE, "null"))
            self._sums: dict[str, str] | None = sums and dict(sums["tables"])
            for name in self._sums or ():
                _require(name in file, f"{name} is missing")
            for name, right in sums["attributes"].items() if sums else ():
                _require(checksums.of_attribute(attributes[name]) == right, _changed(name))

    def __contains__(self, name: str) -> bool:
        return name in self._attributes or name in self._file

    def attribute(self, name: str) -> Any:
        with reading(self.group, self.path):
            value = self._attributes[name]
            _require(self._sums or not np.any(value != value), f"{name} is not a number")
        return value.item() if isinstance(value, np.generic) else value

    def nested(self, name: str) -> Any:
        """An attribute that was a list or a dict."""
        text = self.attribute(name)
        with reading(self.group, self.path):
            return json.loads(text)

    def ids(self, name: str) -> Ids:
        """A dictionary, in even shards."""
        if name == "users/id" and self.nobody is not None:
            return Ids(self.group, pl.Series("id", [], pl.Int64), self.nobody)
        with reading(self.group, self.path):
            table = self._file[name]
            _require(table.ndim == 1 and table.dtype.kind in "iuOS", f"{name} holds no ids")
            share = self.group.share(len(table))
            held = table[share.start : share.stop + 1]  # with the next rank's first
            if table.dtype.kind in "OS":
                local = pl.Series(held.tolist(), dtype=pl.Binary).cast(pl.String)
            else:
                local = pl.Series(held, dtype=pl.Int64)
            _require(self._sums or (local[:-1] < local[1:]).all(), f"{name} is out of order")
            given_type = table.attrs.get("given_type")
            _require(hasattr(pl, given_type or "String"), f"{name} has an unknown type")
        ids = Ids(self.group, local[: share.size].rename("id"), share, given_type)
        self._verify(name, ids)
        return ids

    def rows(
        self,
        name: str,
        partition: Partition,
        out: np.ndarray | None = None,
        row_shape: tuple[int, ...] | None = None,
    ) -> np.ndarray:
        """This rank's rows of a table. `out` may be wider than the table."""
        with reading(self.group, self.path):
            table, span = self._file[name], partition.own
            if partition is self.nobody:
                return table[:0] if out is None else out
            _require(len(table) == partition.total, f"{name} has the wrong length")
            _require(row_shape in (None, table.shape[1:]), f"{name} has the wrong width")
            _require(table.dtype.kind in "biuf", f"{name} holds no numbers")
            own = table[span] if out is None else out[:, : table.shape[1]]
            if out is not None and len(out):
                table.read_direct(out, span, np.s_[:, : table.shape[1]])
            self._require_finite(name, own)
        if not self._sums and own.dtype.kind == "f" and _is_cut_off(self.group, partition, own):
            raise damaged(self.path, f"the end of {name} has been zeroed")
        self._verify(name, own.astype(table.dtype, copy=False))
        return own if out is None else out

    def sparse(self, name: str, partition: Partition, width: int) -> SparseRows:
        """This rank's rows of a sparse table. Their bounds are checked, as kernels trust them."""
        if partition is self.nobody:
            return SparseRows.empty(0, width)
        with reading(self.group, self.path):
            table = self._file[name]
            all_starts, all_columns = table["starts"], table["columns"]
            _require(len(all_starts) == partition.total + 1, f"{name} has the wrong length")
            starts = all_starts[partition.start : partition.stop + 1].astype(np.int64)
            entries = slice(starts[0], starts[-1])
            columns = all_columns[entries].astype(np.int32, copy=False)
            values = table["values"][entries].astype(np.float32, copy=False)
            _require(
                len(columns) == len(values) == starts[-1] - starts[0]
                and (all_starts[0], all_starts[-1]) == (0, len(all_columns))
                and np.diff(starts).min(initial=0) >= 0
                and (not len(columns) or columns.view(np.uint32).max() < width),
                f"{name} points outside its table",
            )
            rows = SparseRows(starts - starts[0], columns, values, width)
            _require(self._sums or _columns_ascend(rows), f"{name} is out of order")
            self._require_finite(name, values)
        self._verify(name, rows)
        return rows

    def _require_finite(self, name: str, numbers: np.ndarray) -> None:
        _require(self._sums or np.isfinite(numbers).all(), f"{name} holds NaN or infinity")

    def _verify(self, name: str, shard: Shard) -> None:
        if self._sums and checksums.of_shard(self.group, shard) != self._sums.get(name):
            raise damaged(self.path, _changed(name))


def damaged(path: Place, fault: object) -> InputError:
    return InputError(
        f"{shown(path)} is not an alswr model, or is damaged: {fault}", file=shown(path)
    )


@contextmanager
def reading(group: Group, path: Place) -> Iterator[None]:
    """Collective. Local work on the file, whose failure becomes one error on every rank."""
    with group.agreed():
        try:
            yield
        except AlswrError:
            raise
        except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
            message = f"cannot read the model {shown(path)}: {reason(error)}"
            raise InputError(message, file=shown(path)) from error
        except (OSError, RuntimeError, pl.exceptions.PolarsError, *MISREAD) as error:
            raise damaged(path, error) from error


def reason(error: Exception) -> str:
    number = getattr(error, "errno", None)
    return os.strerror(number) if number else str(error)


def _columns_ascend(rows: SparseRows) -> bool:
    rises = np.ones(len(rows.columns) + 1, bool)
    np.less(rows.columns[:-1], rows.columns[1:], out=rises[1:-1])
    rises[rows.starts] = True
    return bool(rises.all())


def _is_cut_off(group: Group, partition: Partition, rows: np.ndarray) -> bool:
    """Collective. Whether full rows give way to nothing but zeros, in the middle of a vector.

    Whole vectors of zeros prove nothing, as an item that is linked to no other has one.
    """
    width = int(np.prod(rows.shape[1:]))
    counts = np.count_nonzero(rows.reshape(len(rows), width), axis=1)
    used = np.flatnonzero(counts)
    full, partial = group.sum(np.array([(counts == width).sum(), (counts % width > 0).sum()]))
    own = (partition.start + int(used[-1]), int(counts[used[-1]])) if len(used) else (-1, 0)
    last, filled = max(group.gather_all(own))
    is_abrupt = full == last + 1 if rows.ndim == 1 else partial == 1 and filled < width
    return bool(is_abrupt and full >= _EVIDENT_ROWS and last + 2 < partition.total)


def _changed(name: str) -> str:
    return f"{name} has changed since it was saved"


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise OSError(fault)
