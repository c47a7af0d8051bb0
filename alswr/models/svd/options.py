"""How a matrix is decomposed."""

from dataclasses import dataclass

from alswr.needs import Need, only_for
from alswr.settings import check_number

ITERATED = Need("need to iterate: the matrix is small enough to solve exactly")


@dataclass(frozen=True, kw_only=True)
class SvdOptions:
    rank: int | None = None
    """How many singular values and vectors to find: by default 64, or all of a smaller matrix."""

    pca: bool = False
    """Subtract each column's mean first. A sparse matrix stays sparse."""

    normalize: bool = False
    """Scale each row to length 1 first, so that long documents count as much as short ones."""

    oversample: int | None = only_for(ITERATED)
    """How many more vectors than --rank to work with. By default at least 10, up to a multiple of
    16, which costs no more."""

    iterations: int | None = None
    """Run exactly this many power iterations. By default they run until the values converge."""

    tolerance: float = only_for(ITERATED, 0.001)
    """Stop when an iteration changes no value by more than this share."""

    seed: int = only_for(ITERATED, 0)
    """Chooses the random vectors to start from."""

    def __post_init__(self) -> None:
        for name, low in (("rank", 1), ("oversample", 0), ("iterations", 0)):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), low, 2**31 - 1, whole=True)
        check_number("tolerance", self.tolerance, 0, 1)
        check_number("seed", self.seed, 0, 2**63 - 1, whole=True)
