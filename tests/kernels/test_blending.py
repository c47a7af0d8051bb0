import numpy as np

from alswr.kernels import blending
from alswr.kernels.product import Runs

WIDTH, HITS = 0.2, [3, 11]


def soft_rank(scores, hit):
    """Of one row. The step is the integral of a triangle."""
    u = np.clip((scores - scores[hit]) / (scores + scores[hit]) / WIDTH, -1, 1)
    return (0.5 + u - u * np.abs(u) / 2).sum()


def one_row():
    scores = np.random.default_rng(0).uniform(1, 3, 30).astype("f4")
    hits = Runs(np.array([0]), np.array([2]), np.array(HITS, "i4"), np.ones(2, "f4"))
    return np.array([0, 30]), scores, hits


def test_gains_are_the_discounts_of_the_hits_ranks():
    (starts, scores, hits), discounts, gains = one_row(), 1 / np.arange(1, 31), np.empty(1)
    blending.discounted_gains(starts, scores, hits, discounts, gains)
    np.testing.assert_allclose(gains, discounts[np.argsort(np.argsort(-scores))[HITS]].sum())


def test_slopes_are_the_derivatives_of_soft_ranks():
    (starts, scores, hits), slopes = one_row(), np.zeros(30, "f4")
    blending.add_gain_slopes(starts, scores, hits, np.ones(30), WIDTH, slopes)
    right = [
        sum(soft_rank(scores + step, hit) - soft_rank(scores - step, hit) for hit in HITS) / 2e-6
        for step in np.eye(30) * 1e-6
    ]
    np.testing.assert_allclose(slopes, right, atol=1e-3)
