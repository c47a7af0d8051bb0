"""Checks and converts ids and numbers. Each function names the first row that is wrong."""

import polars as pl

from alswr.data.ids import PLAIN_INTEGER, ZERO_DECIMALS, as_integers, without_decimals
from alswr.data.lookup import binary_ids
from alswr.io.source import Rows

_EXACT_BITS = {pl.Float32: 24, pl.Float64: 53}
_ROUNDED = r"[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+"
_FLAGS = {"true": 1, "yes": 1, "false": 0, "no": 0}
# Numbers whose thousands are set apart by each mark.
_GROUPED = {mark: rf"^[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+(?:[^\d]\d*)?$" for mark in ",."}


def are_integers(sample: pl.Series) -> bool:
    """Whether every id is written like 7, or like 7.0 as pandas saves integers beside a gap."""
    if sample.dtype != pl.String:
        return sample.dtype.is_numeric()
    text = sample.filter(~is_blank(sample))
    integer = rf"^\s*({PLAIN_INTEGER}{ZERO_DECIMALS}?|{_ROUNDED})\s*$"
    return bool(len(text) and text.str.contains(integer).all())


def is_blank(cells: pl.Series) -> pl.Series:
    if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
        return (cells.cast(pl.String).str.strip_chars() == "").fill_null(True)
    return (cells.fill_nan(None) if cells.dtype.is_float() else cells).is_null()


def id_texts(cells: pl.Series, integers: bool) -> pl.Series:
    """Trimmed text, null where it is empty. Among `integers`, 7.0 is 7."""
    text = (
        binary_ids(cells) if cells.dtype == pl.Binary else cells.cast(pl.String).str.strip_chars()
    )
    if integers:
        text = without_decimals(text)
    return text.replace("", None) if (text == "").any() else text


def plain_ids(cells: pl.Series, integers: bool | None = None) -> pl.Series:
    """The different ids that a column could hold, as text."""
    if not _may_be_ids(cells):
        return pl.Series(dtype=pl.String)
    cells = cells.unique(maintain_order=True)
    texts = id_texts(cells, are_integers(cells) if integers is None else integers)
    return texts.drop_nulls().unique(maintain_order=True)


def to_ids(rows: Rows, column: str, what: str, integers: bool = False) -> pl.Series:
    """Int64 if every id is a plainly written integer, else trimmed String."""
    ids = rows.frame[column]
    if ids.dtype.is_float():
        ids = _whole_numbers(rows, ids.fill_nan(None), what)
    if ids.dtype.is_decimal() and (ids == ids.round()).all():  # SQL's NUMERIC
        ids = ids.cast(pl.Decimal(38, 0))
    if not _may_be_ids(ids):
        rows.fail(
            0, f"the {what} is a {ids.dtype} in column {column}, and an id is text or a number"
        )
    if not ids.dtype.is_integer():
        ids = id_texts(ids, integers)
    if ids.null_count():
        rows.refuse(ids.is_null(), lambda row: f"the {what} is missing")
    # Text fails this within its first rows, which spares it the rest.
    if as_integers(ids.head(8)).has_nulls() or (numbers := as_integers(ids)).has_nulls():
        if integers and ids.dtype == pl.String:
            rows.refuse(
                ids.str.contains(f"^{_ROUNDED}$"),
                lambda row: f"the {what} {ids[row]} may have lost digits; save the ids in full",
            )
        return ids.cast(pl.String)
    return numbers


def to_text(rows: Rows, column: str) -> pl.Series:
    """Trimmed text, null where it is empty."""
    cells = rows.frame[column]
    try:
        return id_texts(cells, integers=False)
    except pl.exceptions.PolarsError:
        rows.fail(0, f"column {column} holds {cells.dtype}, which is not text")


def _may_be_ids(cells: pl.Series) -> bool:
    return not (cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Duration))


def _whole_numbers(rows: Rows, ids: pl.Series, what: str) -> pl.Series:
    """pandas turns integers into floats easily."""
    limit = 2.0 ** _EXACT_BITS.get(type(ids.dtype), 11)  # type: ignore[arg-type]
    rows.refuse(
        (ids != ids.floor()) | (ids.abs() >= limit),
        lambda row: f"the {what} {ids[row]} is a float that is no exact id; use integers or text",
    )
    return ids.cast(pl.Int64)


def decimal_mark(sample: pl.Series) -> str | None:
    """The mark that the first rows prove to be the decimal one."""
    if sample.dtype == pl.String:
        for mark, other in (",", r"\."), (".", ","):
            grouped = sample.str.contains(_GROUPED[mark])
            last = sample.str.contains(rf"^[-+]?(\d|{other})*[{mark}]\d+$")
            if (last & ~grouped).any():
                return mark
    return None


def to_numbers(
    cells: pl.Series, decimal: str | None, dtype: type[pl.DataType] = pl.Float32
) -> pl.Series:
    """Null where a cell is no number. With no known mark, 1,234 is none."""
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return cells.cast(dtype)
    if (
        cells.dtype.is_nested()
        or cells.dtype.is_temporal()
        or cells.dtype in (pl.Binary, pl.Object)
    ):
        return cells.is_null().cast(dtype).clear(len(cells))
    text = cells.cast(pl.String)
    if decimal != "," and not (numbers := text.cast(dtype, strict=False)).null_count():
        return numbers
    cell = pl.first().str.strip_chars().str.replace("−", "-", literal=True)
    thousands = "." if decimal == "," else ","
    grouped = cell.str.contains(_GROUPED[thousands])
    bare = cell.str.replace_all(thousands, "", literal=True) if decimal else None
    number = pl.when(grouped).then(bare).otherwise(cell).str.replace(",", ".", literal=True)
    return text.to_frame().select(number.cast(dtype, strict=False)).to_series()


def to_values(rows: Rows, column: str, decimal: str | None) -> pl.Series:
    cells = rows.frame[column]
    values = to_numbers(cells, decimal)
    if values.has_nulls() and cells.dtype == pl.String:
        words = cells.str.strip_chars().str.to_lowercase()
        values = values.fill_null(words.replace_strict(_FLAGS, default=None).cast(pl.Float32))

    def problem(row: int) -> str:
        cell = cells[row]
        if cell is None or not str(cell).strip():
            return "the value is missing; --value-col none reads the rows without values"
        if values[row] is not None:
            return f"the value {cell} is not a finite 32-bit number"
        if decimal is None and to_numbers(cells.slice(row, 1), ".")[0] is not None:
            return f"the comma in {cell} may mark decimals or thousands; give --decimal , or ."
        return (
            f"the value {str(cell)[:60]!r} is not a number; "
            "--value-col picks another column, or none"
        )

    rows.refuse(~values.is_finite().fill_null(False), problem)
    return values
