"""From batches of input rows to partitioned matrices."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from alswr.data.batch import Batch
from alswr.data.distributing import EntryBlock, distribute
from alswr.data.encoding import IdEncoder
from alswr.data.entry_times import EntryTimes
from alswr.data.ids import Ids, common_type
from alswr.data.matrix import Matrix, Summary
from alswr.data.options import Duplicates
from alswr.data.routing import fetch_rows
from alswr.data.sparse import SparseRows
from alswr.errors import InputError
from alswr.kernels import grouping
from alswr.parallel.group import Group
from alswr.parallel.partition import offsets, spans_by_work

# The widest goes first: each field's blocks are freed once it is placed.
_FIELDS: dict[str, type] = {"time": np.int64, "value": np.float32, "column": np.int32}
_RULES = {"last": grouping.LAST, "sum": grouping.SUM, "mean": grouping.MEAN, "error": grouping.LAST}
_MERGE_ENTRIES = 1 << 18


@dataclass
class Entries:
    """This rank's share of one action's input rows, numbered but not yet partitioned or merged."""

    users: Ids
    items: Ids
    blocks: list[EntryBlock]
    fields: frozenset[str]


def build_matrix(group: Group, batches: Iterable[Batch], duplicates: Duplicates) -> Matrix:
    """Collective. The matrix of one action's batches. Rows without a value get 1."""
    found = _collect(group, (("", batch) for batch in batches))
    if not found:
        raise InputError("the input has no rows")
    return assemble(group, found[""], duplicates)


def build_matrices(
    group: Group, sources: Mapping[str, Iterable[Batch]], duplicates: Duplicates
) -> dict[str, Matrix]:
    """Collective. A matrix for each action, all on one dictionary and partition of users.

    A source is the action of its name, unless its batches have an `action` column.
    """
    actions = collect_actions(group, sources)
    return {name: assemble(group, entries, duplicates) for name, entries in actions.items()}


def collect_actions(group: Group, sources: Mapping[str, Iterable[Batch]]) -> dict[str, Entries]:
    """Collective. Each action's entries, with their ids numbered, ready to `assemble`."""
    return _collect(group, (part for name in sources for part in _by_action(name, sources[name])))


def assemble(
    group: Group, entries: Entries, duplicates: Duplicates, *, keep_times: bool = False
) -> Matrix:
    """Collective. Partition the entries by user, and merge repeats. It empties `entries`.

    With `keep_times`, values that have times keep them.
    """
    users, items = entries.users, entries.items
    needed = entries.fields
    if (duplicates != "last" and not keep_times) or "value" not in needed:
        needed -= {"time"}
        for block in entries.blocks:
            block.fields.pop("time", None)
    unmerged, times = unmerged_rows(group, entries, needed)
    rows, repeat = merge_rows(group, unmerged, times, duplicates)
    matrix = summarised(users, items, rows, len(unmerged.columns), repeat, duplicates)
    if keep_times and "time" in needed:
        matrix.times = EntryTimes.of(group, times[: len(rows.columns)])
    return matrix


def unmerged_rows(
    group: Group, entries: Entries, wanted: frozenset[str]
) -> tuple[SparseRows, np.ndarray]:
    """Collective. This rank's users' entries in the input's order, and their times if wanted."""
    dtypes = {name: dtype for name, dtype in _FIELDS.items() if name in wanted}
    starts, fields = distribute(group, entries.users.partition, entries.blocks, dtypes)
    values = fields["value"] if "value" in fields else np.ones(starts[-1], np.float32)
    rows = SparseRows(starts, fields["column"], values, entries.items.total)
    return rows, fields.get("time", np.zeros(0, np.int64))


def summarised(
    users: Ids,
    items: Ids,
    rows: SparseRows,
    before: int,
    repeat: tuple[int, int] | None,
    duplicates: Duplicates,
) -> Matrix:
    """Collective. The checked matrix of rows that were merged from `before` entries."""
    group = users.group
    if duplicates == "error":
        refuse_repeat(users.local, items, repeat)

    ratings, before = group.sum(np.array([len(rows.columns), before])).tolist()
    extremes = group.gather_all((rows.values.min(initial=np.inf), rows.values.max(initial=-np.inf)))
    low, high = min(pair[0] for pair in extremes), max(pair[1] for pair in extremes)
    if ratings and not np.isfinite([low, high]).all():
        raise InputError("a repeated pair's values add up to more than 3.4e38; scale them down")
    summary = Summary(
        users.total, items.total, ratings, before - ratings, *map(_plain, (low, high))
    )
    return Matrix(group, users, items, rows, summary)


def on_ids(group: Group, entries: Entries, users: Ids, items: Ids) -> Entries:
    """Collective. The entries in other dictionaries' numbers, less those with an unknown id."""
    known_items = group.allgatherv(items.numbers(entries.items.local))
    rows = np.concatenate([np.zeros(0, np.int32), *(block.rows for block in entries.blocks)])
    rows = fetch_rows(group, entries.users.partition, users.numbers(entries.users.local), rows)
    ends = np.cumsum([len(block.rows) for block in entries.blocks], dtype=np.int64)
    blocks = []
    for block, own_rows in zip(entries.blocks, np.split(rows, ends), strict=False):
        fields = {**block.fields, "column": known_items[block.fields["column"]]}
        keep = (own_rows >= 0) & (fields["column"] >= 0)
        blocks.append(
            EntryBlock(block.order, own_rows[keep], {k: v[keep] for k, v in fields.items()})
        )
    return Entries(users, items, blocks, entries.fields)


def _plain(value: np.float32) -> float:
    """0.1 as typed, not 0.10000000149."""
    return float(str(value))


def _by_action(name: str, batches: Iterable[Batch]) -> Iterator[tuple[str, Batch]]:
    for batch in batches:
        if "action" not in batch.rows.columns:
            yield name, batch
            continue
        for (action,), rows in batch.rows.partition_by("action", as_dict=True).items():
            yield action, replace(batch, rows=rows)


def _collect(group: Group, named: Iterable[tuple[str, Batch]]) -> dict[str, Entries]:
    user_encoder = IdEncoder()
    item_encoders: dict[str, IdEncoder] = defaultdict(IdEncoder)
    blocks: dict[str, list[EntryBlock]] = defaultdict(list)
    schemas = {}
    for action, batch in named:
        if len(batch.rows):
            blocks[action].append(_encode(group, batch, user_encoder, item_encoders[action]))
            schemas[action] = frozenset(blocks[action][0].fields), batch.id_types
    schemas = {name: own for theirs in group.gather_all(schemas) for name, own in theirs.items()}
    user_type = common_type([types.get("user") for _, types in schemas.values()])
    users = replace(user_encoder.finish(group), given_type=user_type)
    found = {}
    for action, (fields, types) in sorted(schemas.items()):
        items = replace(item_encoders[action].finish(group), given_type=types.get("item"))
        found[action] = Entries(users, items, blocks[action], fields)
    return found


def _encode(group: Group, batch: Batch, users: IdEncoder, items: IdEncoder) -> EntryBlock:
    def own_copy(column: pl.Series) -> np.ndarray:
        return np.concatenate([chunk.to_numpy() for chunk in column.get_chunks()])

    steps = {"user": users.encode, "item": items.encode, "value": own_copy, "time": own_copy}
    names = [name for name in steps if name in batch.rows.columns]
    rows, columns, *rest = group.threads.map(lambda name: steps[name](batch.rows[name]), names)
    return EntryBlock(
        batch.order, rows, {"column": columns, **dict(zip(names[2:], rest, strict=True))}
    )


def merge_rows(
    group: Group, rows: SparseRows, times: np.ndarray, duplicates: Duplicates
) -> tuple[SparseRows, tuple[int, int] | None]:
    """Sort and merge the rows and times in place. Also returns the first repeated (row, column)."""
    counts = rows.counts

    def merge_block(span: tuple[int, int]) -> tuple[int, int] | None:
        start, stop = span
        longest = counts[start:stop].max()
        scratch = np.empty(2 * longest + grouping.RADIX, np.int64), np.empty(longest, np.float32)
        arrays = rows.starts[start : stop + 1], rows.columns, rows.values, times
        repeat = grouping.sort_and_merge(*arrays, _RULES[duplicates], counts[start:stop], *scratch)
        return None if repeat < 0 else (start + (repeat >> 32), repeat & 0xFFFFFFFF)

    blocks = spans_by_work(rows.starts, _MERGE_ENTRIES)
    repeats = [repeat for repeat in group.threads.map(merge_block, blocks) if repeat]
    if not repeats:
        return rows, None
    starts = offsets(counts)
    for start, stop in blocks:
        for array in (rows.columns, rows.values, times):
            packed = array[rows.starts[start] :][: starts[stop] - starts[start]]
            array[starts[start] : starts[stop]] = packed
    kept = slice(starts[-1])
    return SparseRows(starts, rows.columns[kept], rows.values[kept], rows.width), repeats[0]


def refuse_repeat(users: pl.Series, items: Ids, repeat: tuple[int, int] | None) -> None:
    """Collective. Name a rank's repeated (row, column), if any has one."""
    group = items.group
    item = items.names(np.array([repeat[1]] if repeat else [], np.int32))
    with group.agreed():
        if repeat:
            raise InputError(
                f"user {users[repeat[0]]} has item {item[0]} more than once; "
                "--duplicates last, sum or mean would merge such pairs"
            )
