"""Parquet. Each rank reads only the rows and columns that it needs."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from itertools import accumulate

import polars as pl

from alswr.errors import import_extra
from alswr.io.file import File
from alswr.io.filesystems import file_system
from alswr.io.formats.base import Reader
from alswr.io.places import explained
from alswr.io.source import BATCH_ROWS, SAMPLE_ROWS, Piece, Rows, Wanted, numbered_rows
from alswr.parallel.group import Group
from alswr.parallel.partition import spans


class Parquet(Reader):
    is_typed = True

    def __init__(self, file: File) -> None:
        self.file = file
        self.description = "Delta Lake" if file.columns else "Parquet"
        self.is_local = file_system(file.place).is_local
        with self._explained():
            if not self.is_local:
                with file.open() as stream:
                    footer = import_extra("pyarrow.parquet", "remote").read_metadata(stream)
                sizes = (footer.row_group(at).num_rows for at in range(footer.num_row_groups))
                self.starts = [0, *accumulate(sizes)]
                self.stored = footer.schema.to_arrow_schema().names
            else:
                self.starts = [0, self._scan().select(pl.len()).collect().item()]
                self.stored = self._scan().collect_schema().names() if file.columns else []
        self.sample = self._load(0, SAMPLE_ROWS, None).frame

    def pieces(self, group: Group, wanted: Wanted) -> Iterator[Piece | None]:
        total = self.starts[-1]
        columns = [column for column in wanted if column in self.sample.columns]
        readers = 1 if self.file.private else group.size
        cuts = list(spans(total, max(1, min(BATCH_ROWS, -(-total // readers)))))
        for first in range(0, len(cuts), readers):
            mine = cuts[first : first + readers][group.rank :]
            yield Piece(mine[0], partial(self._load, *mine[0], columns)) if mine else None

    def _load(self, start: int, stop: int, columns: list[str] | None) -> Rows:
        table = self.file.columns
        if table is not None:  # a column that the table gained later is not in its older files
            table = {name: table[name] for name in (table if columns is None else columns)}
            columns = [stored for stored in table.values() if stored in self.stored]
        with self._explained():
            if not self.is_local:
                frame = self._fetch(start, stop, columns)
            else:
                chosen = pl.all() if columns is None else pl.selectors.by_name(columns)
                frame = self._scan().select(chosen).slice(start, stop - start).collect()
        if table is not None:
            absent = pl.Series(dtype=pl.Null).extend_constant(None, frame.height)
            frame = pl.DataFrame({n: frame.get_column(s, default=absent) for n, s in table.items()})
        return Rows(frame, numbered_rows(self.file.name, start + 1, self.file.name))

    def _scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.file.place, glob=False, hive_partitioning=False)

    def _fetch(self, start: int, stop: int, columns: list[str] | None) -> pl.DataFrame:
        """Polars would download all of a Python file, so PyArrow picks out the row groups."""
        starts = self.starts
        groups = [
            at for at in range(len(starts) - 1) if starts[at] < stop and starts[at + 1] > start
        ]
        with self.file.open() as stream:
            parquet = import_extra("pyarrow.parquet", "remote").ParquetFile(stream)
            table = parquet.read_row_groups(groups, columns)
        return pl.DataFrame(table.slice(start - starts[groups[0]] if groups else 0, stop - start))

    def _explained(self) -> AbstractContextManager[None]:
        kinds = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
        return explained("read", self.file.place, kinds)
