"""Merges neighbouring nodes. The smaller graph's eigenvectors are a good start for the larger's."""

from typing import Any

import numpy as np

from alswr.kernels.keys import mix_into
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition

_NODES_PER_SEED, _ROUNDS = 10, 4
_LEAST_NODES, _LEAST_SHRINKING = 5000, 5


def coarsened(group: Group, shards: Partition, edges: Any) -> tuple[np.ndarray, Any] | None:
    """Collective. Each node's merged node and their whole graph, from this rank's rows as CSR.

    None if that graph is not much smaller. Such graphs mix so fast that they need no help.
    """
    from scipy.sparse import csr_array

    if shards.total < _LEAST_NODES:
        return None
    merged = _merged_nodes(group, shards, edges)
    count, own = int(merged.max()) + 1, merged[shards.own]
    cells = np.repeat(own, np.diff(edges.indptr)), merged[edges.indices]
    part = csr_array((edges.data, cells), (count, count)).tocoo()
    # Ranks may share a merged edge, so each goes to one owner before it is counted.
    sent = np.diff(part.row.searchsorted(group.share(count).bounds))
    got = group.alltoall(sent)
    rows, columns, weights = (group.alltoallv(own, sent, got) for own in (*part.coords, part.data))
    part = csr_array((weights, (rows, columns)), (count, count)).tocoo()
    if group.sum(part.nnz) * _LEAST_SHRINKING > group.sum(edges.nnz):
        return None
    rows, columns, weights = map(group.allgatherv, (*part.coords, part.data.astype(np.float32)))
    return merged, csr_array((weights.astype(np.float64), (rows, columns)), (count, count))


def _merged_nodes(group: Group, shards: Partition, edges: Any) -> np.ndarray:
    """Random seeds spread to their neighbours. A node that none reaches stays alone."""
    nodes, own = np.arange(shards.total), shards.own
    mix_into(keys := np.zeros(shards.total, np.int64), nodes)
    seeds = np.where(keys % _NODES_PER_SEED == 0, nodes, -1).astype(np.int32)
    for _ in range(_ROUNDS):
        mine = seeds[own].copy()
        if len(left := np.flatnonzero(mine < 0)):
            rows = edges[left]
            mine[left] = np.maximum.reduceat(seeds[rows.indices], rows.indptr[:-1])
        seeds = group.allgatherv(mine, shards)
    seeds = np.where(seeds < 0, nodes, seeds)
    return (np.cumsum(seeds == nodes, dtype=np.int32) - 1)[seeds]
