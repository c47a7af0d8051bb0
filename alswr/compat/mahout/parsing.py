"""From the words of a Mahout command to checked settings."""

import re
from collections.abc import Sequence
from itertools import pairwise

from alswr.compat.mahout.flags import Flags, Parser
from alswr.errors import ForeignFlagError

_PATHS = {
    "mapred.input.dir": "input",
    "mapreduce.input.fileinputformat.inputdir": "input",
    "mapred.output.dir": "output",
    "mapreduce.output.fileoutputformat.outputdir": "output",
}
# These change which files are read, or what a line of output looks like.
_UNSUPPORTED = re.compile(
    r"fs\.default(FS|\.name)=(?!file:)|.*textoutputformat\.separator=(?!\t$)"
    r"|.*(input\.pathFilter\.class|record\.delimiter)="
)


def parse(parser: Parser, job: str, words: Sequence[str]) -> Flags:
    definitions, words = _take_definitions(words)
    flags = parser.parse(words)
    if flags.help:
        return flags
    for definition in definitions:
        # A value may be a password, so only the name is ever shown.
        name, _, value = definition.partition("=")
        if _UNSUPPORTED.match(definition):
            raise ForeignFlagError(f"-D{name} is not supported; see docs/migrating.md")
        if name not in _PATHS:
            flags.notes.append(f"-D{name} has no effect here: it is for Hadoop or Spark")
        elif getattr(flags, _PATHS[name]) is None:
            setattr(flags, _PATHS[name], value)
    for path in ("input", "output"):
        if not getattr(flags, path):
            raise ForeignFlagError(f"{job} needs --{path}, or -Dmapred.{path}.dir=")
    if job == "spark-itemsimilarity":
        _check_columns(flags)
    elif job != "spark-rowsimilarity":
        _check_item_based(flags, words)
    return flags


def _take_definitions(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The properties, given as -Da=b, -D a=b, -D:a=b or --define:a=b, and the other words."""
    definitions, others, rest = [], [], iter(words)
    for word in rest:
        if found := re.fullmatch(r"(?:-D|--define):?(.*)", word, re.DOTALL):
            definitions.append(found[1] or next(rest, ""))
            if "=" not in definitions[-1]:
                raise ForeignFlagError("-D takes name=value")
        else:
            others.append(word)
    return definitions, others


def _check_item_based(flags: Flags, words: Sequence[str]) -> None:
    if flags.similarityClassname is None:
        raise ForeignFlagError("--similarityClassname is needed, such as SIMILARITY_LOGLIKELIHOOD")
    if getattr(flags, "userItemFile", None) and (flags.usersFile or flags.itemsFile):
        raise ForeignFlagError("--userItemFile does not go with --usersFile or --itemsFile")
    if any(a in ("--booleanData", "-b") and b[:1] == "-" for a, b in pairwise([*words, "-"])):
        flags.notes.append(
            "Taking a bare --booleanData as true. Mahout takes it as false: "
            "for the scores that it gave, say --booleanData false"
        )


def _check_columns(flags: Flags) -> None:
    if len({flags.rowIDColumn, flags.itemIDColumn, flags.filterColumn}) < 3:
        raise ForeignFlagError("--rowIDColumn, --itemIDColumn and --filterColumn must differ")
    if flags.filterColumn < 0:
        if flags.filter1 is not None or flags.filter2 is not None:
            raise ForeignFlagError("--filter1 and --filter2 need --filterColumn")
    elif flags.filter1 is None:
        raise ForeignFlagError("--filterColumn needs --filter1")
    elif flags.input2 is not None and flags.filter2 is None:
        raise ForeignFlagError("--filterColumn with --input2 needs --filter2")
    elif flags.input2 is None and flags.filter1 == flags.filter2:
        raise ForeignFlagError("--filter1 and --filter2 must differ")
