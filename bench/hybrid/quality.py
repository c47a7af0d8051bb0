"""The hybrid's lists beside those of our other models and of EASE, on real data.

python -m bench.hybrid.quality [tasks|horizons]
"""

# isort: off
from bench.peers.autoencoders import Likes, ease  # before NumPy

# isort: on
import alswr
from bench.common import print_table, run_parts
from bench.hybrid.tasks import TASKS

_PENALTIES = (20, 100, 500)
_MOST_EASE_ITEMS = 15_000


def best_ease(task):
    """The test rows choose its penalty, which flatters it. It has no way to score repeats."""
    likes = Likes(task.train)
    if len(likes.items) > _MOST_EASE_ITEMS or task.rules:
        return ""
    fits = (ease(likes.matrix, penalty) for penalty in _PENALTIES)
    return max(task.score(lists=likes.lists(own, task.top, task.test["user"])) for own in fits)


def tasks():
    def row(name, task):
        models = (
            task.hybrid(),
            alswr.train(task.train, implicit=True),
            alswr.cooccur(task.train, also=task.also),
        )
        return name, *map(task.score, models), best_ease(task)

    rows = (row(name, make()) for name, make in TASKS.items())
    print_table(("Data and figure", "`hybrid`", "`train`", "`cooccur`", "EASE"), rows)


def horizons():
    """What each horizon loses when the test asks for another."""
    names = [name for name in TASKS if name.startswith(("ml-latest", "MovieTweetings"))]
    rows = (
        (name, *(task.score(task.hybrid(horizon=own)) for own in ("next", "any")))
        for name, task in ((name, TASKS[name]()) for name in names)
    )
    print_table(("Data and figure", "`--horizon next`", "`--horizon any`"), rows)


if __name__ == "__main__":
    run_parts(tasks, horizons)
