"""Keeps text in CSV and TSV from running as a formula in a spreadsheet.

Such text gets an apostrophe in front, and the reader takes it off again. Ids such as -5, +7 and
@ann call nothing, and stay as they are.
"""

import polars as pl

_FORMULA = r"'*[ \t\r\n]*(?:=|[-+@][^(|!]*[(|!])"


def guarded(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with its formulas made text, in the header too."""
    names = _guard(pl.Series(frame.columns, dtype=pl.String))
    return pl.DataFrame(
        (_guard(column) if column.dtype == pl.String else column).alias(name)
        for column, name in zip(frame, names, strict=True)
    )


def unguarded(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.col(pl.String).str.replace(f"^'({_FORMULA})", "${1}"))


def _guard(column: pl.Series) -> pl.Series:
    # Comparing costs a tenth of matching, and rules out text that starts with a letter or a digit.
    if (
        not (column < "A").any()
        or not ((column < "0") | column.is_between(pl.lit("="), pl.lit("A"))).any()
    ):
        return column
    return column.str.replace(f"^({_FORMULA})", "'${1}")
