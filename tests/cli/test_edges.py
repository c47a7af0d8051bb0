"""Odd arguments, and a process that runs out of room."""

import subprocess
import sys

import pytest

from alswr.cli.main import main


def in_shell(script, *words):
    command = ["bash", "-c", script, "bash", sys.executable, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("name", ["-Xa9", "--Bumy", "-q7"])
def test_a_value_may_start_with_a_hyphen(write, capsys, name):
    path = write("r.csv", f"{name},item\nann,tea\n")
    assert main(["info", str(path), "--user-col", name, "-q", "--json"]) == 0
    assert '"users": 1' in capsys.readouterr().out


def test_an_option_is_no_value(capsys):
    assert main(["info", "r.csv", "--user-col", "--json"]) == 2
    assert "requires an argument" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_behind_standard_output(write):
    done = in_shell('"$1" -m alswr info -q "$2" > /dev/full', write("r.csv", "1,2\n"))
    assert done.returncode == 2
    assert done.stderr == "alswr: error: cannot write the output: No space left on device\n"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
@pytest.mark.parametrize(
    ("work", "status", "start"),
    [
        ("bytearray(10**10)", 1, "alswr: error: out of memory: ulimit allows this process 4.1 GB"),
        ("__import__('polars').int_range(10**9, eager=True)", 1, "alswr: error: out of memory"),
        ("cli.os.kill(cli.os.getppid(), 2) or __import__('time').sleep(9)", 130, "alswr: interr"),
    ],
)
def test_under_a_limit_on_memory(work, status, start):
    program = f"import alswr.cli.main as cli; cli._run = lambda *_, **__: {work}; exit(cli.main())"
    done = in_shell('ulimit -v 4000000; POLARS_MAX_THREADS=1 "$1" -c "$2"', program)
    assert done.returncode == status
    assert done.stderr.startswith(start)
    assert done.stderr.count("\n") == 1
