"""The leading eigenvectors of G = AᵀA or AAᵀ, from the span of a random block X, G·X, G²·X...

Power iteration keeps only the last of those blocks. Keeping them all takes the same passes over A,
and converges much sooner where the values lie close together.
"""

import itertools
from collections.abc import Callable

import numpy as np

from alswr import progress
from alswr.linalg import tall
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition

_MOST_BLOCKS = 10
_MOST_ITERATIONS = 100
_STEEP = 1e-4
"""Float32 blurs an eigenvalue under this share of another, unless a restart parts their vectors."""
_ROUNDING = 1e-6


def leading_subspace(
    group: Group,
    shards: Partition,
    multiply: Callable[[np.ndarray], np.ndarray],
    count: int,
    size: int,
    iterations: int | None,
    tolerance: float,
    seed: int,
) -> tuple[np.ndarray, int]:
    """Collective. `size` orthonormal vectors, and the iterations that ran.

    The vectors' rows are in `shards`, as are those of X and of G·X in `multiply`.
    The first pass is no iteration. By default they run until the first `count` values settle.
    """
    seeds = itertools.count(seed // 2 + seed % 2 * 2**62)

    def fresh(width: int) -> np.ndarray:
        return tall.noise(shards.start, shards.size, width, next(seeds))

    blocks, projected = [tall.orthonormal(group, fresh(size), fresh)], np.zeros((0, 0))
    before, limit = np.zeros(count), _MOST_ITERATIONS if iterations is None else iterations
    with progress.task("Decomposing", None if iterations is None else limit + 1) as advance:
        for done in range(limit + 1):
            remainder = multiply(blocks[-1])
            # G·X is orthogonal to all but the last two blocks, except for rounding.
            shares, last = tall.inner(group, blocks[-2:], remainder), blocks[-1].shape[1]
            projected = np.pad(projected, (0, last))
            projected[-len(shares) :, -last:] = shares
            tall.combined(group, blocks[-2:], -shares, remainder)
            room, is_steep = shards.total - len(projected), False
            if iterations is None or done == 1:
                squares = tall.eigenvalues(group, projected)[:count]
                values = np.sqrt(np.maximum(squares, 0))
                change, before = np.abs(values - before) - _ROUNDING * values[0], values
                is_steep = done == 1 and squares[-1] < _STEEP * squares[0]
                has_settled = len(blocks) > 1 and (change <= tolerance * values).all()
            advance(1)
            if done == limit or (iterations is None and (has_settled or not room) and not is_steep):
                break
            if is_steep or not room or len(blocks) == _MOST_BLOCKS:
                best = _improved(group, blocks, remainder, projected, size)
                blocks, projected = [tall.orthonormal(group, best, fresh)], np.zeros((0, 0))
            else:
                blocks.append(tall.orthonormal(group, remainder[:, :room], fresh, blocks))
    if iterations is None and done == limit and not has_settled:
        group.say(f"The values have not converged after {done} iterations")
    best = _improved(group, blocks, remainder, projected, size)
    return tall.orthonormal(group, best, fresh), done


def _improved(
    group: Group, blocks: list[np.ndarray], remainder: np.ndarray, projected: np.ndarray, size: int
) -> np.ndarray:
    """G·v / λ for the best vectors v in the span, which the last remainder gives without a pass."""
    tall.combined(group, blocks, -tall.inner(group, blocks, remainder), remainder)
    squares, vectors = tall.eigen(group, projected, size)
    divisors = np.where(squares > _ROUNDING**2 * squares[0], np.abs(squares), np.inf)
    weights = np.vstack([vectors, vectors[-remainder.shape[1] :] / divisors])
    return tall.combined(group, [*blocks, remainder], weights)
