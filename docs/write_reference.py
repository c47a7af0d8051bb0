"""Writes reference.md from the code. Run it after changing a command or an option."""

import inspect
import re
from pathlib import Path

import alswr
from alswr.cli.main import application

PAGE = Path(__file__).with_name("reference.md")
SHARED = "Reading input", "Writing output", "Running"
HEAD = """# Reference

This page is generated from the code by `python docs/write_reference.py`. It lists every
command with its options, and then the methods of a model.

Each command but `mahout` is also a function in [Python](python.md), where `--value-col` is
`value_col=`. A function takes data in memory wherever the command takes a file, and has `comm=` in
place of a launcher.
"""


def table(header, rows):
    lines = (" | ".join(cell.replace("|", "\\|") for cell in row) for row in [header, *rows])
    first, *others = (f"| {line} |" for line in lines)
    return "\n".join([first, "|---" * len(header) + "|", *others])


def option_row(argument):
    default, choices = argument.field_info.default, argument.get_choices()
    names = [name for name in argument.names if default is not False or "--no-" not in name]
    meaning = " ".join((argument.parameter.help or "").split())
    if choices and "float" not in str(argument.hint):
        meaning += f" One of {', '.join(f'`{own}`' for own in choices)}."
    is_shown = default not in (None, (), inspect.Parameter.empty) and default is not False
    return ", ".join(f"`{name}`" for name in names), f"`{default}`" if is_shown else "", meaning


def options_of(command):
    """The rows of its options, by the title of their group."""
    groups = {}
    for argument in command.assemble_argument_collection(parse_docstring=True):
        if argument.show:
            groups.setdefault(argument.parameter.group[0].name, []).append(option_row(argument))
    return groups


def summary(function):
    text = inspect.getdoc(function).partition("\nArgs:")[0].strip()
    return re.sub(r"Example: (.*)", r"Example: `\1`", text)


def call_of(name, function):
    parameters = inspect.signature(function).parameters.values()
    by_place = [own.name for own in parameters if own.kind is own.POSITIONAL_OR_KEYWORD]
    return f"`{name}({', '.join([*by_place, '...']).removeprefix('self, ')})`"


def command_section(name, command, shared):
    groups = options_of(command)
    rows = [row for title, own in groups.items() if title not in SHARED for row in own]
    yield f"## {name}"
    yield summary(command.default_command)
    if rows:
        yield table(("Option", "Default", "Meaning"), rows)
    links = []
    for title in filter(groups.get, SHARED):
        lacks = " and ".join(row[0] for row in shared[title] if row not in groups[title])
        link = f"[{title.lower()}](#{title.lower().replace(' ', '-')})"
        links.append(link + f" (without {lacks})" * bool(lacks))
    if links:
        yield f"It also takes the options for {', '.join(links)}."
    if function := getattr(alswr, own := name.replace("-", "_"), None):
        yield f"In Python, {call_of(f'alswr.{own}', function)}: {summary(function)}"


def method_section(name, function):
    yield f"### {call_of(name, function)}"
    yield summary(function)
    arguments = inspect.getdoc(function).partition("\nArgs:")[2]
    if names := re.findall(r"^    (\w+):", arguments, re.MULTILINE):
        yield f"It takes {', '.join(f'`{own}`' for own in names)}."


def reference():
    app = application()
    commands = {name: app[name] for name in app if not name.startswith("-")}
    shared = options_of(commands["recommend"])
    parts = [HEAD.strip(), " · ".join(f"[{name}](#{name})" for name in commands)]
    for name, command in commands.items():
        parts += command_section(name, command, shared)
    for title in SHARED:
        parts += f"## {title}", table(("Option", "Default", "Meaning"), shared[title])
    parts += ["## Models in Python", *method_section("alswr.load", alswr.load)]
    for name in "recommend", "similar", "predict", "explain", "best_users", "catalog", "save":
        parts += method_section(f"model.{name}", getattr(alswr.Model, name))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference())
