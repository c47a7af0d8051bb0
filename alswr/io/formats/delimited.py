"""CSV and its relatives."""

import dataclasses
from collections.abc import Iterator

import polars as pl

from alswr.io.formats.base import Reader, Request, block_pieces
from alswr.io.source import Piece, Wanted
from alswr.io.text.blocks import Text, read_blocks
from alswr.io.text.dialect import Dialect, sniff
from alswr.io.text.fields import parse_fields
from alswr.parallel.group import Group


class Delimited(Reader):
    dialect: Dialect

    def __init__(self, text: Text, head: str, request: Request, first: Reader | None) -> None:
        """A later part file takes its separator from the `first`, and its names if it has none."""
        like = first.dialect if isinstance(first, Delimited) else None
        separator, header, names = (
            request.options.separator(),
            request.options.header,
            request.names,
        )
        if like is not None:
            separator, names = like.separator, (*names, *(like.header or ()))
        dialect, rows = sniff(
            text.file.name, head, separator, header, names, request.spaces, not like
        )
        if like is not None and dialect.names and not dialect.header:
            dialect = dataclasses.replace(dialect, names=like.names)
        self.text, self.dialect, self.description = text, dialect, dialect.describe()
        self.sample = pl.DataFrame(
            pl.Series(name, [(row[at:] or [""])[0] or None for row in rows], pl.String)
            for at, name in enumerate(dialect.names)
        )

    def pieces(self, group: Group, wanted: Wanted) -> Iterator[Piece | None]:
        dialect, name = self.dialect, self.text.file.name
        quoting = dialect.separator.encode() if dialect.quoted else None
        blocks = read_blocks(group, self.text, dialect.skip, dialect.line, quoting)
        return block_pieces(blocks, lambda block: parse_fields(name, block, dialect, wanted))
