"""Reads --users, --allow and --deny: lists of ids, or of user and item pairs."""

from collections.abc import Callable
from typing import Any

import polars as pl

from alswr.errors import InputError
from alswr.io.columns.choice import Choice, Known
from alswr.io.columns.names import described, find_column, is_index, named_for, plain, role_of
from alswr.io.columns.values import are_integers, to_ids
from alswr.io.options import ReadOptions
from alswr.io.source import Rows, run_pieces
from alswr.io.tables import open_side_table
from alswr.parallel.group import Group


def read_list(
    group: Group,
    data: Any,
    name: str,
    options: ReadOptions,
    known: Known,
    shrink: Callable[[pl.DataFrame], pl.DataFrame],
) -> tuple[bool, dict[tuple[int, ...], pl.DataFrame]]:
    """Collective. Whether it has pairs, and this rank's frames under their order in the input.

    Each has a column `id`, or is what `shrink` makes of `user` and `item`. The list may be empty.
    """
    source, keys = open_side_table(group, data, name, options, known), options.keys_of(name)
    sample, role = source.sample, "user" if name == "users" else "item"
    if sample.is_empty():
        return False, {}
    columns = [c for c in sample.columns if not is_index(c) and sample[c].count()] or sample.columns
    remedy = f"--key-col '{name}=COLUMN'" + f", or '{name}=USER,ITEM' for pairs" * (role == "item")
    choice = Choice(sample, known, remedy)
    with source.named_in_errors():
        if keys:
            chosen = [find_column(sample.columns, key, "--key-col") for key in keys]
        else:
            choose = _users if role == "user" else _items_or_pairs
            chosen = choose(choice, columns)
    roles = dict(zip(("user", "item") if len(chosen) == 2 else [role], chosen, strict=True))
    if source.file:
        group.say(f"Reading {source.name} ({source.description}): {described(roles)}")
    below = sample[1:] if len(sample) > 1 else sample  # the first row may be an unusual header
    integers = [c for r, c in roles.items() if known.are_integers(r, below[c], source.has_type(c))]
    for own, column in roles.items():
        if name == "deny" and own in known.ids and not choice.match(own, column).known:
            group.say(f"--deny: none of the {own}s in its first rows is one of the model's")

    def convert(rows: Rows) -> pl.DataFrame:
        ids = pl.DataFrame({r: to_ids(rows, c, r, c in integers) for r, c in roles.items()})
        return shrink(ids) if len(roles) == 2 else ids.select(id=pl.first().cast(pl.String))

    pieces = source.pieces(dict.fromkeys(chosen, pl.String))
    return len(roles) == 2, dict(run_pieces(group, pieces, convert))


def _users(choice: Choice, columns: list[str]) -> list[str]:
    if named_for("user", columns) and named_for("item", columns) and len(columns) == 2:
        raise InputError("--users takes one id a line, not pairs")
    column = choice.named("user", columns) or choice.key("user", columns)
    if role_of(column) == "item" and not choice.match("user", column).is_telling:
        choice.stop(f"--users needs users, and column {column} is named for items")
    return [column]


def _items_or_pairs(choice: Choice, columns: list[str]) -> list[str]:
    """A wrong guess either way lets items through, so whatever is in doubt stops the run."""
    user, item = choice.named("user", columns), choice.named("item", columns)
    free = [c for c in columns if c not in (user, item)]
    named_users = [
        c for c in free if choice.match("user", c).share > 0.5 and not are_integers(choice.table[c])
    ]
    unnamed = [c for c in free if role_of(c) is None or plain(c) == "id" or c in named_users]
    if user is not None and item is None:
        holding = [column for column in unnamed if choice.match("item", column).known]
        if len(fits := holding or unnamed) != 1:
            choice.stop(f"column {user} names users, and no column is clearly that of the items")
        return [user, fits[0]]
    if user is not None and item is not None:
        return [user, item]
    if "id" in map(plain, columns) or (item is None and len(unnamed) < 2):
        item = choice.key("item", columns)
    if item is None:
        holding = [column for column in unnamed if choice.match("item", column).known]
        user, item = choice.placed(("user", "item"), unnamed).values()
        as_user, as_item = choice.match("user", user), choice.match("item", user)
        if as_item.share <= as_user.share * 2 * (item in holding):
            if not (as_user.known or are_integers(choice.table[user])):
                choice.stop(f"column {user} could hold new users of pairs, or only a remark")
            return [user, item]
        if item in holding or (as_user.known and _is_of_one_kind(choice.table[user, item])):
            choice.stop(f"column {user} could hold items, or the users of pairs")
        item = user
    return _with_user(choice, item, [column for column in unnamed if column != item])


def _with_user(choice: Choice, item: str, others: list[str]) -> list[str]:
    """The item's column, after that of the user if one of the others proves to be it."""
    earlier = choice.table.columns[: choice.table.get_column_index(item)]
    earlier = [column for column in earlier if plain(column) != "id"]
    share = choice.match("item", item).share
    for column in others if role_of(item) != "item" else ():
        if choice.match("item", column).share >= share > 0:
            choice.stop(f"both {item} and {column} could hold the items")
    matches = {column: choice.match("user", column) for column in others}
    fits = [column for column in others if matches[column].known or column in earlier]
    if not fits:
        return [item]
    match, is_usual = matches[fits[0]], fits[0] in earlier
    is_text = not are_integers(choice.table[fits[0]])
    if len(fits) > 1 or match.share < 0.5 or not (is_usual or (is_text and match.is_telling)):
        choice.stop(f"column {fits[0]} could hold the users of pairs, or only a detail")
    return [fits[0], item]


def _is_of_one_kind(columns: pl.DataFrame) -> bool:
    """Unknown items look like known ones, and remarks such as "recalled" beside numbers do not."""
    return len({are_integers(column) for column in columns}) == 1
