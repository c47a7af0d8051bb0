"""Which column plays which role in a table of interactions, judged from its first rows."""

import polars as pl

from alswr.errors import InputError
from alswr.io.columns.choice import Choice, Known, counts_rows
from alswr.io.columns.names import (
    ACTION_WORDS,
    DEED_NAMES,
    by_position,
    find_column,
    graph_columns,
    is_id_name,
    is_index,
    plain,
    role_of,
)
from alswr.io.columns.times import time_formats
from alswr.io.columns.values import plain_ids, to_numbers
from alswr.io.options import ReadOptions

ROLES = ("user", "item", "value", "time", "action")
MOST_ACTIONS = 100
_IDS = ("user", "item")


class FractionalIdsError(InputError):
    """The column in an id's position holds fractions, as a table of coordinates does."""


def given_columns(options: ReadOptions) -> dict[str, str | int]:
    given = {role: getattr(options, f"{role}_col") for role in ROLES}
    return {role: column for role, column in given.items() if column is not None}


def find_roles(
    sample: pl.DataFrame, partitions: tuple[str, ...], options: ReadOptions, known: Known
) -> dict[str, str]:
    """Collective. The column of each role that the table has."""
    given, columns = given_columns(options), sample.columns
    absent = {r for r in ROLES[2:] if given.get(r) == "none" and "none" not in columns}
    found = {r: find_column(columns, c, f"--{r}-col") for r, c in given.items() if r not in absent}
    if len(set(found.values())) < len(found):
        raise InputError("two of the column options name the same column")
    found = {r: c for r, c in graph_columns(columns).items() if c not in found.values()} | found

    def free() -> list[str]:
        return [column for column in columns if column not in found.values()]

    for role in ROLES[:4]:
        choice = Choice(sample, known, f"--{role}-col")
        if role not in {*given, *found} and (column := choice.named(role, free())) is not None:
            found[role] = column
    found |= _ids_by_position(sample, [c for c in free() if c not in partitions], found, known)
    if "action" not in given or "action" in absent:
        absent |= {"action"} if known.action_col == "none" else set()
        found |= _action(sample, free(), known)
    last_id = max(columns.index(found[role]) for role in _IDS)
    rest = [c for c in free() if c in columns[last_id:] and c not in partitions]
    found |= _measures([sample[c] for c in rest if sample[c].count()], found, absent, options)
    return {role: found[role] for role in ROLES if role in found and role not in absent}


def check_later_part(
    name: str, sample: pl.DataFrame, first: list[str], options: ReadOptions
) -> None:
    """The first part settles the columns, so one that only a later part has would be lost."""
    settled = {*given_columns(options), *map(role_of, first)}
    for column in sample.columns:
        role = role_of(column) or ("value" if len(first) == 2 and not is_index(column) else None)
        is_new = column not in first and role in ROLES[2:] and role not in settled
        if is_new and sample[column].count():
            raise InputError(
                f"{name} has the column {column}, which the first file lacks; "
                f"add it there, or leave it out with --{role}-col none",
                file=name,
            )


def _ids_by_position(
    sample: pl.DataFrame, free: list[str], found: dict[str, str], known: Known
) -> dict[str, str]:
    """The ids that neither an option nor a name has settled."""
    roles = [role for role in _IDS if role not in found]
    if not roles:
        return {}
    choice = Choice(sample, known, " and ".join(f"--{role}-col" for role in roles))
    if sample.width > 3 and sample.height > 9 and free[:1] == ["0"] and counts_rows(sample["0"]):
        if len(roles) == 2 and not _is_matrix(sample[free[1:]]):
            raise InputError(
                "column 0 may only number the rows; give --user-col 0, or --user-col 1"
            )
        free = free[len(roles) == 1 :]
    likely = [c for c in free if not (is_index(c) or plain(c) in ("id", "index", "rowid"))]
    likely = likely if len(likely) >= len(roles) else free
    free = sorted(likely, key=lambda column: role_of(column) in ROLES[2:])
    if len(free) < len(roles):
        raise InputError(
            f"a user and an item column are needed, and it has only: {', '.join(sample.columns)}; "
            "--sep names the separator, --user-col and --item-col the columns, and --format basket "
            "reads each line as one user's items",
            verbatim=sample.columns,
        )
    if "item" in roles and _is_matrix(sample[free[len(roles) - 1 :]]):
        raise InputError(
            "its many columns of numbers look like a matrix with a row for each user and a column "
            f"for each item; give --format matrix, or else {choice.remedy}"
        )
    placed = choice.placed(roles, free)
    for role, column in placed.items():
        is_first = column == "0" and role == "item" and not choice.match(role, column).is_telling
        if kind := _unlike_ids(sample[column], strictly=is_first and len(free) > 1):
            problem = f"by its position column {column} is the {role}, but it holds {kind}"
            choice.stop(problem, FractionalIdsError if kind == "fractions" else InputError)
    return placed


def _is_matrix(cells: pl.DataFrame) -> bool:
    """Whether the item's place and all after it hold numbers of one kind."""
    numbers = [to_numbers(column, ".").abs() for column in cells[:100, :50]]
    filled = sum(
        plain_ids(column).is_in(["NA", "NaN", "?"]).not_().any() for column in cells[:100, :50]
    )
    are_numbers = sum(bool(own.count()) for own in numbers) >= max(filled, 2)
    return are_numbers and cells.width > (3 if all((own <= 100).all() for own in numbers) else 20)


def _unlike_ids(cells: pl.Series, *, strictly: bool) -> str | None:
    """What the cells are instead. Small and very large integers are often ids too."""
    numbers = to_numbers(cells, ".")
    if (
        cells.dtype.is_temporal()
        or plain_ids(cells).str.contains(r"^\d{4}-\d\d-\d\d\b").mean() == 1
    ):
        return "times"
    if numbers.count() < max(cells.count(), 1):
        return None
    if (numbers % 1 > 0).sum() > max(len(cells) / 10, 1):
        return "fractions"
    if strictly and _are_epochs(cells):
        return "what may be times"
    is_small = strictly and len(cells) > 20 and (numbers.abs() <= 10).all()
    return "what may be ratings" if is_small else None


def _are_epochs(cells: pl.Series) -> bool:
    """Whether all are times from 1989 to 2039, in seconds or in one of the finer units."""
    numbers = to_numbers(cells, ".").drop_nulls()
    units = (1, 1e3, 1e6, 1e9) if len(numbers) else ()
    return any((numbers / unit).is_between(6e8, 2.2e9).all() for unit in units)


def _action(sample: pl.DataFrame, free: list[str], known: Known) -> dict[str, str]:
    """The model's own column, or one with the name or the cells of actions."""
    cells = {column: plain_ids(sample[column]) for column in free[:100]}
    words = {column: own.to_list() for column, own in cells.items() if 0 < len(own) <= MOST_ACTIONS}
    own = [c for c in words if c == known.action_col and not c.isdecimal()]
    usual = ACTION_WORDS | {plain(name) for name in known.actions if not name.isdecimal()}
    holding = [c for c in words if 2 * sum(plain(w) in usual for w in words[c]) > len(words[c])]
    named = [column for column in words if role_of(column) == "action"]
    placed = [c for c in words if c == known.action_col and set(words[c]) <= set(known.actions)]
    fits = own or placed or [c for c in named if c in holding] or holding or named
    return {"action": fits[0]} if fits else {}


def _measures(
    rest: list[pl.Series], found: dict[str, str], absent: set[str], options: ReadOptions
) -> dict[str, str]:
    """The value and the time, from the columns that follow the ids."""
    unnamed = {found["user"], found["item"]} <= set(by_position(100))
    if not unnamed:
        rest = [c for c in rest if not role_of(c.name) and not is_id_name(c.name)]

    def holds_times(cells: pl.Series) -> bool:
        return time_formats(f"column {cells.name}", cells, options.date_format) is not None

    placed = {}
    if rest and "value" not in found:
        is_numeric = 2 * to_numbers(rest[0], options.decimal or ".").count() >= rest[0].count()
        # Text where a value belongs is more likely a mistake than a column to skip.
        is_expected = unnamed or plain(rest[0].name) in DEED_NAMES
        is_time = unnamed and len(rest) == 1 and "time" not in found and _are_epochs(rest[0])
        if not is_time and (is_numeric or (is_expected and not holds_times(rest[0]))):
            placed["value"] = rest.pop(0).name
    if rest and "time" not in found and "time" not in absent:
        is_large = (to_numbers(rest[0], ".").fill_null(1e9) >= 1e7).all()
        if (unnamed or is_large) and holds_times(rest[0]):
            placed["time"] = rest[0].name
    return placed
