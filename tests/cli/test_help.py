"""Each command's help is its own."""

import inspect
import re

import pytest

import alswr
from alswr.cli.main import application

APP = application()
COMMANDS = [name for name in APP if not name.startswith("-")]


def helps_of(command):
    arguments = APP[command].assemble_argument_collection(parse_docstring=True)
    return {name: own.parameter.help for own in arguments if own.show for name in own.names}


def test_the_list_of_commands_has_each_docstrings_first_line():
    listed = application("--help")
    summaries = {name: own.help for name, own in listed._commands.items() if name in COMMANDS}
    docstrings = {name: inspect.getdoc(APP[name].default_command) for name in COMMANDS}
    assert summaries == {name: text.splitlines()[0] for name, text in docstrings.items()}


@pytest.mark.parametrize("command", sorted(set(COMMANDS) - {"mahout"}))
def test_every_option_has_help_that_names_only_the_commands_own(command):
    helps = helps_of(command)
    assert all(helps.values())
    assert set(re.findall(r"--[a-z][a-z-]*", " ".join(helps.values()))) <= set(helps)


def test_a_field_that_is_declared_again_has_the_nearest_text():
    assert "indicators" in helps_of("cooccur")["--top"]
    assert "top: How many indicators" in alswr.cooccur.__doc__
    assert "output: Write the table here" in alswr.export.__doc__
