"""Matrix Market's coordinate format. Ids are the numbers as written, from 1."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from alswr.errors import InputError
from alswr.io.columns.values import to_values
from alswr.io.formats.base import Reader
from alswr.io.source import SAMPLE_ROWS, Piece, Rows, Wanted
from alswr.io.text.blocks import Block, Text, read_blocks
from alswr.io.text.dialect import Dialect
from alswr.io.text.fields import parse_fields
from alswr.parallel.group import Group

_TOP = re.compile(
    r"\ufeff?%%MatrixMarket +matrix +coordinate +(real|double|(?:unsigned-)?integer|pattern) +"
    r"(general|symmetric|skew-symmetric)\s*\n(?:(?:%.*|\s*)\n)*+"
    r"[ \t]*(\d{1,18})[ \t]+(\d{1,18})[ \t]+(\d{1,18})[ \t\r]*\n",
    re.IGNORECASE | re.ASCII,
)


class MatrixMarket(Reader):
    sums = True
    description = "Matrix Market"

    def __init__(self, text: Text, head: str) -> None:
        self.text, top = text, _TOP.match(head)
        if top is None:
            raise InputError(
                f"{text.file.name}: a Matrix Market file must be a real, integer or pattern matrix "
                "in coordinate form, and give its rows, columns and entries below the comments",
                file=text.file.name,
            )
        self.symmetry, self.entries = top[2].lower(), int(top[5])
        self.shape = {"user": int(top[3]), "item": int(top[4])}
        names = ["user", "item", "value"][: 2 if top[1].lower() == "pattern" else 3]
        self.dialect = Dialect(
            " ", False, names, None, len(top[0].encode()), top[0].count("\n") + 1
        )
        if 4 * self.entries > text.file.size and not text.file.compression():
            raise InputError(
                f"{text.file.name} claims {self.entries:,} entries, and is too short",
                file=text.file.name,
            )
        self.sample = self._parse(Block(head[top.end() :].encode(), self.dialect.line)).frame
        self.sample = self.sample.head(SAMPLE_ROWS)

    def pieces(self, group: Group, wanted: Wanted) -> Iterator[Piece | None]:
        entries = 0
        for block in read_blocks(group, self.text, self.dialect.skip, self.dialect.line):
            entries += _filled_lines(block.text)
            yield Piece((block.line,), partial(self._parse, block)) if block.text else None
        if (entries := group.sum(entries)) != self.entries:
            name = self.text.file.name
            raise InputError(
                f"{name} claims {self.entries:,} entries, and has {entries:,}", file=name
            )

    def _parse(self, block: Block) -> Rows:
        types = {"user": pl.Int64, "item": pl.Int64, "value": pl.Float32}
        rows = parse_fields(self.text.file.name, block, self.dialect, types)
        frame = rows.frame.with_columns(pl.col("user", "item").cast(pl.Int64, strict=False))
        for role, size in self.shape.items():
            outside = ~frame[role].is_between(1, size).fill_null(False)
            if outside.any():
                rows.fail(outside.arg_true()[0], f"the {role} is no number from 1 to {size:,}")
        if "value" in frame.columns:
            frame = frame.with_columns(to_values(rows, "value", "."))
        if self.symmetry != "general":
            sign = -1 if self.symmetry == "skew-symmetric" else 1
            mirrored = frame.filter(pl.col("user") != pl.col("item")).select(
                pl.col("item").alias("user"),
                pl.col("user").alias("item"),
                pl.col(pl.Float32) * sign,
            )
            frame = pl.concat([frame, mirrored])
        return Rows(frame, rows.place)


def _filled_lines(text: bytes) -> int:
    data = np.frombuffer(text, np.uint8)
    ends = data == ord("\n")
    if text[:1] > b" " and not (ends[:-1] & (data[1:] <= ord(" "))).any():
        return int(np.count_nonzero(ends))
    ends = ends[ends | (data > ord(" "))]
    return int(np.count_nonzero(ends[1:] & ~ends[:-1]))
