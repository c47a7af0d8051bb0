"""The entry point: finds the ranks, runs one command, and turns failures into exit statuses."""

import gc
import importlib
import os
import pkgutil
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from alswr.cli import commands
from alswr.cli.flags import with_flags
from alswr.errors import AlswrError, InputError
from alswr.parallel.launcher import Launcher

_INTERRUPTED = 130
_BROKEN_PIPE = 141


def main(words: Sequence[str] | None = None) -> int:
    # The work runs on our own threads. This must be set before NumPy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make millions of lasting objects, which the collector would scan again and again.
    gc.set_threshold(200_000)
    comm = None
    try:
        if Launcher.find() is not None:
            from alswr.parallel.world import launched_world

            comm = launched_world()
        _run(sys.argv[1:] if words is None else words, speaks=comm is None or comm.rank == 0)
        sys.stdout.flush()
    except AlswrError as error:
        return _fail(comm, f"error: {error.for_command_line()}", error.exit_status, patience=5)
    except KeyboardInterrupt:
        return _fail(comm, "interrupted", _INTERRUPTED, patience=1)
    except BrokenPipeError:
        # A reader such as `head` has had enough. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _fail(comm, None, _BROKEN_PIPE, patience=1)
    gc.freeze()
    return 0


def _run(words: Sequence[str], *, speaks: bool) -> None:
    app = App(
        name="alswr",
        help="Train recommenders and find neighbours, alone or under mpirun. Try `alswr demo`.",
        help_format="markdown",
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
    )
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    if len(words) > 1 and words[0] == "mahout" and not words[1].startswith("-"):
        words = [words[0], "--", *words[1:]]  # Mahout's flags are for its own parser
    asked = [word.replace("-", "_") for word in words[:1]]
    for name in set(names).intersection(asked) or names:
        module = importlib.import_module(f"{commands.__name__}.{name}")
        app.command(with_flags(getattr(module, name)))
    try:
        command, arguments, _ = app.parse_args(words, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        raise InputError(str(error)) from None
    if speaks or command not in (app.help_print, app.version_print):
        command(*arguments.args, **arguments.kwargs)


def _fail(comm: object, message: str | None, status: int, patience: float) -> int:
    def report() -> None:
        if message:
            print(f"alswr: {message}", file=sys.stderr)

    if comm is None:
        report()
    else:
        from alswr.parallel.world import fail_together

        fail_together(comm, report, status, patience)
    return status
