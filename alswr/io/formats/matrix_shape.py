"""Decides from a matrix's first rows whether it has a header, and what its first column holds."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import polars as pl

from alswr.errors import InputError
from alswr.io.columns.names import plain, role_of
from alswr.io.options import FirstColumn, ReadOptions

_EMPTY = ("", "na", "n/a", "nan", "null", "none")
_TOTALS = ("total", "totals", "grandtotal", "all", "sum")
_USUAL_MARKERS = (99, 999, 9999, -99, -999, -9999, -1, 0)
_ENOUGH_ROWS = 20
"""With fewer, a column of ratings may be distinct by chance."""


@dataclass(frozen=True)
class Shape:
    width: int
    header: list[str] | None
    first_column: FirstColumn

    def items(self) -> pl.Series:
        """The item of each column."""
        if self.header is None:
            return pl.int_range(self.width, eager=True) + int(self.first_column == "values")
        names = [""] * (self.width - len(self.header)) + self.header  # R leaves out the corner
        return pl.Series(names, dtype=pl.String)

    def describe(self) -> str:
        users = "in the first column" if self.first_column == "ids" else "numbered from 1"
        items = "in the header" if self.header else "numbered from 1"
        counts = ", a first column of counts skipped" * (self.first_column == "counts")
        return f"users {users}, items {items}{counts}"

    def check_later(self, name: str, rows: list[list[str]], options: ReadOptions) -> None:
        """Refuse a part whose columns are other items than those of the first part."""
        if self.header and (options.header or _has_header(name, _Cells(rows, options))):
            _stop(name, "its header differs from that of the first file")


def is_missing(cell: pl.Expr, missing: str | float | None) -> pl.Expr:
    """The marker 99 also stands for 99.00."""
    marker = "" if missing is None else str(missing).strip()
    is_marker = _number(cell) == _number(pl.lit(marker, pl.String))
    words = [*_EMPTY, marker.lower()]
    return cell.str.strip_chars().str.to_lowercase().is_in(words) | is_marker.fill_null(False)


def _number(cell: pl.Expr) -> pl.Expr:
    text = cell.str.strip_chars().str.replace(",", ".", literal=True)
    return text.cast(pl.Float64, strict=False)


class _Cells:
    """The first rows as arrays. `numbers` is NaN where a cell is missing or holds text."""

    def __init__(self, rows: list[list[str]], options: ReadOptions) -> None:
        self.rows, width = rows, max(map(len, rows))
        rows = rows[: max(3, (1 << 20) // width)]
        padded = [cell for row in rows for cell in row + [""] * (width - len(row))]
        cell = pl.col("cell")
        found = pl.DataFrame({"cell": padded}).select(
            number=_number(cell), missing=is_missing(cell, options.missing)
        )
        self.written, self.missing = (c.to_numpy().reshape(len(rows), width) for c in found)
        self.numbers = np.where(self.missing, np.nan, self.written)
        self.is_text = np.isnan(self.numbers) & ~self.missing


def find_shape(name: str, rows: list[list[str]], options: ReadOptions) -> Shape:
    header = rows[0]
    has_header = options.header
    if has_header is None:
        has_header = _has_header(name, _Cells(rows, options))
    body = rows[1:] if has_header else rows
    width = max(map(len, rows))
    if has_header and len(header) < width - 1:
        _stop(name, f"its header has {len(header)} cells, and a row has {width}")
    totals = [cell for cell in (header[-1], rows[-1][0]) if plain(cell) in _TOTALS]
    if totals and options.first_column is None:
        _stop(
            name,
            f"its last row or column, {totals[0]!r}, seems to hold totals; remove it, "
            "or give --first-column if that is an id",
        )
    if not body:
        return Shape(width, header, "values")
    corner = None if not has_header else header[0] if len(header) == width else ""
    cells = _Cells(body, options)
    if options.missing is None:
        _refuse_markers(name, cells)
    first = options.first_column or _first_column(name, cells, corner)
    return Shape(width, header if has_header else None, first)


def _has_header(name: str, cells: _Cells) -> bool:
    top, text = cells.written[0], cells.is_text
    corner, side = cells.rows[0][0], cells.written[1:, 0]
    if text[0, 1:].any() and not (text[1:, 1:].any() or cells.missing[0, 1:-1].any()):
        return True
    if text[0, 1:].sum() > len(top) / 2 or _names_users(corner):
        return True
    filled = top[: len(cells.rows[0])]
    if len(side) and text[0, 0] and not text[1:, 0].any():
        return True
    if not _are_distinct_integers(filled[1:]) or len(filled) < 3:
        return False
    if not corner and (text[1:, 0].all() or _are_distinct_integers(side)):
        return True
    below = np.nanmax(cells.numbers[1:, 1:], initial=0)
    rises = (np.diff(filled[len(filled) > 3 :]) > 0).all()
    if rises or filled[1:].min() > below or len(filled) > _ENOUGH_ROWS:
        _stop(
            name, "the first row could be items or values; say which with --header or --no-header"
        )
    return False


def _first_column(name: str, cells: _Cells, corner: str | None) -> FirstColumn:
    side, rest = cells.written[:, 0], cells.numbers[:, 1:]
    if cells.is_text[:, 0].mean() > 0.5 or (corner is not None and _names_users(corner or "id")):
        return "ids"
    if _counts(side, ~cells.missing[:, 1:]):
        return "counts"
    if not rest.size or not (side == np.round(side)).all():
        return "values"
    is_distinct = _are_distinct_integers(side)
    if is_distinct and len(side) >= _ENOUGH_ROWS and not _are_distinct_integers(rest[:, 0]):
        return "ids"
    is_apart = np.nanmax(cells.numbers[:, 0], initial=0) > 2 * np.nanmax(np.abs(rest), initial=0)
    if is_apart or (is_distinct and (len(side) >= _ENOUGH_ROWS or (np.diff(side) > 0).all())):
        _stop(
            name,
            "the first column could hold ids, counts or values; say which with --first-column",
        )
    return "values"


def _refuse_markers(name: str, cells: _Cells) -> None:
    """In a matrix without gaps, a common number at one end of the range may stand for them."""
    values = cells.numbers[:, 1:]
    known = values[~np.isnan(values)]
    for marker in _USUAL_MARKERS if known.size else ():
        is_suspect = marker in (known.min(), known.max()) and (known == marker).mean() > 0.02
        has_gaps = cells.missing[:, 1:-1].any()
        if is_suspect and (abs(marker) > 1 or not has_gaps):
            _stop(
                name,
                f"{marker} may mark the missing cells; "
                f"give --missing {marker}, or --missing none if it is a value",
            )


def _counts(side: np.ndarray, filled: np.ndarray) -> bool:
    """Whether it counts each row's filled cells, as in Jester."""
    return len(side) > 1 and bool((side == filled.sum(axis=1)).mean() > 0.9)


def _are_distinct_integers(numbers: np.ndarray) -> bool:
    return bool((numbers == np.round(numbers)).all()) and len(np.unique(numbers)) == len(numbers)


def _names_users(cell: str) -> bool:
    return role_of(cell) == "user" or plain(cell) in ("id", "index", "unnamed0")


def _stop(name: str, problem: str) -> NoReturn:
    raise InputError(f"{name}: {problem}", file=name)
