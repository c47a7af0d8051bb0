"""Bytes from one rank to one other, in the group's bounded rounds."""

import numpy as np

from alswr.parallel.group import Group


def send_bytes(group: Group, message: bytes, sender: int, receiver: int) -> bytes:
    """Collective. The sender's message on the receiver, and nothing on the other ranks."""
    if sender == receiver:
        return message if group.rank == receiver else b""
    counts = np.zeros(group.size, np.int64)
    counts[receiver] = len(message) if group.rank == sender else 0
    sent = np.frombuffer(message, np.uint8)[: counts[receiver]]
    return group.alltoallv(sent, counts, group.alltoall(counts)).tobytes()
