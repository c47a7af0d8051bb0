"""A table for a person to read."""

from collections.abc import Iterable

import polars as pl
from rich.console import Console
from rich.table import Table
from rich.text import Text

from alswr.io.encoders import flattened

_SHOWN_ROWS = 200


def show_table(frames: Iterable[pl.DataFrame]) -> None:
    heads: list[pl.DataFrame] = []
    total = 0
    for frame in frames:
        if total < _SHOWN_ROWS:
            heads.append(flattened(frame.head(_SHOWN_ROWS - total)))
        total += frame.height
    shown = pl.concat(heads, how="vertical_relaxed")
    table = Table(box=None, header_style="bold", pad_edge=False)
    for column in shown:
        justify = "right" if column.dtype.is_numeric() else "left"
        table.add_column(_cell(column.name), justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in shown.iter_rows():
        table.add_row(*map(_cell, row))
    console = Console()
    console.print(table)
    if total > shown.height:
        console.print(
            f"... and {total - shown.height:,} more rows; -o FILE or a pipe gets them all"
        )


def _cell(value: object) -> Text:
    """Never markup, and never a control character that the terminal would obey."""
    text = "" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value)
    return Text("".join(letter if letter.isprintable() else " " for letter in text))
