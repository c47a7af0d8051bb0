"""How to read an input table, and how to write an output."""

import codecs
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime
from os import PathLike
from typing import Any, Literal

from alswr.data.options import Duplicates
from alswr.errors import InputError
from alswr.inputs import OneOrMore
from alswr.needs import Need, only_for
from alswr.settings import as_list, check_choice

Decimal = Literal[".", ","]
Format = Literal[
    "csv",
    "tsv",
    "parquet",
    "jsonl",
    "mtx",
    "npz",
    "netflix",
    "yahoo",
    "basket",
    "adjacency",
    "matrix",
]
FirstColumn = Literal["ids", "counts", "values"]

_SEPARATOR_NAMES = {"\\t": "\t", "tab": "\t", "space": " ", "spaces": " ", "\\s+": " "}


def _has_history(call: Any) -> bool:
    return any(call.given.get(name) is not None for name in ("history", "also"))


def _has_keyed_tables(call: Any) -> bool:
    tables = (text.partition("=")[0] for text in as_list(call.key_col))
    return all(call.given.get(table) is not None for table in tables)


INTERACTIONS = Need("interactions to read")
# Histories in dicts pass no reader, and yet their repeats are merged.
PAIRS = Need("pairs to merge", _has_history)
VALUES = Need("column of values to read from text")
TIMES = Need("column of times to read from text")
FILES = Need("main input in a file")
DELIMITED = Need("main input of delimited text")
DATABASE = Need("main input in a database")
# A model keeps its last table of items, so that one need not be read again.
TEXT = Need("text file to read", lambda call: isinstance(call.given.get("items"), str | PathLike))
READING = INTERACTIONS, PAIRS, VALUES, TIMES, FILES, DELIMITED, DATABASE, TEXT
_KEYED_TABLES = Need(
    "table", _has_keyed_tables, "Did not use {flags} for a {what} that this call lacks"
)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    user_col: str | int | None = only_for(INTERACTIONS)
    """The user column: a name, or a position from 0."""

    item_col: str | int | None = only_for(INTERACTIONS)
    """The item column: a name, or a position from 0."""

    value_col: str | int | None = only_for(INTERACTIONS)
    """The column of ratings or counts: a name, a position from 0, or none."""

    time_col: str | int | None = only_for(INTERACTIONS)
    """The column of times: a name, a position from 0, or none."""

    action_col: str | int | None = only_for(INTERACTIONS)
    """The column that names each row's action, such as view or buy; or none."""

    key_col: OneOrMore[str] | None = only_for(
        _KEYED_TABLES, not_for=("info", "predict", "search", "split")
    )
    """TABLE=COLUMN: the column of ids in items, users, allow or deny, such as items=sku. Pairs have
    two, as in deny=0,1. May be repeated."""

    sep: str | None = only_for(DELIMITED)
    """The separator, such as ';', '::', tab or space. By default the content decides."""

    header: bool | None = only_for(DELIMITED)
    """Whether the first row names the columns. By default the content decides."""

    encoding: str = only_for(TEXT, "utf-8")
    """The text's encoding, such as latin-1 or utf-16."""

    decimal: Decimal | None = only_for(VALUES)
    """The decimal mark. The other mark then groups thousands."""

    date_format: str | None = only_for(TIMES)
    """How times are written, such as %d/%m/%Y. ISO dates and epoch times need none."""

    format: Format | None = only_for(FILES)
    """The file format. The content decides, except for basket, adjacency and matrix."""

    missing: str | float | None = only_for(FILES)
    """What marks a missing cell in a matrix, such as 99, or none. Empty cells always are."""

    first_column: FirstColumn | None = only_for(FILES)
    """What a matrix's first column holds. Counts are skipped. By default the content decides."""

    quotes: bool | None = only_for(DELIMITED)
    """Whether quotes enclose fields, or are text. By default the content decides."""

    duplicates: Duplicates | None = only_for(PAIRS, not_for=("predict", "split"))
    """What a repeated pair becomes. By default explicit keeps the last, and implicit sums."""

    since: str | int | date | None = only_for(INTERACTIONS)
    """Keep only the rows from this date on, such as 2024-01-31 (UTC unless it names a zone)."""

    table: str | None = only_for(DATABASE)
    """The table to read, when the input is a database URL."""

    query: str | None = only_for(DATABASE)
    """The SELECT statement to read, when the input is a database URL."""

    def __post_init__(self) -> None:
        for name, choices in (("duplicates", Duplicates), ("decimal", Decimal), ("format", Format)):
            if getattr(self, name) is not None:
                check_choice(name, getattr(self, name), choices)
        if self.first_column is not None:
            check_choice("first_column", self.first_column, FirstColumn)
        if self.format != "matrix" and (self.missing, self.first_column) != (None, None):
            raise InputError("--missing and --first-column are only for --format matrix")
        if self.sep is not None and (not self.sep or set(self.sep) & set('"\r\n')):
            raise InputError(f"--sep cannot be {self.sep!r}")
        if self.table is not None and self.query is not None:
            raise InputError("give --table or --query, not both")
        try:
            "a".encode(self.encoding)
        except LookupError:
            raise InputError(f"--encoding {self.encoding} is unknown; try latin-1") from None
        self.since_microseconds()
        for text in as_list(self.key_col):
            if not re.fullmatch(r"(items|users)=.+|(allow|deny)=[^,]+(,[^,]+)?", str(text)):
                raise InputError(
                    f"--key-col must be like 'items=COLUMN' or 'deny=USER,ITEM', not {text!r}"
                )

    @property
    def names_actions(self) -> bool:
        return self.action_col not in (None, "none")

    def keys_of(self, table: str) -> tuple[str, ...]:
        """The columns that --key-col gives for that option's table."""
        given = dict(text.split("=", 1) for text in as_list(self.key_col)).get(table)
        return tuple(given.split(",", table in ("allow", "deny"))) if given else ()

    def separator(self) -> str | None:
        if self.sep is None:
            return "\t" if self.format == "tsv" else None
        return _SEPARATOR_NAMES.get(self.sep, self.sep)

    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    def since_microseconds(self) -> int | None:
        if self.since is None:
            return None
        text = self.since.isoformat() if isinstance(self.since, date) else str(self.since)
        if text.isdecimal() and len(text) in (9, 10, 12, 13, 15, 16, 18, 19):
            return int(text) * 10**6 // 1000 ** ((len(text) - 9) // 3)
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise InputError(f"--since must be a date such as 2024-01-31, not {text!r}") from None
        return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 10**6)


OutFormat = Literal["csv", "tsv", "parquet", "jsonl"]

OUT_FILE = Need("file to write")
REPLACEABLE = Need("folder or database table to write")


@dataclass(frozen=True, kw_only=True)
class WriteOptions:
    out_format: OutFormat | None = only_for(OUT_FILE)
    """The output's format, whatever its ending. Folders and pipes get CSV by default."""

    out_table: str | None = None
    """The table to write, when the output is a database URL."""

    replace: bool = only_for(REPLACEABLE, False)
    """Replace the folder or the database table even though alswr did not make it."""

    def __post_init__(self) -> None:
        if self.out_format is not None:
            check_choice("out_format", self.out_format, OutFormat)
