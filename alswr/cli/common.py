"""What all commands share: their common flags, their start, and how they print."""

import json
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group as Panel
from cyclopts import Parameter

from alswr import progress
from alswr.io.options import ReadOptions, WriteOptions

if TYPE_CHECKING:
    import polars as pl

    from alswr.parallel.group import Group


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    threads: int | None = None
    """Threads for each rank. By default the ranks of a host share its cores."""

    json: Annotated[bool, Parameter(negative=())] = False
    """Print one JSON object on standard output."""

    quiet: Annotated[bool, Parameter(alias="-q", negative=())] = False
    """Show no progress and no messages, only errors."""


def flags(title: str, place: int = 1) -> Parameter:
    """Marks a settings dataclass, whose fields become flags under this title in --help."""
    return Parameter(name="*", group=Panel(title, sort_key=place))


Reading = Annotated[ReadOptions, flags("Reading input", 7)]
Writing = Annotated[WriteOptions, flags("Writing output", 8)]
Running = Annotated[RunOptions, flags("Running", 9)]
Out = Annotated[
    str | None,
    Parameter(
        name=["--output", "-o"],
        help="A .csv, .tsv, .parquet or .jsonl file, a folder, or a database URL. "
        "Without it, a table on a terminal or CSV in a pipe.",
    ),
]
ModelOut = Annotated[str, Parameter(name=["--output", "-o"], help="The model file to write.")]


@contextmanager
def started(running: RunOptions) -> Iterator["Group"]:
    """Join the ranks and show progress. Enter it before anything imports Polars."""
    from alswr.parallel.world import join, launched_world

    group = join(launched_world(), running.threads)
    os.environ.setdefault("POLARS_MAX_THREADS", str(group.threads.count))
    if running.quiet or not group.is_root:
        yield group
        return
    progress.log.setLevel(logging.INFO)
    progress.log.addHandler(handler := _ToStandardError())
    try:
        with _bars() if sys.stderr.isatty() else nullcontext():
            yield group
    finally:
        progress.log.removeHandler(handler)


def saving(
    group: "Group", running: RunOptions, path: str, inputs: Iterable[object]
) -> Callable[[Any], None]:
    """Check a model's path before the work. Returns the function that saves and reports it."""
    from alswr.io.files import check_writable
    from alswr.io.places import shown

    with group.agreed():
        if group.is_root:
            check_writable(path, inputs)

    def save(model: Any) -> None:
        model.save(path)
        group.say(f"Saved {shown(path)}")
        if running.json:
            print_json(group, model.facts())

    return save


def table_writer(
    group: "Group",
    running: RunOptions,
    output: str | None,
    writing: WriteOptions,
    inputs: Iterable[object],
) -> Callable[[Iterable["pl.DataFrame"]], None]:
    """Check a table's output before the work. Returns the function that writes it.

    --json prints the number of `rows`, and without -o also the `table`, in place of the CSV.
    """
    import polars as pl

    from alswr.io.output import open_output
    from alswr.io.places import is_database
    from alswr.models.origin import with_origins
    from alswr.parallel.frames import gather_frame

    def print_whole(frames: Iterable[pl.DataFrame]) -> None:
        with group.agreed():
            own = pl.concat(frames)
        table = gather_frame(group, own)
        print_json(group, {"rows": len(table), "table": json.loads(table.write_json())})

    if running.json and output in (None, "-"):
        return print_whole
    if is_database(output):
        inputs = with_origins(group, inputs)
    sink, heights = open_output(group, output, writing, inputs), []

    def counted(frame: pl.DataFrame) -> pl.DataFrame:
        heights.append(len(frame))
        return frame

    def write(frames: Iterable[pl.DataFrame]) -> None:
        sink.write(map(counted, frames))
        if running.json:
            print_json(group, {"rows": group.sum(sum(heights))})

    return write


def print_json(group: "Group", facts: Mapping[str, Any]) -> None:
    if group.is_root:
        print(json.dumps(facts))


def print_facts(group: "Group", running: RunOptions, facts: Mapping[str, Any]) -> None:
    """As JSON if that was asked for, else one to a line."""
    if running.json:
        print_json(group, facts)
    elif group.is_root:
        width = max(map(len, facts))
        for name, value in facts.items():
            print(f"{name.replace('_', ' '):{width}}  {_readable(value)}")


def _readable(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name} {_readable(own)}" for name, own in value.items())
    if isinstance(value, float):
        return f"{value:.6g}"
    return f"{value:,}" if type(value) is int else str(value)


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)  # which the bars replace while they show


@contextmanager
def _bars() -> Iterator[None]:
    from rich.console import Console
    from rich.progress import Progress

    progress.show_on(Progress(console=Console(stderr=True), transient=True, redirect_stdout=False))
    try:
        yield
    finally:
        progress.show_on(None)
