"""Rows of numbers with their ids, as `similar`, `svd` and `cluster` take them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from alswr.data.batch import id_type_name
from alswr.data.ids import Ids, number_ids
from alswr.data.sparse import SparseRows
from alswr.datasets.options import TableOptions
from alswr.datasets.text import Vocabulary
from alswr.errors import InputError
from alswr.io.columns.names import find_column, usual_key
from alswr.io.columns.values import are_integers, id_texts
from alswr.parallel.group import Group


@dataclass(frozen=True)
class LabeledRows:
    """This rank's ids, and a sparse or dense row for each."""

    ids: Ids
    rows: SparseRows | np.ndarray
    columns: Ids | None = None
    """The ids of sparse rows' columns."""
    vocabulary: Vocabulary | None = None
    """Of documents."""


def row_ids(
    group: Group,
    table: pl.DataFrame,
    layout: TableOptions,
    taken: list[str],
    work: np.ndarray,
    is_typed: bool,
) -> tuple[Ids, np.ndarray]:
    """Collective. The ids of a table's rows, which must differ, and each row's number."""
    share, name = group.partition(len(table)), id_column(table, layout, taken)
    content = f"rows by the column{'s' * (len(taken) > 1)} {', '.join(taken)}"
    if name is None:
        group.say(f"Comparing {content}. Rows are numbered from 0; --id-col would name them")
        return number_ids(group, pl.Series(share.own_numbers()), work)
    group.say(f"Comparing {content}: id = {name}")
    cells = table[name] if table[name].dtype == pl.Binary else cell_texts(table[name])
    is_text = is_typed and not table[name].dtype.is_numeric()
    integers = not is_text and all(group.gather_all(cells.is_empty() or are_integers(cells)))
    names = id_texts(cells, integers).fill_null("")
    with group.agreed():
        if (names == "").any():
            row = share.start + (names == "").arg_true()[0] + 1
            raise InputError(f"row {row:,} has no id in column {name}")
    ids, numbers = number_ids(group, names, work)
    if ids.total < share.total:
        repeated = ids.names(np.bincount(group.allgatherv(numbers)).argmax(0, keepdims=True))
        raise InputError(
            f"column {name} has the id {repeated[0]} twice; is it the right --id-col? "
            "--id-col none numbers the rows"
        )
    return replace(ids, given_type=id_type_name(table[name].dtype) if is_typed else None), numbers


def id_column(table: pl.DataFrame, layout: TableOptions, taken: list[str]) -> str | None:
    """The column that names rows whose content is in `taken`. None if they are to be numbered."""
    if layout.id_col is None:
        name = usual_key("item", table.columns)
        return None if name in taken else name
    if layout.id_col == "none" and "none" not in table.columns:
        return None
    return find_column(table.columns, layout.id_col, "--id-col")


def cell_texts(column: pl.Series) -> pl.Series:
    """Each cell as text, with spaces between the elements of a list."""
    try:
        if column.dtype.is_nested():
            return column.cast(pl.List(pl.String)).list.join(" ")
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise InputError(f"column {column.name} holds {column.dtype}, not text") from None
