"""The page of a clustering: the sizes, each cluster's top terms and typical rows, and a picture."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from alswr.clustering.centroids import CentroidTable
from alswr.clustering.kmeans import Assigned
from alswr.data.conversions import from_scipy, to_scipy
from alswr.data.sparse import SparseRows
from alswr.datasets.options import Side
from alswr.evaluation.page_options import PageOptions
from alswr.evaluation.report.components import PICTURED
from alswr.evaluation.report.saving import save_page, template
from alswr.evaluation.report.titles import Titles
from alswr.io.options import ReadOptions
from alswr.linalg.centred import CentredMatrix
from alswr.linalg.rows import square_lengths
from alswr.linalg.svd import decompose
from alswr.parallel.frames import gather_frame
from alswr.parallel.group import Group

_CLUSTERS, _TERMS, _MEMBERS = 100, 10, 4
_METHODS = {
    "kmeans": "K-means",
    "streaming": "Streaming k-means",
    "spectral": "Spectral clustering",
}


class ClusterPage:
    """Keeps a few of the rows that pass, so that it also serves data that is not held in memory."""

    def __init__(
        self, group: Group, options: PageOptions, reading: ReadOptions, inputs: Iterable[object]
    ) -> None:
        """Collective."""
        self._group, self._path = group, options.report
        self._titles = Titles(group, options, reading, inputs)
        self._members: list[pl.DataFrame] = []
        self._samples: list[tuple[np.ndarray, np.ndarray, Any]] = []

    def note(self, part: Assigned) -> None:
        if self._path is None:
            return
        rows, closeness = part.rows, -part.squares
        if isinstance(rows, SparseRows):  # the nearest of those would be the emptiest
            closeness = closeness + square_lengths(rows)
        members = {"id": part.ids.cast(pl.String), "cluster": part.labels, "closeness": closeness}
        frame = pl.DataFrame(members)
        self._members = [_typical(pl.concat([*self._members, frame]))]
        keys = frame["id"].hash().to_numpy()
        some = np.argsort(keys)[:PICTURED]
        own = to_scipy(rows.take(some)) if isinstance(rows, SparseRows) else rows[some]
        self._samples = [_fewest([*self._samples, (keys[some], part.labels[some], own)])]

    def write(
        self, facts: dict[str, Any], inertias: np.ndarray, centroids: CentroidTable | None, of: Side
    ) -> None:
        """Collective."""
        if self._path is None:
            return
        members = _typical(gather_frame(self._group, self._members[0]))
        _, labels, rows = _fewest(self._group.gather_all(self._samples[0]))

        def page() -> str:
            from alswr.evaluation.report import pictures

            sizes = np.array(facts["sizes"])
            order = np.argsort(-sizes, kind="stable")
            terms = self._top_columns(centroids, sizes, order[:_CLUSTERS], of)
            clusters = []
            for number in order[:_CLUSTERS].tolist():
                ids = members.filter(cluster=number)["id"]
                spread = float(np.sqrt(inertias[number] / max(sizes[number], 1)))
                clusters.append(
                    {"number": number, "size": int(sizes[number]), "spread": spread}
                    | {"members": self._titles.of(ids) if of == "items" else ids.to_list()}
                    | {"terms": terms.get(number)}
                )
            return template("clusters.html").render(
                facts=facts,
                name=_METHODS[facts["method"]],
                clusters=clusters,
                sizes=sizes[order].tolist(),
                heading=terms and ("Top items" if of == "users" else "Top terms"),
                points=_in_plane(rows),
                places=np.argsort(order)[labels],
                numbers=order.tolist(),
                pictures=pictures,
            )

        save_page(self._group, self._path, page)

    def _top_columns(
        self, centroids: CentroidTable | None, sizes: np.ndarray, shown: np.ndarray, of: Side
    ) -> dict[int, list[str]]:
        """Those in which a centroid most exceeds the mean of all, so common words drop out."""
        if (
            centroids is None
            or centroids.columns is None
            or (centroids.idf is None and of == "items")
        ):
            return {}
        usual = (sizes / sizes.sum()).astype(np.float32) @ centroids.matrix * (len(sizes) > 1)
        found = {}
        for number in shown.tolist():
            excess = centroids.matrix[number] - usual
            best = np.argsort(-excess, kind="stable")[:_TERMS]
            names = centroids.columns.gather(best[excess[best] > 0])
            found[number] = self._titles.of(names) if of == "users" else names.to_list()
        return found


def _typical(members: pl.DataFrame) -> pl.DataFrame:
    best = members.sort("cluster", "closeness", "id", descending=[False, True, False])
    return best.filter(pl.int_range(pl.len()).over("cluster") < _MEMBERS)


def _fewest(
    samples: list[tuple[np.ndarray, np.ndarray, Any]],
) -> tuple[np.ndarray, np.ndarray, Any]:
    """The rows with the least keys, which are hashes of their ids."""
    from scipy.sparse import issparse, vstack

    keys, labels, rows = zip(*samples, strict=True)
    some = np.argsort(np.concatenate(keys))[:PICTURED]
    joined = vstack(rows, "csr") if issparse(rows[0]) else np.vstack(rows)
    return np.concatenate(keys)[some], np.concatenate(labels)[some], joined[some]


def _in_plane(rows: Any) -> np.ndarray:
    """On their first two principal components."""
    rows = rows if isinstance(rows, np.ndarray) else from_scipy(rows)
    matrix = CentredMatrix(Group(None, 1), rows, centre=True)
    rank = min(2, matrix.height, matrix.width)
    return np.pad(decompose(matrix, rank, 14).left, ((0, 0), (0, 2 - rank)))
