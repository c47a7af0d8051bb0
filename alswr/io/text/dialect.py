"""Works out from a file's first lines how its rows are written."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from alswr.errors import InputError
from alswr.io.columns.names import by_position
from alswr.io.source import SAMPLE_ROWS
from alswr.io.text.header import TITLE_LINES, count_comments, find_header, names_both_ids
from alswr.io.text.records import (
    Record,
    is_cut,
    is_number,
    is_quoted,
    numeric_columns,
    split_records,
    usual_width,
    writes_quotes,
)
from alswr.io.text.swallowed import swallowed_lines

NO_SEPARATOR = "\x1f"
SEPARATORS = {
    "\t": "tab",
    "\x01": "^A",
    "::": "'::'",
    ";": "semicolon",
    "|": "pipe",
    ",": "comma",
    " ": "space",
}


@dataclass(frozen=True)
class Dialect:
    separator: str
    """A space stands for any run of spaces and tabs."""
    quoted: bool
    names: list[str]
    header: list[str] | None
    """The header's cells as written."""
    skip: int = 0
    """The bytes above the first row."""
    line: int = 1
    """The first row's line number."""
    numeric: tuple[int, ...] | None = None
    """The columns of numbers, by which rows are known between stray quotes. None trusts quotes."""
    remark: str = ""

    def quoting(self) -> bytes | None:
        """What `read_blocks` needs to keep quoted line breaks within a block."""
        return self.separator.encode() if self.quoted else None

    def swallowed(self, text: bytes) -> tuple[int, int] | None:
        """The first and last line, from 0, of rows that stray quotes would make one."""
        if self.numeric is None or not self.quoted or b'"' not in text:
            return None
        return swallowed_lines(text, self.separator, len(self.names), self.numeric)

    def describe(self) -> str:
        name = SEPARATORS.get(self.separator, repr(self.separator))
        kind = "one column" if self.separator == NO_SEPARATOR else f"{name}-separated"
        return f"{kind}, {'with a' if self.header else 'no'} header{self.remark}"


def sniff(
    name: str,
    head: str,
    separator: str | None,
    header: bool | None,
    expected: Collection[str] = (),
    spaces: bool = True,
    guess: bool = True,
    quotes: bool | None = None,
) -> tuple[Dialect, list[list[str]]]:
    """The dialect, and the first rows. `expected` are column names that the user gave.

    Without `guess` this is a later part, whose header can only be one that is known.
    """
    split_by: dict[str, list[Record]] = {}
    separator = separator or _choose_separator(name, head, spaces, split_by)
    quoted = (
        is_quoted(head, separator) if quotes is None else quotes and len(separator.encode()) == 1
    )
    split_by = split_by if quotes is None else {}
    # There may be thousands of later parts, and a few rows of each are enough to find its header.
    limit = SAMPLE_ROWS if guess or head.lstrip()[:1] in "#%/" else TITLE_LINES + 10
    records = split_by.get(separator, [])[:limit] or split_records(head, separator, quoted, limit)
    is_all_comments = count_comments(records, usual_width(records)[0] if records else 0) == len(
        records
    )
    if is_all_comments and (len(records) == limit or is_cut(head)):
        raise InputError(
            f"{name}: its comments and blank lines pass the limit of 1,000 or 64 KiB", file=name
        )
    if not records:
        return Dialect(separator, quoted, [], None), []
    width = usual_width(records)[0]
    at = None if header is False else find_header(name, records, width, header, expected, guess)
    if at is None:
        cells, names = None, by_position(width)
        rows = records[count_comments(records, width) :]
    else:
        cells, rows = records[at].cells, records[at + 1 :]
        names = _distinct(
            [cells[0].lstrip("#% ") if records[at].is_comment else cells[0], *cells[1:]]
        )
    above = head[: rows[0].start] if rows else head
    skip, line = len(above.encode()), above.count("\n") + 1
    numeric = None if quotes else tuple(numeric_columns(rows, len(names)))
    dialect = Dialect(separator, quoted, names, cells, skip, line, numeric)
    if dialect.swallowed(head.encode()[skip:]) and not writes_quotes(head, separator):
        dialect, cells_of_rows = sniff(
            name, head, separator, header, expected, spaces, guess, False
        )
        return replace(dialect, remark=", stray quotes kept as text"), cells_of_rows
    return dialect, [row.cells for row in rows if row.cells != cells]


def _choose_separator(name: str, head: str, spaces: bool, split_by: dict[str, list[Record]]) -> str:
    """Leaves the records under each separator that it tried in `split_by`."""
    fits = {}
    for separator in SEPARATORS:
        if separator not in head or (separator == " " and not spaces):
            continue
        records = split_by[separator] = split_records(head, separator, is_quoted(head, separator))
        rows = [record for record in records if not record.is_comment] or records
        split = [record for record in rows if len(record.cells) > 1]
        if not split:
            continue
        width, share = usual_width(split)
        if any(names_both_ids(record.cells) for record in split[:TITLE_LINES]):
            tier = 4 if separator != " " else 0
        elif 2 * len(split) < len(rows):
            continue
        elif separator == " ":
            tier = 0
        else:
            tier = 3 if separator in ("\t", "\x01", "::") and len(split) == len(rows) else 1
        share *= len(split) / len(rows)
        if separator == " " and all(is_number(cell) for row in rows[1:] for cell in row.cells):
            tier = 2 if len(rows) > 1 and share > 0.5 else 0  # as in "1 2 3,5"
        fits[separator] = (tier, share, width)
    best = [separator for separator, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1 and best[0] != "\t":
        choices = " or ".join(SEPARATORS[separator] for separator in best)
        raise InputError(f"{name}: the separator could be {choices}; name it with --sep", file=name)
    if best == ["\t"] and " " in fits and fits[" "][1:] > fits["\t"][1:] and fits[" "][0]:
        return " "  # numbers between both tabs and spaces
    return best[0] if best else NO_SEPARATOR


def _distinct(cells: list[str]) -> list[str]:
    """Names for empty and repeated cells, as pandas gives them."""
    names: dict[str, None] = {}
    for at, cell in enumerate(cells):
        is_pattern = cell == "*" or (cell.startswith("^") and cell.endswith("$"))  # to Polars
        names[f"{cell}.{at}" if cell in names or is_pattern else cell or f"Unnamed: {at}"] = None
    return list(names)
