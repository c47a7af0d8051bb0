"""The vector width and register count that the kernels are compiled for."""

import ctypes
import math
import os
import platform
from dataclasses import dataclass

import numpy as np
from numba import config
from numba.core.codegen import get_host_cpu_features

from alswr.errors import InputError


@dataclass(frozen=True)
class Shape:
    name: str
    lanes: int
    registers: int


SHAPES = {
    "avx512": Shape("AVX-512", lanes=16, registers=32),
    "avx2": Shape("AVX2", lanes=8, registers=16),
    "neon": Shape("NEON", lanes=4, registers=32),
}


def cpu_features() -> list[str]:
    """Those that Numba compiles for, such as "+avx2"."""
    features = getattr(config, "CPU_FEATURES", None)
    return (get_host_cpu_features() if features is None else features).split(",")


def _chosen_shape() -> Shape:
    """ALSWR_SHAPE forces one: LLVM splits or widens any of them for the real registers."""
    if forced := os.environ.get("ALSWR_SHAPE"):
        if forced not in SHAPES:
            raise InputError(f"ALSWR_SHAPE must be one of {', '.join(SHAPES)}, not {forced!r}")
        return SHAPES[forced]
    if "+avx512f" in cpu_features():
        return SHAPES["avx512"]
    return SHAPES["neon" if platform.machine() in ("arm64", "aarch64") else "avx2"]


SHAPE = _chosen_shape()
LANES = SHAPE.lanes
CACHE_LINE_BYTES = 64


def padded(count: int, multiple: int = LANES) -> int:
    return -(-count // multiple) * multiple


def aligned_zeros(*shape: int) -> np.ndarray:
    """A float32 array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    buffer = np.zeros(size + CACHE_LINE_BYTES // 4, np.float32)
    skip = -ctypes.addressof(ctypes.c_char.from_buffer(buffer.data)) % CACHE_LINE_BYTES // 4
    return buffer[skip : skip + size].reshape(shape)


def padded_rows(rows: np.ndarray) -> np.ndarray:
    """An aligned float32 copy whose rows are filled with zeros to whole vectors."""
    table = aligned_zeros(len(rows), padded(rows.shape[1]))
    table[:, : rows.shape[1]] = rows
    return table
