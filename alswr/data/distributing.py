"""Sends entries to the ranks that own their rows, and groups them by row."""

from dataclasses import dataclass

import numpy as np

from alswr.kernels import grouping
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition, offsets

PIECE_ENTRIES = 1 << 20


@dataclass
class Piece:
    """A bounded run of entries: global row numbers, and named arrays of the same length."""

    order: tuple[int, ...]
    rows: np.ndarray
    fields: dict[str, np.ndarray]


def distribute(
    group: Group, partition: Partition, pieces: list[Piece], dtypes: dict[str, type]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Collective. This rank's row starts, and each field grouped by row in the pieces' order.

    The pieces are emptied on the way, so that little more than one copy is ever held.
    """
    if group.size > 1:
        pieces = _send_to_owners(group, partition, pieces, dtypes)
    pieces.sort(key=lambda piece: piece.order)
    grouped = _group_rows(group, pieces, partition.start, partition.size, dtypes)
    pieces.clear()
    return grouped


def _send_to_owners(
    group: Group, partition: Partition, pieces: list[Piece], dtypes: dict[str, type]
) -> list[Piece]:
    def is_mine(piece: Piece) -> bool:
        rows = piece.rows
        return not len(rows) or (partition.start <= rows.min() and rows.max() < partition.stop)

    # In a file sorted by user, most pieces are already where they belong.
    stays = [is_mine(piece) for piece in pieces]
    received = [piece for piece, stay in zip(pieces, stays, strict=True) if stay]
    pieces[:] = [piece for piece, stay in zip(pieces, stays, strict=True) if not stay]
    nothing = Piece((), np.zeros(0, np.int32), {k: np.zeros(0, v) for k, v in dtypes.items()})
    for _ in range(max(group.gather_all(len(pieces)))):
        piece = pieces.pop() if pieces else nothing
        owners = np.empty(len(piece.rows), np.int32)
        grouping.find_owners(piece.rows, partition.bounds, owners)
        sending = np.zeros(group.size, np.int64)
        grouping.tally(owners, 0, sending)
        receiving = group.alltoall(sending)
        parts = {}
        for name in ("rows", *dtypes):
            array = piece.rows if name == "rows" else piece.fields[name]
            by_owner = np.empty_like(array)
            grouping.scatter(owners, 0, offsets(sending), _raw(array), _raw(by_owner))
            arrived = group.alltoallv(by_owner, sending, receiving)
            parts[name] = np.split(arrived, np.cumsum(receiving))
        for sender, order in enumerate(group.gather_all(piece.order)):
            if receiving[sender]:
                fields = {name: parts[name][sender] for name in dtypes}
                received.append(Piece(order, parts["rows"][sender], fields))
    return received


def _group_rows(
    group: Group, pieces: list[Piece], first_row: int, rows: int, dtypes: dict[str, type]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """A stable counting sort. Each thread takes consecutive pieces and has cursors of its own."""
    sizes = offsets([len(piece.rows) for piece in pieces])
    total = int(sizes[-1])
    share_count = max(1, min(group.threads.count, len(pieces), total // (2 * rows + 1)))
    cuts = np.searchsorted(sizes, np.arange(1, share_count) * total / share_count)
    shares = list(enumerate(np.split(np.arange(len(pieces)), cuts)))
    cursors = np.zeros((share_count, rows), np.int64)

    def count(share: tuple[int, np.ndarray]) -> None:
        for index in share[1]:
            grouping.tally(pieces[index].rows, first_row, cursors[share[0]])

    group.threads.map(count, shares)
    starts = offsets(cursors.sum(axis=0))
    cursors = np.cumsum(cursors, axis=0) - cursors + starts[:-1]

    def place(name: str) -> np.ndarray:
        target: np.ndarray = np.empty(total, dtypes[name])

        def place_share(share: tuple[int, np.ndarray]) -> None:
            own = cursors[share[0]].copy()
            for index in share[1]:
                source = _raw(pieces[index].fields.pop(name))
                grouping.scatter(pieces[index].rows, first_row, own, source, _raw(target))

        group.threads.map(place_share, shares)
        return target

    return starts, {name: place(name) for name in dtypes}


def _raw(array: np.ndarray) -> np.ndarray:
    """Floats move as integers, which saves a compilation."""
    return array.view(f"i{array.itemsize}")
