"""Polars frames between ranks, as Arrow bytes in the group's bounded rounds."""

import io
from collections.abc import Sequence

import numpy as np
import polars as pl

from alswr.parallel.group import Group


def exchange_frames(group: Group, outgoing: Sequence[pl.DataFrame | None]) -> list[pl.DataFrame]:
    """Collective. Send outgoing[r] to rank r; returns the frames sent here, in rank order."""
    packed = [b"" if rank == group.rank else _pack(frame) for rank, frame in enumerate(outgoing)]
    send_counts = np.array([len(message) for message in packed])
    counts = group.alltoall(send_counts)
    received = group.alltoallv(np.frombuffer(b"".join(packed), np.uint8), send_counts, counts)
    frames = _unpack(received, counts)
    frames[group.rank] = outgoing[group.rank]
    return [frame for frame in frames if frame is not None]


def gather_frame(group: Group, frame: pl.DataFrame | None) -> pl.DataFrame:
    """Collective. The frames of all ranks that have one, joined in rank order, on every rank."""
    if group.size == 1 and frame is not None:
        return frame
    packed = np.frombuffer(_pack(frame), np.uint8)
    partition = group.partition(len(packed))
    frames = _unpack(group.allgatherv(packed, partition), partition.counts)
    return pl.concat([f for f in frames if f is not None], how="vertical_relaxed", rechunk=True)


def _pack(frame: pl.DataFrame | None) -> bytes:
    if frame is None:
        return b""
    buffer = io.BytesIO()
    # Plain string buffers: a slice of string views would carry its whole parent.
    frame.write_ipc_stream(buffer, compat_level=pl.CompatLevel.oldest())
    return buffer.getvalue()


def _unpack(received: np.ndarray, counts: np.ndarray) -> list[pl.DataFrame | None]:
    messages = np.split(received, np.cumsum(counts)[:-1])
    return [pl.read_ipc_stream(m.tobytes()) if len(m) else None for m in messages]
