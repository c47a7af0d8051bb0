"""One or many files as a source. The ranks share a large file, and take small ones whole."""

import heapq
from collections.abc import Iterator
from functools import partial

import polars as pl

from alswr import progress
from alswr.errors import InputError
from alswr.inputs import Place
from alswr.io.columns.roles import check_later_part
from alswr.io.file import File
from alswr.io.formats.base import Reader, Request
from alswr.io.formats.choice import inspect
from alswr.io.listing import list_files
from alswr.io.places import shown
from alswr.io.source import Piece, Rows, Source, Wanted
from alswr.parallel.group import Group


def open_files(group: Group, place: Place, request: Request) -> Source:
    """Collective. The files of a path, folder, glob or URL, in the format of the first."""
    with group.agreed():
        found = _from_first_rows(list_files(place), request) if group.is_root else None
    files, first = group.broadcast(found)  # type: ignore[misc]

    def pieces(wanted: Wanted) -> Iterator[Piece | None]:
        def read(readers: Group, number: int) -> Iterator[Piece | None]:
            file, reader = files[number], first
            if number:
                with readers.agreed():
                    if readers.is_root:
                        reader = inspect(file, request, first)
                        check_later_part(file.name, reader.sample, sample.columns, request.options)
                reader = readers.broadcast(reader)
            for piece in reader.pieces(readers, wanted) if reader.sample.width else ():
                yield piece and Piece((number, *piece.order), partial(_load, piece, file, wanted))
            advance(file.size)

        shared, mine = _assign(group, files)
        total = sum(files[number].size for number in shared + mine)
        with progress.task("Reading", total if len(files) > 1 else None) as advance:
            for number in shared:
                yield from read(group, number)
            alone = Group(None, 1)
            for number in mine:
                yield from read(alone, number)

    count = f"{len(files):,} files, " if len(files) > 1 else ""
    sample = _with_partitions(first.sample, files[0])
    partitions = tuple(sample.columns[first.sample.width :])
    name, description = shown(place), count + first.description
    return Source(name, description, sample, pieces, partitions, name, first.is_typed, first.sums)


def _from_first_rows(files: list[File], request: Request) -> tuple[list[File], Reader]:
    """The files from the first that has rows, and its reader. Jobs often leave empty parts."""
    for number, file in enumerate(files):
        reader = inspect(file, request)
        if reader.sample.height or number == len(files) - 1:
            break
    return files[number:], reader


def _assign(group: Group, files: list[File]) -> tuple[list[int], list[int]]:
    """The files that all ranks read together, and those that this rank reads alone."""
    fair = sum(file.size for file in files) / group.size
    shared = [number for number, file in enumerate(files) if file.size > fair / 2]
    loads = [(0, rank) for rank in range(group.size)]
    mine = []
    for number in sorted(set(range(len(files))) - set(shared), key=lambda n: (-files[n].size, n)):
        load, rank = loads[0]
        heapq.heapreplace(loads, (load + files[number].size, rank))
        if rank == group.rank:
            mine.append(number)
    return shared, sorted(mine)


def _load(piece: Piece, file: File, wanted: Wanted) -> Rows:
    rows = piece.load()
    frame = _with_partitions(rows.frame, file)
    if missing := [column for column in wanted if column not in frame.columns]:
        raise InputError(
            f"{file.name} has no column {missing[0]}, which the first file has", file=file.name
        )
    return Rows(frame, rows.place)


def _with_partitions(frame: pl.DataFrame, file: File) -> pl.DataFrame:
    added = {name: value for name, value in file.partitions.items() if name not in frame.columns}
    if not added or not frame.width:
        return frame
    return frame.with_columns(pl.lit(value, pl.String).alias(name) for name, value in added.items())
