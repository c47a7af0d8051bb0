from typing import Annotated

import alswr
from alswr.cli.common import Reading, Running, RunOptions, flags, started
from alswr.io.options import ReadOptions
from alswr.serving.http.options import ServeOptions


def serve(
    model: str,
    /,
    *,
    options: Annotated[ServeOptions, flags("Serving")] = ServeOptions(),
    reading: Reading = ReadOptions(),
    running: Running = RunOptions(),
) -> None:
    """Answer requests for lists over HTTP, and take in new events.

    Example: alswr serve model.h5 --items movies.csv --events events.db

    Args:
        model: A model of any kind. It is read again whenever the file changes.
    """
    with started(running) as run:
        totals = run.call(alswr.serve, model, options, reading)
        if run.json:
            run.print_json(totals)
