"""A wide matrix as text: a row for each user, and a column for each item."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from alswr.errors import InputError
from alswr.io.columns.names import by_position
from alswr.io.formats.base import Reader, Request, block_pieces, line_ids
from alswr.io.formats.matrix_shape import find_shape, is_missing
from alswr.io.source import SAMPLE_ROWS, Piece, Rows, Wanted
from alswr.io.text.blocks import Block, Text, read_blocks
from alswr.io.text.dialect import Dialect, sniff
from alswr.io.text.fields import split_fields
from alswr.io.text.records import is_number, split_records
from alswr.parallel.group import Group


class Matrix(Reader):
    dialect: Dialect

    def __init__(self, text: Text, head: str, request: Request, first: Reader | None) -> None:
        """A later part has the shape of the `first`, with or without its header."""
        options, name = request.options, text.file.name
        like = first if isinstance(first, Matrix) else None
        separator = like.dialect.separator if like else options.separator()
        dialect, rows = sniff(name, head, separator, False, quotes=options.quotes)
        if not rows or (like is None and max(map(len, rows)) < 2):
            raise InputError(f"{name} is no matrix: it has fewer than two columns", file=name)
        dialect, rows = _below_titles(head, dialect, rows)
        self.text, self.missing, self.is_later = text, options.missing, like is not None
        if like is None:
            self.shape = find_shape(name, rows, options)
            self.has_header = self.shape.header is not None
        elif like.has_header and sorted(rows[0]) == sorted(like.shape.header or ()):
            self.shape, self.has_header = replace(like.shape, header=rows[0]), True
        else:
            self.shape = like.shape
            self.has_header = False
            like.shape.check_later(name, rows, options)
        self.dialect = replace(dialect, names=by_position(self.shape.width))
        self.description = f"matrix, {self.shape.describe()}"
        self.sample = self._parse(Block(head.encode()[dialect.skip :], dialect.line)).frame
        self.sample = self.sample.head(SAMPLE_ROWS)

    def pieces(self, group: Group, wanted: Wanted) -> Iterator[Piece | None]:
        dialect = self.dialect
        blocks = read_blocks(group, self.text, dialect.skip, dialect.line, dialect.quoting())
        return block_pieces(blocks, self._parse)

    def _parse(self, block: Block) -> Rows:
        wide = split_fields(self.text.file.name, block, self.dialect, {})
        shape, top = self.shape, self.dialect.line
        frame = wide.frame.with_row_index("row")
        if self.has_header and block.line == top:
            frame = frame[1:]
        if shape.first_column == "ids":
            users = wide.frame["0"]
        else:
            start = block.line - top * self.has_header
            numbers = pl.int_range(start, start + wide.frame.height, eager=True)
            users = line_ids(numbers, self.text.file.name if self.is_later else None)
        columns = self.dialect.names[shape.first_column != "values" :]
        cells = frame.unpivot(columns, index="row", variable_name="column").drop_nulls("value")
        cells = cells.filter(~is_missing(pl.col("value"), self.missing))
        cells = cells.sort("row", maintain_order=True)
        items = shape.items()[cells["column"].cast(pl.UInt32)]
        long = pl.DataFrame({"user": users[cells["row"]], "item": items, "value": cells["value"]})
        return Rows(long, lambda cell: wide.place(cells[cell, "row"]))


def _below_titles(
    head: str, dialect: Dialect, rows: list[list[str]]
) -> tuple[Dialect, list[list[str]]]:
    """A title is a line of text with no cells beside it."""
    count = next((at for at, row in enumerate(rows) if any(row[1:]) or is_number(row[0])), 0)
    if not count or is_number(rows[count][0]):  # above numbers, it may be a row of markers
        return dialect, rows
    body = head.encode()[dialect.skip :].decode()
    above = body[: split_records(body, dialect.separator, dialect.quoted, count + 1)[-1].start]
    skip, line = dialect.skip + len(above.encode()), dialect.line + above.count("\n")
    return replace(dialect, skip=skip, line=line), rows[count:]
