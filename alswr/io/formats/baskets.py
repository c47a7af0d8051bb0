"""Lines of many items: a basket a line, or a user and then that user's items."""

import re
from collections.abc import Iterator

import polars as pl

from alswr.io.formats.base import Reader, Request, block_pieces, line_ids
from alswr.io.source import SAMPLE_ROWS, Location, Piece, Rows, Wanted
from alswr.io.text.blocks import Block, Text, decoded, read_blocks
from alswr.io.text.dialect import NO_SEPARATOR, SEPARATORS
from alswr.parallel.group import Group

# As NetworkX writes them. A line such as "#tea #jam" alone is a basket of tags.
_COMMENTS = re.compile(r"(?:#\S.*\n)?(?:#(?:[ \t\r].*)?\n)+")
_SEPARATOR_LINE = re.compile(r"sep=(.)\r?\n")  # Excel's
_TITLE_LINES = 3


class Baskets(Reader):
    def __init__(self, text: Text, head: str, request: Request, first: Reader | None) -> None:
        self.text, self.is_later, options = text, first is not None, request.options
        self.has_user = options.format == "adjacency"
        self.quoted = options.quotes is not False
        head = head.lstrip("\ufeff")
        stated = _SEPARATOR_LINE.match(head)
        top = _COMMENTS.match(head, stated.end() if stated else 0) or stated
        self.skipped = head.count("\n", 0, top.end() if top else 0)
        lines = head.split("\n")[self.skipped :]
        titles = _count_titles(lines)
        if titles and options.header is None:
            raise Location.of_line(text.file.name, self.skipped + 1).error(
                f"{lines[0].strip()[:60]!r} could be a title or data; "
                "--header skips it, and --no-header reads every line"
            )
        self.skipped += max(titles, 1) if options.header else 0
        self.separators: list[str]
        if separator := options.separator() or (stated and stated[1]):
            self.separators = [separator]
        elif isinstance(first, Baskets):
            self.separators = first.separators
        else:
            self.separators = self._separators(head.split("\n")[self.skipped :])
        last = SEPARATORS.get(self.separators[-1], repr(self.separators[-1]))
        kind = "a user and items" if self.has_user else "a basket"
        self.description = f"{kind} a line, {last}-separated"
        self.sample = self._parse(Block(head.encode(), 1)).frame.head(SAMPLE_ROWS)

    def pieces(self, group: Group, wanted: Wanted) -> Iterator[Piece | None]:
        return block_pieces(read_blocks(group, self.text), self._parse)

    def _separators(self, lines: list[str]) -> list[str]:
        """The commonest mark outside quotes. One tab a line may also set the user apart."""
        text = re.sub(r'"[^"\n]*"', "", "\n".join(line.strip() for line in lines))
        leads = self.has_user and "\t" in text and all(line.count("\t") < 2 for line in lines)
        if "\t" in text and not leads:
            return ["\t"]
        mark = max(",;|", key=text.count)
        return [*"\t" * leads, mark if mark in text else " "]

    def _parse(self, block: Block) -> Rows:
        name, text = self.text.file.name, decoded(block, self.text.file.name)
        marks = "".join(mark if len(mark) == 1 else NO_SEPARATOR for mark in self.separators)
        if len(self.separators[0]) > 1:
            text = text.replace(self.separators[0], NO_SEPARATOR)
        marks = marks.replace(" ", " \t") if "\t" in text else marks
        has_quotes = self.quoted and '"' in text
        item, line = pl.col("item"), pl.col("line")
        if has_quotes or len(marks) > 1:
            quoted = r' *"(?:[^"]|"")*"[^MARKS]*|' * has_quotes
            cells = item.str.extract_all(
                f"{quoted}[^MARKS]+".replace("MARKS", pl.escape_regex(marks))
            )
        else:
            cells = item.str.split(marks)
        frame = pl.DataFrame({"item": pl.Series([text]).str.split("\n").explode()})
        frame = frame.with_row_index("line", block.line).filter(line > self.skipped)
        frame = frame.with_columns(cells).explode("item").with_columns(item.str.strip_chars())
        if has_quotes:
            bare = item.str.extract(r'^"(.*)"$').str.replace_all('""', '"', literal=True)
            frame = frame.with_columns(pl.coalesce(bare, item))
        if self.has_user:
            # Spaces may lead a line, but another empty first cell is a missing user.
            frame = frame.filter(item != "") if " " in marks else frame
            is_first = line.ne_missing(line.shift())
            frame = frame.with_columns(user=pl.when(is_first).then(item).forward_fill())
            frame = frame.filter(~is_first & (item != ""))
        else:
            frame = frame.filter(item != "")
            frame = frame.with_columns(
                user=line_ids(frame["line"], name if self.is_later else None)
            )
        return Rows(frame["user", "item"], lambda row: Location.of_line(name, frame[row, "line"]))


def _count_titles(lines: list[str]) -> int:
    """The first lines, if the only blank line sets them apart, or they alone have letters."""
    rows = "\n".join(line.strip(" \t\r,;|") for line in lines).rstrip().split("\n")
    blank = [at for at, row in enumerate(rows) if not row]
    worded = [at + 1 for at, row in enumerate(rows) if any(map(str.isalpha, row))]
    count = blank[0] if len(blank) == 1 else max(worded) if 1 in worded else 0
    return count if count <= _TITLE_LINES and len(rows) > 2 * count + 1 else 0
