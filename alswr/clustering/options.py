"""How rows are clustered."""

from dataclasses import dataclass
from typing import Literal

from alswr.datasets.options import Side
from alswr.errors import InputError
from alswr.inputs import Place, Table
from alswr.needs import Need, only_for
from alswr.settings import check_choice, check_number, flag

Method = Literal["kmeans", "streaming", "spectral"]

Measure = Literal["euclidean", "cosine"]

Affinity = Literal["neighbors", "given"]

_SEEDING = Need("first centroids to choose", lambda call: call.init is None)

_METHOD_OF = {
    "sketch": "streaming",
    "trim": "streaming",
    "neighbors": "spectral",
    "affinity": "spectral",
}


@dataclass(frozen=True, kw_only=True)
class ClusterOptions:
    clusters: int | None = None
    """How many clusters to find. With --init it may be left out."""

    method: Method = "kmeans"
    """K-means on all rows, k-means on a sketch that one pass makes, or k-means on the eigenvectors
    of a graph."""

    of: Side = "items"
    """What to cluster, in a model or in interactions."""

    measure: Measure | None = None
    """How rows are compared: by default euclidean, but cosine for a graph of sparse rows."""

    normalize: bool | None = None
    """Scale each row to length 1 first. By default only documents are."""

    iterations: int | None = None
    """Run exactly this many iterations. By default they run until few rows move."""

    tolerance: float = 0.0001
    """Stop when at most this share of the rows changes its cluster."""

    restarts: int | None = None
    """Keep the best of this many runs from different seeds: 1 for kmeans, and else 4."""

    seed: int = only_for(_SEEDING, 0)
    """The same seed gives the same clusters on any ranks and threads."""

    sketch: int | None = only_for(_SEEDING)
    """For streaming, how many weighted points stand for each block of rows. By default 16 for each
    cluster, and at least 1,024."""

    trim: float = only_for(_SEEDING, 0.9)
    """For streaming, the radius of a centroid's ball, as a share of the way to the next one."""

    neighbors: int = 10
    """For spectral, how many nearest rows each row is joined to."""

    affinity: Affinity | None = None
    """For spectral, whether the graph joins nearest neighbors or is given as pairs with weights. By
    default it is given if the source has the columns id and neighbor."""

    def __post_init__(self) -> None:
        check_choice("method", self.method, Method)
        check_choice("of", self.of, Side)
        for name, choices in (("measure", Measure), ("affinity", Affinity)):
            if getattr(self, name) is not None:
                check_choice(name, getattr(self, name), choices)
        lowest = {"clusters": 1, "iterations": 0, "restarts": 1, "neighbors": 1}
        for name, low in (lowest | {"sketch": self.clusters or 1}).items():
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), low, 2**24, whole=True)
        check_number("tolerance", self.tolerance, 0, 1)
        check_number("trim", self.trim, 0)
        check_number("seed", self.seed, 0, 2**63 - 1, whole=True)
        for name, method in _METHOD_OF.items():
            if self.method != method and getattr(self, name) != getattr(ClusterOptions, name):
                raise InputError(f"{flag(name)} is for the method {method}, not for {self.method}")
        if self.measure == "cosine" and self.normalize is False:
            raise InputError("the cosine ignores lengths, so it cannot go with --no-normalize")

    @property
    def is_cosine(self) -> bool:
        return self.measure == "cosine"

    @property
    def runs(self) -> int:
        return self.restarts or (1 if self.method == "kmeans" else 4)


@dataclass(frozen=True, kw_only=True)
class CentroidFiles:
    centroids: Place | None = None
    """Also write the centroids here, as a table that --init reads."""

    init: Table | None = None
    """Start from these centroids: a table that --centroids wrote, or an array. With no iterations,
    rows are only assigned to them."""
