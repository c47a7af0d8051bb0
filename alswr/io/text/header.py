"""Finds the header, below any comments and titles, without ever taking a row of data for it."""

from collections.abc import Collection, Sequence

from alswr.errors import InputError
from alswr.io.names import by_position, plain, role_of
from alswr.io.text.records import Record, is_number, numeric_columns

TITLE_LINES = 50


def find_header(
    name: str, records: Sequence[Record], width: int, given: bool | None, expected: Collection[str]
) -> int | None:
    """Which record is the header. All above it are titles."""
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
        if not any(numbers) and (names_both_ids(cells) or is_asked):
            if first is None or numeric or given:
                return at
            raise InputError(
                f"{name}: the rows above the column names could be titles or data; "
                "--header skips them, and --no-header reads every row"
            )
        if first is None and len(cells) == width and (width == 1 or sum(map(bool, cells)) > 1):
            first = at
        if len(cells) > 1 and numbers and all(numbers):
            break
    if first is None:
        return comments if given and comments < len(records) else None
    below = records[first + 1 :]
    is_header = given or _looks_like_header(
        name, records[first].cells, below, numeric_columns(below, width)
    )
    return first if is_header else None


def names_both_ids(cells: Sequence[str]) -> bool:
    return {"user", "item"} <= {role_of(cell) for cell in cells[:100]}


def count_comments(records: Sequence[Record], width: int) -> int:
    """The comments at the top. A line such as "#tag,a,1" has a row's shape, and is a row."""
    numeric = numeric_columns([record for record in records if not record.is_comment], width)
    for at, record in enumerate(records):
        cells = record.cells
        fits = len(cells) == width and all(is_number(cells[c]) for c in numeric if c or width == 1)
        spaced = cells[0].split(" ")[0].strip("#%/") == "" or (0 in numeric and width > 1)
        if not record.is_comment or (fits and not spaced):
            return at
    return len(records)


def _looks_like_header(
    name: str, cells: list[str], below: Sequence[Record], numeric: list[int]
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
