"""Brings one side's vectors to the other's half-step, between hosts while they are being solved."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from alswr.data.exchange import Exchange
from alswr.data.sparse import SparseRows
from alswr.linalg.factors import Factors
from alswr.models.als.gramian import Gramian, Regressors
from alswr.models.als.halfstep import HalfStep
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition

_PIECE_BYTES = 1 << 19
_MOST_PIECES = 16


class Supply:
    """One side's table on every rank. Every method is collective."""

    def __init__(self, exchange: Exchange) -> None:
        self.exchange, self._group = exchange, exchange.group
        self._sent: tuple[int, ...] | None = None

    def send(self, side: Factors, piece: int, pieces: int) -> None:
        """Start sending a piece of the side that is solved."""

        def move() -> None:
            for local in side.vectors, side.bias:
                self.exchange.fetch_piece(local, piece, pieces)

        self._group.in_background(move)
        self._sent = _checksum(side) if piece + 1 == pieces else None

    def scale(self, side: Factors, factor: np.float32) -> None:
        """Multiply the vectors in place, and those that were sent too."""
        is_sent = self._is_sent(side)
        side.vectors[:] *= factor
        if is_sent:
            self.exchange.table_for(side.vectors)[:] *= factor
            self._sent = _checksum(side)

    def table(self, side: Factors) -> Factors:
        """The rows that this rank's entries refer to."""
        get = self.exchange.table_for if self._is_sent(side) else self.exchange.fetch
        return Factors(get(side.vectors), get(side.bias), side.count)

    def regressors(self, side: Factors, gramian: Gramian) -> Regressors:
        group, exchange = self._group, self.exchange
        is_small = exchange.fetched_rows < group.sum(len(side.bias))
        if self._is_sent(side, keep=True) or is_small:
            table = self.table(side)
            rotated = gramian.rotated(group.threads, table.vectors, in_place=True)
            return gramian.regressors(rotated, table.bias)
        rotated = gramian.rotated(group.threads, side.vectors)
        return gramian.regressors(exchange.fetch(rotated), exchange.fetch(side.bias))

    def _is_sent(self, side: Factors, *, keep: bool = False) -> bool:
        """Callers write to the factors between half-steps, so what was sent may be out of date."""
        is_sent = self._sent is not None and all(
            self._group.gather_all(self._sent == _checksum(side))
        )
        self._sent = self._sent if is_sent and keep else None
        return is_sent


class PiecewiseStep:
    """A half-step in even pieces of consecutive rows, each of which can leave once it is solved."""

    def __init__(
        self,
        rows: SparseRows,
        pieces: int,
        chosen: np.ndarray | None,
        step_for: Callable[[SparseRows, np.ndarray | None], HalfStep],
    ) -> None:
        bounds = Partition.even(len(rows), 0, pieces).bounds
        self._spans = [slice(bounds[n], bounds[n + 1]) for n in range(pieces)]
        self._steps = [
            step_for(
                rows if pieces == 1 else rows.block(span.start, span.stop),
                None if chosen is None else chosen[span],
            )
            for span in self._spans
        ]
        self.cost = sum(step.cost for step in self._steps)

    def solve(
        self,
        regressors: Regressors,
        solved: Factors,
        advance: Callable[[float], None],
        prior: Factors | None,
        onward: Supply | None,
    ) -> float:
        """Collective if the rows go `onward`. Returns the sum of their losses."""
        loss = 0.0
        if not len(regressors.table):  # a rank may need no rows, but padding entries read the first
            nothing = Factors.zeros(1, solved.count)
            regressors = replace(regressors, table=nothing.vectors, bias=nothing.bias)
        for piece, (span, step) in enumerate(zip(self._spans, self._steps, strict=True)):
            towards = None if prior is None else prior.block(span)
            if step.cost:
                loss += step.solve(regressors, solved.block(span), advance, towards).sum()
            if onward is not None:
                onward.send(solved, piece, len(self._steps))
        return loss

    @property
    def penalties(self) -> np.ndarray:
        parts = [step.penalties for step in self._steps]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


def piece_count(group: Group, side_bytes: int, rows: SparseRows) -> int:
    """Collective. One on a single host, where the ranks' own cores would do the copying."""
    if group.host_count() == 1:
        return 1
    # Threads wait for each other after every piece, so one long row must not be most of a piece.
    room = len(rows.columns) // (group.threads.count * int(rows.counts.max(initial=0)) + 1)
    wanted = side_bytes // (group.size * _PIECE_BYTES)
    return max(1, min(wanted, _MOST_PIECES, max(group.gather_all(room))))


def _checksum(side: Factors) -> tuple[int, ...]:
    vectors, bias = side.vectors.view(np.uint64), side.bias.view(np.uint32)
    return side.count, int(vectors.sum()), int(bias.sum(dtype=np.uint64))
