"""What all commands share: their common flags, their start, and how they print."""

import json
import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, fields, is_dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group as Panel
from cyclopts import Parameter

from alswr import progress
from alswr.errors import AlswrError, InputError
from alswr.io.options import ReadOptions, WriteOptions

if TYPE_CHECKING:
    from alswr.parallel.group import Group


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    threads: int | None = None
    """Threads for each rank. By default the ranks of a host share its cores."""

    json: Annotated[bool, Parameter(negative=())] = False
    """Print one JSON object on standard output."""

    quiet: Annotated[bool, Parameter(alias="-q", negative=())] = False
    """Show no progress and no messages, only errors."""

    verbose: Annotated[bool, Parameter(alias="-v", negative=())] = False
    """Also show each decision that is made, and the seconds since the start."""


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


@dataclass(frozen=True)
class Run:
    """One command on its ranks. It calls the public function, and prints on the root."""

    group: Group
    json: bool

    def call(self, function: Callable[..., Any], *values: Any, **keywords: Any) -> Any:
        """Settings among the `values` become keywords, as a Python caller would write them."""
        for settings in filter(is_dataclass, values):
            given = ((own, getattr(settings, own.name)) for own in fields(settings))
            keywords |= {own.name: value for own, value in given if value != own.default}
        by_place = [value for value in values if not is_dataclass(value)]
        return function(
            *by_place, **keywords, comm=self.group.comm, threads=self.group.threads.count
        )

    def model(self, function: Callable[..., Any], *values: Any, output: str) -> None:
        """Call a function that saves a model. --json prints its facts."""
        model = self.call(function, *values, output=output)
        if self.json:
            self.print_json(model.facts())

    def table(
        self, function: Callable[..., Any], *values: Any, output: str | None, **keywords: Any
    ) -> None:
        """Call a function that writes a table.

        --json prints the number of `rows`, and without -o also the `table`, in place of the CSV.
        """
        from alswr.parallel.frames import gather_frame

        if self.json and output in (None, "-"):
            table = gather_frame(self.group, self.call(function, *values, **keywords))
            self.print_json({"rows": len(table), "table": json.loads(table.write_json())})
            return
        written = self.call(function, *values, **keywords, output=output or "-")
        if self.json:
            self.print_json(written.row(0, named=True))

    def print_json(self, facts: Mapping[str, Any]) -> None:
        if self.group.is_root:
            print(json.dumps(facts))

    def print_facts(self, facts: Mapping[str, Any]) -> None:
        """As JSON if that was asked for, else one to a line."""
        if self.json:
            self.print_json(facts)
        elif self.group.is_root:
            width = max(map(len, facts))
            for name, value in facts.items():
                print(f"{name.replace('_', ' '):{width}}  {_readable(value)}")


@contextmanager
def started(running: RunOptions) -> Iterator[Run]:
    """Join the ranks and show progress. Enter it before anything imports Polars."""
    from alswr.parallel.world import join, launched_world

    if running.quiet and running.verbose:
        raise InputError("give --quiet or --verbose, not both")
    group = join(launched_world(), running.threads)
    os.environ.setdefault("POLARS_MAX_THREADS", str(group.threads.count))
    if running.quiet or not group.is_root:
        yield Run(group, running.json)
        return
    progress.log.setLevel(logging.DEBUG if running.verbose else logging.INFO)
    progress.log.addHandler(handler := _ToStandardError(is_timed=running.verbose))
    group.detail(f"Ranks: {group.size}; threads on this one: {group.threads.count}")
    try:
        with _bars() if sys.stderr.isatty() else nullcontext():
            yield Run(group, running.json)
    finally:
        progress.log.removeHandler(handler)


def _readable(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name} {_readable(own)}" for name, own in value.items())
    if isinstance(value, float):
        return f"{value:.6g}"
    return f"{value:,}" if type(value) is int else str(value)


class _ToStandardError(logging.Handler):
    def __init__(self, *, is_timed: bool) -> None:
        super().__init__()
        self._is_timed = is_timed

    def emit(self, record: logging.LogRecord) -> None:
        note = record.msg
        text = note.for_command_line() if isinstance(note, AlswrError) else record.getMessage()
        seconds = f"{record.relativeCreated / 1000:8.3f} " * self._is_timed
        print(seconds + text, file=sys.stderr)  # which the bars replace while they show


@contextmanager
def _bars() -> Iterator[None]:
    from rich.console import Console
    from rich.progress import Progress

    progress.show_on(Progress(console=Console(stderr=True), transient=True, redirect_stdout=False))
    try:
        yield
    finally:
        progress.show_on(None)
