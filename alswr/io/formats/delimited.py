"""CSV and its relatives."""

import dataclasses
from collections import Counter
from collections.abc import Iterator

import polars as pl

from alswr.errors import InputError
from alswr.io.formats.base import Reader, Request, block_pieces
from alswr.io.source import Piece, Wanted
from alswr.io.text.blocks import Text, read_blocks
from alswr.io.text.dialect import Dialect, sniff
from alswr.io.text.fields import NULL, parse_fields
from alswr.parallel.group import Group


class Delimited(Reader):
    dialect: Dialect

    def __init__(self, text: Text, head: str, request: Request, first: Reader | None) -> None:
        """A later part file takes its separator from the `first`, and its names if it has none."""
        like = first.dialect if isinstance(first, Delimited) else None
        options = request.options
        separator, names = options.separator(), request.names
        if like is not None:
            separator, names = like.separator, (*names, *(like.header or ()))
        dialect, rows = sniff(
            text.file.name,
            head,
            separator,
            options.header,
            names,
            spaces=request.spaces,
            guess=not like,
            quotes=options.quotes,
        )
        is_open = request.spaces and not (like or names or dialect.header or options.format)
        if is_open and _are_baskets(rows):
            raise InputError(
                f"{text.file.name}: its lines differ in length; give --format basket if each is a "
                "list of items, --format adjacency if it starts with the user, or --format csv "
                "if they are rows of a table",
                file=text.file.name,
            )
        if like is not None and dialect.names and not dialect.header:
            dialect = dataclasses.replace(dialect, names=like.names)
        self.text, self.dialect, self.description = text, dialect, dialect.describe()
        self.sample = pl.DataFrame(
            pl.Series(name, [_cell(row, at) for row in rows], pl.String)
            for at, name in enumerate(dialect.names)
        )

    def pieces(self, group: Group, wanted: Wanted) -> Iterator[Piece | None]:
        dialect, name = self.dialect, self.text.file.name
        blocks = read_blocks(group, self.text, dialect.skip, dialect.line, dialect.quoting())
        return block_pieces(blocks, lambda block: parse_fields(name, block, dialect, wanted))


def _cell(row: list[str], at: int) -> str | None:
    return row[at] if at < len(row) and row[at] not in ("", NULL) else None


def _are_baskets(rows: list[list[str]]) -> bool:
    """Whether lengths vary more than a few bad rows, or one optional column, would explain."""
    lengths = Counter(map(len, rows))
    if len(lengths) == 1:  # a spreadsheet pads the short lines
        lengths = Counter(sum(map(bool, row)) for row in rows if all(row[: sum(map(bool, row))]))
        if len(lengths) < 3 or min(lengths) > 1 or lengths.total() < len(rows):
            return False
    usual = max(lengths.values(), default=0) / max(1, len(rows))
    return (
        usual < 0.9 if len(lengths) > 2 else len(lengths) == 2 and min(lengths) < 3 and usual < 0.7
    )
