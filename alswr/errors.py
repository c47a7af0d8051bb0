"""The failures that alswr expects. Any other exception is a crash, and aborts the job."""

import importlib
import re
from collections.abc import Iterable
from types import ModuleType

SWITCHES = frozenset(
    {"bias", "details", "explicit", "header", "implicit", "include_seen", "nonnegative"}
    | {"normalize", "pca", "plan", "quotes", "replace", "show_query", "unsigned"}
)
"""The options that take no value on the command line."""

# Other programs' flags are in backticks or in camel case, and values are in quotes.
_QUOTED = r"""(?<!\w)(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`)"""
_FLAG = r"(?<![^\s(])(?P<flag>--[a-z]+(?:-[a-z]+)*|-o)(?=[,.:;?)]?(?:\s|$))"
# The word after an option is its value only in these forms. Otherwise the sentence goes on.
_CHOICES = "none|any|time|user|users|items|random|cg|mahout|implicit|spark|mean|last|llr"
_CHOICES += "|basket|adjacency|matrix|parquet|csv"
_VALUE = rf"{_QUOTED}|(?:{_CHOICES}|FILE|FOLDER)\b|-?\d(?:[\w:.+-]*\w)?|\w+\.html|, or \."
_REFUSED_VALUE = r"[^;]+?(?=: there is no such)|%.*?(?=: )|\S+(?=: | is )"


class AlswrError(Exception):
    """An expected failure: one message, no traceback, and the same on every rank."""

    exit_status = 1

    def for_command_line(self) -> str:
        """The message as it was written, with options as flags."""
        return super().__str__()


class InputError(AlswrError, ValueError):
    """Bad usage or bad input. The message names the cause, the place and the remedy.

    Messages are written with options as flags, such as `--value-col none`. `str(error)` words
    them for Python, as `value_col="none"`, and leaves alone what is in quotes, the `file`, and
    the texts in `verbatim`, such as ids that the message shows without quotes.

    Attributes:
        file: The path or URL at fault, without passwords.
        line: Its line, or the row of a frame, a query or a Parquet file, as the message counts.
        option: The option at fault as Python spells it; by default the first that is named.
    """

    exit_status = 2

    def __init__(
        self,
        message: str,
        *,
        file: str | None = None,
        line: int | None = None,
        option: str | None = None,
        verbatim: Iterable[object] = (),
    ) -> None:
        super().__init__(message)
        self.message, self.file, self.line = message, file, line
        self.verbatim = tuple(str(text) for text in (file, *verbatim) if "-" in str(text))
        self.option = option or next((_keyword(flag["flag"]) for flag in self._flags()), None)

    def __str__(self) -> str:
        parts, done = [], 0
        for flag in self._flags():
            if flag.start() >= done:
                worded, end = _as_argument(flag)
                parts += [self.message[done : flag.start()], worded]
                done = end
        return "".join(parts) + self.message[done:]

    def with_message(self, message: str, *, file: str | None = None) -> InputError:
        """The same fields under another message. Build that from `message`, not from str()."""
        return type(self)(
            message,
            file=file or self.file,
            line=self.line,
            option=self.option,
            verbatim=self.verbatim,
        )

    def _flags(self) -> list[re.Match[str]]:
        kept = [rf"{re.escape(text)}(?![\w-])" for text in self.verbatim if text.strip("-")]
        found = re.finditer("|".join([*kept, _QUOTED, _FLAG]), self.message)
        return [match for match in found if match["flag"]]


class ForeignFlagError(InputError):
    """Bad usage of another program's flags, such as Mahout's, which Python has no words for."""

    def _flags(self) -> list[re.Match[str]]:
        return []


def _keyword(flag: str) -> str:
    return "output" if flag == "-o" else flag[2:].removeprefix("no-").replace("-", "_")


def _as_argument(flag: re.Match[str]) -> tuple[str, int]:
    """A flag and its value as a keyword argument, and where they end in the message."""
    name, end = _keyword(flag["flag"]), flag.end()
    before, after = flag.string[: flag.start()], flag.string[end:]
    if flag["flag"].startswith("--no-"):
        return f"{name}=False", end
    if name in SWITCHES and not after.startswith((" must be", " was ")):
        return f"{name}=True", end
    is_subject = not before or before.endswith(": ")
    found = re.match(f" ({_REFUSED_VALUE}|{_VALUE})" if is_subject else f" ({_VALUE})", after)
    if found is None:
        is_heading = re.match(":" if before else ":|, (?!-)", after)
        return name if is_heading else f"{name}=", end
    value = found[1]
    if value == ", or .":
        value = '"," or "."'
    elif not re.fullmatch(rf"{_QUOTED}|-?\d+(\.\d+)?(e[-+]?\d+)?|FILE|FOLDER", value):
        value = f'"{value}"'
    return f"{name}={value}", end + found.end()


class Interrupted(AlswrError):
    """A signal stopped the job, which saved a checkpoint. The same command resumes it."""

    exit_status = 75


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"this needs {module}, which the '{extra}' extra installs: "
            f'run pip install ".[{extra}]" in the alswr checkout'
        ) from error
