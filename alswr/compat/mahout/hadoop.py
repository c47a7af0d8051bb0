"""recommenditembased and itemsimilarity."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from alswr import progress
from alswr.compat.mahout.flags import Flags
from alswr.compat.mahout.reading import places_of, preferences, read_lines, whole_ids
from alswr.compat.mahout.sampling import capped_columns
from alswr.compat.mahout.writing import (
    BLOCK_ENTRIES,
    RECOMMENDATIONS,
    check_output,
    pair_lines,
    write_lines,
)
from alswr.data.building import assemble, build_matrices, collect_actions, on_ids
from alswr.data.cells import holds, with_cells
from alswr.data.conversions import from_lists, from_scipy, to_scipy
from alswr.data.ids import Ids
from alswr.data.matrix import transpose
from alswr.data.sparse import SparseRows
from alswr.errors import ForeignFlagError, InputError
from alswr.io.overwriting import would_overwrite
from alswr.io.places import shown
from alswr.linalg.candidate_filter import CandidateFilter
from alswr.models.cooccurrence.votes import VoteScorer, rows_used_by
from alswr.neighbors.measures import without_zeros
from alswr.neighbors.options import NeighborOptions
from alswr.neighbors.sparse import sparse_neighbors
from alswr.parallel.group import Group
from alswr.parallel.partition import spans

_PART = "part-r-"


@dataclass(frozen=True)
class Preferences:
    users: Ids
    items: Ids
    rows: SparseRows
    """This rank's users. A 0 counts for nothing, but its item is still seen."""


def itemsimilarity(group: Group, flags: Flags) -> None:
    """Collective. Write the pairs of similar items, as Mahout's ItemSimilarityJob does."""
    check_output(group, flags, flags.output, places_of(flags.input))
    data = _read(group, flags)
    _write_pairs(flags.output, data.items, _similarities(data, flags, (flags.maxPrefs,) * 2))


def recommenditembased(group: Group, flags: Flags) -> None:
    """Collective. Write each user's recommendations, as Mahout's RecommenderJob does."""
    files = flags.input, flags.usersFile, flags.itemsFile, flags.filterFile, flags.userItemFile
    inputs = [place for text in files for place in places_of(text)]
    check_output(group, flags, flags.output, inputs)
    if pairs_dir := flags.outputPathForSimilarityMatrix:
        check_output(group, flags, pairs_dir, inputs)
        if would_overwrite(flags.output, pairs_dir) or would_overwrite(pairs_dir, flags.output):
            raise ForeignFlagError("--output and -opfsm must be two folders, neither in the other")
    data = _read(group, flags)
    RECOMMENDATIONS.check(data.users, data.items)
    names, history, limits = _request(data, flags)

    caps = (flags.maxPrefsInItemSimilarity,) * 2
    if flags.maxPrefsPerUserInItemSimilarity:
        caps = flags.maxPrefsPerUserInItemSimilarity, 0
    similar = _similarities(data, flags, caps)
    voters = history if flags.booleanData else _strongest(history, flags.maxPrefsPerUser)
    vote_table = rows_used_by(data.items, voters, similar)
    voting = VoteScorer.of(group.threads, [vote_table], mean=not flags.booleanData)
    item_ids = data.items.gathered()

    def lines() -> Iterator[pl.Series]:
        with progress.task("Recommending", len(names)) as advance:
            for start, stop in spans(len(names), max(BLOCK_ENTRIES // 8 // limits.top, 1)):
                best = voting.top_k(slice(start, stop), limits.block(start, stop)).entries()
                yield RECOMMENDATIONS.lines(names[start:stop], item_ids, best)
                advance(stop - start)

    if pairs_dir:
        _write_pairs(pairs_dir, data.items, similar)
    write_lines(group, flags.output, _PART, lines())


def _read(group: Group, flags: Flags) -> Preferences:
    """Collective. Users below --minPrefsPerUser are gone, and do not count in the LLR's total."""
    batches = read_lines(group, flags.input, partial(preferences, values=not flags.booleanData))
    matrix = build_matrices(group, {"": batches}, "last").get("")
    if matrix is None:
        raise InputError(
            f"{shown(flags.input)} is empty: it has no rows of data", file=shown(flags.input)
        )
    summary, rows, users = matrix.summary, matrix.by_user, matrix.users
    merged = f" ({summary.duplicates:,} repeats merged)" if summary.duplicates else ""
    group.say(
        f"{summary.ratings:,} preferences{merged} of {users.total:,} users "
        f"for {summary.items:,} items, {'without' if flags.booleanData else 'with'} values"
    )
    kept = np.flatnonzero(without_zeros(rows).counts >= flags.minPrefsPerUser)
    if left_out := users.total - group.sum(len(kept)):
        least = f"{flags.minPrefsPerUser:,} preferences other than 0 (--minPrefsPerUser)"
        if left_out == users.total:
            raise InputError(f"no user has {least}")
        group.say(f"Leaving out {left_out:,} users who have fewer than {least}")
        users, rows = Ids.from_shards(group, users.local.gather(kept)), rows.take(kept)
    return Preferences(users, matrix.items, rows)


def _similarities(data: Preferences, flags: Flags, caps: tuple[int, int]) -> SparseRows:
    """Collective. The neighbours of this rank's items, with LLR squashed to 1 − 1/(1 + LLR)."""
    is_llr, least = flags.similarityClassname == "llr", flags.threshold
    if is_llr and least is not None:
        least = max(least, 0) / (1 - least) if least < 1 else 3e38
    options = NeighborOptions(
        top=flags.maxSimilaritiesPerItem,
        measure=flags.similarityClassname,
        threshold=least or None,
        unsigned=is_llr,
    )
    columns = capped_columns(data.rows, data.users, data.items, caps, flags.randomSeed)
    lists = sparse_neighbors(data.items.group, columns, options)
    similar = without_zeros(from_lists(lists, data.items.total))
    return replace(similar, values=similar.values / (1 + similar.values)) if is_llr else similar


def _write_pairs(folder: str, items: Ids, similar: SparseRows) -> None:
    """Collective. Each pair that either item lists, once, with the smaller id first."""
    first = items.partition.start
    listing = transpose(items.group, similar, items.partition, items.partition)
    own, others = (rows.where(rows.columns > rows.entry_rows(first)) for rows in (similar, listing))
    others = others.where(~holds(own, others.entry_rows(), others.columns))
    pairs = from_scipy(to_scipy(own) + to_scipy(others))
    write_lines(items.group, folder, _PART, pair_lines(items.local, items.gathered(), pairs))


def _strongest(history: SparseRows, count: int) -> SparseRows:
    """Each row's `count` largest values by size, and all that tie with the last of them."""
    rows = without_zeros(history)
    # The bits of a positive float sort as it does.
    keys = rows.entry_rows().astype(np.int64) << 32 | np.abs(rows.values).view(np.int32)
    lasts = np.sort(keys)[np.maximum(rows.starts[1:] - count, rows.starts[:-1])]
    return rows.where(keys >= np.repeat(lasts, rows.counts))


def _request(data: Preferences, flags: Flags) -> tuple[pl.Series, SparseRows, CandidateFilter]:
    """Collective. This rank's users that get a list, their preferences, and what they may get."""
    limits = CandidateFilter(min(flags.numRecommendations, data.items.total), data.rows)
    if flags.filterFile:
        denied = _pairs(data, flags.filterFile)
        limits = replace(
            limits, left_out=with_cells(data.rows, denied.entry_rows(), denied.columns)
        )
    if flags.userItemFile:
        limits = replace(limits, only=_pairs(data, flags.userItemFile))
    if flags.itemsFile:
        limits = replace(limits, allowed=_listed(data.items, flags.itemsFile))
    if not flags.usersFile:
        return data.users.local, data.rows, limits
    mine = data.users.partition
    asked = np.flatnonzero(_listed(data.users, flags.usersFile)[mine.own])
    return data.users.local.gather(asked), data.rows.take(asked), limits.take(asked)


def _pairs(data: Preferences, place: str) -> SparseRows:
    """Collective. A file's pairs for this rank's users. It may be as long as the input."""
    group = data.users.group
    found = collect_actions(
        group, {"": read_lines(group, place, partial(preferences, values=False))}
    )
    if not found:
        return SparseRows.empty(len(data.rows), data.items.total)
    return assemble(group, on_ids(group, found[""], data.users, data.items), "last").by_user


def _listed(ids: Ids, place: str) -> np.ndarray:
    """Collective. A mask over all the ids."""
    lines = [batch.rows["id"] for batch in read_lines(ids.group, place, whole_ids)]
    numbers = ids.group.allgatherv(ids.numbers(pl.concat([pl.Series(dtype=pl.String), *lines])))
    if unknown := np.count_nonzero(numbers < 0):
        ids.group.say(f"Skipping {unknown:,} lines of {shown(place)} that name no id of the input")
    mask = np.zeros(ids.total, bool)
    mask[numbers[numbers >= 0]] = True
    return mask
