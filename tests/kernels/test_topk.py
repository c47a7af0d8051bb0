import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

from alswr.kernels.topk import Lists, floor, offer
from alswr.kernels.vector import at


@njit
def offer_all(heaps, scores, ids):
    for i in ids:
        offer(at(heaps, 0), heaps.shape[1], scores[i], i)
    return floor(at(heaps, 0))


tied = st.sampled_from([0.0, -0.0, 1.0, -1.0])


@given(
    st.lists(tied | st.floats(-(2.0**99), 2.0**99, width=32), max_size=40),
    st.integers(1, 26) | st.sampled_from([50, 128, 129]),
    st.sampled_from([0, 400]),
)
def test_any_split_and_order_gives_the_sorted_list(scores, top, more):
    scores = np.append(scores, np.random.default_rng(0).normal(size=more).round(2)).astype("f4")
    first, second, late = np.array_split(np.random.default_rng(top).permutation(len(scores)), 3)
    left, right = Lists.empty(1, top), Lists.empty(1, top)
    offer_all(left.heaps, scores, first)
    offer_all(right.heaps, scores, second)
    lists = left.merged(right)
    worst = offer_all(lists.heaps, scores, late)

    best = sorted(range(len(scores)), key=lambda i: (-scores[i], i))[:top]
    entries = lists.entries()
    assert entries.ids.tolist() == best
    assert entries.scores.tolist() == scores[best].tolist()
    assert entries.ranks.tolist() == list(range(1, len(best) + 1))
    assert worst == (scores[best[-1]] if len(best) == top else -np.inf)
