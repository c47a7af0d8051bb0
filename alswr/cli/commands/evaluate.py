from typing import Annotated

import alswr
from alswr.cli.common import Reading, Running, RunOptions, flags, started
from alswr.cli.figures import table_of
from alswr.errors import InputError
from alswr.evaluation.options import EvaluateOptions, ReportOptions
from alswr.io.options import ReadOptions
from alswr.ranking.options import ListRules


def evaluate(
    *inputs: str,
    options: Annotated[EvaluateOptions, flags("Evaluation")] = EvaluateOptions(),
    page: Annotated[ReportOptions, flags("Report", 2)] = ReportOptions(),
    rules: Annotated[ListRules, flags("Rules on the details in --items", 3)] = ListRules(),
    reading: Reading = ReadOptions(),
    running: Running = RunOptions(),
) -> None:
    """Score models, or any program's lists, on held-out rows, beside simple baselines.

    Example: alswr evaluate als.h5 cooccur.h5 test.csv --top 10 --top 20

    Args:
        inputs: MODEL... TEST: any number of models, and then a file, folder, glob or URL of
            user, item[, value] rows that training did not see.
    """
    if len(inputs) < (1 if options.lists else 2):
        raise InputError("evaluate needs MODEL... TEST, or TEST and --lists")
    with started(running) as run:
        figures = run.call(alswr.evaluate, inputs[:-1], inputs[-1], options, page, rules, reading)
        if run.json:
            run.print_json(figures)
        elif run.group.is_root:
            print(*table_of(figures), sep="\n")
