"""Odd arguments, and a process that runs out of room."""

import subprocess
import sys

import pytest

import alswr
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


def test_verbose_shows_decisions_that_are_otherwise_silent(write, capsys):
    rows = "".join(f"{n % 53},{n % 97},{n % 5 + 1}\n" for n in range(3000))
    words = ["train", str(path := write("r.csv", rows)), "-o", str(path.with_suffix(".h5"))]
    for flags, is_shown in ([], False), (["--verbose"], True):
        assert main([*words, "--factors", "4", *flags]) == 0
        assert ("Trial 1 is kept" in capsys.readouterr().err) == is_shown
    assert main([*words, "-v", "-q"]) == 2


@pytest.mark.parametrize(
    ("words", "completed"),
    [
        ("hybrid --hori", "--horizon"),
        ("train rat", "ratings.csv"),
        ("train r.csv -o rat", "ratings.csv"),
        ("recommend m.h5 --items rat", "ratings.csv"),
    ],
)
def test_completion_installs_and_completes_flags_and_files(words, completed, tmp_path, monkeypatch):
    (tmp_path / "ratings.csv").touch()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    assert main(["--install-completion", "--shell", "bash"]) == 0
    typed = f"COMP_WORDS=(alswr {words}); COMP_CWORD={len(words.split())}; _alswr; echo $COMPREPLY"
    done = in_shell(f'cd; source "$2"; {typed}', *tmp_path.rglob("completions/alswr"))
    assert done.stdout == f"{completed}\n"


def test_a_command_lacks_the_options_that_it_cannot_use(capsys):
    assert main(["predict", "m.h5", "p.csv", "--duplicates", "sum"]) == 2
    assert "Unknown option" in capsys.readouterr().err
    with pytest.raises(alswr.InputError, match="unknown option duplicates"):
        alswr.split([(1, 2)], duplicates="sum")


def test_explain_reads_its_tables_as_told(write):
    items = write("i.csv", "item,title\ntea,Thé\njam,Gelée\n".encode("latin-1"))
    model = alswr.cooccur([("ann", "tea"), ("ann", "jam"), ("bob", "tea"), ("cy", "ham")])
    found = alswr.explain(model, user="bob", item="jam", items=items, encoding="latin-1")
    assert found["title"][0] == "Thé"
