from collections.abc import Iterator
from typing import TYPE_CHECKING

import alswr
from alswr.cli.common import Running, RunOptions, started
from alswr.cli.figures import summary_of

if TYPE_CHECKING:
    from alswr.api.demo import Demo


def demo(*, running: Running = RunOptions()) -> None:
    """See it work: make up film ratings, fit the hybrid, compare it, and recommend."""
    with started(running) as run:
        shown = run.call(alswr.demo)
        if run.json:
            run.print_json({**shown.figures, "recommendations": shown.lists.to_dicts()})
        elif run.group.is_root:
            print(*_lines(shown), sep="\n")


def _lines(shown: Demo) -> Iterator[str]:
    figures = shown.figures
    yield f"\nHow well a list of {figures['top']} finds a viewer's last film (± standard error):"
    yield from summary_of(figures, ("ndcg", "hit_rate", "coverage"))
    yield "popular and recent are baselines: the most watched films, ever and lately."
    yield (
        f"ALS also predicts ratings. Its RMSE is {figures['rmse']:.3f}, "
        f"against {figures['baseline']['rmse']:.3f} for biases alone."
    )
    for (viewer,), listed in shown.lists.group_by("user", maintain_order=True):
        yield f"\nThe hybrid's list for {viewer}:"
        for rank, film, reason in listed.select("rank", "item", "because").rows():
            why = f"because they watched {reason}" if reason else "because it is popular"
            yield f"  {rank}. {film:24}{why}"
    yield "\nThe data is made up, so these figures say nothing about yours. To try that:"
    yield "  alswr hybrid ratings.csv -o model.h5"
