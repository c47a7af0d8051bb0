"""Lists that any program made, from a table of user, rank, item."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from alswr.data.cells import cell_keys, holds
from alswr.data.routing import fetch_rows
from alswr.data.sparse import SparseRows
from alswr.datasets.dataset import load_dataset
from alswr.errors import InputError
from alswr.inputs import Part
from alswr.io.columns.choice import Known
from alswr.io.columns.names import by_position, named_for, plain
from alswr.io.columns.values import id_texts
from alswr.io.options import ReadOptions
from alswr.io.source import SAMPLE_ROWS
from alswr.io.tables import read_typed_table
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.parallel.frames import gather_frame
from alswr.parallel.group import Group
from alswr.parallel.partition import spans

_BLOCK_ENTRIES = 1 << 19
_RANK_NAMES = ("rank", "ranking", "position", "pos")


@dataclass(frozen=True)
class GivenLists:
    items: pl.Series
    rows: SparseRows
    """For each of this rank's test users. The values are places in the list, from 0."""

    @classmethod
    def read(
        cls, group: Group, data: Any, reading: ReadOptions, users: pl.Series, known: Known
    ) -> GivenLists:
        """Collective. Of the `reading`, which describes the test, only the encoding applies."""
        own = ReadOptions(encoding=reading.encoding)
        table, is_typed = read_typed_table(group, data, own, ["rank"])
        user, rank, item = _columns(table.columns)
        ranks = table[rank].cast(pl.Float64, strict=False)
        with group.agreed():
            if (wrong := ~((ranks >= 0) & (ranks % 1 == 0)).fill_null(False)).any():
                cell = table[rank].filter(wrong).cast(pl.String).fill_null("")[0]
                raise InputError(f"a rank in --lists must be a whole number, not {cell!r}")
        frame = pl.DataFrame({"user": table[user], "item": table[item], "value": ranks})
        if not is_typed:  # the next reader takes a frame's text as it stands, 7.0 included
            sample = gather_frame(group, frame.head(SAMPLE_ROWS))
            frame = frame.with_columns(
                id_texts(frame[role], known.are_integers(role, sample[role]))
                for role in ("user", "item")
            )
        dataset = load_dataset(group, Part(frame), ReadOptions(value_col="value"))
        rows = dataset.events().rows
        first = min(1, *group.gather_all(rows.values.min(initial=1)))
        rows = replace(rows, values=rows.values - np.float32(first))
        _check(group, rows, dataset.users.local, is_named=not rank.isdecimal())

        numbers = dataset.users.numbers(users)
        listed = numbers >= 0
        if not group.sum(np.count_nonzero(listed)):
            raise InputError("--lists has a list for none of the test's users")
        if missing := group.sum(np.count_nonzero(~listed)):
            group.say(f"{missing:,} test users have no list in --lists, and count as misses")
        rows = fetch_rows(group, dataset.users.partition, rows, numbers[listed])
        return cls(dataset.items().gathered(), rows.spread(listed))

    def blocks(self, limits: CandidateFilter) -> Iterator[tuple[slice, np.ndarray]]:
        """Item numbers, with -1 for no item, for a repeated one and for one that is ruled out."""
        width = min(limits.top, int(self.rows.values.max(initial=0)) + 1)
        for start, stop in spans(len(self.rows), _BLOCK_ENTRIES // width + 1):
            block = self.rows.block(start, stop)
            block = block.where(block.values < width)
            order = np.argsort(block.values, kind="stable")
            rows, items = block.entry_rows()[order], block.columns[order]
            firsts = np.unique(cell_keys(rows, items), return_index=True)[1]
            kept = firsts[_passes(limits.block(start, stop), rows[firsts], items[firsts])]
            ids = np.full((stop - start, width), -1, np.int32)
            ids[rows[kept], block.values[order[kept]].astype(np.int64)] = items[kept]
            yield slice(start, stop), ids


def _passes(limits: CandidateFilter, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
    keep = ~holds(limits.left_out, rows, items)
    if limits.allowed is not None:
        keep &= limits.allowed[items]
    return keep if limits.only is None else keep & holds(limits.only, rows, items)


def _columns(names: list[str]) -> list[str]:
    if len(names) >= 3 and names == by_position(len(names)):
        return names[:3]
    ranks = [name for name in names if plain(name) in _RANK_NAMES]
    found = [named_for("user", names), ["rank"] if "rank" in names else ranks]
    found.append(["item"] if "item" in names else named_for("item", names))
    if any(len(fits) != 1 for fits in found):
        raise InputError(
            f"--lists needs the columns user, rank and item, and it has {', '.join(names)}",
            verbatim=names,
        )
    return [fits[0] for fits in found]


def _check(group: Group, rows: SparseRows, users: pl.Series, *, is_named: bool) -> None:
    """Collective. Two items in one place would make a list longer than it claims to be."""
    places = pl.DataFrame({"row": rows.entry_rows(), "place": rows.values})
    with group.agreed():
        if not is_named and (rows.values >= np.repeat(rows.counts, rows.counts)).any():
            raise InputError(
                "--lists has no header, and its second column does not count each user's items; "
                "name the columns user, rank and item"
            )
        if (twice := places.is_duplicated()).any():
            user = users[places["row"].filter(twice)[0]]
            raise InputError(f"--lists gives user {user} two items of one rank", verbatim=[user])
