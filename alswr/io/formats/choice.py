"""Tells a file's format from its first bytes."""

import re
from collections.abc import Callable
from dataclasses import replace

from alswr.io.file import File
from alswr.io.formats.base import Reader, Request
from alswr.io.formats.baskets import Baskets
from alswr.io.formats.binary import refuse_binary
from alswr.io.formats.delimited import Delimited
from alswr.io.formats.grouped import Netflix, Yahoo
from alswr.io.formats.json_lines import JsonLines
from alswr.io.formats.matrix import Matrix
from alswr.io.formats.matrix_market import MatrixMarket
from alswr.io.formats.npz import Npz
from alswr.io.formats.parquet import Parquet
from alswr.io.formats.workbook import is_workbook, sheet_as_csv
from alswr.io.options import DELIMITED, FILES, TEXT
from alswr.io.source import Location
from alswr.io.text import blocks
from alswr.io.text.blocks import Block, Text
from alswr.needs import meet

_MARKS = {b"PAR1\x15": "parquet", b"PAR1\x19": "parquet", b"PK\x03\x04": "npz"}
_STARTS = {
    # Below a comment it is still JSON, and its commas would make it pass for CSV.
    "jsonl": re.compile(r'(\s*+(#|//|```).*\n)*+\s*(\[\s*)?\{\s*"'),
    "mtx": re.compile("%%MatrixMarket", re.IGNORECASE),
    "netflix": Netflix.START,
    "yahoo": Yahoo.START,
}
_TEXT_READERS: dict[str, Callable[[Text, str], Reader]] = {
    "jsonl": JsonLines,
    "mtx": MatrixMarket,
    "netflix": Netflix,
    "yahoo": Yahoo,
}


def inspect(file: File, request: Request, first: Reader | None = None) -> Reader:
    """The reader of one file. `first` is that of the first file, if this is a later part."""
    options = request.options
    meet(options, FILES)
    with file.open() as stream:
        start = stream.read(16)
    if is_workbook(file, start):
        return _inspect_sheet(file, request, first)
    marked = (name for mark, name in _MARKS.items() if start.startswith(mark))
    format: str | None = options.format or next(marked, None)
    if file.size and format in ("parquet", "npz"):
        return Parquet(file) if format == "parquet" else Npz(file)
    refuse_binary(file, options.encoding)
    text, head = _head(file, request)
    content = head.removeprefix("\ufeff")
    if format is None and options.sep is None:
        format = next((name for name, start in _STARTS.items() if start.match(content)), None)
    meet(options, TEXT)
    if format in _TEXT_READERS and content.strip():
        return _TEXT_READERS[format](text, head)
    meet(options, DELIMITED)
    if format in ("basket", "adjacency"):
        return Baskets(text, head, request, first)
    if format == "matrix" and content.strip():
        return Matrix(text, head, request, first)
    return Delimited(text, head, request, first)


def _inspect_sheet(file: File, request: Request, first: Reader | None) -> Reader:
    text, sheet = sheet_as_csv(file)
    options = replace(request.options, sep=",", encoding="utf-8", quotes=True)
    reader = inspect(text, replace(request, options=options), first)
    reader.description = f"sheet {sheet!r}, {reader.description.removeprefix('comma-separated, ')}"
    return reader


def _head(file: File, request: Request) -> tuple[Text, str]:
    text = Text(file, None if request.options.is_utf8() else request.options.encoding)
    head = text.head()
    if b"\r" in head[:-2] and b"\n" not in head[:-1]:
        text = Text(file, request.options.encoding)  # lines that end in a carriage return alone
        head = text.head()
    if not head.endswith(b"\n"):
        raise blocks.too_long(file.name, 1)
    if (at := head.find(b"\0")) >= 0:
        raise Location.of_line(file.name, head.count(b"\n", 0, at) + 1).error(
            "it holds a zero byte; if the file is sound text, "
            "name its encoding with --encoding, such as utf-16"
        )
    return text, blocks.decoded(Block(head, 1), file.name)
