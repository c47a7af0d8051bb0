"""The least-squares problem of one row.

Find the vector x and the bias c that minimise, over the row's entries t,

    Σ w_t·d_t² − 2·b_t·d_t  +  xᵀ·base·x  +  penalty·|x − p|²  +  bias_penalty·(c − q)²,

where d_t = y_t·x + c. The prior (p, q) is zero unless one is given.

Explicit: w = 1, b is the rating less the mean and the other side's bias, and base = 0.
Implicit: w is the confidence less 1, b the confidence of a like (0 for a dislike), and base = YᵀY.
An entry whose value is NaN is held out, and has w = b = 0.
"""

from typing import NamedTuple

import numpy as np

from alswr.kernels.compiling import routine
from alswr.kernels.shape import LANES
from alswr.kernels.vector import Float, Pointer, Value, Variable, at, loop, splat, unrolled

LOOKAHEAD = 64
"""How many entries past a row's end `load_terms` prepares, for padding and prefetching."""
_SUM_BLOCK = 1024


class Problem(NamedTuple):
    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    penalties: np.ndarray
    table: np.ndarray
    """The other side's vectors y, padded to whole lanes."""
    table_bias: np.ndarray
    base: np.ndarray
    """Padded and square. Only the Gram solvers read more than its diagonal."""
    typical: np.ndarray
    """The mean of y² in each dimension, with which conjugate gradient preconditions."""
    factors: int
    implicit: bool
    mean: np.float32
    alpha: np.float32
    least_weight: np.float32
    """Implicit: w = least_weight + alpha·|value|."""
    bias_penalty: np.float32
    """0 for a model without biases."""
    prior: np.ndarray
    """Each row's p, padded. It has no rows if all are zero."""
    prior_bias: np.ndarray


class Solution(NamedTuple):
    vectors: np.ndarray
    bias: np.ndarray
    losses: np.ndarray
    """float64: each row's squared errors and penalties."""


class Terms(NamedTuple):
    """Scratch for one row's entries."""

    offsets: np.ndarray
    """Where each y starts in the table."""
    weights: np.ndarray
    targets: np.ndarray


def terms_for(longest: int) -> Terms:
    size = longest + LOOKAHEAD
    return Terms(np.zeros(size, np.int64), np.zeros(size, np.float32), np.zeros(size, np.float32))


@routine
def load_terms(problem: Problem, row: int, terms: Terms, ahead: int) -> tuple:
    """Fill the terms, then `ahead` more of no weight for the entries that follow.

    Returns the row's length, Σw, Σb, and its loss at x = 0.
    """
    start, length = problem.starts[row], problem.starts[row + 1] - problem.starts[row]
    columns, values = at(problem.columns, start), at(problem.values, start)
    offsets, weights = at(terms.offsets, 0), at(terms.weights, 0)
    targets, table_bias = at(terms.targets, 0), at(problem.table_bias, 0)
    width, zero, one = problem.table.shape[1], np.float32(0), np.float32(1)
    for t in range(min(length + ahead, len(problem.columns) - start)):
        offsets[t] = columns[t] * width
    if problem.implicit:
        for t in range(length):
            weights[t] = problem.least_weight + problem.alpha * abs(values[t])
            targets[t] = one + weights[t] if values[t] > 0 else zero
    else:
        for t in range(length):
            weights[t] = one
            targets[t] = values[t] - problem.mean - table_bias[columns[t]]
    for t in range(length):
        if np.isnan(values[t]):
            weights[t] = targets[t] = zero
    for t in range(length, length + max(ahead, LANES)):
        weights[t] = targets[t] = zero
    weight_sum = target_sum = squares = 0.0
    for t in range(0, length, _SUM_BLOCK):  # float32 within a block, float64 across them
        count = min(_SUM_BLOCK, length - t)
        weight_sum += _total(at(weights, t), count)
        target_sum += _total(at(targets, t), count)
        squares += dot(at(targets, t), at(targets, t), count)
    return length, weight_sum, target_sum, target_sum if problem.implicit else squares


@routine
def add_pull(problem: Problem, row: int, out: np.ndarray) -> tuple:
    """Add penalty·p to `out`. Returns bias_penalty·q, and the row's penalties at zero."""
    width = problem.table.shape[1]
    prior, penalty = at(problem.prior, row * width), problem.penalties[row]
    combine(out, np.float32(1), out, penalty, prior, width)
    pull = problem.bias_penalty * problem.prior_bias[row]
    return pull, penalty * dot(prior, prior, width) + pull * problem.prior_bias[row]


@unrolled
def combine(out: Pointer, a: Value, x: Pointer, b: Value, y: Pointer, size: Value) -> None:
    for j in loop(0, size, LANES):
        out.store(j, x.load(j) * a + y.load(j) * b)


@unrolled
def dot(left: Pointer, right: Pointer, count: Value) -> Float:
    """Of arrays that are padded with zeros to whole lanes."""
    total = Variable(splat(0.0))
    for j in loop(0, count, LANES):
        total.value += left.load(j) * right.load(j)
    return total.value.sum()


@unrolled
def _total(numbers: Pointer, count: Value) -> Float:
    total = Variable(splat(0.0))
    for j in loop(0, count, LANES):
        total.value += numbers.load(j)
    return total.value.sum()
