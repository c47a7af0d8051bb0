"""Formats in which a heading line names the item, or the user, of the rows below it."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from functools import partial

import polars as pl

from alswr.io.formats.base import Reader
from alswr.io.source import SAMPLE_ROWS, Piece, Rows, Wanted
from alswr.io.text.blocks import Block, Text, read_blocks
from alswr.io.text.dialect import Dialect
from alswr.io.text.fields import parse_fields
from alswr.parallel.group import Group


class _Grouped(Reader):
    START: re.Pattern[str]
    """How such a file begins."""
    mark: str
    """What follows the id in a heading, and is in no other line's first field."""
    separator: str
    heading: str

    def __init__(self, text: Text, head: str) -> None:
        self.text = text
        lines = head.lstrip("\ufeff").split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS]
        rows = [
            line
            for line in lines
            if line.strip() and self.mark not in line.split(self.separator)[0]
        ]
        names = self.names(rows[0].strip().split(self.separator) if rows else [""])
        self.dialect = Dialect(self.separator, False, names, None)
        block = Block("\n".join([*lines, ""]).encode(), 1)
        self.sample = self._parse(block, None, {}).frame

    @abstractmethod
    def names(self, cells: list[str]) -> list[str]:
        """The columns of a file whose first row has these cells."""

    def pieces(self, group: Group, wanted: Wanted) -> Iterator[Piece | None]:
        heading = None
        for block in read_blocks(group, self.text):
            for rank, last in enumerate(group.gather_all(self._last_heading(block.text))):
                if rank == group.rank:
                    load = partial(self._parse, block, heading, wanted)
                heading = heading if last is None else last
            yield Piece((block.line,), load) if block.text else None

    def _last_heading(self, text: bytes) -> str | None:
        end = len(text)
        while (at := text.rfind(self.mark.encode(), 0, end)) >= 0:
            end = text.rfind(b"\n", 0, at) + 1
            if self.separator.encode() not in text[end:at]:
                return text[end:at].decode(errors="replace").partition(self.mark)[0]
        return None

    def _parse(self, block: Block, heading: str | None, wanted: Wanted) -> Rows:
        typed = {name: kind for name, kind in wanted.items() if kind == pl.Float32}
        rows = parse_fields(self.text.file.name, block, self.dialect, typed)
        first = rows.frame[:, 0]
        is_heading = first.str.contains(self.mark, literal=True).fill_null(False)
        found = first.filter(is_heading).str.split(self.mark).list.first()
        headings = pl.Series(self.heading, [heading], pl.String).append(found)
        frame = rows.frame.with_columns(headings[is_heading.cum_sum()])
        return Rows(frame, rows.place).keeping(~is_heading)


class Netflix(_Grouped):
    """`17:` and then `user,rating,date`. The probe and qualifying sets have no rating."""

    START = re.compile(r"\s*\d+:[ \r]*\n")
    description, mark, separator, heading = "Netflix Prize", ":", ",", "item"

    def names(self, cells: list[str]) -> list[str]:
        if len(cells) == 2 and cells[1].count("-") == 2:
            return ["user", "date"]
        return ["user", "rating", "date"][: len(cells)]


class Yahoo(_Grouped):
    """`user|count` and then `item rating day clock` between tabs. Test sets have no rating."""

    START = re.compile(r"\s*\d+\|\d+[ \r]*\n\s*\d+[\t\r\n]")
    description, mark, separator, heading = "Yahoo! Music", "|", "\t", "user"

    def names(self, cells: list[str]) -> list[str]:
        if len(cells) == 3 and ":" in cells[2]:
            return ["item", "day", "clock"]
        return ["item", "rating", "day", "clock"][: len(cells)]

    def _parse(self, block: Block, heading: str | None, wanted: Wanted) -> Rows:
        rows = super()._parse(block, heading, wanted)
        if "clock" not in rows.frame.columns:
            return rows
        # Days count from a date that was kept secret, so these times only give an order.
        clock = pl.col("clock").str.strip_chars().str.to_time("%H:%M:%S", strict=False)
        seconds = pl.col("day").cast(pl.Int64, strict=False) * 86400 + clock.cast(pl.Int64) // 10**9
        return Rows(rows.frame.with_columns(time=seconds).drop("day", "clock"), rows.place)
