"""This checkout beside an earlier commit: the headline jobs, one user's list, and start-up.

    python -m bench.release COMMIT [--repeats 5] [--only WORD...] [--size USERS ITEMS RATINGS]

The two take turns, after a run each that compiles kernels and is not counted. Each figure is a
median. A ratio above 1 means that this checkout is slower.
"""

import argparse
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.common import ROOT, print_table, ratings_file, run_python, split_ratings

EXACT = "--preset=spark", "--solver=cholesky", "--reg", 0.05, "--iterations", 10
IMPLICIT = "--implicit", "--reg", 10, "--alpha", 1, "--iterations", 15

# It runs under both versions, so it uses only the public interface.
_ONE_LIST = """
import statistics, sys, time
import polars as pl
import alswr

model, kind = alswr.load(sys.argv[1]), sys.argv[3]
rows = pl.read_parquet(sys.argv[2]).iter_rows()
calls = [{"users": [u]} if kind == "stored" else {"history": {"new": own}} for u, own in rows]
times = []
for call in calls * 3:
    started = time.perf_counter()
    model.recommend(**call)
    times.append(time.perf_counter() - started)
print(statistics.median(times[len(calls):]))
"""


@dataclass(frozen=True)
class Version:
    """A source tree, and a folder for the models that it trains and then answers from."""

    source: Path
    folder: Path
    ratings: Path
    histories: Path

    def python(self, *words):
        # Without -P the current folder would come first, and both sides would run the same code.
        return run_python("-P", *words, env={"PYTHONPATH": str(self.source)})

    def alswr(self, *words):
        return self.python("-m", "alswr", *words, "--quiet").seconds

    def fit(self, command, name, *settings):
        return self.alswr(command, self.ratings, "-o", self.folder / name, *settings)

    def model(self):
        if not (self.folder / "implicit.h5").exists():
            self.fit("train", "implicit.h5", *IMPLICIT)
        return self.folder / "implicit.h5"

    def train_and_list(self):
        seconds = self.fit("train", "implicit.h5", *IMPLICIT)
        return seconds + self.alswr("recommend", self.model(), "-o", self.folder / "lists.parquet")

    def one_list(self, kind):
        return 1000 * self.python("-c", _ONE_LIST, self.model(), self.histories, kind).facts


def jobs(user):
    """Each job's title, how many times more often than the long ones it runs, and its timer."""
    return [
        ("ALS-WR, 10 exact iterations, s", 1, lambda own: own.fit("train", "exact.h5", *EXACT)),
        ("LLR indicators, s", 1, lambda own: own.fit("cooccur", "llr.h5")),
        ("Implicit ALS, then top 10 for all, s", 1, Version.train_and_list),
        ("One list, stored user, ms", 1, lambda own: own.one_list("stored")),
        ("One list, fresh history, ms", 1, lambda own: own.one_list("fresh")),
        ("Start-up, `--help`, s", 3, lambda own: own.python("-m", "alswr", "--help").seconds),
        (
            "Start-up, `recommend --user`, s",
            3,
            lambda own: own.alswr("recommend", own.model(), "--user", user),
        ),
    ]


def compare(timer, versions, repeats):
    """Each version's times. They swap places every round, as going second can be an advantage."""
    for version in versions:
        timer(version)
    times = {version: [] for version in versions}
    for repeat in range(repeats):
        for version in versions[:: -1 if repeat % 2 else 1]:
            times[version].append(timer(version))
    return times.values()


def row(title, before, now):
    medians = statistics.median(before), statistics.median(now)
    ratios = [b / a for a, b in zip(before, now, strict=True)]
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    return title, len(now), *medians, f"{medians[1] / medians[0]:.3f}", spread


def save_histories(ratings, path):
    """Saves the items of up to 300 users, and gives the first user."""
    import polars as pl

    by_user = pl.scan_csv(ratings).group_by("user").agg("item").sort("user").head(300).collect()
    by_user.write_parquet(path)
    return by_user["user"][0]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("commit")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", nargs="+", default=[""], help="words of the jobs' titles")
    parser.add_argument("--size", nargs=3, type=int, metavar=("USERS", "ITEMS", "RATINGS"))
    options = parser.parse_args()
    archive = subprocess.check_output(["git", "archive", options.commit, "alswr"], cwd=ROOT)
    ratings = ratings_file(*options.size) if options.size else split_ratings() / "train.csv"
    with tempfile.TemporaryDirectory() as name:
        before, now, histories = (Path(name, own) for own in ("before", "now", "users.parquet"))
        before.mkdir()
        now.mkdir()
        subprocess.run(["tar", "-x", "-C", before], input=archive, check=True)
        user = save_histories(ratings, histories)
        versions = [Version(*own, ratings, histories) for own in [(before, before), (ROOT, now)]]
        for version in versions:
            found = version.python("-c", "import alswr; print(alswr.__file__)").output.strip()
            assert Path(found).is_relative_to(version.source), f"alswr is imported from {found}"
        rows = (
            row(title, *compare(timer, versions, options.repeats * more))
            for title, more, timer in jobs(user)
            if any(word.lower() in title.lower() for word in options.only)
        )
        print_table(["Job", "Runs", options.commit, "Now", "Ratio", "Ratio by round"], rows)


if __name__ == "__main__":
    main()
