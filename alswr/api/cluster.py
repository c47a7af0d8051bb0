from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from alswr.api.arguments import check_stopping
from alswr.api.cluster_jobs import ClusterJob
from alswr.api.outputs import TableOutput, in_slices, table_writer
from alswr.api.rows import group_for, is_array, with_models
from alswr.calls import Call, function_of
from alswr.clustering.centroids import CentroidTable, SavedCentroids
from alswr.clustering.options import CentroidFiles, ClusterOptions
from alswr.datasets.options import TableOptions, TextOptions
from alswr.errors import InputError
from alswr.evaluation.page_options import PageOptions
from alswr.evaluation.report.clusters import ClusterPage
from alswr.inputs import Table
from alswr.io.options import ReadOptions
from alswr.io.overwriting import would_overwrite
from alswr.models.base import Model
from alswr.parallel.group import Group
from alswr.parallel.options import RankOptions
from alswr.parallel.partition import Partition


@dataclass(frozen=True, eq=False, repr=False)
class Cluster(
    Call,
    ClusterOptions,
    CentroidFiles,
    PageOptions,
    TableOptions,
    TextOptions,
    ReadOptions,
    TableOutput,
    RankOptions,
):
    source: Model | Table
    """A model, interactions, documents (with text_col), embeddings, or for the method spectral a
    table of id, neighbor, score."""


class Clusters(pl.DataFrame):
    """The table of `cluster`, with what holds for all ranks' rows."""

    facts: dict[str, Any]
    """What `cluster --json` prints."""
    _centroids: CentroidTable | None

    @property
    def inertia(self) -> float:
        """The sum of the squared distances."""
        return self.facts["inertia"]

    @cached_property
    def centroids(self) -> pl.DataFrame:
        """The table that `centroids=` writes, and `init=` takes."""
        if self._centroids is None:
            raise InputError("the clusters of the method spectral have no centroids")
        return pl.concat(self._centroids.frames(Partition.even(self.facts["clusters"], 0, 1)))


@function_of(Cluster)
def cluster(call: Cluster) -> Clusters:
    """Put each row in a cluster: this rank's part of id, cluster, distance.

    The table also has the attributes `inertia`, `centroids` and `facts`.
    """
    group = group_for(call.source, call)
    options, reading = call.part(ClusterOptions), call.part(ReadOptions)
    _check(group, call)
    (source,) = with_models(group, [call.source], options.of)
    inputs = [call.source, source, call.init, call.items, reading]
    write = table_writer(group, call.part(TableOutput), inputs)
    save = table_writer(group, TableOutput(output=call.centroids), inputs)
    page = ClusterPage(group, call.part(PageOptions), reading, inputs)
    saved = None if call.init is None else SavedCentroids(group, call.init, is_array(call.init))
    if saved is not None and call.clusters not in (None, len(saved)):
        raise InputError(f"--clusters is {call.clusters}, but --init has {len(saved)} centroids")
    settings = options, call.part(TableOptions), call.part(TextOptions), reading
    with ExitStack() as stack:
        found, parts, centroids = ClusterJob(group, source, *settings, saved).run(stack)
        sizes, inertias = np.zeros(found.count, np.int64), np.zeros(found.count)

        def frames() -> Iterator[pl.DataFrame]:
            for part in parts:
                sizes[:] += np.bincount(part.labels, minlength=found.count)
                inertias[:] += np.bincount(part.labels, part.squares, found.count)
                page.note(part)
                yield from in_slices(part.frame(), call)

        result = Clusters(write(frames()))
    sizes, inertias = group.sum(sizes), group.sum(inertias)
    result.facts = {
        "method": options.method,
        "rows": int(sizes.sum()),
        "clusters": found.count,
        "iterations": found.iterations,
        "inertia": float(inertias.sum()),
        "sizes": sizes.tolist(),
        **found.facts,
    }
    result._centroids = None if options.method == "spectral" else centroids
    group.say(
        f"{found.count:,} clusters of {sizes.min():,} to {sizes.max():,} rows after "
        f"{found.iterations:,} iterations, with an inertia of {result.inertia:.6g}"
    )
    if call.centroids is not None and centroids is not None:
        save(centroids.frames(group.share(found.count)))
    page.write(result.facts, inertias, centroids, options.of)
    return result


def _check(group: Group, call: Cluster) -> None:
    check_stopping(call.part(ClusterOptions))
    if call.init is None and call.clusters is None:
        raise InputError("give the number of clusters with --clusters")
    if call.method == "spectral" and (call.init is not None or call.centroids is not None):
        raise InputError(
            "the method spectral has no centroids that could assign rows, so it takes neither "
            "--centroids nor --init"
        )
    if call.init is not None and call.restarts is not None:
        raise InputError("--init leaves no seeds to choose, so it cannot go with --restarts")
    if call.init is not None and call.method == "streaming" and call.iterations != 0:
        raise InputError("with --init the method streaming only assigns rows; add --iterations 0")
    outputs = [own for own in (call.output, call.centroids, call.report) if own is not None]
    with group.agreed():
        pairs = [(a, b) for n, a in enumerate(outputs) for b in outputs[:n] if group.is_root]
        if any(a == b or would_overwrite(a, b) for a, b in pairs):
            raise InputError("-o, --centroids and --report must each have a place of their own")
