"""Runs Mahout's jobs in this process, and reads the files that they and Mahout write."""

import shlex

from alswr.cli.commands.mahout import run_job
from alswr.compat.mahout.flags import Parser
from alswr.compat.mahout.parsing import parse


def flags_of(command):
    job, *words = shlex.split(command)
    return parse(Parser(job), job, words)


def run(group, command):
    run_job(group, command.split()[0], flags_of(command))


def lines_in(folder):
    assert (folder / "_SUCCESS").exists()
    return [
        line for part in sorted(folder.glob("part-*")) for line in part.read_text().splitlines()
    ]


def pairs_in(folder):
    """{(smaller id, larger id): similarity}."""
    rows = [line.split("\t") for line in lines_in(folder)]
    pairs = {(int(first), int(second)): float(value) for first, second, value in rows}
    assert len(pairs) == len(rows)
    return pairs


def recommendations_in(folder):
    """{user: {item: score}}, best first."""
    lists = _lists(folder, ",", "[]")
    return {int(user): {int(i): s for i, s in own.items()} for user, own in lists.items()}


def indicators_in(folder):
    """{id: {other: score}}, best first."""
    return _lists(folder, " ", "")


def _lists(folder, between, brackets):
    lists = {}
    for line in lines_in(folder):
        name, _, rest = line.partition("\t")
        elements = [text.split(":") for text in rest.strip(brackets).split(between) if text]
        scores = [float(score) for _, score in elements]
        assert name not in lists and scores == sorted(scores, reverse=True)
        lists[name] = {other: float(score) for other, score in elements}
    return lists
