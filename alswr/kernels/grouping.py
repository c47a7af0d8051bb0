"""Turns unordered entries into compressed rows: coding ids, counting sort, merging repeats."""

import numpy as np

from alswr.kernels.compiling import kernel, routine
from alswr.kernels.vector import at

LAST, SUM, MEAN = range(3)
RADIX = 256
_SHORT_ROW = 24
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


@kernel
def encode(
    ids: np.ndarray, codes: np.ndarray, slots: np.ndarray, shift: int, known: np.ndarray, count: int
) -> tuple[int, int]:
    """Give each id its place in `known`, adding new ones, through the hash table `slots`.

    Stops when `known` is full. Returns how many ids were coded, and how many are now known.
    """
    table, keys, mask = at(slots, 0), at(known, 0), len(slots) - 1
    for i in range(len(ids)):
        key = ids[i]
        slot = np.int64(np.uint64(key) * _GOLDEN_RATIO >> np.uint64(shift))
        while table[slot] >= 0 and keys[table[slot]] != key:
            slot = (slot + 1) & mask
        if table[slot] < 0:
            if count == len(known):
                return i, count
            table[slot], keys[count] = count, key
            count += 1
        codes[i] = table[slot]
    return len(ids), count


@kernel
def renumber(codes: np.ndarray, numbers: np.ndarray) -> None:
    table = at(numbers, 0)
    for i in range(len(codes)):
        codes[i] = table[codes[i]]


@kernel
def tally(rows: np.ndarray, first_row: int, counts: np.ndarray) -> None:
    table = at(counts, -first_row)
    for i in range(len(rows)):
        table[rows[i]] += 1


@kernel
def mark(rows: np.ndarray, present: np.ndarray) -> None:
    for i in range(len(rows)):
        present[np.uint32(rows[i])] = True


@kernel
def find_owners(rows: np.ndarray, bounds: np.ndarray, owners: np.ndarray) -> None:
    """A binary search without branches, which random rows would mispredict."""
    table = at(bounds, 0)
    for i in range(len(rows)):
        owner, candidates = 0, len(bounds) - 1
        while candidates > 1:
            half = candidates >> 1
            owner += half * (table[owner + half] <= rows[i])
            candidates -= half
        owners[i] = owner


@kernel
def scatter(
    rows: np.ndarray, first_row: int, cursors: np.ndarray, source: np.ndarray, target: np.ndarray
) -> None:
    """Append each element of `source` to its row in `target`, advancing the row's cursor."""
    cursor, out = at(cursors, -first_row), at(target, 0)
    for i in range(len(rows)):
        place = cursor[rows[i]]
        out[place] = source[i]
        cursor[rows[i]] = place + 1


@kernel
def sort_and_merge(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    times: np.ndarray,
    rule: int,
    counts: np.ndarray,
    scratch: np.ndarray,
    merged: np.ndarray,
) -> int:
    """Sort each row by column and merge its repeats, packing the rows down towards starts[0].

    Writes the new `counts`. `times` may be empty; a pair keeps its latest. `merged` has room for
    the longest row, and `scratch` for it twice, plus RADIX. Returns a repeated pair as
    row << 32 | column, or -1.
    """
    write, repeated = starts[0], -1
    for row in range(len(counts)):
        start, length = starts[row], starts[row + 1] - starts[row]
        row_columns, row_values = at(columns, start), at(values, start)
        ascending = True
        for i in range(1, length):
            ascending &= row_columns[i - 1] < row_columns[i]
        if ascending and write == start:
            counts[row] = length
            write += length
            continue
        keys, spare = at(scratch, RADIX), at(scratch, RADIX + length)
        for i in range(length):
            keys[i] = np.int64(row_columns[i]) << 32 | i
        if not ascending:
            _sort_by_column(keys, spare, length, at(scratch, 0))
        count = i = 0
        while i < length:
            column, latest = keys[i] >> 32, keys[i] & 0xFFFFFFFF
            total, run = np.float64(row_values[latest]), 1
            while i + run < length and keys[i + run] >> 32 == column:
                place = keys[i + run] & 0xFFFFFFFF
                if len(times) == 0 or times[start + place] >= times[start + latest]:
                    latest = place
                total += row_values[place]
                run += 1
                if repeated < 0:
                    repeated = row << 32 | column
            if rule == LAST:
                merged[count] = row_values[latest]
            else:
                merged[count] = total if rule == SUM else total / run
            if len(times):
                spare[count] = times[start + latest]
            columns[write + count] = column
            count += 1
            i += run
        for i in range(count):
            values[write + i] = merged[i]
        for i in range(count if len(times) else 0):
            times[write + i] = spare[i]
        counts[row] = count
        write += count
    return repeated


@routine
def _sort_by_column(keys: np.ndarray, spare: np.ndarray, length: int, buckets: np.ndarray) -> None:
    """A stable sort on the keys' upper halves: by insertion if short, else a byte at a time."""
    if length <= _SHORT_ROW:
        for i in range(1, length):
            key, j = keys[i], i
            while j > 0 and keys[j - 1] > key:
                keys[j] = keys[j - 1]
                j -= 1
            keys[j] = key
        return
    all_bits = 0
    for i in range(length):
        all_bits |= keys[i]
    source, target = keys, spare
    for shift in range(32, 64 if all_bits >> 48 else 48, 8):  # an even count ends in `keys`
        for digit in range(RADIX):
            buckets[digit] = 0
        for i in range(length):
            buckets[source[i] >> shift & 255] += 1
        before = 0
        for digit in range(RADIX):
            buckets[digit], before = before, before + buckets[digit]
        for i in range(length):
            digit = source[i] >> shift & 255
            target[buckets[digit]] = source[i]
            buckets[digit] += 1
        source, target = target, source
