"""The entry point: finds the ranks, runs one command, and turns failures into exit statuses."""

import ast
import errno
import gc
import importlib
import os
import pkgutil
import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from cyclopts import App, CycloptsError, Parameter

from alswr.cli import commands
from alswr.cli.flags import with_flags
from alswr.errors import AlswrError, InputError
from alswr.parallel.exhaustion import is_out_of_memory, out_of_memory, supervise_if_limited
from alswr.parallel.launcher import Launcher

_INTERRUPTED = 130
_BROKEN_PIPE = 141
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def main(words: Sequence[str] | None = None) -> int:
    # The work runs on our own threads. This must be set before NumPy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make millions of lasting objects, which the collector would scan again and again.
    gc.set_threshold(200_000)
    if words is None:
        supervise_if_limited()
    comm = None
    try:
        if sys.stdout is None:
            sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115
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
        _drop_output()  # a reader such as `head` has had enough
        return _fail(comm, None, _BROKEN_PIPE, patience=1)
    except BaseException as error:  # a panic in Polars is no Exception
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            _drop_output()
            problem = f"cannot write {error.filename or 'the output'}: {error.strerror}"
            return _fail(comm, f"error: {problem}", InputError.exit_status, patience=1)
        if not is_out_of_memory(error):
            raise
        return _fail(comm, f"error: {out_of_memory()}", AlswrError.exit_status, patience=1)
    gc.freeze()
    return 0


def application(asked: str | None = None) -> App:
    """With the flags of one command, or of all. For any other word, only the commands' names."""
    app = App(
        name="alswr",
        help="Train recommenders and find neighbours, alone or under mpirun. Try `alswr demo`.",
        help_format="markdown",
        default_parameter=Parameter(negative_iterable=(), negative_none=()),
    )
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [asked] if asked in names else names:
        module = f"{commands.__name__}.{name}"
        if asked in (name, None):
            app.command(with_flags(getattr(importlib.import_module(module), name)))
        else:  # importing every command's settings would slow --help
            app.command(f"{module}:{name}", name=name.replace("_", "-"), help=_summary(name))
    if asked not in names:
        app.register_install_completion_command(help="Install completion for your shell.")
    return app


def _summary(command: str) -> str:
    """The first line of its docstring, from its source."""
    module = ast.parse(Path(commands.__path__[0], f"{command}.py").read_text("utf-8"))
    functions = {own.name: own for own in module.body if isinstance(own, ast.FunctionDef)}
    return (ast.get_docstring(functions[command]) or "").partition("\n")[0]


def _run(words: Sequence[str], *, speaks: bool) -> None:
    first = words[0] if words else ""
    app = application(None if first == "--install-completion" else first.replace("-", "_"))
    if first == "mahout" and len(words) > 1 and not words[1].startswith("-"):
        words = [first, "--", *words[1:]]  # Mahout's flags are for its own parser
    if first[:1].isalpha() and first in app and "--" not in words:
        words = _with_values_attached(app[first], words)
    try:
        command, arguments, _ = app.parse_args(words, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        raise InputError(str(error)) from None
    if speaks or command not in (app.help_print, app.version_print):
        command(*arguments.args, **arguments.kwargs)


def _with_values_attached(command: App, words: Sequence[str]) -> Sequence[str]:
    """Turns `--user -Xa9` into `--user=-Xa9`, unless the value is itself one of the options."""
    if not any(a.startswith("-") and b.startswith("-") for a, b in pairwise(words)):
        return words
    arguments = command.assemble_argument_collection()
    options = {name: own for own in arguments for name in own.names if name.startswith("-")}
    known = {*options, *command.help_flags, "-"}
    attached = list(words[:1])
    for word in words[1:]:
        option = options.get(attached[-1])
        is_value = word.startswith("-") and word.partition("=")[0] not in known
        if option is not None and is_value and not option.is_flag():
            attached[-1] = f"{option.name}={word}"
        else:
            attached.append(word)
    return attached


def _drop_output() -> None:
    """Python would try again to write what is left, and complain, as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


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
