"""Finds rows that two stray quotes, as in `"Weird Al` and `Single 12"`, would join into one field.

That is valid CSV, so only the shape of the lines between the quotes can tell.
"""

from collections.abc import Collection

import numpy as np
import polars as pl

from alswr.io.text.quotes import NEWLINE, quoted_after

_NUMBER = r'[ "]*[-+]?[\d.][\d.eE+-]*[ "\r]*'


def swallowed_lines(
    text: bytes, separator: str, width: int, numeric: Collection[int]
) -> tuple[int, int] | None:
    """The first and last line, from 0, of the first record whose lines are rows themselves."""
    breaks = np.flatnonzero(np.frombuffer(text, np.uint8) == NEWLINE)
    goes_on = quoted_after(text, separator.encode(), breaks, False)
    if not goes_on.any():
        return None
    lines = pl.Series([text.decode(errors="replace")]).str.split("\n").explode()[: len(breaks)]
    record = np.cumsum(~goes_on) - ~goes_on
    frame = pl.DataFrame({"text": lines, "record": record}).with_row_index("line")
    frame = frame.filter(goes_on | np.roll(goes_on, 1))
    frame = frame.filter(pl.col("text").str.strip_chars() != "")
    frame = frame.with_columns(is_row=_is_row(separator, width, numeric))
    rows, line = pl.col("is_row"), pl.col("line")
    # Two lines of prose often have one comma each.
    least = 3 if width == 2 and not numeric and separator != "\t" else 2
    is_swallowed = (rows.sum() >= least) & (rows.mean() > 0.8)
    found = frame.group_by("record").agg(first=line.min(), last=line.max(), bad=is_swallowed)
    found = found.filter("bad").sort("first")
    return (found[0, "first"], found[0, "last"]) if found.height else None


def _is_row(separator: str, width: int, numeric: Collection[int]) -> pl.Expr:
    line = pl.col("text")
    if separator == " ":
        line = line.str.strip_chars().str.replace_all(r"[ \t]+", " ")
    cells = line.str.split(separator)
    tests = [
        cells.list.get(at, null_on_oob=True).str.contains(
            f"^(?:{_NUMBER}|(?i:na|nan|null|\\\\N)?\r?)$"
        )
        for at in sorted(numeric)[:4]
    ]
    if width > 1:  # at least two cells are filled
        bare = line.str.strip_chars(f'{separator}" \r')
        tests.append(bare.str.contains(separator, literal=True))
    if not numeric and separator in ",;":  # in prose, a space follows
        tests.append(~line.str.contains(f"{separator} ", literal=True))
    return pl.all_horizontal(cells.list.len() == width, *tests).fill_null(False)
