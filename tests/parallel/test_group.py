import numpy as np
import polars as pl
import pytest

from alswr.errors import InputError
from alswr.parallel.frames import exchange_frames, gather_frame

pytestmark = pytest.mark.mpi


def block(sender, receiver):
    rows = (3 * sender + 2 * receiver) % 5
    return np.random.default_rng([sender, receiver]).random((rows, 3), np.float32)


@pytest.mark.parametrize("round_bytes", [16, 1 << 20])
def test_rounds_do_not_change_what_arrives(group, round_bytes):
    group.round_bytes = round_bytes
    ranks = range(group.size)
    joined = group.allgatherv(block(group.rank, 1))
    np.testing.assert_array_equal(joined, np.concatenate([block(r, 1) for r in ranks]))

    outgoing = [block(group.rank, r) for r in ranks]
    counts = np.array([len(rows) for rows in outgoing])
    received = group.alltoallv(np.concatenate(outgoing), counts, group.alltoall(counts))
    np.testing.assert_array_equal(received, np.concatenate([block(r, group.rank) for r in ranks]))

    total = group.sum(np.arange(7, dtype=np.int32) * (group.rank + 1))
    np.testing.assert_array_equal(total, np.arange(7.0) * sum(r + 1 for r in ranks))


def test_frames_cross_ranks(group):
    ranks = range(group.size)
    frames = [pl.DataFrame({"text": [f"é{group.rank}>{r}"]}) for r in ranks]
    received = pl.concat(exchange_frames(group, frames))
    assert received["text"].to_list() == [f"é{r}>{group.rank}" for r in ranks]
    assert gather_frame(group, frames[0])["text"].to_list() == [f"é{r}>0" for r in ranks]


def test_one_ranks_error_is_raised_on_all(group):
    with pytest.raises(InputError, match="the last rank"), group.agreed():
        if group.rank == group.size - 1:
            raise InputError("the last rank")
