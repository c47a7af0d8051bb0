"""Mahout's text files. Their lines have no quotes, and may differ in length and separator."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath

import polars as pl

from alswr.compat.mahout.flags import Flags
from alswr.data.batch import Batch
from alswr.errors import ForeignFlagError, InputError
from alswr.io.columns.names import role_of
from alswr.io.columns.values import to_ids, to_numbers, to_text
from alswr.io.file import File
from alswr.io.folders import is_folder
from alswr.io.listing import list_files
from alswr.io.places import local_path, shown
from alswr.io.source import Location, Piece, Rows, run_pieces
from alswr.io.text.blocks import Block, Text, decoded, read_blocks
from alswr.io.text.dialect import NO_SEPARATOR
from alswr.parallel.group import Group

Convert = Callable[[Rows], pl.DataFrame]
"""From lines, in a column `line`, to the columns of a batch."""

_IDS = ["user", "item"]


def places_of(text: str | None) -> list[str]:
    """A list of paths has commas between them."""
    if text is None:
        return []
    return [text] if Path(text).exists() else [place for place in text.split(",") if place]


def read_lines(
    group: Group, places: str, convert: Convert, search: Flags | None = None
) -> Iterator[Batch]:
    """Collective. `search` has the Spark jobs' rules for the files of a folder."""
    with group.agreed():
        files = _files(places, search) if group.is_root else []
    pieces = (
        Piece((number, block.line), partial(_lines, file.name, block))
        for number, file in enumerate(group.broadcast(files))
        for block in read_blocks(group, Text(file))
    )
    return (Batch(frame, order) for order, frame in run_pieces(group, pieces, convert))


def whole_ids(lines: Rows) -> pl.DataFrame:
    return to_text(lines, "line").to_frame("id")


def preferences(lines: Rows, *, values: bool) -> pl.DataFrame:
    """user,item[,value], split at each comma or tab. Later columns are ignored."""
    rows = _columns(lines, "[,\t]", {"user": 0, "item": 1} | ({"value": 2} if values else {}))
    # Mahout fails on a header, so skipping one changes no result.
    is_top = rows.frame.height and rows.place(0).line == 1
    if is_top and [role_of(cell or "") for cell in rows.frame.row(0)[:2]] == _IDS:
        rows = rows.keeping(pl.int_range(rows.frame.height, eager=True) > 0)
    return _ids(rows).with_columns([_values(rows)] if values else [])


def events(lines: Rows, *, flags: Flags, actions: dict[str, str]) -> pl.DataFrame:
    """The user and item of each line; with a filter column, of the lines that `actions` renames."""
    columns = {"user": flags.rowIDColumn, "item": flags.itemIDColumn}
    if flags.filterColumn < 0:
        return _ids(_columns(lines, flags.inDelim, columns))
    rows = _columns(lines, flags.inDelim, {**columns, "action": flags.filterColumn})
    named = rows.frame["action"]
    rows.refuse(named.is_null(), lambda _: f"there is no column {flags.filterColumn} to filter on")
    rows = rows.keeping(named.is_in(list(actions)))
    return _ids(rows).with_columns(rows.frame["action"].replace(actions))


def row_elements(lines: Rows, *, flags: Flags) -> pl.DataFrame:
    """A row's id as the user, and each of its elements as an item.

    Every line also gives one entry of the action "lines", so that an empty row is still listed.
    """
    halves = pl.col("line").str.splitn(flags.rowKeyDelim, 2).struct.rename_fields(["user", "item"])
    rows = Rows(lines.frame.select(halves.struct.unnest()), lines.place)
    heads = rows.frame.with_columns(to_ids(rows, "user", "row's id")).with_row_index("row")
    item = pl.col("item")
    cells = heads.with_columns(item.str.split(flags.elementDelim)).explode("item")
    cells = cells.filter(item.str.strip_chars() != "")
    if flags.omitStrength:
        cells = cells.with_columns(value=pl.lit(None, pl.String))
    else:
        mark = flags.columnIdStrengthDelim
        strength = item.str.split(mark).list.last()
        cells = cells.with_columns(
            value=pl.when(item.str.contains(mark, literal=True)).then(strength)
        )
        cells = cells.with_columns(item.str.strip_suffix((mark + pl.col("value")).fill_null("")))
    elements = Rows(cells, lambda cell: lines.place(cells["row"][cell]))
    found = _ids(elements).with_columns(_values(elements), action=pl.lit("elements"))
    listed = heads.select("user", item=0, value=pl.lit(1, pl.Float32), action=pl.lit("lines"))
    return pl.concat([found, listed], how="vertical_relaxed")


def _files(places: str, search: Flags | None) -> list[File]:
    files = []
    for place in places_of(places):
        found = list_files(place)
        if search is not None and is_folder(place, "read"):
            found = [file for file in found if _is_sought(file, place, search)]
            if not found:
                raise ForeignFlagError(
                    f"no file in {shown(place)} matches --filenamePattern "
                    f"{search.filenamePattern.pattern}; --recursive searches the folders within",
                    file=shown(place),
                )
        files += found
    return files


def _is_sought(file: File, folder: str, search: Flags) -> bool:
    path = PurePosixPath(file.place)
    is_near = search.recursive or path.parent == PurePosixPath(local_path(folder))
    return is_near and search.filenamePattern.fullmatch(path.name) is not None


def _lines(name: str, block: Block) -> Rows:
    """The lines that are not blank."""
    text = decoded(block, name).replace("\r\n", "\n").removesuffix("\n")
    lines = pl.Series("line", [text]).str.split("\n").explode()
    rows = Rows(lines.to_frame(), lambda row: Location.of_line(name, block.line + row))
    return rows.keeping(lines.str.strip_chars() != "")


def _columns(lines: Rows, separator: str, positions: dict[str, int]) -> Rows:
    """The cells at these positions, null where a line is too short."""
    line = lines.frame["line"]
    if plain := re.fullmatch(r"\[([,;|\t ]+)\]|([,;\t ])", separator):  # the usual kind, faster
        mark, *others = list(plain[1] or plain[2])
        for other in others:
            if line.str.contains(other, literal=True).any():
                line = line.str.replace_all(other, mark, literal=True)
    else:
        try:
            mark, line = NO_SEPARATOR, line.str.replace_all(separator, NO_SEPARATOR)
        except pl.exceptions.ComputeError:
            raise InputError(f"--inDelim {separator!r} is not a regular expression") from None
    cells = line.str.split(mark)
    columns = {role: cells.list.get(at, null_on_oob=True) for role, at in positions.items()}
    return Rows(pl.DataFrame(columns), lines.place)


def _ids(rows: Rows) -> pl.DataFrame:
    return pl.DataFrame({role: to_ids(rows, role, role) for role in _IDS})


def _values(rows: Rows) -> pl.Series:
    """A missing value is 1."""
    cells = to_text(rows, "value").fill_null("1")
    values = to_numbers(cells, None)
    rows.refuse(
        ~values.is_finite().fill_null(False),
        lambda row: f"the value {cells[row][:60]!r} is not a finite 32-bit number",
    )
    return values
