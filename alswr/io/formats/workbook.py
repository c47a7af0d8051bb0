"""Workbooks. A sheet becomes CSV, so its titles, header and ids follow the rules for text."""

import io
import re
import zipfile
from contextlib import suppress
from typing import Any

import polars as pl

from alswr.errors import InputError, import_extra
from alswr.io.file import File, spooled
from alswr.io.places import explained

CELL_LIMIT = 100_000_000
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_CONTENTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_EXTENT = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"')


def is_workbook(file: File, start: bytes) -> bool:
    if start.startswith(b"PK\x03\x04"):
        with file.open() as stream, suppress(zipfile.BadZipFile, ValueError, NotImplementedError):
            return bool(_CONTENTS.intersection(zipfile.ZipFile(stream).namelist()))
    return start.startswith(_OLD_EXCEL)


def sheet_as_csv(file: File) -> tuple[File, str]:
    """The sheet that was named, or else the only one with cells, and its name."""
    fastexcel = import_extra("fastexcel", "excel")
    with file.open() as stream:
        content = stream.read()
    with explained("read the workbook", file.name, (Exception, pl.exceptions.PanicException)):
        _check_extents(content)
        book = fastexcel.read_excel(content)
        name = _chosen_sheet(file, book)
        texts, numbers = (_load(book, name, kind).to_polars() for kind in ("string", "float"))
    cells = pl.DataFrame(map(_unrounded, texts, numbers))
    return spooled(file.name, io.BytesIO(cells.write_csv(include_header=False).encode())), name


def _load(book: Any, name: str, kind: str) -> Any:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)


def _chosen_sheet(file: File, book: Any) -> str:
    names = book.sheet_names
    if file.sheet in names:
        return str(file.sheet)
    problem = f"has no sheet {file.sheet!r}"
    if file.sheet is None:
        sheets = (_load(book, name, "string") for name in names)
        names = [s.name for s in sheets if s.height and s.visible == "visible"] or names[:1]
        if len(names) == 1:
            return names[0]
        problem = "has several sheets"
    raise InputError(
        f"{file.name} {problem}; name one of {', '.join(map(repr, names))}, "
        f"as in {f'{file.name}#{names[0]}'!r}",
        file=file.name,
    )


def _unrounded(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel writes numbers with nine decimals."""
    is_rounded = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return texts.zip_with(~is_rounded, numbers.cast(pl.String))


def _check_extents(content: bytes) -> None:
    """A sheet is loaded as a full grid, so one stray cell far away would take all memory."""
    if content.startswith(_OLD_EXCEL):
        return
    archive = zipfile.ZipFile(io.BytesIO(content))
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and (
            last := _EXTENT.search(archive.open(name).read(1 << 12))
        ):
            width = sum((letter - 64) * 26**at for at, letter in enumerate(last[1][::-1]))
            if width * int(last[2]) > CELL_LIMIT:
                raise ValueError(
                    f"a sheet reaches to cell {(last[1] + last[2]).decode()}, "
                    f"past the limit of {CELL_LIMIT:,} cells"
                )
