"""JSON Lines: one object a line."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import polars as pl

from alswr.io.formats.base import Reader, block_pieces
from alswr.io.source import SAMPLE_ROWS, Location, Piece, Rows, Wanted
from alswr.io.text.blocks import Block, Text, decoded, read_blocks
from alswr.parallel.group import Group


class JsonLines(Reader):
    description = "JSON Lines"

    def __init__(self, text: Text, head: str) -> None:
        self.text = text
        block = Block(head.removeprefix("\ufeff").encode(), 1)
        objects = list(islice(self._objects(block), SAMPLE_ROWS))
        self.columns = list({key: None for found in objects for key in found})
        self.nested = {
            k for found in objects for k, v in found.items() if isinstance(v, list | dict)
        }
        self.sample = self._parse(block, dict.fromkeys(self.columns, pl.String)).frame.head(
            SAMPLE_ROWS
        )

    def pieces(self, group: Group, wanted: Wanted) -> Iterator[Piece | None]:
        own = {name: kind for name, kind in wanted.items() if name not in self.text.file.partitions}
        return block_pieces(read_blocks(group, self.text), lambda block: self._parse(block, own))

    def _parse(self, block: Block, wanted: Wanted) -> Rows:
        def place(row: int) -> Location:
            return Location.of_line(self.text.file.name, next(islice(_lines(block), row, None))[0])

        if not wanted or block.text.isspace():
            return Rows(pl.DataFrame(schema=wanted), place)
        plain = {name: pl.String for name in wanted if name not in self.nested}
        try:
            if len(plain) < len(wanted):
                frame = pl.read_ndjson(block.text, infer_schema_length=None)
                scalars = pl.read_ndjson(block.text, schema=plain) if plain else pl.DataFrame()
                absent = [pl.lit(None).alias(name) for name in wanted if name not in frame.columns]
                return Rows(frame.with_columns(absent).with_columns(scalars)[list(wanted)], place)
            with suppress(pl.exceptions.ComputeError):  # numbers may be written as strings
                return Rows(pl.read_ndjson(block.text, schema=wanted), place)
            return Rows(pl.read_ndjson(block.text, schema=plain), place)
        except pl.exceptions.PolarsError as error:
            decoded(block, self.text.file.name)
            for _ in self._objects(block):  # Polars does not say which line is wrong
                pass
            first = place(0)
            onward = Location(f"{first.text} or later", first.file, first.line)
            raise onward.error(str(error).splitlines()[0]) from None

    def _objects(self, block: Block) -> Iterator[dict[str, object]]:
        def refuse(constant: str) -> None:
            raise ValueError(f"{constant} is not a finite number")

        for number, line in _lines(block):
            try:
                found = json.loads(line, parse_constant=refuse)
                if not isinstance(found, dict):
                    raise ValueError("it holds something else")
            except (ValueError, RecursionError) as error:
                raise Location.of_line(self.text.file.name, number).error(
                    "JSON Lines has one object a line, "
                    f"and this is not one ({getattr(error, 'msg', error)})"
                ) from None
            yield found


def _lines(block: Block) -> Iterator[tuple[int, bytes]]:
    numbered = enumerate(block.text.split(b"\n"), block.line)
    return ((number, line) for number, line in numbered if line.strip())
