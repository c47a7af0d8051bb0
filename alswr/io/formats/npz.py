"""SciPy's save_npz. Arrays are streamed, so no rank holds the matrix, and never unpickled."""

import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np
import polars as pl

from alswr.data.ids import MAX_IDS
from alswr.errors import InputError
from alswr.io.file import File
from alswr.io.formats.base import Reader
from alswr.io.memory import expand_pointers, sparse_rows
from alswr.io.places import explained
from alswr.io.source import BATCH_ROWS, SAMPLE_ROWS, Location, Piece, Rows, Wanted, share_of_rows
from alswr.parallel.group import Group
from alswr.parallel.partition import spans

_BEST_DEFLATE = 1032


class _Array:
    """A member of the archive, read forwards."""

    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        member = archive.getinfo(f"{name}.npy")
        self.stream = archive.open(member)
        old = np.lib.format.read_magic(self.stream) == (1, 0)
        read_header = (
            np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        )
        shape, _, self.dtype = read_header(self.stream)
        self.start, self.size = self.stream.tell(), int(np.prod(shape, dtype=object))
        held = min(member.file_size - self.start, member.compress_size * _BEST_DEFLATE)
        if self.dtype.hasobject or not 0 <= self.size * self.dtype.itemsize <= held:
            raise ValueError(f"its array {name} claims {self.size:,} numbers that it does not hold")

    def read(self, start: int, stop: int) -> np.ndarray:
        self.stream.seek(self.start + start * self.dtype.itemsize)
        count = min(stop, self.size) - start
        return np.frombuffer(self.stream.read(count * self.dtype.itemsize), self.dtype, count)


class Npz(Reader):
    sums = True
    description = "SciPy matrix"

    def __init__(self, file: File) -> None:
        self.file = file
        with self._archive() as archive:
            if not {"format.npy", "shape.npy", "data.npy"} <= set(archive.namelist()):
                raise InputError(
                    f"{file.name} is a zip archive, and neither a workbook nor a sparse matrix "
                    "from scipy.sparse.save_npz; unpack it first",
                    file=file.name,
                )
            self.kind = _Array(archive, "format").read(0, 1).astype(str).item()
            self.shape = _Array(archive, "shape").read(0, 3).tolist()
            self.entries = _Array(archive, "data").size
            if self.kind not in ("csr", "csc", "coo") or len(self.shape) != 2:
                raise ValueError("save the matrix in two dimensions, as CSR, CSC or COO")
            if max(self.shape) > MAX_IDS:
                raise ValueError(f"its shape {self.shape} is past the limit of {MAX_IDS:,} a side")
        self.sample = next(self._frames([(0, min(SAMPLE_ROWS, self.entries))]))[1]

    def pieces(self, group: Group, wanted: Wanted) -> Iterator[Piece | None]:
        cuts = list(share_of_rows(group, self.entries))
        if self.file.private:
            cuts = list(spans(self.entries, BATCH_ROWS)) if group.is_root else []
        frames = self._frames(cuts)
        for _ in range(max(group.gather_all(len(cuts)))):
            with group.agreed():
                found = next(frames, None)
            yield found and Piece((found[0],), partial(self._rows, found[1]))

    def _rows(self, frame: pl.DataFrame) -> Rows:
        def place(at: int) -> Location:
            name, row = self.file.name, frame[at, 0]
            return Location(f"{name}, row {row}, column {frame[at, 1]}", name, row)

        return Rows(frame, place)

    def _frames(self, cuts: Iterable[tuple[int, int]]) -> Iterator[tuple[int, pl.DataFrame]]:
        with self._archive() as archive:
            values = _Array(archive, "data")
            major: Callable[[int, int], np.ndarray]
            if self.kind == "coo":
                major = _Array(archive, "row").read
            else:
                major = partial(expand_pointers, self._pointers(archive))
            minor = _Array(archive, "col" if self.kind == "coo" else "indices")
            for cut in cuts:
                frame = sparse_rows(
                    major(*cut), minor.read(*cut), values.read(*cut), self.kind != "csc"
                )
                for column, size in zip(frame, self.shape, strict=False):
                    if not column.is_between(0, size - 1).all():
                        raise ValueError(f"it has entries outside its shape {self.shape}")
                yield cut[0], frame

    def _pointers(self, archive: zipfile.ZipFile) -> np.ndarray:
        stored = _Array(archive, "indptr")
        if stored.size == self.shape[self.kind == "csc"] + 1:
            pointers = stored.read(0, stored.size)
            if (
                pointers[0] == 0
                and pointers[-1] == self.entries
                and (pointers[1:] >= pointers[:-1]).all()
            ):
                return pointers
        raise ValueError("its row pointers do not fit its entries")

    @contextmanager
    def _archive(self) -> Iterator[zipfile.ZipFile]:
        with ExitStack() as stack:
            stream = stack.enter_context(self.file.open())
            # zipfile and NumPy's header parser answer damage with errors of a dozen classes.
            stack.enter_context(explained("read", self.file.place, (Exception,)))
            yield stack.enter_context(zipfile.ZipFile(stream))
