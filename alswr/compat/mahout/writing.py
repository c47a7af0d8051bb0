"""Mahout's text layouts, in folders with one part file for each rank."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import polars as pl

from alswr.compat.mahout.flags import Flags
from alswr.data.ids import Ids
from alswr.data.sparse import SparseRows
from alswr.errors import InputError
from alswr.io.files import replacing
from alswr.io.filesystems import file_system
from alswr.io.folders import check_folder, publishing
from alswr.io.places import explained, is_database, shown
from alswr.kernels.topk import RankedEntries
from alswr.parallel.group import Group
from alswr.parallel.partition import spans_by_work

BLOCK_ENTRIES = 1 << 20


@dataclass(frozen=True)
class ListLayout:
    """A line is an id, `after_id`, and elements of an id, `before_score` and a score."""

    after_id: str
    before_score: str | None
    """None leaves the scores out."""
    between: str
    brackets: tuple[str, str] = ("", "")
    lists_empty_rows: bool = True

    def check(self, rows: Ids, elements: Ids) -> None:
        """Collective. Mahout's files escape nothing, so an id that would be misread is refused."""
        inner = [self.after_id, self.before_score, self.between, *self.brackets]
        with rows.group.agreed():
            for ids, marks in ((rows, [self.after_id]), (elements, filter(None, inner))):
                texts = ids.local.cast(pl.String)
                for mark in marks:
                    if len(holding := texts.filter(texts.str.contains(mark, literal=True))):
                        raise InputError(
                            f"the id {holding[0]!r} holds {mark!r}, a delimiter of the output; "
                            "choose other delimiters, or use alswr's own commands"
                        )

    def lines(self, rows: pl.Series, elements: pl.Series, best: RankedEntries) -> pl.Series:
        """`elements` has every id that `best` may number."""
        texts = elements.gather(best.ids).cast(pl.String)
        if self.before_score is not None:
            texts = texts + self.before_score + java_numbers(pl.Series(best.scores))
        lists = pl.DataFrame({"row": best.rows, "list": texts}).set_sorted("row")
        lists = lists.group_by("row", maintain_order=True).agg(
            pl.col("list").str.join(self.between)
        )
        opening, closing = self.brackets
        names = rows.cast(pl.String)
        lines = names.gather(lists["row"]) + (self.after_id + opening) + lists["list"] + closing
        if not self.lists_empty_rows:
            return lines
        places = pl.repeat(None, len(names), dtype=pl.Int64, eager=True)
        places.scatter(lists["row"], pl.int_range(len(lines), eager=True))
        return lines.gather(places).fill_null(names)


RECOMMENDATIONS = ListLayout("\t", ":", ",", ("[", "]"), lists_empty_rows=False)


def pair_lines(rows: pl.Series, columns: pl.Series, pairs: SparseRows) -> Iterator[pl.Series]:
    for start, stop in spans_by_work(pairs.starts, BLOCK_ENTRIES):
        block = pairs.block(start, stop)
        cells = {
            "row": rows.gather(block.entry_rows(start)),
            "column": columns.gather(block.columns),
            "value": java_numbers(pl.Series(block.values)),
        }
        yield pl.DataFrame(cells).select(pl.concat_str(pl.all(), separator="\t")).to_series()


def java_numbers(numbers: pl.Series) -> pl.Series:
    """As Java prints them: 3.0 and 0.001, but 1.0E7 and 9.5E-4."""
    texts = numbers.cast(pl.String)
    is_usual = numbers.abs().is_between(1e-3, 1e7, "left") | (numbers == 0)
    if is_usual.all():
        return texts
    odd = texts.set(is_usual, None)
    digits = odd.str.replace_all(r"e.*|\D", "").str.strip_chars("0")
    powers = (odd.cast(pl.Float64).abs().log10() + 1e-12).floor().cast(pl.Int64).cast(pl.String)
    mantissas = digits.str.head(1) + "." + digits.str.slice(1).str.pad_end(1, "0")
    return (odd.str.extract("^(-?)") + mantissas + "E" + powers).fill_null(texts)


def check_output(group: Group, flags: Flags, folder: str, inputs: list[str]) -> None:
    """Collective. As in Hadoop, the folders above it need not exist."""
    if is_database(folder):
        raise InputError("Mahout's jobs write a folder, not a database")
    highest = group.broadcast(file_system(folder).first_to_make(folder))
    check_folder(group, highest, inputs, replace=flags.replace)


def write_lines(group: Group, folder: str, prefix: str, blocks: Iterable[pl.Series]) -> None:
    """Collective. `blocks` must not communicate."""
    with group.agreed(), explained("write", folder):
        if group.is_root:
            file_system(folder).make_parents(folder)
    count = 0
    with (
        publishing(group, folder) as staging,
        replacing(f"{staging}/{prefix}{group.rank:05}") as path,
        path.open("wb") as stream,
    ):
        for lines in blocks:
            lines.to_frame("line").write_csv(stream, include_header=False, quote_style="never")
            count += len(lines)
    group.say(f"Wrote {group.sum(count):,} lines to {shown(folder)}")
