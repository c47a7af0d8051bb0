import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alswr.data.cells import marked
from alswr.ranking.metrics import ranking_values
from tests.support.list_twins import metrics_of_one_list


def test_one_hit_in_second_place():
    held_out = marked(np.array([0]), np.array([1]), 1, 5)
    values = ranking_values(np.arange(5)[None], held_out, np.array([1]), 5)
    right = {"precision": 0.2, "recall": 1, "hit_rate": 1, "mrr": 0.5, "map": 0.5, "ndcg": 0.630930}
    assert {name: own.item() for name, own in values.items()} == pytest.approx(right, abs=1e-6)


user = st.tuples(
    st.lists(st.integers(0, 9), unique=True, max_size=6), st.sets(st.integers(0, 12), min_size=1)
)


@given(st.lists(user, min_size=1, max_size=5), st.integers(6, 20))
def test_metrics_equal_their_definitions(users, top):
    """Items above 9 are unknown to the model."""
    ids = np.array([(shown + [-1] * 6)[:6] for shown, _ in users])
    mask = np.array([[item in wanted for item in range(10)] for _, wanted in users])
    counts = np.array([len(wanted) for _, wanted in users])
    values = ranking_values(ids, marked(*np.nonzero(mask), *mask.shape), counts, top)
    for row, (shown, wanted) in enumerate(users):
        own = {name: values[name][row] for name in values}
        assert own == pytest.approx(metrics_of_one_list(shown, wanted, top))
