from typing import Annotated

import alswr
from alswr.cli.common import ModelOut, Reading, Running, RunOptions, flags, started
from alswr.datasets.options import OtherActions
from alswr.evaluation.options import FitReportOptions
from alswr.io.options import ReadOptions
from alswr.models.features.options import FeatureColumns
from alswr.models.hybrid.options import HybridFiles, HybridOptions


def hybrid(
    input: str,
    /,
    *,
    output: ModelOut,
    options: Annotated[HybridOptions, flags("Model")] = HybridOptions(),
    actions: Annotated[OtherActions, flags("Other actions", 2)] = OtherActions(),
    columns: Annotated[FeatureColumns, flags("Features of items", 3)] = FeatureColumns(),
    files: Annotated[HybridFiles, flags("Other files", 4)] = HybridFiles(),
    page: Annotated[FitReportOptions, flags("Report", 5)] = FitReportOptions(),
    reading: Reading = ReadOptions(),
    running: Running = RunOptions(),
) -> None:
    """Fit the model with the best lists: a sum of parts that tunes itself.

    Example: alswr hybrid orders.csv --horizon 30d -o model.h5

    Args:
        input: A file, folder, glob or URL of user, item[, value[, time]] rows.
    """
    with started(running) as run:
        run.model(
            alswr.hybrid, input, options, actions, columns, files, page, reading, output=output
        )
