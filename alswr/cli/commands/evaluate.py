from collections.abc import Iterator
from typing import Annotated, Any

import alswr
from alswr.cli.common import Reading, Running, RunOptions, flags, started
from alswr.evaluation.options import EvaluateOptions, ReportOptions
from alswr.io.options import ReadOptions


def evaluate(
    model: str,
    test: str,
    /,
    *,
    options: Annotated[EvaluateOptions, flags("Evaluation")] = EvaluateOptions(),
    page: Annotated[ReportOptions, flags("Report", 2)] = ReportOptions(),
    reading: Reading = ReadOptions(),
    running: Running = RunOptions(),
) -> None:
    """Score a model on held-out rows, beside a simple baseline.

    Example: alswr evaluate model.h5 test.csv --top 20

    Args:
        model: A model from train or cooccur.
        test: A file, folder, glob or URL of user, item[, value] rows that training did not see.
    """
    with started(running) as run:
        figures = run.call(alswr.evaluate, model, test, options, page, reading)
        if run.json:
            run.print_json(figures)
        elif run.group.is_root:
            print(*table_of(figures), sep="\n")


def table_of(figures: dict[str, Any]) -> Iterator[str]:
    """The lines that show each figure beside the baseline's."""
    baseline, errors = figures["baseline"], ("rmse", "mae")
    lists = f"Top {figures['top']:,}, {figures['users']:,} users"
    sections = [(lists, "popular", [name for name in baseline if name not in errors])]
    if "rmse" in figures:
        ratings = f"{figures['scored']:,} ratings, {figures['unknown']:,} unknown"
        sections.insert(0, (ratings, "biases", list(errors)))
    width = max(len(title) for title, _, _ in sections)
    for title, rival, names in sections:
        yield f"{title:{width}}  {'model':>9}  {rival:>9}"
        for name in names:
            yield f"  {name:{width - 2}}  {figures[name]:9.4f}  {baseline[name]:9.4f}"
