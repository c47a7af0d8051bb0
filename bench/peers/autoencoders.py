"""EASE and SANSA on a SciPy matrix. Each returns a function from some rows to their scores."""

import os

# A name for an older core would keep OpenBLAS from its best kernels.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

_BLOCK = 2000


def ease_inverse(seen, penalty):
    """Steck's closed form, by a symmetric inverse in place and in 32 bits, which is quickest."""
    gram = (seen.T @ seen).toarray(order="F")
    gram[np.diag_indices_from(gram)] += penalty
    return _swept(gram)


def ease(seen, penalty):
    inverse = ease_inverse(seen, penalty)
    diagonal, unmirrored = inverse.diagonal().copy(), list(range(0, len(inverse), _BLOCK))

    def scores(rows):
        """Only the lower triangle holds the inverse. Scores of seen items do not matter."""
        while unmirrored:
            stop = (start := unmirrored.pop()) + _BLOCK
            inverse[start:stop, stop:] = inverse[stop:, start:stop].T
        return -(rows @ inverse.T) / diagonal

    return scores


def _swept(matrix):
    """Minus the inverse, in the lower triangle and in place, by the sweep operator on blocks.

    It takes the n³ operations of a Cholesky inverse, which crashes in SciPy at Gowalla's size.
    """
    blocks = [slice(start, start + _BLOCK) for start in range(0, len(matrix), _BLOCK)]
    for own in blocks:
        pivot = np.linalg.inv(matrix[own, own])
        column = np.vstack([matrix[own, : own.start].T, matrix[own.start :, own]])
        scaled = column @ pivot
        for other in blocks:
            matrix[other.start :, other] -= (column[other] @ scaled[other.start :].T).T
        matrix[own, : own.start], matrix[own.start :, own] = (
            scaled[: own.start].T,
            scaled[own.start :],
        )
        matrix[own, own] = -pivot
    return matrix


def sansa(seen, penalty, links):
    """With about that many weights for each item, and the other settings of its README."""
    import sansa

    config = sansa.SANSAConfig(
        l2=penalty,
        weight_matrix_density=min(links / seen.shape[1], 1),
        gramian_factorizer_config=sansa.ICFGramianFactorizerConfig(),
        lower_triangle_inverter_config=sansa.UMRUnitLowerTriangleInverterConfig(1, 5),
    )
    model = sansa.SANSA(config).fit(seen)
    return lambda rows: model.forward(rows).toarray()


class Likes:
    """A table of user and item as a matrix of ones, and scores as a table of lists."""

    def __init__(self, table):
        if "value" in table.columns:
            table = table.filter(pl.col("value") > 0)
        pairs = table.select("user", "item").unique()
        self.users, self.items = (side.unique().sort() for side in pairs)
        cells = tuple(side.rank("dense").cast(pl.Int32).to_numpy() - 1 for side in pairs)
        self.matrix = csr_matrix((np.ones(len(pairs), "f4"), cells))

    def lists(self, scores_of, top, asked):
        """Those of the `asked` users who are unknown get the most popular items."""
        found = []
        for start in range(0, len(self.users), _BLOCK):
            rows = self.matrix[start : start + _BLOCK]
            scores = scores_of(rows)
            scores[rows.nonzero()] = -np.inf
            best = np.argpartition(-scores, top)[:, :top]
            order = np.argsort(-np.take_along_axis(scores, best, 1))
            found.append(np.take_along_axis(best, order, 1).ravel())
        unknown = asked.filter(~asked.is_in(self.users.implode())).unique()
        found.append(np.tile(np.argsort(-self.matrix.getnnz(0))[:top], len(unknown)))
        users = pl.concat([self.users, unknown])
        places = np.arange(len(users) * top)
        return pl.DataFrame(
            {
                "user": users.gather(places // top),
                "rank": places % top + 1,
                "item": self.items.gather(np.concatenate(found)),
            }
        )
