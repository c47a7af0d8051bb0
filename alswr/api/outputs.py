"""Where a call's result goes. An output is checked before the work, and written after it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from alswr.api.arguments import refuse_given
from alswr.datasets.dataset import named_sources
from alswr.datasets.origin import with_origins
from alswr.errors import InputError
from alswr.inputs import Place
from alswr.io.options import WriteOptions
from alswr.io.output import open_output
from alswr.io.places import shown
from alswr.models.file import check_model_output
from alswr.parallel.group import Group
from alswr.ranking.catalog import Catalog

_FRAME_ROWS = 1 << 19


@dataclass(frozen=True, kw_only=True)
class TableOutput(WriteOptions):
    output: Place | None = None
    """Write the table here in bounded memory: a file, a folder, a database URL, or - for standard
    output. The result is then one row with the number of `rows`."""


@dataclass(frozen=True, kw_only=True)
class ModelOutput:
    output: Place | None = None
    """Also save the model here."""


def table_writer(
    group: Group, options: TableOutput, inputs: Iterable[object]
) -> Callable[[Iterable[pl.DataFrame]], pl.DataFrame]:
    """Collective. The function that takes this rank's frames, and gives the call's result."""
    if options.output is None:
        if options.out_table is not None:
            raise InputError("--out-table needs a database URL as the output")
        refuse_given(options, "is for a table that is written; add --output")
        return partial(_joined, group)
    inputs = [own.path if isinstance(own, Catalog) else own for own in inputs]
    sink, heights = open_output(group, options.output, options, with_origins(inputs)), []

    def counted(frame: pl.DataFrame) -> pl.DataFrame:
        heights.append(len(frame))
        return frame

    def write(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
        sink.write(map(counted, frames))
        return row_count(group.sum(sum(heights)))

    return write


def in_slices(frame: pl.DataFrame, options: TableOutput) -> Iterable[pl.DataFrame]:
    """Bounded parts if the frame is to be written. An empty one stays, as it has the columns."""
    return frame.iter_slices(_FRAME_ROWS) if options.output and len(frame) else [frame]


def model_writer(
    group: Group, path: Place | None, inputs: Iterable[object]
) -> Callable[[Any], Any]:
    """Collective. The function that saves a model, if there is a path, and gives it back."""
    with group.agreed():
        if group.is_root and path is not None:
            check_model_output(path, inputs)

    def save(model: Any) -> Any:
        if path is not None:
            model.save(path)
            group.say(f"Saved {shown(path)}")
        return model

    return save


def row_count(rows: int) -> pl.DataFrame:
    """What stands for a table that was written."""
    return pl.DataFrame({"rows": [rows]})


def other_actions(also: Any) -> list[object]:
    """The inputs that --also names."""
    return list(named_sources("", None, also).values())


def _joined(group: Group, frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    with group.agreed():
        held = list(frames)
    return held[0] if len(held) == 1 else pl.concat(held)
