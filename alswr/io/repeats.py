"""Several rows for one item, as one row whose cells hold several values."""

import polars as pl


def one_row_each(rows: pl.DataFrame) -> pl.DataFrame:
    """Cells that differ are joined: lists into one list, and other values as in Action|Comedy."""
    if rows["item"].is_unique().all():
        return rows
    cells = pl.all().drop_nulls().unique(maintain_order=True)
    grouped = rows.group_by("item", maintain_order=True).agg(cells)
    return grouped.with_columns(_joined(column) for column in grouped.drop("item"))


def _joined(cells: pl.Series) -> pl.Series:
    first, counts = cells.list.first(), cells.list.len()
    if (counts <= 1).all():
        return first
    if first.dtype == pl.List:
        joined = cells.list.eval(pl.element().explode().drop_nulls())
    elif first.dtype.is_nested() or first.dtype in (pl.Binary, pl.Duration):
        return first
    else:
        joined = cells.cast(pl.List(pl.String)).list.join("|")
    return joined.zip_with(counts > 0, joined.clear(len(joined)))
