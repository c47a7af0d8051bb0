"""Mahout's flags, job by job. They are not Cyclopts' kind: -mxp is one word, and so is -Da=b."""

import argparse
import difflib
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from alswr.errors import ForeignFlagError
from alswr.neighbors.options import Measure

JOBS = {
    "recommenditembased": "Recommend for each user from the similarities of items.",
    "itemsimilarity": "List the most similar pairs of items.",
    "spark-itemsimilarity": "Find items' indicators by LLR, in one action and across two.",
    "spark-rowsimilarity": "Find the most similar rows by LLR.",
}
_ELSEWHERE = {
    "parallelALS": "train --preset mahout",
    "splitDataset": "split",
    "evaluateFactorization": "evaluate",
    "recommendfactorized": "recommend",
    "rowsimilarity": "similar",
}
_PACKAGE = "org.apache.mahout.math.hadoop.similarity.cooccurrence.measures."
_SIMILARITIES: dict[Measure, tuple[str, str]] = {
    "count": ("SIMILARITY_COOCCURRENCE", "CooccurrenceCountSimilarity"),
    "llr": ("SIMILARITY_LOGLIKELIHOOD", "LoglikelihoodSimilarity"),
    "jaccard": ("SIMILARITY_TANIMOTO_COEFFICIENT", "TanimotoCoefficientSimilarity"),
    "cityblock": ("SIMILARITY_CITY_BLOCK", "CityBlockSimilarity"),
    "cosine": ("SIMILARITY_COSINE", "CosineSimilarity"),
    "pearson": ("SIMILARITY_PEARSON_CORRELATION", "PearsonCorrelationSimilarity"),
    "euclidean": ("SIMILARITY_EUCLIDEAN_DISTANCE", "EuclideanDistanceSimilarity"),
}
_JAVA_INT, _JAVA_LONG = 2**31 - 1, 2**63 - 1


class Flags(argparse.Namespace):
    """A job's settings under Mahout's long names, such as maxPrefsPerUser."""

    notes: list[str]
    """What the user should know of how the flags were taken."""


class Parser(argparse.ArgumentParser):
    def __init__(self, job: str) -> None:
        if job in _ELSEWHERE:
            raise ForeignFlagError(f"for {job}, use alswr {_ELSEWHERE[job]}; see docs/migrating.md")
        if job not in JOBS:
            raise ForeignFlagError(f"the Mahout job must be one of {', '.join(JOBS)}, not {job!r}")
        super().__init__(f"alswr mahout {job}", "%(prog)s [flags]", JOBS[job], add_help=False)
        self.names: dict[str, argparse.Action] = {}
        self.notes: list[str] = []
        self.flag("--input -i", "a file, a folder, or several with commas between")
        self.flag("--output -o", "the folder to write")
        (_spark_flags if job.startswith("spark-") else _hadoop_flags)(self, job)
        self.flag("--threads", "threads for each rank", _whole())
        self.switch("--replace", "replace an output folder even though alswr did not write it")
        self.switch("--quiet -q", "show only errors")
        self.switch("--verbose -v", "also show each decision, and the seconds since the start")
        self.switch("--help -h", "show this")

    def flag(
        self, names: str, help: str, kind: Callable = str, default: Any = None, **more: Any
    ) -> None:
        help += "" if default in (None, False) else " (%(default)r)"
        action = self.add_argument(
            *names.split(), help=help, type=kind, default=default, metavar="X", **more
        )
        self.names |= dict.fromkeys(action.option_strings, action)

    def switch(self, names: str, help: str) -> None:
        self.flag(names, help, _boolean, False, nargs="?", const=True)

    def ignored(self, names: str) -> None:
        def note(_: str) -> None:
            self.notes.append(f"{names.split()[0]} has no effect here: it is for Hadoop or Spark")

        self.flag(names, "accepted and ignored", note)

    def refused(self, names: str, reason: str, usual: str = "false") -> None:
        def refuse(text: str) -> None:
            if text != usual:
                raise argparse.ArgumentTypeError(f"not supported: {reason}")

        self.flag(names, argparse.SUPPRESS, refuse, nargs="?", const="true")

    def parse(self, words: Sequence[str]) -> Flags:
        # Left to itself, argparse would take an unknown -ow for -o w.
        for word in words:
            name = word.partition("=")[0]
            if re.match("--?[A-Za-z]", name) and name not in self.names:
                close = difflib.get_close_matches(name, self.names, n=1)
                hint = f"did you mean {close[0]}?" if close else "--help lists the flags"
                self.error(f"unknown flag {name}; {hint}")
        return self.parse_args(words, Flags(notes=self.notes))

    def error(self, message: str) -> NoReturn:
        raise ForeignFlagError(message)


def _hadoop_flags(parser: Parser, job: str) -> None:
    add = parser.flag
    add("--similarityClassname -s", "a SIMILARITY_ name, such as SIMILARITY_COSINE", _measure)
    add("--maxSimilaritiesPerItem -m", "neighbours kept for each item", _whole(), 100)
    add("--minPrefsPerUser -mp", "leave out users with fewer items", _whole(), 1)
    add("--threshold -tr", "keep similarities of at least this", _finite)
    add("--randomSeed", "chooses the samples", _whole(-_JAVA_LONG - 1, _JAVA_LONG), 0)
    parser.switch("--booleanData -b", "ignore the values")
    if job == "itemsimilarity":
        add("--maxPrefs -mppu", "sample users and items down to this", _whole(), 500)
    else:
        add("--maxPrefsInItemSimilarity -mpiis", "sample users and items to this", _whole(), 500)
        add("--maxPrefsPerUserInItemSimilarity -mppuiis", "or sample only users", _whole())
        add("--numRecommendations -n", "the length of a list", _whole(), 10)
        add("--maxPrefsPerUser -mxp", "how many of a user's strongest items vote", _whole(), 10)
        add("--usersFile", "recommend only for these users, one a line")
        add("--itemsFile", "recommend only these items, one a line")
        add("--filterFile -f", "user,item pairs never to recommend")
        add("--userItemFile -uif", "the only user,item pairs to recommend")
        add("--outputPathForSimilarityMatrix -opfsm", "also write the similar pairs here")
        parser.refused("--sequencefileOutput", "alswr writes text")
    parser.refused("--startPhase", "a job runs whole", "0")
    parser.refused("--endPhase", "a job runs whole", str(_JAVA_INT))
    parser.refused("-fs", "give each path as a URL, such as hdfs://host/path", "file:///")
    for name in ("--tempDir", "-conf", "-jt", "-libjars", "-files", "-archives"):
        parser.ignored(name)


def _spark_flags(parser: Parser, job: str) -> None:
    add = parser.flag
    if job == "spark-itemsimilarity":
        add("--input2 -i2", "the secondary action, if it has files of its own")
        add("--maxPrefs -mppu", "sample users and items down to this", _whole(), 500)
        add("--maxSimilaritiesPerItem -m", "indicators kept for each item", _whole(), 100)
        add("--inDelim -id", "a regular expression that separates columns", _mark, "[,\t ]")
        add("--rowIDColumn -rc", "the user's column, from 0", _whole(0), 0)
        add("--itemIDColumn -ic", "the item's column", _whole(0), 1)
        add("--filterColumn -fc", "the action's column", _whole(-1), -1)
        add("--filter1 -f1", "the primary action")
        add("--filter2 -f2", "the secondary action")
    else:
        add("--maxObservations -mo", "sample rows and columns down to this", _whole(), 500)
        add("--maxSimilaritiesPerRow -m", "neighbours kept for each row", _whole(), 100)
    add("--filenamePattern -fp", "the files to read in a folder", _pattern, "^part-.*")
    parser.switch("--recursive -r", "also search the folders within")
    add("--rowKeyDelim -rd", "follows a line's id", _mark, "\t")
    add("--columnIdStrengthDelim -cd", "stands before a strength", _mark, ":")
    add("--elementDelim -td", "separates a line's elements", _mark, " ")
    parser.switch("--omitStrength -os", "elements are ids alone")
    add("--randomSeed -rs", "chooses the samples", _whole(0, _JAVA_LONG), 0)
    parser.refused("--writeAllDatasets", "only the similarities are written")
    for names in ("--master -ma", "--sparkExecutorMem -sem"):
        parser.ignored(names)


def _whole(low: int = 1, high: int = _JAVA_INT) -> Callable[[str], int]:
    def whole(text: str) -> int:
        if not re.fullmatch(r"[-+]?\d{1,19}", text) or not low <= int(text) <= high:
            _refuse(f"a whole number from {low:,} to {high:,}", text)
        return int(text)

    return whole


def _finite(text: str) -> float:
    try:
        if math.fabs(number := float(text)) < 3e38:
            return number
    except ValueError:
        pass
    _refuse("a finite number", text)


def _boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        _refuse("true or false", text)
    return text.lower() == "true"


def _measure(text: str) -> Measure:
    for measure, (name, java_class) in _SIMILARITIES.items():
        if text in (name, _PACKAGE + java_class):
            return measure
    _refuse(f"one of {', '.join(name for name, _ in _SIMILARITIES.values())}", text)


def _mark(text: str) -> str:
    if not text or set(text) & set("\r\n"):
        _refuse("some characters within a line", text)
    return text.replace("\\t", "\t")


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error:
        _refuse("a regular expression", text)


def _refuse(wanted: str, text: str) -> NoReturn:
    raise argparse.ArgumentTypeError(f"must be {wanted}, not {text!r}")
