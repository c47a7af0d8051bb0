"""Reads the source of `cluster` in the way that each method needs, and runs the method."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from alswr.api.arguments import refuse_given
from alswr.api.rows import check_layout, is_array, is_dense, labeled_rows, refuse_vector_col
from alswr.clustering import streaming
from alswr.clustering.centroids import CentroidTable, SavedCentroids
from alswr.clustering.graph import given_graph, neighbor_graph
from alswr.clustering.kmeans import Assigned, Found, assigned, continued, kmeans, points_of
from alswr.clustering.options import ClusterOptions
from alswr.clustering.spectral import spectral
from alswr.data.sparse import SparseRows
from alswr.datasets.documents import documents
from alswr.datasets.labeled_rows import LabeledRows
from alswr.datasets.matrices import is_whole_matrix, matrix_rows, pair_rows
from alswr.datasets.options import TableOptions, TextOptions
from alswr.datasets.vector_blocks import VectorBlocks, array_blocks, table_blocks
from alswr.errors import InputError
from alswr.inputs import Part
from alswr.io.columns.names import graph_columns
from alswr.io.formats.base import Request
from alswr.io.listing import is_stream
from alswr.io.memory import is_sparse
from alswr.io.opening import open_source
from alswr.io.options import ReadOptions
from alswr.io.places import is_database
from alswr.io.tables import read_table
from alswr.linalg.rows import rows_named, unit_rows
from alswr.models.base import Model
from alswr.parallel.group import Group

_ROWS_PER_POINT = 16


class Outcome(NamedTuple):
    found: Found
    parts: Iterable[Assigned]
    """This rank's rows, in at least one part. Iterating is not collective."""
    centroids: CentroidTable | None


@dataclass(frozen=True)
class ClusterJob:
    """Every method is collective."""

    group: Group
    source: Any
    options: ClusterOptions
    layout: TableOptions
    text: TextOptions
    reading: ReadOptions
    saved: SavedCentroids | None

    @property
    def count(self) -> int:
        return self.options.clusters or len(self.saved or ())

    def run(self, stack: ExitStack) -> Outcome:
        """The outcome's parts can be read as long as the stack is open."""
        method = self.options.method
        if method == "streaming" and (blocks := self._blocks(stack)) is not None:
            self.group.detail("The vectors are read a block at a time")
            return self._streamed(blocks)
        if method == "spectral" and (pairs := self._pairs()) is not None:
            found, part = spectral(given_graph(pairs), self.count, self.options, None)
            return Outcome(found, [part], None)
        with rows_named((table := self._rows()).ids):
            return self._in_memory(table)

    def _rows(self) -> LabeledRows:
        group, source, layout, text = self.group, self.source, self.layout, self.text
        if self.saved is not None and text.text_columns and not isinstance(source, Model):
            refuse_vector_col(layout)
            vocabulary = self.saved.vocabulary()
            return documents(group, [source], self.reading, layout, text, vocabulary)[0]
        is_plain = layout == TableOptions() and text == TextOptions()
        if is_whole_matrix(source, self.reading) and is_plain:
            return matrix_rows(group, source, self.options.of)
        return labeled_rows(group, [source], self.options.of, layout, text, self.reading)[0]

    def _in_memory(self, table: LabeledRows) -> Outcome:
        group, ids, options, count = self.group, table.ids, self.options, self.count
        rows, named = table.rows, None
        if options.normalize is None:
            options = replace(options, normalize=table.vocabulary is not None or None)
        if options.method == "spectral" and isinstance(rows, SparseRows):
            options = replace(options, measure=options.measure or "cosine")
        scaled = "scaled to length 1" if options.normalize or options.is_cosine else "not scaled"
        measure = options.measure or "euclidean"
        group.detail(f"The rows are held in memory and {scaled}, and the measure is {measure}")
        if isinstance(rows, SparseRows) and not rows.width:
            raise InputError("the documents have no terms; check --text-col, --min-df and --max-df")
        if self.saved is not None:
            rows, named = self.saved.beside(table)
        points = points_of(group, rows, options)
        is_table = table.columns is not None and table.vocabulary is None
        what = options.of if is_table or isinstance(self.source, Model) else "rows"
        group.say(f"Clustering {ids.total:,} {what} by {points.width:,} columns")
        if zeros := ids.total - points.mass:
            group.say(f"{zeros:,} of them are all zeros, which have no cosine and move no centroid")
        if options.method == "spectral":
            # Ties would join equal rows in any way, so seeding first checks that enough differ.
            kmeans(points, count, replace(options, iterations=0, restarts=1))
            graph = neighbor_graph(ids, points, options.neighbors, options.measure or "euclidean")
            found, part = spectral(graph, count, options, points)
        else:
            if named is None and options.method == "streaming":
                sketch = streaming.sketch_of(points, streaming.sketch_size(options), options.seed)
                found = streaming.ball_kmeans(group, sketch, count, options)
                best = assigned(points, points.centroids(found.centroids))  # type: ignore[arg-type]
            else:
                best = (
                    kmeans(points, count, options)
                    if named is None
                    else continued(points, named.matrix, options)
                )
                found = Found(count, best.iterations, points.matrix(best.centroids))
            part = Assigned(ids.as_given(ids.local), points.rows, best.labels, best.squares)
        assert found.centroids is not None
        named = named or CentroidTable.of(found.centroids, table)
        return Outcome(found, [part], replace(named, matrix=found.centroids))

    def _blocks(self, stack: ExitStack) -> VectorBlocks | None:
        """None for a source that has to be held in memory."""
        group, source = self.group, self.source
        if self.text != TextOptions() or self.options.of == "users":
            return None
        if is_array(source):
            check_layout([source], self.layout)
            least = _ROWS_PER_POINT * streaming.sketch_size(self.options)
            return stack.enter_context(array_blocks(group, source, least))
        is_file = _is_path(source) and not self._is_pipe()
        if is_file and is_dense(group, source, self.layout, self.reading):
            return table_blocks(group, source, self.reading, self.layout)
        return None

    def _streamed(self, blocks: VectorBlocks) -> Outcome:
        group, options = self.group, self.options
        if self.saved is None:
            sketch = streaming.sketch_of_blocks(group, blocks, options)
            found = streaming.ball_kmeans(group, sketch, self.count, options)
        else:
            matrix = self.saved.dense(blocks.width)
            found = Found(self.count, 0, unit_rows(matrix) if options.is_cosine else matrix)
        assert found.centroids is not None
        nothing = np.zeros((0, blocks.width), np.float32), np.zeros(0, np.int32), np.zeros(0)
        parts = streaming.assigned_blocks(group, blocks, found.centroids, options)
        first = Assigned(blocks.no_ids, *nothing)
        return Outcome(found, chain([first], parts), CentroidTable(found.centroids))

    def _pairs(self) -> LabeledRows | None:
        """The source's rows, if they are a graph's."""
        group, source, reading, asked = self.group, self.source, self.reading, self.options.affinity
        if isinstance(source, Model) or is_array(source) or self.text.text_columns:
            if asked == "given":
                raise InputError("a given graph is a table of pairs, or a SciPy sparse matrix")
            return None
        if asked == "neighbors":
            return None
        columns: list[str] = []
        if asked is None and self._is_pipe():
            source, reading = Part(read_table(group, source, reading, ["id"])), ReadOptions()
        if not is_sparse(source) and not (asked and self._is_pipe()):
            columns = open_source(group, source, Request(reading)).sample.columns
        if graph_columns(columns):
            reading = replace(reading, action_col="none")
        elif asked is None and source is not self.source:
            raise InputError(
                "the pipe has no columns id and neighbor; say what it is by --affinity"
            )
        elif asked is None:
            return None
        why = "is for rows to compare, and the source is a given graph"
        refuse_given(self.options, why, only=("of", "measure", "normalize", "neighbors"))
        for unused in self.layout, self.text:
            refuse_given(unused, why)
        group.say("Taking the pairs as the edges of a graph")
        return pair_rows(group, source, reading)[0]

    def _is_pipe(self) -> bool:
        source = self.source
        return self.group.broadcast(_is_path(source) and (source == "-" or is_stream(source)))


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and not is_database(source)
