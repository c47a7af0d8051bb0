"""Runs every benchmark, and prints the tables of docs/benchmarks. python -m bench [PAGE]..."""

import subprocess
import sys

from bench.common import SCRATCH

PAGES = {
    "whole-jobs": ["whole_jobs", f"sweep {SCRATCH / 'sweep'}"],
    "als": ["als"],
    "accuracy": ["quality"],
    "lists": ["recommend", "dense_neighbors"],
    "similarity": [
        *(f"similarity {part}" for part in ("items", "reuters", "documents", "commands")),
        *("similarity ranks", "similarity million", "votes"),
    ],
    "io": ["reading"],
    "split": ["split"],
    "clusters": [
        *(
            f"clusters {part}"
            for part in ("memory", "traffic", "checkpoints", "large", "projection")
        ),
        "faults",
    ],
    "search": ["search"],
    "mahout": ["mahout"],
}


def main(pages):
    failed = []
    for page in pages or PAGES:
        for command in PAGES[page]:
            print(f"\n## {page}: python -m bench.{command}\n", flush=True)
            if subprocess.run([sys.executable, "-m", *f"bench.{command}".split()]).returncode:
                failed.append(command)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
