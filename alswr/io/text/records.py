"""A file's first lines as cells, for any separator. Only samples are split here."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from alswr.io.source import SAMPLE_ROWS

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d+)*\.?|\.\d+)([eE][-+]?\d+)?")
_COMMENTS = ("#", "%", "//")


class Record(NamedTuple):
    start: int
    cells: list[str]
    is_comment: bool


def is_cut(head: str) -> bool:
    """Whether the file may go on. A head is 128 KiB, less its last line."""
    return len(head.encode()) > 1 << 16


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def split_records(
    head: str, separator: str, quoted: bool, limit: int = SAMPLE_ROWS
) -> list[Record]:
    """The records that are not blank, with trimmed cells."""
    if separator != " " and '"' not in head and "\ufeff" not in head:
        return list(islice(_plain_records(head, separator), limit))
    sep, pad = (r"[ \t]++(?!\r?\n)", "") if separator == " " else (re.escape(separator), " *")
    in_quotes = rf'{pad}"((?:[^"]++|"")*+)"{pad}' if quoted else "(?!)()"
    text = r"[^ \t\n]*" if separator == " " else rf"(?:[^\n{re.escape(separator[0])}]++|.)*?"
    lead, end = (r"[ \t]*", r"[ \t]*\r?\n") if separator == " " else ("", r"\r?\n")
    field = re.compile(rf"\ufeff?{lead}(?:{in_quotes}|({text}))(?:({sep})|{end})")
    records: list[Record] = []
    cells: list[str] = []
    start = at = 0
    while len(records) < limit and (found := field.match(head, at)):
        opens = quoted and head[at] == '"' and found[1] is None
        if opens and len(records) > 1 and head.find('"', at + 1) < 0:
            break  # the head ends within this field
        cells.append((found[2] if found[1] is None else found[1].replace('""', '"')).strip())
        at = found.end()
        if found[3] is None:
            if any(cells):
                is_comment = head[start : start + 3].lstrip("\ufeff").startswith(_COMMENTS)
                records.append(Record(start, cells, is_comment))
            cells, start = [], at
    return records


def _plain_records(head: str, separator: str) -> Iterator[Record]:
    """The usual case, which takes a tenth of the time."""
    start = 0
    while end := head.find("\n", start) + 1:
        if any(cells := list(map(str.strip, head[start:end].split(separator)))):
            yield Record(start, cells, head.startswith(_COMMENTS, start))
        start = end


def is_quoted(head: str, separator: str) -> bool:
    """Writers of TSV and the like often leave quotes as they are, and a stray one shows that."""
    if separator in (",", ";", " ") or '"' not in head:
        return len(separator.encode()) == 1
    sep = re.escape(separator)
    proper = rf'(?:^\ufeff?|(?<={sep})) *"(?:[^"]++|"")*+" *(?={sep}|\r?$)'
    rest, fields = re.subn(proper, "", head, flags=re.MULTILINE)
    # The head may end within a quoted field.
    rest = re.sub(rf'(?<={sep})"(?:[^"]++|"")*+\Z', "", rest) if fields or is_cut(head) else rest
    return len(separator.encode()) == 1 and rest.count('"') <= fields


def writes_quotes(head: str, separator: str) -> bool:
    """Whether its writer may quote fields: it is CSV, or one line has a quoted field."""
    sep = re.escape(separator)
    field = rf'(?:^\ufeff?|{sep})"(?:[^"\n]++|"")*+"(?:{sep}|\r?$)'
    return separator in (",", ";", " ") or re.search(field, head, re.MULTILINE) is not None


def usual_width(records: Sequence[Record]) -> tuple[int, float]:
    """The commonest number of cells, and the share of the records that have it."""
    rows = [record for record in records if not record.is_comment] or records
    widths = Counter(len(record.cells) for record in rows)
    width = max(widths, key=lambda width: (widths[width], width))
    return width, widths[width] / len(rows)


def numeric_columns(records: Sequence[Record], width: int) -> list[int]:
    """Those in which nearly every filled cell is a number, so that one bad row changes nothing."""
    rows = [record.cells for record in records[:100] if len(record.cells) == width]
    columns = [[is_number(cell) for cell in column if cell] for column in zip(*rows, strict=True)]
    return [at for at, column in enumerate(columns) if sum(column) > 0.9 * len(column)]
