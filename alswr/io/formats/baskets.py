"""Lines of many items: a basket a line, or a user and then that user's items."""

from collections.abc import Iterator

import polars as pl

from alswr.io.formats.base import Reader, Request, block_pieces
from alswr.io.source import SAMPLE_ROWS, Location, Piece, Rows, Wanted
from alswr.io.text.blocks import Block, Text, decoded, read_blocks
from alswr.parallel.group import Group


class Baskets(Reader):
    def __init__(self, text: Text, head: str, request: Request, first: Reader | None) -> None:
        self.text, self.header = text, bool(request.options.header)
        self.has_user = request.options.format == "adjacency"
        self.description = "a user and items a line" if self.has_user else "a basket a line"
        self.separators: str = (
            first.separators
            if isinstance(first, Baskets)
            else request.options.separator() or self._separators(head)
        )
        # Line numbers name the baskets, so those of later files carry the file's name.
        self.prefix = f"{text.file.name}:" if first else ""
        self.sample = self._parse(Block(head.lstrip("\ufeff").encode(), 1)).frame.head(SAMPLE_ROWS)

    def pieces(self, group: Group, wanted: Wanted) -> Iterator[Piece | None]:
        return block_pieces(read_blocks(group, self.text), self._parse)

    def _separators(self, head: str) -> str:
        """One tab a line may set the user apart from items that are separated otherwise."""
        lines = head.split("\n")
        lead = "\t" if self.has_user and all(line.count("\t") < 2 for line in lines) else ""
        return lead + next((mark for mark in "\t,;|" if mark in head and mark != lead), " ")

    def _parse(self, block: Block) -> Rows:
        name = self.text.file.name
        lines = pl.Series([decoded(block, name)]).str.split("\n").explode()
        marks = pl.escape_regex(self.separators.replace(" ", " \t"))
        item = pl.col("item")
        if b'"' in block.text or len(self.separators) > 1 or b"\t" in block.text:
            cells = item.str.extract_all(rf' *"(?:[^"]|"")*"|[^{marks}]+')
        else:
            cells = item.str.split(self.separators)
        frame = pl.DataFrame({"item": lines}).with_row_index("line", block.line)
        frame = frame.filter(pl.col("line") > int(self.header)).with_columns(cells).explode("item")
        frame = frame.with_columns(item.str.strip_chars()).filter(item != "")
        if b'"' in block.text:
            bare = item.str.extract(r'^"(.*)"$').str.replace_all('""', '"', literal=True)
            frame = frame.with_columns(pl.coalesce(bare, item))
        line = pl.col("line")
        if self.has_user:
            is_first = line.ne_missing(line.shift())
            frame = frame.with_columns(user=pl.when(is_first).then(item).forward_fill()).filter(
                ~is_first
            )
        else:
            frame = frame.with_columns(
                user=self.prefix + line.cast(pl.String) if self.prefix else line
            )
        return Rows(frame["user", "item"], lambda row: Location.of_line(name, frame[row, "line"]))
