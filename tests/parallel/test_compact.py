import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alswr.parallel.compact import alltoallv_compact, packed, unpack
from alswr.parallel.group import Group

RANDOM = np.random.default_rng(0)
ARRAYS = {
    "ones": (np.ones(1000, "f4"), 0.01),
    "half stars": (RANDOM.integers(1, 11, 1000).astype("f4") / 2, 0.26),
    "ascending ids": (np.sort(RANDOM.integers(0, 9000, (4, 250), "i4")).ravel() + 10**9, 0.3),
    "a small catalogue": (RANDOM.integers(0, 30_000, 1000, "i4"), 0.51),
    "noise": (RANDOM.random(1000, "f4"), 1.01),
    "odd floats": (np.tile(np.array([0, -0.0, np.nan, np.inf, 3e38, 2], "f4"), 100), 1.01),
}


def unpacked(array):
    unpack(packed(array), out := np.empty_like(array))
    return out


@pytest.mark.parametrize("name", ARRAYS)
def test_usual_entries_shrink_and_keep_every_bit(name):
    array, share = ARRAYS[name]
    assert unpacked(array).tobytes() == array.tobytes()
    assert len(packed(array)) <= share * array.nbytes


@given(
    st.lists(st.sampled_from([-(2**31), -32768, -128, -127, 0, 127, 128, 2**31 - 1]), min_size=1)
)
def test_steps_at_the_limits_survive(numbers):
    array = np.repeat(np.array(numbers, np.int32), 40)
    np.testing.assert_array_equal(unpacked(array), array)


@pytest.mark.mpi
def test_hosts_receive_what_a_plain_exchange_brings(group, monkeypatch):
    monkeypatch.setattr(Group, "host_count", lambda group: group.size)
    sending = 100 * ((np.arange(group.size) + group.rank) % 3)
    receiving = group.alltoall(sending)
    for array, _ in ARRAYS.values():
        own = array[group.rank :][: sending.sum()]
        found = alltoallv_compact(group, own, sending, receiving)
        assert found.tobytes() == group.alltoallv(own, sending, receiving).tobytes()
