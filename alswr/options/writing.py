"""How to write an output table."""

from dataclasses import dataclass
from typing import Literal

from alswr.options.keywords import check_choice

OutFormat = Literal["csv", "tsv", "parquet", "jsonl"]


@dataclass(frozen=True, kw_only=True)
class WriteOptions:
    out_format: OutFormat | None = None
    """The output's format, where no ending tells it. Folders and pipes get CSV by default."""

    out_table: str | None = None
    """The table to write, when the output is a database URL."""

    replace: bool = False
    """Replace the table even though alswr did not make it."""

    def __post_init__(self) -> None:
        if self.out_format is not None:
            check_choice("out_format", self.out_format, OutFormat)
