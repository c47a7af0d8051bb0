"""Finds the header, below any comments and titles, without ever taking a row of data for it."""

import re
from collections.abc import Collection, Sequence

from alswr.errors import InputError
from alswr.io.columns.names import by_position, plain, role_of
from alswr.io.text.records import Record, is_number, numeric_columns

TITLE_LINES = 50
_NO_NAMES = ("na", "nan", "null", "none")


def find_header(
    name: str,
    records: Sequence[Record],
    width: int,
    given: bool | None,
    expected: Collection[str],
    guess: bool,
) -> int | None:
    """Which record is the header. All above it are titles.

    Without `guess`, it must hold an `expected` name, or the usual names of both ids.
    """
    asked = {plain(column) for column in expected if not column.isdecimal()} - {"none", ""}
    comments = count_comments(records, width)
    named = [names_both_ids(record.cells) for record in records[: comments + 1]]
    if comments and named[comments - 1] and not any(named[comments:]):
        return comments - 1
    first = None
    for at, record in enumerate(records[comments : comments + TITLE_LINES], comments):
        cells = record.cells
        numeric = numeric_columns(records[at + 1 : at + 101], max(width, len(cells)))
        numbers = [is_number(cells[column]) for column in numeric if column < len(cells)]
        is_asked = asked & set(map(plain, cells)) and (first is None or numeric)
        heads_list = numeric == [0] and _is_plain_name(cells[0]) and not any(cells[1:])
        if heads_list and not any(is_number(above.cells[0]) for above in records[:at]):
            return at
        if not any(numbers) and (names_both_ids(cells) or is_asked):
            if first is None or numeric or given:
                return at
            raise InputError(
                f"{name}: the rows above the column names could be titles or data; "
                "--header skips them, and --no-header reads every row",
                file=name,
            )
        if first is None and len(cells) == width and (width == 1 or sum(map(bool, cells)) > 1):
            first = at
        if len(cells) > 1 and numbers and all(numbers):
            break
    if given:
        return first if first is not None else min(comments, len(records) - 1)
    if first is None or not guess:
        return None
    return first if _looks_like_header(name, records[first].cells, records[first + 1 :]) else None


def names_both_ids(cells: Sequence[str]) -> bool:
    return {"user", "item"} <= {role_of(cell) for cell in cells[:100]}


def count_comments(records: Sequence[Record], width: int) -> int:
    """The comments at the top. A line such as "#tag,a,1" has a row's shape, and is a row."""
    if not records or not records[0].is_comment:
        return 0
    numeric = numeric_columns([record for record in records if not record.is_comment], width)
    for at, record in enumerate(records):
        cells = record.cells
        fits = len(cells) == width and all(is_number(cells[c]) for c in numeric if c or width == 1)
        spaced = cells[0].split(" ")[0].strip("#%/") == "" or (0 in numeric and width > 1)
        if not record.is_comment or (fits and not spaced):
            return at
    return len(records)


def _looks_like_header(name: str, cells: list[str], below: Sequence[Record]) -> bool:
    """For a first row that does not name both the user and the item."""
    known = [plain(cell) for cell in cells if role_of(cell)]
    is_plain_name = any(map(_is_plain_name, cells))
    if len(cells) == 1:
        is_noun = role_of(plain(cells[0]).removesuffix("s")) in ("user", "item")
        return is_plain_name or (is_noun and bool(numeric_columns(below, 1)))
    if cells[1:] == by_position(len(cells) - 1) and (not cells[0] or (known and len(cells) > 3)):
        return True  # pandas numbers the columns that have no names
    numeric = [at for at in numeric_columns(below, len(cells)) if cells[at]]
    if any(_is_plain_name(cells[at]) for at in numeric):
        return True
    if any(map(is_number, cells)) or _is_like_the_rest(cells, below):
        return False
    if is_plain_name or len(known) + len(numeric) > 1 or any(at > 1 for at in numeric):
        return True
    if not known and (not numeric or plain(cells[numeric[0]]) in _NO_NAMES):
        return False
    raise InputError(
        f"{name}: the first row ({', '.join(cells)[:80]}) could be column names or data; "
        "say which with --header or --no-header",
        file=name,
    )


def _is_plain_name(cell: str) -> bool:
    endings = ("id", "ids", "user", "users", "item", "items")
    return role_of(cell) is not None and plain(cell).endswith(endings)


def _is_like_the_rest(cells: list[str], below: Sequence[Record]) -> bool:
    """Whether one of its cells comes again below, perhaps with other digits, as u1 does in u2."""

    def shapes(row: list[str]) -> set[tuple[int, str]]:
        return {(at, re.sub(r"\d+", "0", cell)) for at, cell in enumerate(row[:3]) if cell}

    first = shapes(cells)
    return any(first & shapes(record.cells) for record in below[:100] if record.cells != cells)
