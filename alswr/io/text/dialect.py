"""Works out from a file's first lines how its rows are written."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from alswr.errors import InputError
from alswr.io.names import by_position, plain, role_of
from alswr.io.source import SAMPLE_ROWS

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
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d+)*\.?|\.\d+)([eE][-+]?\d+)?")
_COMMENTS = ("#", "%", "//")
_TITLE_LINES = 50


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

    def describe(self) -> str:
        name = SEPARATORS.get(self.separator, repr(self.separator))
        kind = "one column" if self.separator == NO_SEPARATOR else f"{name}-separated"
        return f"{kind}, {'with a' if self.header else 'no'} header"


@dataclass(frozen=True)
class _Record:
    start: int
    cells: list[str]
    is_comment: bool


def sniff(
    name: str,
    head: str,
    separator: str | None,
    header: bool | None,
    expected: Collection[str] = (),
    spaces: bool = True,
) -> tuple[Dialect, list[list[str]]]:
    """The dialect, and the first rows. `expected` are column names that the user gave."""
    separator = separator or _choose_separator(name, head, spaces)
    quoted = _is_quoted(head, separator)
    records = _split(head, separator, quoted)
    if not records:
        return Dialect(separator, quoted, [], None), []
    width = _usual_width(records)[0]
    at = None if header is False else _find_header(name, records, width, header, expected)
    if at is None:
        cells, names = None, by_position(width)
        rows = records[_count_comments(records, width) :]
    else:
        cells, rows = records[at].cells, records[at + 1 :]
        names = _distinct(
            [cells[0].lstrip("#% ") if records[at].is_comment else cells[0], *cells[1:]]
        )
    above = head[: rows[0].start] if rows else head
    dialect = Dialect(separator, quoted, names, cells, len(above.encode()), above.count("\n") + 1)
    return dialect, [row.cells for row in rows if row.cells != cells]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _split(head: str, separator: str, quoted: bool) -> list[_Record]:
    """The records that are not blank, with trimmed cells."""
    sep, pad = (r"[ \t]++(?!\r?\n)", "") if separator == " " else (re.escape(separator), " *")
    in_quotes = rf'{pad}"((?:[^"]++|"")*+)"{pad}' if quoted else "(?!)()"
    text = r"[^ \t\n]*" if separator == " " else rf"(?:[^\n{re.escape(separator[0])}]++|.)*?"
    lead, end = (r"[ \t]*", r"[ \t]*\r?\n") if separator == " " else ("", r"\r?\n")
    field = re.compile(rf"\ufeff?{lead}(?:{in_quotes}|({text}))(?:({sep})|{end})")
    records: list[_Record] = []
    cells: list[str] = []
    start = at = 0
    while len(records) < SAMPLE_ROWS and (found := field.match(head, at)):
        cells.append((found[2] if found[1] is None else found[1].replace('""', '"')).strip())
        at = found.end()
        if found[3] is None:
            if any(cells):
                is_comment = head[start : start + 3].lstrip("\ufeff").startswith(_COMMENTS)
                records.append(_Record(start, cells, is_comment))
            cells, start = [], at
    return records


def _is_quoted(head: str, separator: str) -> bool:
    """Writers of TSV and the like often leave quotes as they are, and a stray one shows that."""
    if separator in (",", ";", " "):
        return True
    sep = re.escape(separator)
    proper = rf'(?:^\ufeff?|(?<={sep})) *"(?:[^"]++|"")*+" *(?={sep}|\r?$)'
    rest, fields = re.subn(proper, "", head, flags=re.MULTILINE)
    # The head may end within a quoted field.
    rest = re.sub(rf'(?<={sep})"(?:[^"]++|"")*+\Z', "", rest) if fields else rest
    return len(separator.encode()) == 1 and rest.count('"') <= fields


def _usual_width(records: Sequence[_Record]) -> tuple[int, float]:
    """The commonest number of cells, and the share of the records that have it."""
    rows = [record for record in records if not record.is_comment] or records
    widths = Counter(len(record.cells) for record in rows)
    width = max(widths, key=lambda width: (widths[width], width))
    return width, widths[width] / len(rows)


def _choose_separator(name: str, head: str, spaces: bool) -> str:
    fits = {}
    for separator in SEPARATORS:
        if separator not in head or (separator == " " and not spaces):
            continue
        records = _split(head, separator, _is_quoted(head, separator))
        rows = [record for record in records if not record.is_comment] or records
        split = [record for record in rows if len(record.cells) > 1]
        if not split:
            continue
        width, share = _usual_width(split)
        if any(_names_both_ids(record.cells) for record in split[:_TITLE_LINES]):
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
        raise InputError(f"{name}: the separator could be {choices}; name it with --sep")
    if best == ["\t"] and " " in fits and fits[" "][1:] > fits["\t"][1:] and fits[" "][0]:
        return " "  # numbers between both tabs and spaces
    return best[0] if best else NO_SEPARATOR


def _names_both_ids(cells: Sequence[str]) -> bool:
    return {"user", "item"} <= {role_of(cell) for cell in cells[:100]}


def _numeric_columns(records: Sequence[_Record], width: int) -> list[int]:
    """Those in which nearly every filled cell is a number, so that one bad row changes nothing."""
    rows = [record.cells for record in records[:100] if len(record.cells) == width]
    columns = [[is_number(cell) for cell in column if cell] for column in zip(*rows, strict=True)]
    return [at for at, column in enumerate(columns) if sum(column) > 0.9 * len(column)]


def _count_comments(records: Sequence[_Record], width: int) -> int:
    """The comments at the top. A line such as "#tag,a,1" has a row's shape, and is a row."""
    numeric = _numeric_columns([record for record in records if not record.is_comment], width)
    for at, record in enumerate(records):
        cells = record.cells
        fits = len(cells) == width and all(is_number(cells[c]) for c in numeric if c or width == 1)
        spaced = cells[0].split(" ")[0].strip("#%/") == "" or (0 in numeric and width > 1)
        if not record.is_comment or (fits and not spaced):
            return at
    return len(records)


def _find_header(
    name: str, records: Sequence[_Record], width: int, given: bool | None, expected: Collection[str]
) -> int | None:
    """Which record is the header. All above it are titles."""
    asked = {plain(column) for column in expected if not column.isdecimal()} - {"none"}
    weak = None
    for at, record in enumerate(records[: _count_comments(records, width) + _TITLE_LINES]):
        cells = record.cells
        numeric = _numeric_columns(records[at + 1 : at + 101], len(cells))
        fits = len(cells) == width and (width == 1 or sum(map(bool, cells)) > 1)
        if record.is_comment:
            follows = records[at + 1 : at + 2]
            is_last = not any(r.is_comment or _names_both_ids(r.cells) for r in follows)
            if fits and is_last and _names_both_ids(cells):
                return at
            if at < _count_comments(records, width):
                continue
        is_row = any(is_number(cells[column]) for column in numeric)
        if not is_row and (_names_both_ids(cells) or asked & set(map(plain, cells))):
            return at
        if fits and weak is None:
            if not (given or _looks_like_header(name, cells, records[at + 1 :], numeric)):
                return None
            weak = at
        elif fits or (weak is None and _is_short_row(cells, records[at + 1 :], width)):
            break
    return 0 if weak is None and given else weak


def _is_short_row(cells: list[str], below: Sequence[_Record], width: int) -> bool:
    numeric = [column for column in _numeric_columns(below, width) if column < len(cells)]
    return len(cells) > 1 and bool(numeric) and all(is_number(cells[c]) for c in numeric)


def _looks_like_header(
    name: str, cells: list[str], below: Sequence[_Record], numeric: list[int]
) -> bool:
    if len(cells) == 1:
        key = plain(cells[0])
        return bool(role_of(key)) and key.endswith(("id", "ids", "user", "users", "item", "items"))
    known = [at for at, cell in enumerate(cells) if role_of(cell)]
    counted = by_position(len(cells) - 1)
    if cells[1:] == counted and (
        cells[0] == "" or (known and 0 in numeric + known and len(counted) > 2)
    ):
        return True  # pandas numbers the columns that have no names
    if any(map(is_number, cells)):
        return False
    if any(cells[at] for at in numeric) or len(known) > 1:
        return True
    if not known or any(row.cells[known[0] :][:1] == [cells[known[0]]] for row in below):
        return False
    if plain(cells[known[0]]).endswith(("id", "user", "item")) or not cells[0]:
        return True
    raise InputError(
        f"{name}: the first row ({', '.join(cells)[:80]}) could be column names or data; "
        "say which with --header or --no-header"
    )


def _distinct(names: list[str]) -> list[str]:
    seen: set[str] = set()
    return [
        f"{name}.{at}" if name in seen else (seen.add(name) or name)  # type: ignore[func-returns-value]
        for at, name in enumerate(names)
    ]
