"""The fields that hold items' details, read as the rules in process read them."""

import numpy as np
import polars as pl

from alswr.data.batch import TICKS_PER_SECOND
from alswr.data.lookup import places_among
from alswr.ranking.availability import coordinates, schedule
from alswr.ranking.catalog import Catalog
from alswr.ranking.detail_types import DetailType, as_timestamps
from alswr.ranking.details import Detail, categories
from alswr.serving.search.layout import MOST_CHARACTERS, SEPARATOR, amount_field, key_field

_MILLISECOND = TICKS_PER_SECOND // 1000  # the engines keep nothing finer


def described(
    catalog: Catalog, mine: slice, fields: dict[str, str]
) -> tuple[pl.DataFrame, dict[str, DetailType]]:
    """A row for each of these items of the model, and the type of each column."""
    table = catalog.judged()
    owners = pl.Series("order", places_among(catalog.item_ids, table["item"]))
    orders = pl.DataFrame({"order": np.arange(mine.start, mine.stop, dtype=np.int32)})

    def by_item(name: str, rows: pl.Series, values: pl.Series) -> pl.Series:
        pairs = pl.DataFrame([owners.gather(rows), values.alias(name)]).drop_nulls()
        pairs = pairs.filter(pl.col("order").is_between(mine.start, mine.stop, "left"))
        lists = pairs.group_by("order").agg(pl.col(name).unique(maintain_order=True))
        return orders.join(lists, "order", "left", maintain_order="left")[name]

    columns, types = _shown(catalog, mine, fields), {}
    for name in table.columns:
        detail = Detail.of(table[name])
        types[name] = detail.type
        for loose in (False, True) if name != "item" else ():
            keys = detail.keys(loose=loose).filter(
                pl.col("key").str.len_chars() <= MOST_CHARACTERS,
                ~pl.col("key").str.contains(SEPARATOR, literal=True),
            )
            columns.append(by_item(key_field(fields[name], loose), keys["row"], keys["key"]))
        if detail.type.kind != "text":
            amounts = detail.values["amount"]
            amounts = as_timestamps(amounts) if detail.type.kind == "time" else amounts
            field = amount_field(fields.get(name, "item"), detail.type)
            columns.append(by_item(field, detail.values["row"], amounts))

    if (limits := schedule(table)) is not None:
        limits = limits.with_columns(owners.gather(limits["row"]))
        ends = orders.join(_ends(limits), "order", "left", maintain_order="left")
        columns.append(_timestamps(ends["opens"]).alias("available_from"))
        columns.append(_timestamps(ends["closes"]).alias("available_until"))
        if len(gaps := _gaps(limits)):
            first, last = gaps["closes"] + _MILLISECOND, gaps["opens"] - _MILLISECOND
            spans = pl.DataFrame({"gte": _timestamps(first), "lte": _timestamps(last)})
            columns.append(by_item("unavailable", gaps["row"], spans.to_struct()))
    if (places := coordinates(table)) is not None:
        north, east = (pl.Series(own, nan_to_null=True).cast(pl.String) for own in places.T)
        location = by_item("location", pl.int_range(len(table), eager=True), north + "," + east)
        columns.append(location.list.first() if table["item"].is_unique().all() else location)
    return pl.DataFrame(columns), types


def _shown(catalog: Catalog, mine: slice, fields: dict[str, str]) -> list[pl.Series]:
    """The values as they were written, and all their words."""
    if not fields:
        return []
    rows = pl.Series(catalog.rows[mine])
    shown = pl.DataFrame({fields[name]: categories(catalog.table[name]) for name in fields})
    text = pl.concat_str(pl.all().list.join(" "), separator=" ", ignore_nulls=True)
    shown = shown.with_columns(pl.all().list.drop_nulls(), text=text)
    return shown.select(pl.all().gather(rows.set(rows < 0, None))).get_columns()


def _ends(limits: pl.DataFrame) -> pl.DataFrame:
    """Each item's first opening and last closing."""
    opens, closes = pl.col("opens"), pl.col("closes")
    return limits.group_by("order").agg(
        pl.when(~opens.has_nulls()).then(opens.min()),
        pl.when(~closes.has_nulls()).then(closes.max()),
    )


def _gaps(limits: pl.DataFrame) -> pl.DataFrame:
    """The pauses between an item's windows: from when one `closes` until the next `opens`."""
    closed = pl.col("closes").fill_null(2**62).cum_max().shift().over("order")
    gaps = limits.sort("order", "opens").with_columns(closed)
    return gaps.filter(pl.col("opens") - pl.col("closes") >= 2 * _MILLISECOND)


def _timestamps(ticks: pl.Series) -> pl.Series:
    return as_timestamps(ticks // _MILLISECOND)
