"""What every kind of input looks like to the readers, and how its pieces are run."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NoReturn

import polars as pl

from alswr.errors import AlswrError, InputError
from alswr.parallel.group import Group
from alswr.parallel.partition import spans
from alswr.parallel.threads import mapped_ahead

SAMPLE_ROWS = 1000
BATCH_ROWS = 1 << 20
# Polars spreads each piece over the threads, so a few pieces at a time keep them all busy.
_PIECES_AT_ONCE = 2

Wanted = Mapping[str, type[pl.DataType]]
"""The columns to read, each with the type that text may be parsed as if that loses nothing."""


@dataclass(frozen=True)
class Location:
    """Where in an input something is."""

    text: str
    """As messages give it, such as "ratings.csv, line 7"."""
    file: str | None = None
    line: int | None = None

    @classmethod
    def of_line(cls, file: str, line: int) -> Location:
        return cls(f"{file}, line {line}", file, int(line))

    def error(self, problem: str, verbatim: Iterable[object] = ()) -> InputError:
        message = f"{self.text}: {problem}"
        return InputError(message, file=self.file, line=self.line, verbatim=[self.text, *verbatim])


@dataclass(frozen=True)
class Rows:
    """Unchecked rows, under the input's own column names."""

    frame: pl.DataFrame
    place: Callable[[int], Location]
    """Where a row of the frame came from."""

    def refuse(self, bad: pl.Series, problem: Callable[[int], str]) -> None:
        """Raise `problem(row)` for the first bad row, if there is one."""
        if bad.any():
            self.fail(row := bad.arg_true()[0], problem(row))

    def fail(self, row: int, problem: str) -> NoReturn:
        raise self.place(row).error(problem)

    def keeping(self, keep: pl.Series) -> Rows:
        if keep.all():
            return self
        return Rows(self.frame.filter(keep), lambda row: self.place(keep.arg_true()[row]))


@dataclass(frozen=True)
class Piece:
    """A bounded part of the input, which any thread of this rank may load."""

    order: tuple[int, ...]
    load: Callable[[], Rows]


@dataclass(frozen=True)
class Source:
    name: str
    description: str
    sample: pl.DataFrame
    """The first rows, the same on every rank. Columns without names are "0", "1"..."""
    pieces: Callable[[Wanted], Iterator[Piece | None]]
    """Collective. Between two exchanges every rank yields as often, None if it has nothing."""
    partitions: tuple[str, ...] = ()
    """The columns that come from the names of folders."""
    file: str | None = None
    """The path or URL, for errors. Data in memory has none."""
    is_typed: bool = False
    """Whether the types of its columns are the user's choice, as those of text are not."""
    sums: bool = False
    """Whether its format says that repeated pairs add up, as those of sparse matrices do."""

    def has_type(self, column: str) -> bool:
        return self.is_typed and column not in self.partitions

    def check_has_rows(self) -> None:
        if self.sample.is_empty():
            raise InputError(f"{self.name} is empty: it has no rows of data", file=self.file)

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise error.with_message(f"{self.name}: {error.message}", file=self.file) from None


def numbered_rows(name: str, first: int, file: str | None = None) -> Callable[[int], Location]:
    """The places of consecutive rows, of which the first has that number."""
    return lambda row: Location(f"{name}, row {first + row}", file, first + row)


def share_of_rows(group: Group, total: int) -> Iterator[tuple[int, int]]:
    """This rank's contiguous share of that many rows, as bounded (start, stop) pairs."""
    share = group.share(total)
    return ((share.start + a, share.start + b) for a, b in spans(share.size, BATCH_ROWS))


def run_pieces[Result](
    group: Group, pieces: Iterator[Piece | None], convert: Callable[[Rows], Result]
) -> Iterator[tuple[tuple[int, ...], Result]]:
    """Collective. Load and convert each piece. Ranks agree after each, so all fail promptly."""
    ahead = min(*group.gather_all(group.threads.count - 1), _PIECES_AT_ONCE)

    def run(piece: Piece | None) -> list[tuple[tuple[int, ...], Result]]:
        return [] if piece is None else [(piece.order, convert(piece.load()))]

    results = mapped_ahead(run, pieces, ahead)
    while True:
        failure, result = None, None
        try:
            result = next(results, None)
        except AlswrError as error:
            failure = error
        states = group.gather_all((failure, result is None))
        for first, _ in states:
            if first is not None:
                raise first
        if all(done for _, done in states):
            return
        yield from result or ()
