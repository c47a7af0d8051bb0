"""Measures again every table in the docs, and rewrites it in place.

    python -m bench [WORD]...

A table follows a line that holds only its command. With words, only commands that contain one run.
"""

import functools
import re
import subprocess
import sys

from bench.common import ROOT

MEASURED = re.compile(r"^`python -m (bench\.[^`\n]+)`\n(?:\n(?:\|.*\n)+)*", re.MULTILINE)


@functools.cache
def tables_of(command):
    """None if it fails."""
    print(f"python -m {command}", flush=True)
    words = sys.executable, "-m", *command.split()
    done = subprocess.run(words, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    print(done.stdout, flush=True)
    tables = re.findall(r"(?:^\|.*\n)+", done.stdout, re.MULTILINE)
    return None if done.returncode else "".join(f"\n{table}" for table in tables)


def rewrite(page, command, tables):
    def measured(found):
        return f"`python -m {command}`\n{tables}" if found[1] == command else found[0]

    page.write_text(MEASURED.sub(measured, page.read_text()))


def main(words):
    failed = set()
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]:
        for command in MEASURED.findall(page.read_text()):
            if words and not any(word in command for word in words):
                continue
            if tables := tables_of(command):
                rewrite(page, command, tables)
            else:
                failed.add(command)
    sys.exit(f"failed, and left as they were: {', '.join(sorted(failed))}" if failed else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
