"""Tells a file's format from its first bytes."""

import codecs

from alswr.errors import InputError
from alswr.io.formats.base import Reader, Request
from alswr.io.formats.delimited import Delimited
from alswr.io.formats.parquet import Parquet
from alswr.io.listing import File
from alswr.io.text import blocks
from alswr.io.text.blocks import Block, Text


def inspect(file: File, request: Request, first: Reader | None = None) -> Reader:
    """The reader of one file. `first` is that of the first file, if this is a later part."""
    options = request.options
    with file.open() as stream:
        start = stream.read(16)
    if options.format == "parquet" or (start.startswith(b"PAR1") and b"\x15" in start[4:5]):
        return Parquet(file)
    text, head = _head(file, request)
    return Delimited(text, head, request, first)


def _head(file: File, request: Request) -> tuple[Text, str]:
    text = Text(file, None if request.options.is_utf8() else request.options.encoding)
    head = text.head()
    if b"\r" in head[:-2] and b"\n" not in head[:-1]:
        text = Text(file, request.options.encoding)  # lines that end in a carriage return alone
        head = text.head()
    if not head.endswith(b"\n"):
        raise blocks.too_long(file.name, 1)
    if b"\0" in head and not head.startswith(codecs.BOM_UTF8):
        raise InputError(
            f"{file.name} is not a format that alswr reads; if it is text, "
            "name its encoding with --encoding, such as utf-16"
        )
    return text, blocks.decoded(Block(head, 1), file.name)
