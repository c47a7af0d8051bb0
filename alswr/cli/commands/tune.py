from typing import Annotated

import alswr
from alswr.cli.common import ModelOut, Reading, Running, RunOptions, flags, started
from alswr.evaluation.options import FitReportOptions
from alswr.io.options import ReadOptions
from alswr.models.als.options import TrainOptions, TuneOptions
from alswr.models.features.options import FeatureColumns


def tune(
    input: str,
    /,
    *,
    output: ModelOut,
    tuning: Annotated[TuneOptions, flags("Search")] = TuneOptions(),
    options: Annotated[TrainOptions, flags("Model: what is given stays fixed", 2)] = TrainOptions(),
    columns: Annotated[FeatureColumns, flags("Features of items", 3)] = FeatureColumns(),
    page: Annotated[FitReportOptions, flags("Report", 4)] = FitReportOptions(),
    reading: Reading = ReadOptions(),
    running: Running = RunOptions(),
) -> None:
    """Search for the best ALS settings within a time budget, and train with them.

    Example: alswr tune plays.csv --implicit --budget 10m -o model.h5

    Args:
        input: A file, folder, glob or URL of user, item[, value[, time]] rows.
    """
    with started(running) as run:
        run.model(alswr.tune, input, tuning, options, columns, page, reading, output=output)
