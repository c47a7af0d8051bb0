"""Splits a block of delimited text into columns, with Polars."""

import numpy as np
import polars as pl

from alswr.io.source import Location, Rows, Wanted
from alswr.io.spreadsheets import unguarded
from alswr.io.text import quotes
from alswr.io.text.blocks import Block, decoded
from alswr.io.text.dialect import NO_SEPARATOR, Dialect
from alswr.io.text.quotes import NEWLINE, RETURN, SPACE
from alswr.parallel.partition import spans

_PLUS, _COMMA, _MINUS, _ZERO = b"+,-0"
NULL = "\\N"  # as Hive, MySQL and PostgreSQL write it
_CACHED_BYTES = 1 << 18
# Columns that catch a line's extra fields, which do no harm if they are empty.
_SPARE = [NO_SEPARATOR * count for count in range(1, 9)]


def parse_fields(name: str, block: Block, dialect: Dialect, wanted: Wanted) -> Rows:
    """The rows that are not blank. A column is String unless all of it has the wanted type."""
    return _without_filler(split_fields(name, block, dialect, wanted), dialect)


def split_fields(name: str, block: Block, dialect: Dialect, wanted: Wanted) -> Rows:
    """Like `parse_fields`, with a row for every record."""
    text, separator = _normalized(name, block, dialect)
    has_quotes, has_nulls = dialect.quoted and b'"' in text, b"\\" in text

    def place(row: int) -> Location:
        if has_quotes and row:
            row = text.count(b"\n", 0, quotes.record_ends(text, separator)[row - 1])
        return Location.of_line(name, block.line + row)

    def parse(types: Wanted, spare: bool) -> pl.DataFrame:
        schema = {column: types.get(column, pl.String) for column in dialect.names}
        schema |= dict.fromkeys(_SPARE if spare else [], pl.String)
        # Polars takes the width, and even a compression, from the first line, so that one is ours.
        return pl.read_csv(
            separator.join([b"0"] * len(schema)) + b"\n" + text,
            has_header=False,
            schema=schema,
            separator=separator.decode(),
            quote_char='"' if has_quotes else None,
            truncate_ragged_lines=spare,
            null_values=NULL if has_nulls else None,
        ).slice(1)

    if pl.Int64 in wanted.values() and not _integers_are_plain(text, separator[0]):
        wanted = {column: kind for column, kind in wanted.items() if kind != pl.Int64}
    try:
        rows = Rows(parse(wanted, spare=False), place)
    except pl.exceptions.ComputeError:
        decoded(block, name)
        rows = Rows(parse({}, spare=True), place)
        may_be_baskets = dialect.numeric is not None and not dialect.header
        extra = rows.frame.select(pl.any_horizontal(pl.col(_SPARE).str.strip_chars() != ""))
        rows.refuse(
            extra.to_series(),
            lambda row: (
                f"there are more than the {len(dialect.names)} fields of the other lines; "
                "a field that holds the separator needs quotes"
                + ", and lines of items need --format basket"
                * may_be_baskets
            ),
        )
        rows = Rows(rows.frame[dialect.names], place)
    is_joined = has_quotes and rows.frame.height < text.count(b"\n")
    if is_joined and (lines := dialect.swallowed(block.text)):
        raise Location.of_line(name, block.line + lines[0]).error(
            f"a quote opens here and closes on line {block.line + lines[1]}, but these lines look "
            'like rows; write a quote that is text as in "12"" single", or give --no-quotes if '
            "all quotes are text, or --quotes if this is one field"
        )
    return Rows(unguarded(rows.frame), rows.place) if b"'" in text else rows


def _without_filler(rows: Rows, dialect: Dialect) -> Rows:
    """Drop blank rows, and the header where joined files repeat it."""
    frame = rows.frame
    texts = [column.name for column in frame if column.dtype == pl.String]
    if all(column.null_count() for column in frame if column.name not in texts):
        numbers = [pl.nth(at).is_null() for at, c in enumerate(frame) if c.name not in texts]
        words = [frame[column].str.strip_chars().fill_null("") == "" for column in texts[:1]]
        if frame.select(pl.all_horizontal(*numbers, *words)).to_series().any():
            words = [frame[column].str.strip_chars().fill_null("") == "" for column in texts]
            rows = rows.keeping(~frame.select(pl.all_horizontal(*numbers, *words)).to_series())
    if dialect.header and len(texts) == frame.width:
        pairs = zip(rows.frame, dialect.header, strict=True)
        same = [column.fill_null("").str.strip_chars("\ufeff ") == cell for column, cell in pairs]
        rows = rows.keeping(~pl.select(pl.all_horizontal(same)).to_series())
    return rows


def _normalized(name: str, block: Block, dialect: Dialect) -> tuple[bytes, bytes]:
    """The same lines as Polars can parse them, and their separator of one byte."""
    text, separator = block.text, dialect.separator.encode()
    if len(separator) > 1:
        text, separator = text.replace(separator, NO_SEPARATOR.encode()), NO_SEPARATOR.encode()
    elif separator == b" ":
        text = _single_spaced(text, dialect.quoted)
    if dialect.quoted and b'"' in text and not quotes.is_regular(text, separator):
        try:
            text = quotes.regularized(text, separator)
        except quotes.UnclosedQuote as error:
            line = block.line + text.count(b"\n", 0, error.offset)
            raise Location.of_line(name, line).error("a quote opens and is not closed") from None
    return text, separator


def _single_spaced(text: bytes, quoted: bool) -> bytes:
    data = np.frombuffer(text.replace(b"\t", b" "), np.uint8)
    for step, ends in ((1, (SPACE, NEWLINE)), (-1, (NEWLINE, RETURN))):
        beside = np.roll(data, step)
        extra = (data == SPACE) & ((beside == ends[0]) | (beside == ends[1]))
        if extra.any():
            if quoted and b'"' in text:
                places = np.flatnonzero(extra)
                extra[places[quotes.quoted_after(data.tobytes(), b" ", places, False)]] = False
            data = data[~extra]
    return data.tobytes()


def _integers_are_plain(text: bytes, separator: int) -> bool:
    """Whether no field starts like 007, +7 or -0, which an integer would not give back."""
    whole, has_signs = np.frombuffer(text, np.uint8), b"+" in text or b"-" in text
    pieces = (whole[start : stop + 2] for start, stop in spans(len(whole), _CACHED_BYTES))
    for data in (np.frombuffer(b"\n" + text[:2], np.uint8), *pieces):
        before, first, second = data[:-2], data[1:-1], data[2:]
        odd = (first == _ZERO) & (second - _ZERO < 10)
        if has_signs:
            odd |= (first == _PLUS) | ((first == _MINUS) & (second == _ZERO))
        # Line breaks, blanks and quotes all come before the comma.
        odd &= (
            before <= _COMMA if separator <= _COMMA else (before < _COMMA) | (before == separator)
        )
        if odd.any():
            return False
    return True
