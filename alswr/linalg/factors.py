"""The vectors and biases of one side."""

from dataclasses import dataclass

import numpy as np

from alswr.data.routing import Route
from alswr.kernels.als import pairs
from alswr.kernels.shape import aligned_zeros, padded, padded_rows
from alswr.parallel.group import Group
from alswr.parallel.partition import Partition, spans
from alswr.parallel.threads import Threads


@dataclass(frozen=True)
class Factors:
    """Some rows of one side. The vectors are aligned, and padded with zeros."""

    vectors: np.ndarray
    bias: np.ndarray
    count: int

    @classmethod
    def zeros(cls, rows: int, count: int) -> Factors:
        return cls(aligned_zeros(rows, padded(count)), np.zeros(rows, np.float32), count)

    @classmethod
    def of(cls, vectors: np.ndarray, bias: np.ndarray) -> Factors:
        """A padded copy."""
        return cls(padded_rows(vectors), bias.astype(np.float32), vectors.shape[1])

    @property
    def unpadded(self) -> np.ndarray:
        return self.vectors[:, : self.count]

    def copy(self) -> Factors:
        return Factors.of(self.unpadded, self.bias)

    def block(self, rows: slice) -> Factors:
        """Consecutive rows, sharing this side's memory."""
        return Factors(self.vectors[rows], self.bias[rows], self.count)

    def take(self, rows: np.ndarray) -> Factors:
        return Factors(self.vectors.take(rows, axis=0), self.bias[rows], self.count)

    def gathered(self, group: Group) -> Factors:
        """Collective. The whole side, from each rank's block."""
        if group.size == 1:
            return self
        partition = group.partition(len(self.bias))
        whole = Factors.zeros(partition.total, self.count)
        group.allgatherv(self.vectors, partition, whole.vectors)
        group.allgatherv(self.bias, partition, whole.bias)
        return whole

    def fetch(
        self, group: Group, partition: Partition, numbers: np.ndarray
    ) -> tuple[Factors, np.ndarray]:
        """Collective. A table with these global rows, and where each is in it. -1 stays -1."""
        if group.size == 1:
            return self, numbers
        wanted, places = np.unique(np.append(numbers, -1), return_inverse=True)
        route = Route(group, partition, wanted[1:])
        table = Factors(route.array(self.vectors), route.array(self.bias), self.count)
        return table, (places[:-1] - 1).astype(np.int32)


def score_pairs(
    threads: Threads, users: Factors, items: Factors, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Both biases plus the dot product. A row or column of -1 is unknown, and adds nothing."""
    scores = np.append(users.bias, np.float32(0))[rows]
    scores += np.append(items.bias, np.float32(0))[columns]

    def add_block(span: tuple[int, int]) -> None:
        block = slice(*span)
        pairs.add_products(users.vectors, items.vectors, rows[block], columns[block], scores[block])

    threads.map(add_block, spans(len(scores), 1 << 17))
    return scores
