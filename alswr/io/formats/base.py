"""What a file format provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import polars as pl

from alswr.io.options import ReadOptions
from alswr.io.source import Piece, Rows, Wanted
from alswr.io.text.blocks import Block
from alswr.parallel.group import Group


@dataclass(frozen=True)
class Request:
    """What the caller knows of an input."""

    options: ReadOptions
    names: tuple[str, ...] = ()
    """Column names that the user gave: a row that holds one is the header."""
    spaces: bool = True
    """Whether spaces may separate columns."""


class Reader(ABC):
    """One file, inspected by one rank. It is small, and goes to the ranks that share it."""

    description: str
    is_typed = False
    sums = False
    sample: pl.DataFrame

    @abstractmethod
    def pieces(self, group: Group, wanted: Wanted) -> Iterator[Piece | None]:
        """Collective. Every rank yields as often."""


def block_pieces(blocks: Iterator[Block], parse: Callable[[Block], Rows]) -> Iterator[Piece | None]:
    for block in blocks:
        yield Piece((block.line,), partial(parse, block)) if block.text else None


def line_ids(lines: pl.Series, later_part: str | None) -> pl.Series:
    """Users who are named by their line. Those of later files carry the file's name."""
    return lines if later_part is None else f"{later_part}:" + lines.cast(pl.String)
