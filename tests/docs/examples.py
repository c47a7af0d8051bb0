"""Finds the examples on a page of the docs, and runs its commands."""

import re
import shlex
import subprocess

from alswr.cli.main import main

QUICKER = {"--budget 20s": "--trials 1", "train.csv --horizon any": "train.csv --parts trend"}


def examples(page):
    """Python's blocks whole, and the shell's commands one by one."""
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.S | re.M):
        if language == "python":
            yield language, code
        elif language == "sh":
            commands = re.finditer(r".*<<END\n(?:.*\n)*?END\n|.+", code.replace("\\\n", ""))
            yield from ((language, command[0]) for command in commands)


def run_command(command, capsys):
    command = re.sub(r"^mpi\w+ -n \d+ ", "", command)
    if not command.startswith("alswr "):
        subprocess.run(["bash", "-c", command], check=True, capture_output=True)
        return
    for slow, quick in QUICKER.items():
        command = command.replace(slow, quick)
    assert main(shlex.split(command, comments=True)[1:]) == 0, (command, capsys.readouterr().err)
